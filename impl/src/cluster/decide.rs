//! The shell's core: what is sent, and when. Like the engine, it has no I/O, clock or thread.

mod evict;

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use quiesce_api::{
    Action, Event, Kind, Outcome, Place, PodRef, QueueName, Scheduler, Text, Uid, Write,
};
use tracing::info;

use super::catalog::{Catalog, Update};
use super::demand::{Demands, Revision};
use super::dispatch::{Job, Particulars};
use super::evictions::Evictions;
use super::gate::Lane;
use super::intent::Completion;
use super::metrics::Measurement;
use super::nominations::Nominations;
use super::owner::Prospects;
use super::prebind::{Next, Prebinder};
use super::report::Outbox;
use super::source::Source;
use super::timers::Timers;
use super::vetting::{Ticket, Vetting};
use super::{Options, status};
use crate::Engine;

/// One moment, on both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Now {
    /// For every delay of our own.
    pub monotonic: Instant,
    /// For comparing with the times that objects carry.
    pub wall: SystemTime,
}

/// What the core is told.
pub enum Input {
    Watched(Source, Update),
    Answered(Write, Outcome),
    /// The dry run of one of a decision's evictions ended.
    Vetted(Ticket, Outcome),
    /// An eviction that a predecessor decided ended.
    Completed(PodRef, Outcome),
    /// The write of the record of demand with this number ended, well or not.
    Recorded(u64),
    /// Owners were read.
    Inspected(Prospects),
    /// A write about a volume of this pod failed.
    Unprepared(PodRef, Outcome),
    /// The nomination of the pod with this name failed.
    Unnominated(Text),
    /// A report ended.
    Reported,
    /// A patch failed, so some status is not what it should be.
    Outdated,
    /// Decide nothing more, and end once all that was sent is answered.
    Stop,
}

/// What the core asks for.
#[allow(clippy::large_enum_variant, reason = "most outputs are jobs")]
pub enum Output {
    Job(Lane, Job),
    /// Keep this record of demand for a successor, in place of any earlier one.
    Record(Revision),
    /// The engine was polled, and so many of its writes are without an answer.
    Decided(usize),
    Measured(Measurement),
}

/// The engine, and all that stands between its actions and the API server.
///
/// A round gives it any number of inputs through [`handle`](Self::handle), and then calls
/// [`poll`](Self::poll) and [`review`](Self::review). The next round is due with the next input, or
/// at the [`deadline`](Self::deadline). Time must not run backwards on the monotonic clock.
pub struct Decider {
    engine: Engine,
    options: Options,
    catalog: Catalog,
    timers: Timers,
    outbox: Outbox,
    nominations: Nominations,
    evictions: Evictions,
    vetting: Vetting,
    completion: Completion,
    demands: Demands,
    prebinder: Prebinder,
    /// For each bind of a start that is not answered yet, the next member of that start.
    fellows: HashMap<Uid, Uid>,
    now: Now,
    outputs: Vec<Output>,
    /// Answers to writes that are never sent.
    own_answers: Vec<(Write, Outcome)>,
    unanswered: usize,
    /// The engine has heard something since it was last polled.
    informed: bool,
    /// Status may have changed since it was last worked out.
    outdated: bool,
    next_review: Instant,
    /// When status was worked out, until it is known how long that took.
    reviewed: Option<Instant>,
    stopping: bool,
}

impl Decider {
    /// `record` is the last [`Output::Record`] of a predecessor, or empty.
    pub fn new(options: Options, record: &str, now: Now) -> Self {
        let demands = Demands::recall(record, options.owner_interval);
        let mut engine = Engine::new(options.settings.clone());
        demands.recalled().iter().for_each(|event| engine.handle(event));
        let mut catalog = Catalog::default();
        catalog.tick(now.wall);
        Self {
            engine,
            options,
            catalog,
            timers: Timers::default(),
            outbox: Outbox::default(),
            nominations: Nominations::default(),
            evictions: Evictions::default(),
            vetting: Vetting::default(),
            completion: Completion::Unlisted(demands.intents().to_vec()),
            demands,
            prebinder: Prebinder::default(),
            fellows: HashMap::new(),
            now,
            outputs: Vec::new(),
            own_answers: Vec::new(),
            unanswered: 0,
            informed: false,
            outdated: false,
            next_review: now.monotonic,
            reviewed: None,
            stopping: false,
        }
    }

    /// Takes note of an input.
    pub fn handle(&mut self, input: Input, now: Now) {
        self.advance(now);
        match input {
            Input::Watched(source, update) => self.watched(source, update),
            Input::Answered(write, outcome) => self.answered(write, outcome),
            Input::Vetted(ticket, outcome) => self.vetting.vetted(ticket, outcome),
            Input::Completed(pod, outcome) => {
                self.unanswered -= 1;
                self.completion.answered(&pod, outcome);
                // Nobody sends it again, so a failure is as final as a refusal.
                let outcome = if outcome == Outcome::Failed { Outcome::Refused } else { outcome };
                self.evictions.answered(&pod, outcome).into_iter().for_each(|it| self.evicted(it));
            }
            Input::Recorded(number) => self.vetting.recorded(number),
            Input::Inspected(prospects) => {
                self.demands.inspected(prospects);
                self.outdated = true;
            }
            Input::Unprepared(pod, outcome) => self.prebinder.failed(&pod, outcome),
            Input::Unnominated(name) => {
                self.nominations.failed(&name);
                self.outdated = true;
            }
            Input::Reported => self.outbox.finish(),
            Input::Outdated => self.outdated = true,
            Input::Stop => {
                self.stopping = true;
                self.answer_unsent();
                self.unanswered -= self.prebinder.abandon() + self.vetting.abandon();
                self.outbox.close();
            }
        }
    }

    /// Decides on everything noted so far.
    pub fn poll(&mut self, now: Now) -> Vec<Output> {
        self.advance(now);
        if self.catalog.is_complete() && !self.stopping {
            self.complete();
        }
        if self.is_deciding() {
            // A refusal comes first, so that nothing more is decided in room that will not be freed.
            self.send_vetted();
            self.answer_unsent();
            self.decide();
            self.prebind();
            self.nominate();
            self.send_vetted();
        }
        std::mem::take(&mut self.outputs)
    }

    /// After a poll, does what no decision waits for and what can take long: status and Events.
    pub fn review(&mut self) -> Vec<Output> {
        let now = self.now;
        if self.is_deciding() {
            if self.outdated && now.monotonic >= self.next_review {
                self.work_out_status();
            }
            if let Some(owners) = self.demands.inspection(now.monotonic) {
                self.outputs.push(Output::Job(Lane::Routine, Job::Inspect(owners)));
            }
        }
        while let Some(report) = self.outbox.start(&self.catalog, now.monotonic) {
            self.outputs.push(Output::Job(Lane::Routine, Job::Report(report)));
        }
        std::mem::take(&mut self.outputs)
    }

    /// Tells it how long the last [`review`](Self::review) took, so that deciding keeps nine
    /// tenths of the thread however large the cluster.
    pub fn review_took(&mut self, took: Duration) {
        if let Some(started) = self.reviewed.take() {
            self.next_review = self.next_review.max(started + took * 10);
        }
    }

    /// When the next round is due if no input comes.
    pub fn deadline(&self) -> Option<Instant> {
        if !self.is_deciding() {
            return self.completion.deadline().filter(|_| !self.stopping);
        }
        let Now { monotonic, wall } = self.now;
        let from_wall =
            |due: SystemTime| monotonic.checked_add(due.duration_since(wall).unwrap_or_default());
        let deadlines = [
            (self.informed || !self.own_answers.is_empty()).then_some(monotonic),
            self.outdated.then_some(self.next_review),
            self.timers.next(),
            self.catalog.deadline().and_then(from_wall),
            self.demands.deadline(),
            self.prebinder.deadline(),
            self.outbox.deadline(),
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Whether it was told to stop, and has nothing left to send.
    pub fn is_done(&self) -> bool {
        self.stopping && self.unanswered == 0 && self.outbox.is_idle()
    }

    fn is_deciding(&self) -> bool {
        matches!(self.completion, Completion::Over) && !self.stopping
    }

    fn advance(&mut self, now: Now) {
        if std::mem::replace(&mut self.now, now) != now {
            self.catalog.tick(now.wall).iter().for_each(|event| self.tell(event));
        }
    }

    fn tell(&mut self, event: &Event) {
        self.engine.handle(event);
        self.informed = true;
    }

    fn watched(&mut self, source: Source, update: Update) {
        match (source, &update) {
            (Source::Pods, Update::Changed(name, Some(_))) => self.nominations.review(name),
            (Source::Pods, Update::Changed(name, None)) => self.demands.note(name, &self.catalog),
            (Source::Pods, Update::Listed(_)) => self.nominations.review_all(),
            _ => {}
        }
        self.catalog.apply(source, update).iter().for_each(|event| self.tell(event));
        self.outdated = true;
    }

    fn decide(&mut self) {
        while let Some(timer) = self.timers.pop(self.now.monotonic) {
            self.tell(&Event::Fired { timer });
        }
        if !std::mem::take(&mut self.informed) {
            return;
        }
        let actions = self.engine.poll();
        self.record_victims(&actions);
        actions.into_iter().for_each(|action| self.carry_out(action));
        self.outputs.push(Output::Decided(self.unanswered));
        self.outdated = true;
    }

    fn carry_out(&mut self, action: Action) {
        let dry_run = self.options.dry_run;
        let writes = action.writes();
        self.unanswered += writes.len();
        match &action {
            Action::SetTimer { timer, after_ms } => {
                let deadline = self.now.monotonic + Duration::from_millis(*after_ms);
                self.timers.set(timer.clone(), deadline);
            }
            Action::CancelTimer { timer } => self.timers.cancel(timer),
            Action::Bind { places } => {
                for Place { pod, node } in places {
                    info!(pod = %pod.name, %node, dry_run, "bind");
                    self.nominations.forget(pod);
                }
                if !dry_run {
                    self.link(places);
                    self.outbox.binding(places);
                    if self.prebinder.holds(places, &self.engine, self.now.monotonic) {
                        return;
                    }
                }
            }
            Action::Claim { places, displaced, .. } => {
                displaced.iter().for_each(|pod| self.nominations.wish(pod, None));
                for Place { pod, node } in places {
                    info!(pod = %pod.name, %node, dry_run, "claim");
                    self.nominations.wish(pod, Some(node.clone()));
                }
                // Nominations go first, so that a successor finds whom the victims left for.
                self.nominate();
                return self.vet(&action);
            }
            Action::Unclaim { pods } => {
                pods.iter().for_each(|pod| self.nominations.wish(pod, None))
            }
            Action::Evict { .. } => return self.vet(&action),
            Action::Send { write: Write::Admit { gang } } => info!(%gang, dry_run, "admit"),
            _ => {}
        }
        writes.into_iter().for_each(|write| self.send(write));
    }

    /// Each bind of a start names the next, round in a ring. If only some land, one of those names
    /// a pod that is unbound, and a successor can tell the start from a gang that has run whole.
    fn link(&mut self, places: &[Place]) {
        let [first, _, ..] = places else { return };
        let gang = self.catalog.pod(&first.pod).and_then(|pod| pod.gang());
        if gang.is_some_and(|gang| !self.engine.has_run(gang)) {
            let uids = places.iter().map(|place| place.pod.uid.clone());
            self.fellows.extend(uids.clone().zip(uids.cycle().skip(1)));
        }
    }

    fn send(&mut self, write: Write) {
        if let Write::Evict { pod } = &write {
            self.evictions.sent(pod);
        }
        if self.options.dry_run {
            return self.own_answers.push((write, Outcome::Done));
        }
        let group = match &write {
            Write::Admit { gang } | Write::Confirm { gang, .. } => {
                self.catalog.find(Kind::Group, gang.as_str()).map(|(address, _)| address)
            }
            _ => None,
        };
        let bound_with = write.pod().and_then(|pod| self.fellows.get(&pod.uid)).cloned();
        self.submit(Job::Write(write, Particulars { group, bound_with }));
    }

    fn submit(&mut self, job: Job) {
        let is_bind = matches!(job, Job::Write(Write::Bind(_), _));
        self.outputs.push(Output::Job(if is_bind { Lane::Binds } else { Lane::Urgent }, job));
        self.outbox.give_way(self.now.monotonic);
    }

    /// Moves on the binds that wait for volumes.
    fn prebind(&mut self) {
        for next in self.prebinder.advance(&self.engine, &self.catalog, self.now.monotonic) {
            match next {
                Next::Patch(patch) => self.submit(Job::Prebind(patch)),
                Next::Bind(place) => self.send(Write::Bind(place)),
                Next::Answer(place, outcome) => {
                    self.own_answers.push((Write::Bind(place), outcome));
                }
            }
        }
    }

    fn nominate(&mut self) {
        let patches = self.nominations.patches(&self.catalog);
        if !self.options.dry_run {
            patches.into_iter().for_each(|patch| self.submit(Job::Nominate(patch)));
        }
    }

    fn answer_unsent(&mut self) {
        for (write, outcome) in std::mem::take(&mut self.own_answers) {
            self.answered(write, outcome);
        }
    }

    fn answered(&mut self, write: Write, outcome: Outcome) {
        self.unanswered -= 1;
        self.outbox.give_way(self.now.monotonic);
        let mut stand_ins = Vec::new();
        match &write {
            Write::Bind(place) => {
                self.fellows.remove(&place.pod.uid);
                self.outbox.bind_answered(place, outcome);
            }
            Write::Evict { pod } => {
                self.evictions.answered(pod, outcome).into_iter().for_each(|it| self.evicted(it));
            }
            Write::Admit { gang } if self.options.dry_run => {
                stand_ins = self.catalog.stand_in(gang);
            }
            _ => {}
        }
        if let (Write::Bind(Place { pod, .. }) | Write::Settle { pod }, Outcome::Done) =
            (&write, outcome)
        {
            self.bound(pod);
        }
        self.tell(&Event::Answered { write, outcome });
        stand_ins.iter().for_each(|event| self.tell(event));
    }

    fn bound(&mut self, pod: &PodRef) {
        let Some(found) = self.catalog.pod(pod).filter(|_| !self.options.dry_run) else { return };
        let created = Duration::from_secs(found.created.0.try_into().unwrap_or(0));
        let now = self.now.wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let bound = Measurement::Bound(self.queue(pod), now.saturating_sub(created));
        self.outputs.push(Output::Measured(bound));
    }

    /// A pod's queue; empty if that is not known.
    fn queue(&self, pod: &PodRef) -> QueueName {
        self.catalog.pod(pod).and_then(|pod| self.catalog.queue(pod)).unwrap_or_default()
    }

    fn work_out_status(&mut self) {
        self.outdated = false;
        self.reviewed = Some(self.now.monotonic);
        self.next_review = self.now.monotonic + self.options.status_interval;
        let (gangs, queues) = (self.engine.gangs(), self.engine.queues().0);

        let pending = gangs.iter().flat_map(|gang| &gang.pending);
        self.nominations.reconcile(pending, self.engine.claimed(), &self.catalog);
        self.nominate();
        self.review_victims();
        if !self.options.dry_run {
            self.outbox.replace(status::due(&gangs, &queues, &self.catalog, &self.options.scope));
        }
        self.outputs.push(Output::Measured(Measurement::Reviewed(gangs, queues)));
    }
}

#[cfg(test)]
pub mod tests;
