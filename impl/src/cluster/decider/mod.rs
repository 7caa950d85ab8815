//! The shell's core: what is sent, and when. Like the engine, it has no I/O, clock or thread.
//!
//! This file has one round. `actions` and `evictions` follow a decision out to its jobs, and
//! `replies` follows their answers back in. `reports` has the rounds of status.

mod actions;
mod devices;
mod evictions;
mod message;
mod replies;
mod reports;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use quiesce_api::{Deadlines, Event, Outcome, PodRef, QueueName, Scheduler, Timer, Uid, Write};

pub use self::message::{Input, Now, Output};
use super::Options;
use super::leader::{DemandRecord, Recovery};
use super::status::{Outbox, Throttle};
use super::watch::{Cache, Resource, Update};
use super::write::{
    DryRun, EvictionQueue, EvictionTracker, Job, Nominations, Prebinder, Reserver, WritePriority,
};
use crate::Engine;
use crate::engine::Explanations;

/// The engine, and all that stands between its actions and the API server.
///
/// A round gives it any number of inputs through [`handle`](Self::handle), and then calls
/// [`poll`](Self::poll) and [`poll_status`](Self::poll_status). The next round is due with the next
/// input, or at the [`deadline`](Self::deadline). The monotonic clock must not run backwards.
pub struct Decider {
    options: Options,
    phase: Phase,
    now: Now,
    cache: Cache,

    engine: Engine,
    /// The engine has heard something since it was last polled, or has more to decide.
    needs_poll: bool,
    /// They are kept on the engine's own thread, so that a cancelled one cannot fire.
    timers: Deadlines<Timer, Instant>,

    nominations: Nominations,
    reserver: Reserver,
    prebinder: Prebinder,
    /// For each bind of a start that is not answered yet, the next member of that start.
    bound_with: HashMap<Uid, Uid>,
    eviction_queue: EvictionQueue,
    /// Those of the poll that is being carried out.
    dry_runs: Vec<DryRun>,
    evictions: EvictionTracker,
    demands: DemandRecord,
    pending_writes: usize,
    /// Answers to writes that are never sent.
    local_answers: Vec<(Write, Outcome)>,

    status_throttle: Throttle,
    explanations: Option<Explanations>,
    outbox: Outbox,
    outputs: Vec<Output>,
}

/// A leader passes through these in order, and can be stopped in any.
enum Phase {
    /// It lists the cluster, and completes the evictions that its predecessor began.
    Recovering(Recovery),
    Deciding,
    /// It waits for the answers to what it has sent.
    Stopping,
}

impl Decider {
    /// `record` is the last [`Output::Record`] of a predecessor, or empty.
    pub fn new(options: Options, record: &str, now: Now) -> Self {
        let demands = DemandRecord::parse(record, options.owner_interval);
        let mut engine = Engine::new(options.settings.clone());
        if let Some(event) = demands.recalled() {
            engine.handle(&event);
        }
        let mut cache = Cache::default();
        cache.tick(now.wall);
        Self {
            phase: Phase::Recovering(Recovery::AwaitingSync(demands.plans().to_vec())),
            now,
            cache,
            engine,
            needs_poll: false,
            timers: Deadlines::default(),
            nominations: Nominations::default(),
            reserver: Reserver::default(),
            prebinder: Prebinder::default(),
            bound_with: HashMap::new(),
            eviction_queue: EvictionQueue::default(),
            dry_runs: Vec::new(),
            evictions: EvictionTracker::default(),
            demands,
            pending_writes: 0,
            local_answers: Vec::new(),
            status_throttle: Throttle::new(options.status_interval, now.monotonic),
            explanations: None,
            outbox: Outbox::default(),
            outputs: Vec::new(),
            options,
        }
    }

    /// Takes note of an input.
    pub fn handle(&mut self, input: Input, now: Now) {
        self.set_time(now);
        match input {
            Input::Watched(resource, update) => self.watched(resource, update),
            Input::Replied(reply) => self.replied(reply),
            Input::Recorded { number, is_kept } => self.recorded(number, is_kept),
            Input::Explained(explanations, took) => {
                self.status_throttle.charge(took);
                self.explanations = Some(explanations);
            }
            Input::Stop => self.stop(),
        }
    }

    /// Decides on everything noted so far.
    pub fn poll(&mut self, now: Now) -> Vec<Output> {
        self.set_time(now);
        self.recover();
        if let Phase::Deciding = self.phase {
            // A refusal comes first, so that nothing more is decided in room that will not be freed.
            self.send_ready_evictions();
            self.answer_locally();
            // Devices that a failed start leaves are released before they could be used again.
            self.reserve();
            self.decide();
            self.reserve();
            self.prebind();
            if self.nominations_due().is_some_and(|due| due <= now.monotonic) {
                self.nominations.release();
            }
            self.nominate();
            self.send_ready_evictions();
        }
        std::mem::take(&mut self.outputs)
    }

    /// After a poll, does what no decision waits for and what can take long: status and Events.
    pub fn poll_status(&mut self) -> Vec<Output> {
        let now = self.now.monotonic;
        if let Phase::Deciding = self.phase {
            self.advance_status();
            if let Some(owners) = self.demands.owners_to_read(now) {
                self.outputs.push(Output::Job(WritePriority::Routine, Job::ReadOwners(owners)));
            }
        }
        while let Some(report) = self.outbox.start(&self.cache, now) {
            self.outputs.push(Output::Job(WritePriority::Routine, Job::Report(report)));
        }
        std::mem::take(&mut self.outputs)
    }

    /// Tells it how long the last [`poll_status`](Self::poll_status) took.
    pub fn status_took(&mut self, took: Duration) {
        self.status_throttle.charge(took);
    }

    /// Whether the engine has more to decide, so that the next round must follow at once.
    pub fn has_work(&self) -> bool {
        matches!(self.phase, Phase::Deciding) && self.needs_poll
    }

    /// When the next round is due if no input comes.
    pub fn deadline(&self) -> Option<Instant> {
        match &self.phase {
            Phase::Recovering(recovery) => return recovery.deadline(),
            Phase::Stopping => return None,
            Phase::Deciding => {}
        }
        let Now { monotonic, wall } = self.now;
        let from_wall =
            |due: SystemTime| monotonic.checked_add(due.duration_since(wall).unwrap_or_default());
        let deadlines = [
            (self.needs_poll || !self.local_answers.is_empty() || self.reserver.has_work())
                .then_some(monotonic),
            self.status_throttle.deadline(),
            self.nominations_due(),
            self.timers.earliest(),
            self.cache.deadline().and_then(from_wall),
            self.demands.deadline(),
            self.reserver.deadline(),
            self.prebinder.deadline(),
            self.outbox.deadline(),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Whether it was told to stop, and has nothing left to send.
    pub fn is_done(&self) -> bool {
        matches!(self.phase, Phase::Stopping) && self.pending_writes == 0 && self.outbox.is_idle()
    }

    fn set_time(&mut self, now: Now) {
        if self.now != now {
            self.now = now;
            let events = self.cache.tick(now.wall);
            self.inform_engine(events);
        }
    }

    fn watched(&mut self, resource: Resource, update: Update) {
        match (resource, &update) {
            (Resource::Pods, Update::Applied(name, _)) => self.nominations.requeue(name),
            (Resource::Pods, Update::Deleted(name, _)) => {
                self.demands.note_owner(name, &self.cache)
            }
            (Resource::Pods, Update::Listed(_)) => self.nominations.requeue_all(),
            _ => {}
        }
        self.watched_for_devices(resource, &update);
        let events = self.cache.apply(resource, update);
        self.inform_engine(events);
        self.status_throttle.invalidate();
    }

    fn stop(&mut self) {
        self.phase = Phase::Stopping;
        self.answer_locally();
        self.pending_writes -= self.prebinder.abandon() + self.eviction_queue.abandon();
        self.pending_writes -= self.reserver.abandon();
        self.outbox.close();
    }

    fn inform_engine(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            self.engine.handle(&event);
            self.needs_poll = true;
        }
    }

    /// When the deferred nominations are to be sent.
    fn nominations_due(&self) -> Option<Instant> {
        let since = self.nominations.deferred_since()?;
        Some(self.outbox.turn(since).unwrap_or(since))
    }

    /// A pod's queue; empty if that is not known.
    fn queue_of(&self, pod: &PodRef) -> QueueName {
        self.cache.pod(pod).and_then(|pod| self.cache.queue(pod)).unwrap_or_default()
    }
}
