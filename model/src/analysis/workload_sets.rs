//! Many small sets of workloads. Each is searched without lag, and those that may loop go to the
//! checker.

use std::sync::atomic::Ordering;

use quiesce_api::GangId;
use quiesce_api::manifest::Manifests;
use rayon::prelude::*;

use super::analyzer::{Analyzer, Loops};
use super::outcome::Outcome;
use super::{Evictions, Unmodelled, Unusable, verdict};
use crate::Verdict;
use crate::schedulers::workload_sets::{WorkloadSet, WorkloadSets};

/// The input's workloads are checked first if they are no more than this, which takes moments.
const MOST_CHECKED_FIRST: usize = 6;
/// How many sets are searched at once, before any goes to the checker.
const BATCH: usize = 256;
/// After a loop that needs luck, this many more suspects are tried for one that does not.
const MOST_FURTHER: usize = 200;

impl Analyzer {
    /// The input's workloads and made-up ones. A violation that stands as a verdict ends it.
    pub(super) fn check_all_workloads(
        &self,
        name: &str,
        manifests: &Manifests,
        unmodelled: &[Unmodelled],
        loops: Loops,
    ) -> Result<Outcome, Unusable> {
        let own = || self.check_input_workloads(name, manifests, loops);
        let made_up = || self.check_made_up_workloads(name, manifests, loops);
        let (first, second): (&dyn Fn() -> _, &dyn Fn() -> _) = match manifests.workloads.len() {
            _ if !self.makes_up => return own(),
            0 => return made_up(),
            1..=MOST_CHECKED_FIRST => (&own, &made_up),
            _ => (&made_up, &own),
        };
        let is_violation = |outcome: &Outcome| {
            verdict::decide(&outcome.verdict, &outcome.evidence(), unmodelled)
                == Verdict::Violated(())
        };
        let first = first()?;
        if is_violation(&first) {
            return Ok(first);
        }
        let second = second()?;
        Ok(if is_violation(&second) { second } else { first.and(second) })
    }

    fn check_made_up_workloads(
        &self,
        name: &str,
        manifests: &Manifests,
        loops: Loops,
    ) -> Result<Outcome, Unusable> {
        let mut queues = manifests.clone();
        queues.workloads.clear();
        queues.foreign.clear();
        let WorkloadSets { bounds, shortfall, sets } =
            self.rules.scheduler.made_up_workloads(&queues, self.deadline());
        let named = |mut set: WorkloadSet| {
            for (workload, number) in set.iter_mut().zip(1..) {
                workload.name = GangId::new(format!("{}-job{number}", workload.queue));
            }
            set
        };
        let bounds = format!("made-up sets of workloads: {bounds}");
        let sets = WorkloadSets { bounds, shortfall, sets: Box::new(sets.map(named)) };
        let mut outcome = self.check_sets(name, &queues, sets, loops)?;
        if let Some(search) = &mut outcome.search {
            search.is_made_up = true;
        }
        Ok(outcome)
    }

    /// Puts each set in the place of the workloads, until one has a violation that counts.
    pub(super) fn check_sets(
        &self,
        name: &str,
        manifests: &Manifests,
        WorkloadSets { bounds, shortfall, mut sets }: WorkloadSets,
        loops: Loops,
    ) -> Result<Outcome, Unusable> {
        let mut manifests = manifests.clone();
        let (mut so_far, mut tried, mut states) = (Verdict::Holds, 0, 0);
        let (mut found, mut further) = (None::<Outcome>, 0);
        'sets: loop {
            let batch: Vec<_> = sets.by_ref().take(BATCH).collect();
            if let Some(stop) = self.out_of_time() {
                so_far = stop;
                break;
            } else if batch.is_empty() {
                break;
            }
            let results = self.search_each(&manifests, &batch);
            for (set, result) in batch.into_iter().zip(results) {
                let (evictions, count) = result?;
                if let Some(stop) = self.out_of_time().or_else(|| self.out_of_states(states)) {
                    so_far = stop;
                    break 'sets;
                }
                (tried, states) = (tried + 1, states + count);
                if evictions != Evictions::MaybeEndless {
                    continue;
                }
                manifests.workloads = set;
                if found.is_some() && !self.is_steady(&manifests)? {
                    further += 1;
                    if further == MOST_FURTHER {
                        break 'sets;
                    }
                    continue;
                }
                let outcome = self.check_workloads(name, &manifests, false, loops)?;
                states += outcome.states;
                if outcome.violation().is_none() {
                    so_far = verdict::worse(so_far, outcome.verdict);
                    continue;
                }
                let how = if found.is_some() { "loop by itself" } else { "fail" };
                let covered = format!("{bounds}, of which set {tried} is the first to {how}");
                if found.insert(Outcome { covered, ..outcome }).verdict == Verdict::Violated(()) {
                    break 'sets;
                }
            }
            self.options.progress.store(states as u64, Ordering::Relaxed);
        }
        if let Some(because) = shortfall.filter(|_| so_far == Verdict::Holds) {
            so_far = Verdict::Inconclusive { because };
        }
        let covered = format!("no-livelock for {tried} {bounds}");
        let clean = Outcome { verdict: so_far, ..Outcome::holds(covered, 0) };
        Ok(Outcome { states, ..found.unwrap_or(clean) })
    }

    /// On every core. The results are in the order of the sets, so no verdict depends on threads.
    fn search_each(
        &self,
        manifests: &Manifests,
        sets: &[WorkloadSet],
    ) -> Vec<Result<(Evictions, usize), Unusable>> {
        let search = |manifests: &mut Manifests, set: &WorkloadSet| {
            manifests.workloads.clone_from(set);
            self.search_without_lag(manifests)
        };
        sets.par_iter().map_init(|| manifests.clone(), search).collect()
    }
}
