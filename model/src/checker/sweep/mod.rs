//! Sweeps: checking whole families of clusters that nobody thought to write down.

mod exhaustive;
mod sample;
mod variation;

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use self::exhaustive::Family;
use self::sample::Samples;
use crate::checker::check::check_with;
use crate::checker::judged::Memo;
use crate::checker::options::Options;
use crate::checker::verdict::Verdict;
use crate::scenario::{Bounds, Fault, Scenario};
use crate::subject::{DynSubject, Subject};

/// A family of small clusters, each of which is checked over every interleaving.
#[derive(Clone, Debug)]
pub struct Sweep {
    clusters: Clusters,
    bounds: Bounds,
    reduces: bool,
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
        Self { clusters: Clusters::Every(family), bounds, reduces: true }
    }

    fn sampled(count: usize, pods: u32, bounds: Bounds) -> Self {
        Self { clusters: Clusters::Sampled(Samples { count, pods }), bounds, reduces: true }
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

    /// The tier behind `quiesce check --deep`. It takes hours, so it is usually given a limit. The
    /// smaller families come first, and leave the time that they do not need to the larger.
    pub fn deep() -> Vec<Self> {
        vec![
            Self::every(exhaustive::CONTENDING_PAIRS, any_faults(2, 1)),
            Self::every(
                exhaustive::CONTENDING_PAIRS,
                Bounds { late_answers: true, ..any_faults(2, 1) },
            ),
            Self::every(exhaustive::CONTENDING_PAIRS, any_faults(3, 1)),
            Self::sampled(100, 2, any_faults(2, 1)),
            Self::sampled(100, 4, any_faults(1, 0)),
            Self::sampled(150, 3, any_faults(1, 1)),
            Self::every(exhaustive::SMALL_PAIRS, any_faults(1, 0)),
            Self::every(exhaustive::TRIPLES, no_faults(0)),
            Self::sampled(1_000, 5, no_faults(0)),
            Self::every(exhaustive::QUADS, no_faults(0)),
            Self::every(exhaustive::WIDE_VARIED, no_faults(1)),
            Self::every(exhaustive::WIDE_PAIRS, no_faults(1)),
            Self::every(exhaustive::WIDE_TRIPLES, no_faults(0)),
        ]
    }

    /// The same sweep with every cluster searched by itself and in full, as [`check`](crate::check)
    /// does. It is what the reductions are tested and measured against.
    #[must_use]
    pub fn unreduced(self) -> Self {
        Self { reduces: false, ..self }
    }

    fn len(&self) -> usize {
        match &self.clusters {
            Clusters::Every(family) => family.len(),
            Clusters::Sampled(samples) => samples.count,
        }
    }

    /// A cluster, and how many it stands for.
    fn cluster(&self, number: usize) -> (Scenario, usize) {
        let bounds = self.bounds.clone();
        match &self.clusters {
            Clusters::Every(family) => {
                let cluster = family.cluster(number, bounds);
                let weight = if self.reduces { family.stands_for(&cluster) } else { 1 };
                (cluster, weight)
            }
            Clusters::Sampled(samples) => (sample::cluster(number as u64, samples.pods, bounds), 1),
        }
    }

    /// The clusters' numbers, in batches that share a memo. Both are shuffled with a fixed seed, so
    /// that a sweep which is cut short has covered a random sample.
    fn batches(&self) -> Vec<Vec<usize>> {
        let size = match &self.clusters {
            Clusters::Every(family) => family.batch_size(),
            Clusters::Sampled(_) => 1,
        };
        let (mut numbers, mut random) =
            (Vec::from_iter(0..self.len()), ChaCha8Rng::seed_from_u64(0));
        numbers.chunks_mut(size).for_each(|batch| batch.shuffle(&mut random));
        let mut batches: Vec<_> = numbers.chunks(size).map(<[_]>::to_vec).collect();
        batches.shuffle(&mut random);
        batches
    }

    /// Checks the clusters side by side, until one does not hold. The limit on states is for each
    /// cluster, and that on time for them all.
    pub fn check<S: Subject>(&self, subject: &S, options: &Options) -> SweepReport {
        self.check_dyn(subject, options)
    }

    fn check_dyn(&self, subject: &dyn DynSubject, options: &Options) -> SweepReport {
        let bounds = match &self.clusters {
            Clusters::Every(family) => format!("{family}; {}", self.bounds),
            Clusters::Sampled(samples) => format!("{samples}; {}", self.bounds),
        };
        let report = SweepReport {
            bounds,
            clusters: self.len(),
            covered: 0,
            states: 0,
            verdict: Verdict::Holds,
            scenario: None,
        };
        let shared = Mutex::new((self.batches().into_iter(), report));
        let lock = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        let (began, holds) = (Instant::now(), || lock().1.verdict == Verdict::Holds);
        let next = || holds().then(|| lock().0.next()).flatten();
        let check = |scenario: Scenario, weight: usize, memo: &mut Option<Memo>| {
            let own = Options {
                cross_check: false,
                reduces: self.reduces,
                threads: NonZeroUsize::MIN,
                most_time: options.most_time.map(|most| most.saturating_sub(began.elapsed())),
                progress: Arc::default(),
                ..options.clone()
            };
            let shared = |first, scenario: &Scenario| {
                let capacity = Memo::capacity_for(scenario) / options.threads.get().max(2);
                memo.get_or_insert_with(|| Memo::with_capacity(capacity, first, scenario).0)
                    .shared()
            };
            let found = check_with(&scenario, subject, &own, shared);
            let found = found.expect("a sweep makes only valid scenarios");
            let report = &mut lock().1;
            report.states += found.states as u64;
            options.progress.store(report.states, Ordering::Relaxed);
            match found.verdict {
                Verdict::Holds => report.covered += weight,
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
        };
        let work = || {
            while let Some(batch) = next() {
                let mut memo = None;
                let clusters = batch.into_iter().take_while(|_| holds()).map(|it| self.cluster(it));
                for (scenario, weight) in clusters.filter(|(_, weight)| *weight > 0) {
                    check(scenario, weight, &mut memo);
                    memo.take_if(|_| !self.reduces);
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
