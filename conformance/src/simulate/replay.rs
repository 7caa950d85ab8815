//! The run itself. Watches do not lag and writes do not fail: the checker covers those.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use quiesce_api::{Action, Deadlines, Event, Outcome, Scheduler, Timer, Write};
use quiesce_model::Violation;
use quiesce_scheduler::Engine;

use super::audit::{self, Audit};
use super::figures::{Figures, Stranded, TimedViolation, Verdict};
use super::log::{Log, Phase};
use super::store::Store;
use super::{Cluster, Jobs, Millis, Settings};

/// A recount costs as much as all pods, so it waits for at least as many events, and this many.
const EVENTS_BETWEEN_RECOUNTS: usize = 1000;
/// With no job submitted or finished, this many evictions for each job that exists are given up on.
const MOST_EVICTIONS_EACH: usize = 100;
/// How many of the jobs that can never start are explained.
const MOST_EXPLAINED: usize = 5;
/// Keeps sums of moments far from overflow.
const LONGEST_DELAY: Millis = 1 << 36;

/// What can come due, in the order in which it happens within one moment. Jobs are named by their
/// position in the trace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    Finish(usize),
    /// An evicted job's pods are gone, and its controller creates new ones.
    Exit(usize),
    Submission(usize),
    Timer(Timer),
}

/// How far a job that exists has come.
struct Progress {
    phase: Phase,
    since: Millis,
    saved: Millis,
}

pub(super) struct Replay<'a, S> {
    scheduler: S,
    jobs: &'a Jobs,
    settings: &'a Settings,
    store: Store<'a>,
    audit: Audit,
    deadlines: Deadlines<Due, Millis>,
    now: Millis,
    progress: BTreeMap<usize, Progress>,
    log: Log<'a>,
    events_since_recount: usize,
    evictions_in_a_row: usize,
}

fn millis(duration: Duration) -> Millis {
    duration.as_millis().min(LONGEST_DELAY.into()) as Millis
}

impl<'a, S: Scheduler + Borrow<Engine>> Replay<'a, S> {
    pub fn new(scheduler: S, jobs: &'a Jobs, cluster: &'a Cluster, settings: &'a Settings) -> Self {
        let store = Store::new(cluster);
        Self {
            scheduler,
            jobs,
            settings,
            audit: Audit::new(&store, settings.policies),
            store,
            deadlines: Deadlines::default(),
            now: 0,
            progress: BTreeMap::new(),
            log: Log::new(jobs),
            events_since_recount: 0,
            evictions_in_a_row: 0,
        }
    }

    pub fn run(mut self, finished: &dyn Fn()) -> Figures {
        let verdict = self.play(finished).err().unwrap_or(Verdict::Holds);
        let stranded = self.progress.keys().filter(|_| verdict == Verdict::Holds);
        let stranded = stranded.take(MOST_EXPLAINED).map(|job| self.explain(*job)).collect();
        for (job, Progress { phase, since, .. }) in &self.progress {
            self.log.spend(*job, *phase, *since..self.now);
        }
        let (properties, actions) = (self.audit.properties(), self.audit.actions);
        Figures { verdict, properties, actions, stranded, ..self.log.sum_up(self.store.cluster) }
    }

    /// Any verdict but a pass ends the run at once.
    fn play(&mut self, finished: &dyn Fn()) -> Result<(), Verdict> {
        let began = Instant::now();
        self.deadlines.set(Due::Submission(0), 0);
        while let Some(now) = self.deadlines.earliest() {
            self.now = now;
            while let Some(due) = self.deadlines.pop_due(now) {
                self.handle_due(due, finished);
            }
            while !self.store.pending_events.is_empty() {
                self.decide()?;
                self.keep_within_limits(began)?;
            }
            if self.events_since_recount >= self.store.pod_count().max(EVENTS_BETWEEN_RECOUNTS) {
                self.recount()?;
            }
            if self.is_judged_at_rest() {
                self.audit.at_rest().map_err(|violation| self.violated(violation, None))?;
            }
        }
        self.recount()
    }

    /// The policies of rest hold whenever no victim is on its way out.
    fn is_judged_at_rest(&self) -> bool {
        self.settings.policies && self.progress.values().all(|job| job.phase != Phase::Terminating)
    }

    fn keep_within_limits(&self, began: Instant) -> Result<(), Verdict> {
        let because = match self.settings.most_time {
            Some(most) if began.elapsed() >= most => {
                let waiting = self.progress.values().filter(|job| job.phase == Phase::Waiting);
                format!("the time limit was reached while {} jobs waited", waiting.count())
            }
            _ if self.evictions_in_a_row > MOST_EVICTIONS_EACH * self.progress.len() => {
                let count = self.evictions_in_a_row;
                format!("{count} evictions went by with no job submitted or finished")
            }
            _ => return Ok(()),
        };
        Err(Verdict::Inconclusive { because })
    }

    fn recount(&mut self) -> Result<(), Verdict> {
        self.events_since_recount = 0;
        audit::recount(&self.scheduler.borrow().ledger(), &self.store)
            .map_err(|violation| self.violated(violation, None))
    }

    fn violated(&self, violation: Violation, job: Option<usize>) -> Verdict {
        let line = job.map(|job| self.jobs.all[job].line);
        Verdict::Violated(TimedViolation { violation, second: self.now / 1000, line })
    }

    fn explain(&self, job: usize) -> Stranded {
        let explanation = self.scheduler.borrow().explain(&self.store.gangs[&job].group.name);
        let because = explanation.map(|it| it.to_string()).unwrap_or_default();
        Stranded { line: self.jobs.all[job].line, because }
    }

    fn handle_due(&mut self, due: Due, finished: &dyn Fn()) {
        match due {
            Due::Submission(job) => {
                self.store.create(job, &self.jobs.all[job]);
                let waiting = Progress { phase: Phase::Waiting, since: self.now, saved: 0 };
                self.progress.insert(job, waiting);
                if let Some(next) = self.jobs.all.get(job + 1) {
                    self.deadlines.set(Due::Submission(job + 1), next.submitted);
                }
                self.evictions_in_a_row = 0;
            }
            Due::Finish(job) => {
                if let Some(Progress { phase, since, .. }) = self.progress.remove(&job) {
                    self.log.spend(job, phase, since..self.now);
                }
                self.log.finish(job);
                self.store.delete(job);
                self.evictions_in_a_row = 0;
                finished();
            }
            Due::Exit(job) => {
                self.enter(job, Phase::Waiting);
                self.store.renew_pods(job, &self.jobs.all[job]);
            }
            Due::Timer(timer) => self.store.pending_events.push(Event::Fired { timer }),
        }
    }

    fn enter(&mut self, job: usize, phase: Phase) {
        if let Some(progress) = self.progress.get_mut(&job) {
            self.log.spend(job, progress.phase, progress.since..self.now);
            (progress.phase, progress.since) = (phase, self.now);
        }
    }

    /// Tells the scheduler all pending events, and carries out what it decides once that has been
    /// judged.
    fn decide(&mut self) -> Result<(), Verdict> {
        for event in std::mem::take(&mut self.store.pending_events) {
            self.scheduler.handle(&event);
            self.audit.observe_event(&event);
            self.events_since_recount += 1;
        }
        for action in self.scheduler.poll() {
            let job = audit::targets(&action).1.first().and_then(|pod| self.store.job_of(pod));
            self.audit.observe_action(&action, &self.store).map_err(|it| self.violated(it, job))?;
            for write in action.writes() {
                self.land(write);
            }
            match action {
                Action::SetTimer { timer, after_ms } => {
                    self.deadlines.set(Due::Timer(timer), self.now + after_ms.min(LONGEST_DELAY));
                }
                Action::CancelTimer { timer } => self.deadlines.cancel(&Due::Timer(timer)),
                _ => {}
            }
        }
        Ok(())
    }

    fn land(&mut self, write: Write) {
        let job = write.pod().and_then(|pod| self.store.job_of(pod));
        match (&write, job.map(|job| (job, self.progress[&job].phase))) {
            (Write::Bind(place), Some((job, phase))) => {
                self.store.bind(&place.pod, &place.node);
                // The judge has seen to it that the rest of the gang is bound in the same action.
                if phase == Phase::Waiting {
                    self.start(job);
                }
            }
            (Write::Evict { .. }, Some((job, Phase::Running))) => self.evict(job),
            _ => {}
        }
        self.store.pending_events.push(Event::Answered { write, outcome: Outcome::Done });
    }

    fn start(&mut self, job: usize) {
        self.enter(job, Phase::Running);
        let left = self.jobs.all[job].duration - self.progress[&job].saved;
        self.deadlines.set(Due::Finish(job), self.now + left);
    }

    fn evict(&mut self, job: usize) {
        let (ran, exit_time) = (self.now - self.progress[&job].since, self.settings.exit_time);
        let unsaved = self.settings.checkpoint.map_or(ran, |every| ran % millis(every).max(1));
        self.progress.entry(job).and_modify(|progress| progress.saved += ran - unsaved);
        self.log.evict(job, unsaved);
        self.enter(job, Phase::Terminating);
        self.store.terminate(job);
        self.deadlines.cancel(&Due::Finish(job));
        self.deadlines.set(Due::Exit(job), self.now + millis(exit_time));
        self.evictions_in_a_row += 1;
    }
}
