//! Seeded runs, in batches, until their count of steps or their time is spent.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;
use std::{iter, panic, thread};

use quiesce_model::{Property, Step};

use super::coverage;
use super::planner::{Plan, Planner};
use crate::runner::{Explored, Judgement, MOST_BREAKS, Runner, Verdict};
use crate::trace::{History, Observed, RoundTrip, Trace, generate_clusters};

/// So many runs are planned at once, whatever the number of runners, which share them.
const BATCH: usize = 48;
/// So many runs are named for each rule that breaks, and so many that are inconclusive.
const MOST_NAMED: usize = 3;

/// How much to explore, beyond the traces as they are written.
///
/// ```
/// use quiesce_conformance::{Exploration, InProcess, Runner, suite};
///
/// let mut exploration = Exploration::default();
/// exploration.steps = 500;
/// let mut runners = [Runner::new(InProcess::quiesce())];
/// let (explored, named) = exploration.run(&mut runners, &suite(), |_| {});
/// assert!(explored.steps >= 500 && named.is_empty());
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exploration {
    /// Each seed gives other runs.
    pub seed: u32,
    /// No run is begun once the scheduler has been asked for so many steps.
    pub steps: u64,
    /// No run is begun after this.
    pub deadline: Option<Instant>,
    /// Whether clusters are generated. If not, only the given traces are varied.
    pub generates_clusters: bool,
    /// Whether the failures that it returns are cut down.
    pub cuts_down: bool,
    /// Whether the first failure ends it.
    pub fails_fast: bool,
}

impl Default for Exploration {
    fn default() -> Self {
        Self {
            seed: 0,
            steps: 120_000,
            deadline: None,
            generates_clusters: true,
            cuts_down: true,
            fails_fast: false,
        }
    }
}

/// A run that has been made.
struct Sample {
    judgement: Judgement,
    history: History,
    reactions: BTreeMap<u64, usize>,
}

impl Exploration {
    /// Explores with runners for the same scheduler, each on a thread. The result does not depend on
    /// their number. `progress` is told the figures so far.
    ///
    /// With the figures come the first few runs that broke each rule, cut down, and the first few
    /// that were inconclusive.
    pub fn run(
        &self,
        runners: &mut [Runner],
        traces: &[Trace],
        mut progress: impl FnMut(&Explored),
    ) -> (Explored, Vec<(Judgement, History)>) {
        let mut explored = Explored { seed: self.seed, ..Explored::default() };
        let Some(scheduler) = runners.first().map(Runner::declaration) else {
            return (explored, Vec::new());
        };
        let clusters = generate_clusters(&scheduler.features, self.seed);
        let clusters = clusters.take(if self.generates_clusters { usize::MAX } else { 0 });
        let mut traces = traces.to_vec();
        traces.retain(|trace| trace.lacks(scheduler).is_empty());
        let mut planner = Planner::new(self.seed, &traces, Box::new(clusters));

        let (mut named, mut breaks) = (Vec::<(Judgement, History)>::new(), 0);
        'batches: while explored.steps < self.steps {
            let plans: Vec<_> = iter::from_fn(|| planner.next()).take(BATCH).collect();
            let samples = self.sample(runners, &plans, self.steps - explored.steps);
            let is_last = samples.len() < BATCH;
            for (plan, Sample { judgement, history, reactions }) in iter::zip(plans, samples) {
                count(&mut explored, &plan, &judgement, &history.trace.order);
                planner.learn(plan, reactions);
                explored.steps += round_trips(&history).len() as u64;
                explored.reactions = planner.reactions();
                breaks += u32::from(history.cut_short.is_some());
                let ends =
                    self.fails_fast && judgement.failure().is_some() || breaks >= MOST_BREAKS;
                let alike = named.iter().filter(|(other, _)| rule(other) == rule(&judgement));
                if !matches!(judgement.verdict, Ok(Verdict::Holds)) && alike.count() < MOST_NAMED {
                    named.push((judgement, history));
                }
                if ends || explored.steps >= self.steps {
                    break 'batches;
                }
            }
            progress(&explored);
            if is_last {
                break;
            }
        }
        for (judgement, history) in named.iter_mut().filter(|_| self.cuts_down) {
            runners[0].forgive_breaks();
            runners[0].cut_down(&history.trace, judgement);
        }
        (explored, named)
    }

    /// Makes the runs, or the first of them if the time or the steps run out, or the rest cannot count.
    fn sample(&self, runners: &mut [Runner], plans: &[Plan], most_steps: u64) -> Vec<Sample> {
        let (next, breaks, has_failed) =
            (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
        let steps = AtomicU64::new(0);
        let is_over = || {
            self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
                || steps.load(Relaxed) >= most_steps
                || self.fails_fast && has_failed.load(Relaxed)
                || breaks.load(Relaxed) >= MOST_BREAKS as usize
        };
        let work = |runner: &mut Runner| {
            let mut samples = Vec::new();
            while !is_over() {
                let at = next.fetch_add(1, Relaxed);
                let Some(plan) = plans.get(at) else { break };
                let sample = Sample::new(plan, runner);
                has_failed.fetch_or(sample.judgement.failure().is_some(), Relaxed);
                breaks.fetch_add(sample.history.cut_short.is_some().into(), Relaxed);
                steps.fetch_add(round_trips(&sample.history).len() as u64, Relaxed);
                samples.push((at, sample));
            }
            samples
        };
        let samples: BTreeMap<_, _> = thread::scope(|scope| {
            let threads: Vec<_> =
                runners.iter_mut().map(|runner| scope.spawn(|| work(runner))).collect();
            let joined = threads.into_iter().map(|thread| thread.join());
            joined.flat_map(|it| it.unwrap_or_else(|panic| panic::resume_unwind(panic))).collect()
        });
        samples.into_values().collect()
    }
}

impl Sample {
    fn new(plan: &Plan, runner: &mut Runner) -> Self {
        // Breaks are counted over all runners, so that it does not matter which had them.
        runner.forgive_breaks();
        let (judgement, history) = plan.case().record(runner);
        let reactions = coverage::reactions(round_trips(&history));
        Self { judgement, history, reactions }
    }
}

/// One for each step that the scheduler was asked for.
fn round_trips(history: &History) -> &[RoundTrip] {
    match &history.observed {
        Observed::Pipe(round_trips) => round_trips,
        Observed::Cluster(_) => &[],
    }
}

fn count(explored: &mut Explored, plan: &Plan, judgement: &Judgement, order: &[Step]) {
    explored.runs += 1;
    explored.generated += u64::from(plan.is_generated);
    explored.ordered += u64::from(plan.order.is_some());
    explored.faults += order.iter().filter_map(Step::fault).count() as u64;
    explored.fail += u64::from(judgement.failure().is_some());
    explored.inconclusive +=
        u64::from(matches!(judgement.verdict, Ok(Verdict::Inconclusive { .. })));
}

fn rule(judgement: &Judgement) -> Option<Property> {
    judgement.failure().map(|failure| failure.rule)
}
