//! Sweeps: checking whole families of clusters that nobody thought to write down.

mod every;
mod sample;
mod twist;

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use serde::Serialize;

use self::every::Family;
use self::sample::Samples;
use crate::checker::check::{Options, check};
use crate::checker::verdict::Verdict;
use crate::scenario::{Bounds, Fault, Scenario};
use crate::subject::Subject;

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

/// No faults.
fn calm(lag: u8) -> Bounds {
    Bounds { lag, ..Bounds::default() }
}

/// Any `most` faults, of any kinds, each at any moment.
fn faulty(most: u8, lag: u8) -> Bounds {
    let faults = Fault::ALL.map(|fault| (fault, most)).into();
    Bounds { most_faults: Some(most), faults, ..calm(lag) }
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

    /// The tier that runs under `cargo test`.
    pub fn quick() -> Vec<Self> {
        vec![
            Self::every(every::PAIRS, calm(0)),
            Self::every(every::SINGLES, calm(0)),
            Self::sampled(100, 5, calm(0)),
            Self::every(every::RIVALS, faulty(1, 1)),
            Self::every(every::TWISTED, calm(0)),
        ]
    }

    /// The tier behind `quiesce check --deep`. It is sized to end within half an hour on two cores.
    pub fn deep() -> Vec<Self> {
        vec![
            Self::every(every::WIDE_PAIRS, calm(1)),
            Self::every(every::TRIPLES, calm(0)),
            Self::every(every::QUADS, calm(0)),
            Self::sampled(1_000, 5, calm(0)),
            Self::every(every::SMALL_PAIRS, faulty(1, 0)),
            Self::every(every::RIVALS, Bounds { late_answers: true, ..faulty(2, 1) }),
            Self::every(every::RIVALS, Bounds { batching: true, ..faulty(2, 1) }),
            Self::every(every::RIVALS, faulty(3, 1)),
            Self::sampled(150, 3, faulty(1, 1)),
            Self::sampled(100, 4, faulty(1, 0)),
            Self::sampled(100, 2, faulty(2, 1)),
            Self::every(every::WIDE_TWISTED, calm(1)),
        ]
    }

    /// The clusters, in a fixed order.
    pub fn scenarios(&self) -> impl ExactSizeIterator<Item = Scenario> + Send {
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
                let found =
                    check(&scenario, subject, &own).expect("a sweep makes only valid scenarios");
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
