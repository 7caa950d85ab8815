//! The engine's thread: takes in all that is ready, polls, and hands the actions on.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use quiesce_api::{Action, Event, Kind, Outcome, Place, PodRef, Scheduler, Text, Write};
use tracing::info;

use super::catalog::{Catalog, Update};
use super::dispatch::Job;
use super::evictions::{Cause, Evictions};
use super::gate::Lane;
use super::nominations::Nominations;
use super::notice::Notice;
use super::prebind::{Next, Prebinder};
use super::report::Outbox;
use super::source::Source;
use super::timers::Timers;
use super::{Options, Shared, status};
use crate::Engine;

/// A flood of events delays a decision by at most this many.
const MOST_INPUTS_PER_ROUND: usize = 100_000;
/// A round is followed by a pause twice as long, up to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// What the thread is told.
pub enum Input {
    Watched(Source, Update),
    Answered(Write, Outcome),
    /// A write about a volume of this pod failed.
    Unprepared(PodRef, Outcome),
    /// The nomination of the pod with this name failed.
    Unnominated(Text),
    /// A report ended.
    Reported,
    /// A patch failed, so some status is not what it should be.
    Outdated,
    /// Decide nothing more, and end once all that was decided is sent.
    Stop,
}

/// The engine and all that only its thread touches.
pub struct Decider {
    engine: Engine,
    options: Options,
    shared: Arc<Shared>,
    catalog: Catalog,
    timers: Timers,
    outbox: Outbox,
    nominations: Nominations,
    evictions: Evictions,
    prebinder: Prebinder,
    unanswered: usize,
    /// The engine has heard something since it was last polled.
    informed: bool,
    /// Status may have changed since it was last worked out.
    outdated: bool,
    next_review: Instant,
    stopping: bool,
}

impl Decider {
    pub fn new(options: Options, shared: Arc<Shared>) -> Self {
        Self {
            engine: Engine::new(options.settings.clone()),
            options,
            shared,
            catalog: Catalog::default(),
            timers: Timers::default(),
            outbox: Outbox::default(),
            nominations: Nominations::default(),
            evictions: Evictions::default(),
            prebinder: Prebinder::default(),
            unanswered: 0,
            informed: false,
            outdated: false,
            next_review: Instant::now(),
            stopping: false,
        }
    }

    /// Runs until it was told to stop and has nothing left to send.
    pub fn run(mut self, inbox: &Receiver<Input>) {
        while !(self.stopping && self.unanswered == 0 && self.outbox.is_idle()) {
            let review = self.outdated.then_some(self.next_review);
            let deadlines =
                [self.timers.next(), review, self.prebinder.deadline(), self.outbox.deadline()];
            let wake = deadlines.into_iter().flatten().min().filter(|_| !self.stopping);
            let first = match wake {
                Some(wake) => {
                    inbox.recv_timeout(wake.saturating_duration_since(Instant::now())).ok()
                }
                None => inbox.recv().ok(),
            };
            let started = Instant::now();
            self.shared.health.busy(Some(started));
            for input in first.into_iter().chain(inbox.try_iter().take(MOST_INPUTS_PER_ROUND)) {
                self.take(input);
            }
            if self.catalog.is_complete() && !self.stopping {
                self.decide(started);
                self.review();
            }
            while let Some(report) = self.outbox.start(&self.catalog, Instant::now()) {
                self.shared.gate.submit(Lane::Routine, Job::Report(report));
            }
            self.shared.health.busy(None);
            // A poll looks at every claim, however little it has heard. Under a stream of events
            // the pause gathers them into fewer rounds.
            std::thread::sleep(LONGEST_PAUSE.min(started.elapsed() * 2));
        }
    }

    fn take(&mut self, input: Input) {
        match input {
            Input::Watched(source, update) => {
                match (source, &update) {
                    (Source::Pods, Update::Changed(name, _)) => self.nominations.review(name),
                    (Source::Pods, Update::Listed(_)) => self.nominations.review_all(),
                    _ => {}
                }
                self.catalog.apply(source, update).iter().for_each(|event| self.tell(event));
                self.outdated = self.catalog.is_complete();
            }
            Input::Answered(write, outcome) => {
                self.unanswered -= 1;
                self.answered(&write, outcome);
                self.tell(&Event::Answered { write, outcome });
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
                self.unanswered -= self.prebinder.abandon();
                self.outbox.close();
            }
        }
    }

    fn tell(&mut self, event: &Event) {
        self.engine.handle(event);
        self.informed = true;
    }

    fn decide(&mut self, started: Instant) {
        while let Some(timer) = self.timers.pop(started) {
            self.tell(&Event::Fired { timer });
        }
        if std::mem::take(&mut self.informed) {
            self.engine.poll().into_iter().for_each(|action| self.carry_out(action));
            self.shared.metrics.decided(started.elapsed(), self.unanswered);
            self.shared.health.synced();
            self.outdated = true;
        }
        self.prebind(started);
        self.nominate();
    }

    fn carry_out(&mut self, action: Action) {
        let writes = action.writes();
        let dry_run = self.shared.dry_run;
        match action {
            Action::SetTimer { timer, after_ms } => {
                self.timers.set(timer, Instant::now() + Duration::from_millis(after_ms));
            }
            Action::CancelTimer { timer } => self.timers.cancel(&timer),
            Action::Bind { places } => {
                for Place { pod, node } in &places {
                    info!(pod = %pod.name, %node, dry_run, "bind");
                }
                if !dry_run {
                    self.outbox.binding(&places);
                    if self.prebinder.holds(&places, &self.engine) {
                        return self.unanswered += places.len();
                    }
                }
            }
            Action::Claim { places, victims, displaced } => {
                displaced.iter().for_each(|pod| self.nominations.wish(pod, None));
                for Place { pod, node } in &places {
                    info!(pod = %pod.name, %node, dry_run, "claim");
                    self.nominations.wish(pod, Some(node.clone()));
                }
                // Nominations go first, so that a successor finds whom the victims left for.
                self.nominate();
                let member = places.first().and_then(|place| self.catalog.pod(&place.pod));
                let claimant = member.and_then(|pod| pod.gang().cloned()).unwrap_or_default();
                for victim in victims {
                    self.evict(victim.pod, Cause::Claim(claimant.clone(), victim.rule));
                }
            }
            Action::Unclaim { pods } => {
                pods.iter().for_each(|pod| self.nominations.wish(pod, None))
            }
            Action::Evict { pods, .. } => {
                pods.into_iter().for_each(|pod| self.evict(pod, Cause::Release));
            }
            Action::Send { write: Write::Admit { gang } } => info!(%gang, dry_run, "admit"),
            _ => {}
        }
        writes.into_iter().for_each(|write| self.send(write));
    }

    fn evict(&mut self, pod: PodRef, cause: Cause) {
        let dry_run = self.shared.dry_run;
        info!(pod = %pod.name, claimant = cause.claimant(), rule = cause.rule(), dry_run, "evict");
        self.evictions.decided(pod, cause);
    }

    fn send(&mut self, write: Write) {
        self.unanswered += 1;
        if let Write::Evict { pod } = &write {
            self.evictions.sent(pod);
        }
        if self.shared.dry_run {
            return self.shared.tell(Input::Answered(write, Outcome::Done));
        }
        let group = match &write {
            Write::Admit { gang } | Write::Confirm { gang, .. } => {
                self.catalog.find(Kind::Group, gang.as_str()).map(|(address, _)| address)
            }
            _ => None,
        };
        self.submit(Job::Write(write, group));
    }

    fn submit(&mut self, job: Job) {
        let is_bind = matches!(job, Job::Write(Write::Bind(_), _));
        self.shared.gate.submit(if is_bind { Lane::Binds } else { Lane::Urgent }, job);
        self.outbox.give_way(Instant::now());
    }

    /// Moves on the binds that wait for volumes.
    fn prebind(&mut self, now: Instant) {
        for next in self.prebinder.advance(&self.engine, &self.catalog, now) {
            match next {
                Next::Patch(patch) => self.submit(Job::Prebind(patch)),
                Next::Bind(place) => self.submit(Job::Write(Write::Bind(place), None)),
                Next::Answer(place, outcome) => {
                    self.shared.tell(Input::Answered(Write::Bind(place), outcome));
                }
            }
        }
    }

    fn nominate(&mut self) {
        let patches = self.nominations.patches(&self.catalog);
        if !self.shared.dry_run {
            patches.into_iter().for_each(|patch| self.submit(Job::Nominate(patch)));
        }
    }

    fn answered(&mut self, write: &Write, outcome: Outcome) {
        self.outbox.give_way(Instant::now());
        match write {
            Write::Bind(place) => self.outbox.bind_answered(place, outcome),
            Write::Evict { pod } => {
                if let Some(cause) = self.evictions.answered(pod, outcome) {
                    self.evicted(pod, &cause);
                }
            }
            _ => {}
        }
    }

    fn evicted(&mut self, pod: &PodRef, cause: &Cause) {
        if !self.shared.dry_run {
            self.shared.metrics.evicted(cause.rule());
            self.outbox.evicted(Notice::evicted(pod, cause));
        }
    }

    /// Works out status, at most once an interval.
    fn review(&mut self) {
        let started = Instant::now();
        if !self.outdated || started < self.next_review {
            return;
        }
        self.outdated = false;
        self.nominations.review_all();
        self.nominate();
        let leaves = |pod: &PodRef| self.catalog.pod(pod).is_none_or(|pod| pod.terminating);
        for (pod, cause) in self.evictions.sweep(leaves) {
            self.evicted(&pod, &cause);
        }
        let (gangs, queues) = (self.engine.gangs(), self.engine.queues().0);
        self.shared.metrics.reviewed(&gangs, &queues);
        if !self.shared.dry_run {
            self.outbox.replace(status::due(&gangs, &queues, &self.catalog, &self.options.scope));
        }
        // Deciding keeps nine tenths of the thread, however large the cluster.
        self.next_review = started + self.options.status_interval.max(started.elapsed() * 10);
    }
}
