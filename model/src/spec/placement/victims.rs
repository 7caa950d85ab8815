//! Every claim that some members could make: plain enumeration.

use quiesce_api::{Action, PodRef};

use crate::spec::cache::Cache;
use crate::spec::eviction::{claim, objections, takes_gangs_whole, victim_pods};
use crate::spec::property::clause::Clause;
use crate::spec::unit::{Unit, unit_gained};

/// Every set of victims is tried if there are at most this many candidates.
const MAX_CANDIDATES: usize = 10;

impl Cache {
    /// Claims for these members whose victims are permitted and suffice, with at most `most`
    /// placements for each set of victims. An objection in `waived` does not count.
    pub fn claims(&self, pods: &[PodRef], waived: &[Clause], most: usize) -> Vec<Action> {
        let counted = self.with_placed(pods);
        let units = self.units_for_claim(&counted, pods);
        let Some(claimant) = unit_gained(&units, pods) else { return Vec::new() };
        let candidates = victim_candidates(claimant, &units, waived);

        // More victims never hurt, unless they overdraw a budget.
        let takes_all = candidates.len() > MAX_CANDIDATES || most == 1 && self.budgets.is_empty();
        let mut sets = if takes_all { vec![candidates] } else { subsets(&candidates) };
        sets.retain(|set| waived.contains(&Clause::WholeGang) || takes_gangs_whole(&units, set));

        let line_rules = self.line_rules(pods);
        let mut claims = Vec::new();
        for taken in &sets {
            let eviction = claim(claimant, taken, Vec::new());
            if let Action::Claim { victims, .. } = &eviction
                && self.overdrawn(&victim_pods(victims)).is_none()
            {
                let found = self.after(&eviction).later_placements(pods, &line_rules, most);
                claims.extend(found.into_iter().map(|places| claim(claimant, taken, places)));
            }
        }
        claims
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
