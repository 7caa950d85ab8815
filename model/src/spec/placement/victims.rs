//! Every claim that some members could make: plain enumeration.

use quiesce_api::{Action, Place, PodRef};

use super::held_room::LineRules;
use crate::spec::cache::Cache;
use crate::spec::cache::pod::CachedPod;
use crate::spec::eviction::{claim, objections, takes_gangs_whole};
use crate::spec::property::clause::Clause;
use crate::spec::unit::{Unit, unit_gained};

/// Every set of victims is tried if there are at most this many candidates.
const MAX_CANDIDATES: usize = 10;

/// A claimant, and the units that it may take.
struct Contest<'u, 'a> {
    cache: &'a Cache,
    pods: &'a [PodRef],
    line_rules: LineRules,
    units: &'u [Unit<'a>],
    claimant: &'u Unit<'a>,
    candidates: Vec<&'u Unit<'a>>,
}

impl<'u, 'a> Contest<'u, 'a> {
    /// Up to `most` placements in the room of these units.
    fn placements(&self, taken: &[&Unit], most: usize) -> Vec<Vec<Place>> {
        let emptied = self.cache.after(&claim(self.claimant, taken, Vec::new()));
        emptied.later_placements(self.pods, &self.line_rules, most)
    }

    fn suffice(&self, taken: &[&Unit]) -> bool {
        takes_gangs_whole(self.units, taken) && !self.placements(taken, 1).is_empty()
    }

    fn are_within_budgets(&self, taken: &[&Unit]) -> bool {
        let pods = taken.iter().flat_map(|unit| &unit.pods).filter(|it| it.claimed.is_none());
        self.cache.overdrawn(&pods.map(|it| it.pod.reference()).collect::<Vec<_>>()).is_none()
    }

    /// Some victims that make room. More never hurt, unless they overdraw a budget, so only the
    /// gangs under one leave a choice.
    fn any_victims(&self) -> Option<Vec<&'u Unit<'a>>> {
        if !self.suffice(&self.candidates) {
            return None;
        }
        let is_budgeted = |unit: &&Unit| {
            let covers = |it: &CachedPod| self.cache.budgets.values().any(|b| b.covers(&it.pod));
            self.cache.pods_of(&unit.rank.gang).any(covers)
        };
        let (budgeted, free): (Vec<_>, Vec<_>) =
            self.candidates.iter().copied().partition(is_budgeted);
        let tried = &budgeted[..budgeted.len().min(MAX_CANDIDATES)];
        let sets = subsets(tried).into_iter().map(|set| [set, free.clone()].concat());
        let found = std::iter::once(self.candidates.clone())
            .chain(sets)
            .find(|set| self.are_within_budgets(set) && self.suffice(set));
        if found.is_none() && tried.len() < budgeted.len() {
            self.cache.cut_short.set();
        }
        found
    }

    /// Spares whom it can, the best first.
    fn fewest_of(&self, mut taken: Vec<&'u Unit<'a>>) -> Vec<&'u Unit<'a>> {
        for unit in &self.candidates {
            let mut others = taken.clone();
            others.retain(|other| other.rank != unit.rank);
            if self.suffice(&others) {
                taken = others;
            }
        }
        taken
    }
}

impl Cache {
    /// Whether permitted victims would make room for these members.
    pub fn has_victims(&self, pods: &[PodRef]) -> bool {
        self.contest(pods, &[], |contest| contest.any_victims().is_some())
    }

    /// One claim for these members, with no victim to spare.
    pub fn some_claim(&self, pods: &[PodRef]) -> Option<Action> {
        self.contest(pods, &[], |contest| {
            let taken = contest.fewest_of(contest.any_victims()?);
            Some(claim(contest.claimant, &taken, contest.placements(&taken, 1).pop()?))
        })
    }

    /// Claims for these members whose victims are permitted and suffice. An objection in `waived`
    /// does not count. Of too many candidates only one set is taken, which has none to spare.
    pub fn claims(&self, pods: &[PodRef], waived: &[Clause]) -> Vec<Action> {
        self.contest(pods, waived, |contest| {
            let mut sets = match contest.candidates.len() > MAX_CANDIDATES {
                true => Vec::from_iter(contest.any_victims().map(|set| contest.fewest_of(set))),
                false => subsets(&contest.candidates),
            };
            sets.retain(|set| {
                (waived.contains(&Clause::WholeGang) || takes_gangs_whole(contest.units, set))
                    && contest.are_within_budgets(set)
            });
            let mut claims = Vec::new();
            for taken in &sets {
                let found = contest.placements(taken, usize::MAX).into_iter();
                claims.extend(found.map(|places| claim(contest.claimant, taken, places)));
            }
            claims
        })
    }

    fn contest<R: Default>(
        &self,
        pods: &[PodRef],
        waived: &[Clause],
        ask: impl FnOnce(&Contest) -> R,
    ) -> R {
        let counted = self.with_placed(pods);
        let units = &self.units_for_claim(&counted, pods);
        let Some(claimant) = unit_gained(units, pods) else { return R::default() };
        let (line_rules, candidates) =
            (self.line_rules(pods), victim_candidates(claimant, units, waived));
        ask(&Contest { cache: self, pods, line_rules, units, claimant, candidates })
    }
}

/// The units that the claimant may take. A minimum is one only if all of its gang is.
fn victim_candidates<'u, 'a>(
    claimant: &Unit,
    units: &'u [Unit<'a>],
    waived: &[Clause],
) -> Vec<&'u Unit<'a>> {
    let is_permitted = |unit: &&Unit| {
        unit.rank.gang != claimant.rank.gang
            && objections(claimant, unit).iter().all(|clause| waived.contains(clause))
    };
    let permitted: Vec<&Unit> = units.iter().filter(is_permitted).collect();
    let can_go = |unit: &&Unit| {
        let mut gang = permitted.clone();
        gang.retain(|other| other.rank.gang == unit.rank.gang);
        !unit.takes_the_gang || takes_gangs_whole(units, &gang)
    };
    permitted.iter().copied().filter(can_go).collect()
}

fn subsets<T: Copy>(items: &[T]) -> Vec<Vec<T>> {
    let subset = |bits: usize| {
        (0..items.len()).filter(|at| bits >> at & 1 == 1).map(|at| items[at]).collect()
    };
    (0..1 << items.len()).map(subset).collect()
}
