//! The input's own workloads. Under Kueue's rules, many of them go to the screen first.

use std::iter::once;

use quiesce_api::GangId;
use quiesce_api::manifest::{Located, Manifests, Workload};

use super::kueue;
use super::missing::Unusable;
use super::name::Rules;
use super::outcome::Outcome;
use super::part::{Probes, Set};
use super::reviewer::{Reviewer, Wanted, the_workloads};
use super::screen::Outlook;
use crate::Subject;

/// The orders in which more workloads than this can arrive are too many for the full checker.
const MOST_ORDERED: usize = 9;
/// Among that many, a loop is first sought in sets of up to so many, and in so many sets.
const MOST_IN_SUBSET: usize = 4;
const MOST_SUBSETS: usize = 20_000;

impl<S: Subject> Reviewer<'_, S> {
    pub(super) fn given(
        &self,
        name: &str,
        manifests: &Manifests,
        wanted: Wanted,
    ) -> Result<Outcome, Unusable> {
        let cross_check = self.options.cross_check && wanted == Wanted::Steady;
        let examine = || self.examine(name, manifests, cross_check, wanted);
        if manifests.workloads.is_empty() {
            return Ok(Outcome::holds("no workload, since the input has none here".into(), 0));
        }
        if self.rules != Rules::Kueue0_19 {
            return examine();
        }
        if manifests.workloads.len() <= MOST_ORDERED {
            let outcome = examine()?;
            let is_cut_short = outcome.is_inconclusive() && outcome.violation().is_none();
            let cleared = if is_cut_short { self.clear(manifests)? } else { None };
            return Ok(cleared.unwrap_or(outcome));
        }
        if let Some(cleared) = self.clear(manifests)? {
            return Ok(cleared);
        }
        // Any workload may be slow to arrive, so a loop among some is a loop of the input.
        let outcome = self.survey(name, manifests, subsets(&manifests.workloads), wanted)?;
        if outcome.violation().is_some() { Ok(outcome) } else { examine() }
    }

    /// A pass of `no-livelock`, if there is one without the full checker.
    fn clear(&self, manifests: &Manifests) -> Result<Option<Outcome>, Unusable> {
        let covered = |bounds| format!("no-livelock for {}, {bounds}", the_workloads(manifests));
        if kueue::is_truce(manifests) {
            return Ok(Some(Outcome::holds(covered("since none may preempt another"), 0)));
        }
        let (outlook, states) = self.screen(manifests)?;
        let bounds =
            "with equal ones interchangeable, and no exit that races a batch of requeueing";
        let is_clear = outlook != Outlook::Suspect && self.out_of_time().is_none();
        Ok(is_clear.then(|| Outcome::holds(covered(bounds), states)))
    }
}

/// The small subsets, the smallest first. Of equal workloads they have the first ones.
fn subsets(all: &[Located<Workload>]) -> Probes {
    let (mut kept, mut kinds) = (Vec::new(), Vec::<(Workload, Vec<usize>)>::new());
    for workload in all.iter().take(MOST_SUBSETS) {
        let mut kind = workload.value.clone();
        kind.name = GangId::default();
        let known = kinds.iter().position(|(other, _)| *other == kind).unwrap_or(kinds.len());
        kinds.extend((known == kinds.len()).then_some((kind, Vec::new())));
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
    let set = move |pick: Vec<usize>| Set::from_iter(pick.iter().map(|it| kept[*it].0.clone()));
    Probes {
        bounds: format!("up to {MOST_IN_SUBSET} of the input's {} workloads", all.len()),
        shortfall: Some("only small sets of the workloads were tried".into()),
        sets: Box::new(picks.into_iter().filter(|pick| pick.len() > 1).map(set)),
    }
}
