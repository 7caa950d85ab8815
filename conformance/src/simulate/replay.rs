//! The run itself. Watches do not lag and writes do not fail: the checker covers those.

use std::borrow::Borrow;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use quiesce_api::{Action, Deadlines, Event, Outcome, Scheduler, Timer, Write};
use quiesce_model::Violation;
use quiesce_scheduler::Engine;

use super::audit::{self, Audit};
use super::cluster::MOST_PODS_AT_ONCE;
use super::figures::{Figures, Stranded, TimedViolation, Verdict};
use super::log::{Log, Phase};
use super::store::{Store, timestamp};
use super::summary::sum_up;
use super::{Cluster, Jobs, Millis, Settings};

/// A recount costs as much as all pods, so it waits for at least as many events, and this many.
const EVENTS_BETWEEN_RECOUNTS: usize = 1000;
/// With no job submitted or finished, this many evictions for each job that exists are given up on.
const MOST_EVICTIONS_EACH: usize = 100;
/// How many of the jobs that can never start are explained.
const MOST_EXPLAINED: usize = 5;
/// Keeps sums of moments far from overflow.
const LONGEST_DELAY: Millis = 1 << 36;

/// One replay, whose figures another thread can take while it plays.
///
/// [`Settings::most_time`] is checked between steps, and nothing bounds one step of the judge. So
/// whoever must end on time plays on a thread that can be left behind, and calls
/// [`Replay::cut_short`].
pub struct Replay<'a> {
    jobs: &'a Jobs,
    cluster: &'a Cluster,
    settings: Settings,
    /// Never held while the engine or the judge works.
    log: Mutex<Log>,
}

impl<'a> Replay<'a> {
    /// The cluster must have been made for these jobs.
    pub fn new(jobs: &'a Jobs, cluster: &'a Cluster, settings: Settings) -> Self {
        Self { jobs, cluster, settings, log: Mutex::new(Log::new(jobs.count())) }
    }

    /// Plays the jobs from the start, as [`replay`](super::replay) does.
    pub fn play(&self, engine: impl Scheduler + Borrow<Engine>, finished: &dyn Fn()) -> Figures {
        *self.log() = Log::new(self.jobs.count());
        let store = Store::new(self.cluster);
        let mut player = Player {
            replay: self,
            scheduler: engine,
            audit: Audit::new(&store, self.settings.policies),
            store,
            deadlines: Deadlines::default(),
            began: Instant::now(),
            now: 0,
            events_since_recount: 0,
            evictions_in_a_row: 0,
        };
        let verdict = player.play(finished).err().unwrap_or(Verdict::Holds);
        let stranded = player.store.gangs.keys().filter(|_| verdict == Verdict::Holds);
        let stranded = stranded.take(MOST_EXPLAINED).map(|job| player.explain(*job)).collect();
        Figures { stranded, ..self.figures(verdict) }
    }

    /// The figures so far, as those of a replay whose time is up.
    pub fn cut_short(&self) -> Figures {
        self.figures(self.out_of_time())
    }

    fn out_of_time(&self) -> Verdict {
        let waiting = self.log().count(Phase::Waiting);
        let because = format!("the time limit was reached while {waiting} jobs waited");
        Verdict::Inconclusive { because }
    }

    fn figures(&self, verdict: Verdict) -> Figures {
        let properties = audit::properties(self.settings.policies).into_iter().collect();
        Figures { properties, ..sum_up(&self.log(), self.jobs, self.cluster, verdict) }
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What can come due, in the order in which it happens within one moment. Jobs are named by their
/// position in the trace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    Finish(usize),
    /// A job has run for its queue's minimum run time.
    Maturity(usize),
    /// An evicted job's pods are gone, and its controller creates new ones.
    Exit(usize),
    Submission(usize),
    Timer(Timer),
}

struct Player<'a, S> {
    replay: &'a Replay<'a>,
    scheduler: S,
    store: Store<'a>,
    audit: Audit,
    deadlines: Deadlines<Due, Millis>,
    began: Instant,
    now: Millis,
    events_since_recount: usize,
    evictions_in_a_row: usize,
}

fn millis(duration: Duration) -> Millis {
    duration.as_millis().min(LONGEST_DELAY.into()) as Millis
}

impl<S: Scheduler + Borrow<Engine>> Player<'_, S> {
    /// Any verdict but a pass ends the run at once.
    fn play(&mut self, finished: &dyn Fn()) -> Result<(), Verdict> {
        self.deadlines.set(Due::Submission(0), 0);
        while let Some(now) = self.deadlines.earliest() {
            (self.now, self.replay.log().now) = (now, now);
            // As on a cluster, the engine has a clock by which to spare the victims with most to lose.
            self.scheduler.handle(&Event::Time { now: timestamp(now) });
            while let Some(due) = self.deadlines.pop_due(now) {
                self.handle_due(due, finished)?;
            }
            while !self.store.pending_events.is_empty() {
                self.decide()?;
                self.keep_within_limits()?;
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
        self.replay.settings.policies && self.replay.log().count(Phase::Terminating) == 0
    }

    fn keep_within_limits(&self) -> Result<(), Verdict> {
        let count = self.evictions_in_a_row;
        if count > MOST_EVICTIONS_EACH * self.store.gangs.len() {
            let because = format!("{count} evictions went by with no job submitted or finished");
            return Err(Verdict::Inconclusive { because });
        }
        self.keep_time()
    }

    fn keep_time(&self) -> Result<(), Verdict> {
        match self.replay.settings.most_time {
            Some(most) if self.began.elapsed() >= most => Err(self.replay.out_of_time()),
            _ => Ok(()),
        }
    }

    fn recount(&mut self) -> Result<(), Verdict> {
        self.events_since_recount = 0;
        audit::recount(&self.scheduler.borrow().ledger(), &self.store)
            .map_err(|violation| self.violated(violation, None))
    }

    fn violated(&self, violation: Violation, job: Option<usize>) -> Verdict {
        let line = job.map(|job| self.replay.jobs.all[job].line);
        Verdict::Violated(TimedViolation { violation, second: self.now / 1000, line })
    }

    fn explain(&self, job: usize) -> Stranded {
        let explanation = self.scheduler.borrow().explain(&self.store.gangs[&job].group.name);
        let because = explanation.map(|it| it.to_string()).unwrap_or_default();
        Stranded { line: self.replay.jobs.all[job].line, because }
    }

    fn handle_due(&mut self, due: Due, finished: &dyn Fn()) -> Result<(), Verdict> {
        let jobs = &self.replay.jobs.all;
        match due {
            Due::Submission(job) => {
                let pods = self.store.pod_count() as u64 + self.store.cluster.pods_of(&jobs[job]);
                if pods > MOST_PODS_AT_ONCE {
                    let because = format!(
                        "the backlog grew past the limit of {MOST_PODS_AT_ONCE} pods at once, with \
                         the job of line {}",
                        jobs[job].line
                    );
                    return Err(Verdict::Inconclusive { because });
                }
                self.store.create(job, &jobs[job]);
                self.replay.log().enter(job, Phase::Waiting);
                if let Some(next) = jobs.get(job + 1) {
                    self.deadlines.set(Due::Submission(job + 1), next.submitted);
                }
                self.evictions_in_a_row = 0;
            }
            Due::Finish(job) => {
                self.replay.log().finish(job);
                self.store.delete(job);
                self.deadlines.cancel(&Due::Maturity(job));
                self.evictions_in_a_row = 0;
                finished();
            }
            Due::Maturity(job) => self.store.end_min_run_time(job),
            Due::Exit(job) => {
                self.replay.log().enter(job, Phase::Waiting);
                self.store.renew_pods(job, &jobs[job]);
            }
            Due::Timer(timer) => self.store.pending_events.push(Event::Fired { timer }),
        }
        Ok(())
    }

    /// Tells the scheduler all pending events, and carries out what it decides once that has been
    /// judged.
    fn decide(&mut self) -> Result<(), Verdict> {
        // One step of the judge of the policies costs as much as all pods.
        let is_slow = self.replay.settings.policies;
        for event in std::mem::take(&mut self.store.pending_events) {
            self.scheduler.handle(&event);
            self.events_since_recount += 1;
            if is_slow {
                self.audit.observe_event(&event);
                self.keep_time()?;
            }
        }
        for action in self.scheduler.poll() {
            let pod = audit::targets(&action).1.first().map(|pod| self.store.job_of(pod));
            self.replay.log().actions += u64::from(pod.is_some());
            let judged = self.audit.observe_action(&action, &self.store);
            judged.map_err(|violation| self.violated(violation, pod.flatten()))?;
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
            self.keep_time()?;
        }
        Ok(())
    }

    fn land(&mut self, write: Write) {
        let job = write.pod().and_then(|pod| self.store.job_of(pod));
        let phase = job.and_then(|job| self.replay.log().phase(job));
        match (&write, job.zip(phase)) {
            (Write::Bind(place), Some((job, phase))) => {
                self.store.bind(place, self.now);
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

    fn start(&mut self, at: usize) {
        let (job, mut log) = (&self.replay.jobs.all[at], self.replay.log());
        log.enter(at, Phase::Running);
        self.deadlines.set(Due::Finish(at), self.now + job.duration - log.records[at].saved);
        let shielded = 1000 * Millis::from(self.store.cluster.min_run_time(&job.queue));
        if shielded > 0 {
            self.deadlines.set(Due::Maturity(at), self.now + shielded);
        }
    }

    fn evict(&mut self, job: usize) {
        let Settings { checkpoint, exit_time, .. } = self.replay.settings;
        self.replay.log().evict(job, checkpoint.map(millis));
        self.store.terminate(job);
        self.deadlines.cancel(&Due::Finish(job));
        self.deadlines.cancel(&Due::Maturity(job));
        self.deadlines.set(Due::Exit(job), self.now + millis(exit_time));
        self.evictions_in_a_row += 1;
    }
}
