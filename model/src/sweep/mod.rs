//! Sweeps: checking whole families of clusters that nobody thought to write down.

mod every;
mod sample;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use serde::Serialize;

use self::every::Family;
use crate::check::{Options, Verdict, check};
use crate::scenario::Scenario;
use crate::subject::Subject;

/// A family of small clusters, each of which is checked over every interleaving.
#[derive(Clone, Debug)]
pub struct Sweep(Clusters);

#[derive(Clone, Debug)]
enum Clusters {
    Every(Family),
    Sampled { count: usize },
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
    /// The tier that runs under `cargo test`.
    pub fn quick() -> Vec<Self> {
        [
            Clusters::Every(every::PAIRS),
            Clusters::Every(every::SINGLES),
            Clusters::Sampled { count: 100 },
        ]
        .map(Self)
        .into()
    }

    /// The tier behind `quiesce check --deep`.
    pub fn deep() -> Vec<Self> {
        [
            Clusters::Every(every::WIDE_PAIRS),
            Clusters::Every(every::TRIPLES),
            Clusters::Sampled { count: 5_000 },
        ]
        .map(Self)
        .into()
    }

    /// The clusters, in a fixed order.
    pub fn scenarios(&self) -> impl ExactSizeIterator<Item = Scenario> + Send {
        let count = match &self.0 {
            Clusters::Every(family) => family.len(),
            Clusters::Sampled { count } => *count,
        };
        (0..count).map(|at| match &self.0 {
            Clusters::Every(family) => family.cluster(at),
            Clusters::Sampled { .. } => sample::cluster(at as u64),
        })
    }

    /// Checks the clusters on every core, until one does not hold. The limit on states is for each
    /// cluster, and that on time for them all.
    pub fn check<S: Subject>(&self, subject: &S, options: &Options) -> SweepReport {
        let (began, scenarios) = (Instant::now(), self.scenarios());
        let bounds = match &self.0 {
            Clusters::Every(family) => family.to_string(),
            Clusters::Sampled { .. } => sample::BOUNDS.into(),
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
                    verdict => (report.verdict, report.scenario) = (verdict, Some(scenario)),
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(work);
            }
        });
        lock().1.clone()
    }
}
