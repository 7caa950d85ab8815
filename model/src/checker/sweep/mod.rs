//! Sweeps: checking whole families of clusters that nobody thought to write down.

mod exhaustive;
mod sample;
mod variation;

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use serde::Serialize;

use self::exhaustive::Family;
use self::sample::Samples;
use crate::checker::check::check_dyn;
use crate::checker::options::Options;
use crate::checker::verdict::Verdict;
use crate::scenario::{Bounds, Fault, Scenario};
use crate::subject::{DynSubject, Subject};

/// A family of small clusters, each of which is checked over every interleaving.
#[derive(Clone, Debug)]
pub struct Sweep {
    clusters: Clusters,
    bounds: Bounds,
}

#[derive(Clone, Debug)]
enum Clusters {
    Every(Family),
    Sampled(Samples),
}

fn no_faults(lag: u8) -> Bounds {
    Bounds { lag, ..Bounds::default() }
}

/// Any `most` faults, of any kinds, each at any moment.
fn any_faults(most: u8, lag: u8) -> Bounds {
    let faults = Fault::ALL.map(|fault| (fault, most)).into();
    Bounds { most_faults: Some(most), faults, ..no_faults(lag) }
}

/// What a sweep found, and what it covered.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SweepReport {
    /// The family, in words.
    pub bounds: String,
    /// How many clusters it has.
    pub clusters: usize,
    /// How many of them were searched to the end and hold.
    pub covered: usize,
    /// The states found in all.
    pub states: u64,
    /// It holds only if every cluster was covered.
    pub verdict: Verdict,
    /// The cluster that the verdict is about, unless that holds.
    pub scenario: Option<Scenario>,
}

impl Sweep {
    fn every(family: Family, bounds: Bounds) -> Self {
        Self { clusters: Clusters::Every(family), bounds }
    }

    fn sampled(count: usize, pods: u32, bounds: Bounds) -> Self {
        Self { clusters: Clusters::Sampled(Samples { count, pods }), bounds }
    }

    /// The tier that the project's tests run. Its widest families leave batching to [`Self::deep`].
    pub fn quick() -> Vec<Self> {
        let unbatched = || Bounds { batching: false, ..no_faults(0) };
        vec![
            Self::every(exhaustive::PAIRS, unbatched()),
            Self::every(exhaustive::SINGLES, unbatched()),
            Self::sampled(100, 5, unbatched()),
            Self::every(exhaustive::VARIED, no_faults(0)),
            Self::every(exhaustive::CONTENDING_PAIRS, any_faults(1, 1)),
        ]
    }

    /// The tier behind `quiesce check --deep`. It takes hours, so it is usually given a limit.
    pub fn deep() -> Vec<Self> {
        vec![
            Self::every(exhaustive::WIDE_PAIRS, no_faults(1)),
            Self::every(exhaustive::TRIPLES, no_faults(0)),
            Self::every(exhaustive::QUADS, no_faults(0)),
            Self::sampled(1_000, 5, no_faults(0)),
            Self::every(exhaustive::SMALL_PAIRS, any_faults(1, 0)),
            Self::every(
                exhaustive::CONTENDING_PAIRS,
                Bounds { late_answers: true, ..any_faults(2, 1) },
            ),
            Self::every(exhaustive::CONTENDING_PAIRS, any_faults(2, 1)),
            Self::every(exhaustive::CONTENDING_PAIRS, any_faults(3, 1)),
            Self::sampled(150, 3, any_faults(1, 1)),
            Self::sampled(100, 4, any_faults(1, 0)),
            Self::sampled(100, 2, any_faults(2, 1)),
            Self::every(exhaustive::WIDE_VARIED, no_faults(1)),
        ]
    }

    /// The clusters, in a fixed order.
    fn scenarios(&self) -> impl ExactSizeIterator<Item = Scenario> + Send {
        let count = match &self.clusters {
            Clusters::Every(family) => family.len(),
            Clusters::Sampled(samples) => samples.count,
        };
        (0..count).map(|at| match &self.clusters {
            Clusters::Every(family) => family.cluster(at, self.bounds.clone()),
            Clusters::Sampled(samples) => {
                sample::cluster(at as u64, samples.pods, self.bounds.clone())
            }
        })
    }

    /// Checks the clusters side by side, until one does not hold. The limit on states is for each
    /// cluster, and that on time for them all.
    pub fn check<S: Subject>(&self, subject: &S, options: &Options) -> SweepReport {
        self.check_dyn(subject, options)
    }

    fn check_dyn(&self, subject: &dyn DynSubject, options: &Options) -> SweepReport {
        let (began, scenarios) = (Instant::now(), self.scenarios());
        let bounds = match &self.clusters {
            Clusters::Every(family) => format!("{family}; {}", self.bounds),
            Clusters::Sampled(samples) => format!("{samples}; {}", self.bounds),
        };
        let report = SweepReport {
            bounds,
            clusters: scenarios.len(),
            covered: 0,
            states: 0,
            verdict: Verdict::Holds,
            scenario: None,
        };
        let shared = Mutex::new((scenarios, report));
        let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        let next = || Some(lock()).filter(|shared| shared.1.verdict == Verdict::Holds)?.0.next();
        let work = || {
            while let Some(scenario) = next() {
                let most_time = options.most_time.map(|most| most.saturating_sub(began.elapsed()));
                let own = Options {
                    cross_check: false,
                    threads: NonZeroUsize::MIN,
                    most_time,
                    progress: Arc::default(),
                    ..options.clone()
                };
                let found = check_dyn(&scenario, subject, &own)
                    .expect("a sweep makes only valid scenarios");
                let report = &mut lock().1;
                report.states += found.states as u64;
                options.progress.store(report.states, Ordering::Relaxed);
                match found.verdict {
                    Verdict::Holds => report.covered += 1,
                    _ if matches!(report.verdict, Verdict::Violated(_)) => {}
                    // The cluster's own limit was only what was left of the sweep's.
                    Verdict::Inconclusive { .. }
                        if options.most_time.is_some_and(|most| began.elapsed() >= most) =>
                    {
                        let because = "the sweep stopped at its limit of time".into();
                        report.verdict = Verdict::Inconclusive { because };
                        report.scenario = Some(scenario);
                    }
                    verdict => (report.verdict, report.scenario) = (verdict, Some(scenario)),
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..options.threads.get() {
                scope.spawn(work);
            }
        });
        lock().1.clone()
    }
}
