//! The input's own workloads. If whole ones are admitted, many are first searched without lag.

use std::iter::once;

use quiesce_api::GangId;
use quiesce_api::manifest::{Located, Manifests, Workload};

use super::analyzer::{Analyzer, Loops, the_workloads};
use super::outcome::Outcome;
use super::{Evictions, Unusable};
use crate::Verdict;
use crate::schedulers::model::Granularity;
use crate::schedulers::workload_sets::{WorkloadSet, WorkloadSets};

/// The orders in which more workloads than this can arrive are too many for the full checker.
const MOST_ORDERED: usize = 9;
/// Among that many, a loop is first sought in sets of up to so many, and in so many sets.
const MOST_IN_SUBSET: usize = 4;
const MOST_SUBSETS: usize = 20_000;

impl Analyzer {
    pub(super) fn check_input_workloads(
        &self,
        name: &str,
        manifests: &Manifests,
        loops: Loops,
    ) -> Result<Outcome, Unusable> {
        let cross_check = self.options.cross_check && loops == Loops::Steady;
        let check = || self.check_workloads(name, manifests, cross_check, loops);
        if manifests.workloads.is_empty() {
            return Ok(Outcome::holds("no workload, since the input has none here".into(), 0));
        }
        if self.rules.scheduler.granularity() == Granularity::Pods {
            return check();
        }
        if manifests.workloads.len() <= MOST_ORDERED {
            let outcome = check()?;
            let is_cut_short = outcome.verdict != Verdict::Holds && outcome.violation().is_none();
            let cleared = if is_cut_short { self.pass_without_checker(manifests)? } else { None };
            return Ok(cleared.unwrap_or(outcome));
        }
        if let Some(cleared) = self.pass_without_checker(manifests)? {
            return Ok(cleared);
        }
        // Any workload may be slow to arrive, so a loop among some is a loop of the input.
        let outcome = self.check_sets(name, manifests, subsets(&manifests.workloads), loops)?;
        if outcome.violation().is_some() { Ok(outcome) } else { check() }
    }

    /// A pass of `no-livelock`, if there is one without the full checker.
    fn pass_without_checker(&self, manifests: &Manifests) -> Result<Option<Outcome>, Unusable> {
        let covered = |bounds| format!("no-livelock for {}, {bounds}", the_workloads(manifests));
        if self.rules.scheduler.forbids_preemption(manifests) {
            return Ok(Some(Outcome::holds(covered("since none may preempt another"), 0)));
        }
        let (evictions, states) = self.search_without_lag(manifests)?;
        let bounds =
            "with equal ones interchangeable, and no exit that races a batch of requeueing";
        let is_clear = evictions != Evictions::MaybeEndless && self.out_of_time().is_none();
        Ok(is_clear.then(|| Outcome::holds(covered(bounds), states)))
    }
}

/// The small subsets, the smallest first. Of equal workloads they have the first ones.
fn subsets(all: &[Located<Workload>]) -> WorkloadSets {
    let (mut kept, mut kinds) = (Vec::new(), Vec::<(Workload, Vec<usize>)>::new());
    for workload in all.iter().take(MOST_SUBSETS) {
        let mut kind = workload.value.clone();
        kind.name = GangId::default();
        let known = kinds.iter().position(|(other, _)| *other == kind).unwrap_or(kinds.len());
        if known == kinds.len() {
            kinds.push((kind, Vec::new()));
        }
        let equals = &mut kinds[known].1;
        if equals.len() < MOST_IN_SUBSET {
            kept.push((workload.clone(), equals.last().copied()));
            equals.push(kept.len() - 1);
        }
    }
    let mut picks = vec![Vec::<usize>::new()];
    for at in 0..MOST_SUBSETS {
        let Some(start) = picks.get(at).filter(|it| it.len() < MOST_IN_SUBSET).cloned() else {
            break;
        };
        let later = start.last().map_or(0, |last| last + 1)..kept.len();
        let next = later.filter(|it| kept[*it].1.is_none_or(|before| start.contains(&before)));
        let room = MOST_SUBSETS.saturating_sub(picks.len());
        picks.extend(next.take(room).map(|it| start.iter().copied().chain(once(it)).collect()));
    }
    let set =
        move |pick: Vec<usize>| WorkloadSet::from_iter(pick.iter().map(|it| kept[*it].0.clone()));
    WorkloadSets {
        bounds: format!("up to {MOST_IN_SUBSET} of the input's {} workloads", all.len()),
        shortfall: Some("only small sets of the workloads were tried".into()),
        sets: Box::new(picks.into_iter().filter(|pick| pick.len() > 1).map(set)),
    }
}
