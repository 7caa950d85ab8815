//! The decisions that are open to the reference scheduler.

use quiesce_api::{Action, PodRef, Timer};

use super::{Defect, Machines};
use crate::spec::cache::Cache;
use crate::spec::gang::pending::PendingSet;
use crate::spec::placement::held_room::{claimed_places, pods_of};
use crate::spec::property::actions::Scope;
use crate::spec::property::clause::Clause;

impl Machines {
    /// The binds, claims and holds that it may choose from. See [`Machines`] for what is left out.
    pub(super) fn moves(&self) -> Vec<Action> {
        let cache = &self.cache;
        let allowed = |action: &Action| {
            cache
                .breaches(action, Scope::All)
                .iter()
                .all(|breach| self.waived().contains(&breach.clause))
        };
        let mut moves = Vec::new();
        for claim in cache.gangs().iter().flat_map(|gang| gang.claims()) {
            let pods: Vec<PodRef> = claim.iter().map(|cached| cached.pod.reference()).collect();
            if pods.iter().all(|pod| self.is_ready(pod)) {
                let pools = cache.in_each_pool(&pods);
                moves.extend(
                    pools.iter().flat_map(|it| it.binds(&pods, usize::MAX)).filter(allowed),
                );
            }
        }
        let holds = !self.has(Defect::NoHoldForWaiting) && !self.has(Defect::StarvingOnly);
        let mut line = Vec::new();
        for set in self.pending_sets() {
            let (before, pools) = (moves.len(), cache.in_each_pool(&set.pods));
            let is_best = |bind: &Action| {
                self.has(Defect::IgnoresPreferences)
                    || !cache.passes_over_a_better_node(bind, allowed)
            };
            let binds = pools.iter().flat_map(|it| it.binds(&set.pods, usize::MAX));
            moves.extend(binds.filter(allowed).filter(is_best));
            if moves.len() == before && (set.starving || self.has(Defect::AnyPendingPodReclaims)) {
                let claims = pools.iter().flat_map(|it| it.claims(&set.pods, self.waived()));
                moves.extend(claims.filter(|claim| self.would_make(claim) && allowed(claim)));
            }
            if moves.len() == before && set.starving && holds {
                line.push(set);
            }
        }
        if moves.is_empty() {
            let placements = line.iter().flat_map(|set| {
                let pools = cache.in_each_pool(&set.pods).into_iter();
                pools.flat_map(|it| {
                    it.placements(&set.pods, cache.permanent_load(&set.pods), usize::MAX)
                })
            });
            moves.extend(placements.map(|places| Action::Hold { places }).filter(allowed));
        }
        moves
    }

    /// Every way to move a claim away from a stuck pod.
    pub(super) fn claim_moves(&self) -> Vec<Vec<Action>> {
        let mut found = Vec::new();
        for claim in self.cache.gangs().iter().flat_map(|gang| gang.claims()) {
            let pods: Vec<PodRef> = claim.iter().map(|cached| cached.pod.reference()).collect();
            if self.cache.may_move(&pods) {
                let unclaim = Action::Unclaim { pods: pods.clone() };
                let cache = self.cache.after(&unclaim);
                let in_its_pool = self.cache.tried_at(&claimed_places(&claim)).after(&unclaim);
                let claims = in_its_pool.claims(&pods, &[]).into_iter();
                let allowed = claims.filter(|claim| cache.breaches(claim, Scope::All).is_empty());
                found.extend(allowed.map(|claim| vec![unclaim.clone(), claim]));
            }
        }
        found
    }

    fn pending_sets(&self) -> Vec<PendingSet> {
        let gang = |set: &PendingSet| self.cache.pods[&set.pods[0].uid].pod.gang();
        let mut pending_sets = self.cache.pending_sets();
        pending_sets.retain(|set| {
            set.starving || gang(set).is_some_and(|gang| !self.grown.contains_key(gang))
        });
        pending_sets.retain(|set| set.pods.iter().all(|pod| self.is_ready(pod)));
        // Single members of one shape are interchangeable, so the first stands for the rest.
        let kind = |set: &PendingSet| {
            let first = &self.cache.pods[&set.pods[0].uid].pod;
            (gang(set), set.pods.len(), &first.role, &first.topology)
        };
        pending_sets.dedup_by(|a, b| kind(a) == kind(b));
        if self.has(Defect::BindsOneByOne) {
            for set in &mut pending_sets {
                set.pods.truncate(1);
            }
        }
        pending_sets
    }

    fn is_ready(&self, pod: &PodRef) -> bool {
        !self.backoffs.contains(&Timer::Retry(pod.uid.clone())) && !self.given_up.contains(&pod.uid)
    }

    fn would_make(&self, claim: &Action) -> bool {
        let Action::Claim { places, victims, displaced } = claim else { return true };
        match self.defect {
            Some(Defect::NeverEvicts) => victims.is_empty(),
            Some(Defect::KeepsStrandedGangs) => victims
                .iter()
                .all(|it| self.cache.gang_of(&it.pod).is_none_or(|it| !it.is_degraded())),
            Some(Defect::HoldShieldsVictims) => victims.is_empty() || self.cache.hold.is_empty(),
            Some(Defect::RoomNotHeld) => !victims.is_empty(),
            // Without the order, claimants would only displace each other.
            Some(Defect::StarvingOnly) => displaced.is_empty(),
            Some(Defect::AnyPendingPodReclaims) => displaced.is_empty() && !victims.is_empty(),
            Some(Defect::RanksInAnotherPool) => {
                let pods = pods_of(places);
                let outranks =
                    |it: &Cache| it.outranks_all(&pods, victims.iter().map(|it| &it.pod));
                displaced.is_empty() && self.cache.in_each_pool(&pods).iter().any(|it| outranks(it))
            }
            _ => true,
        }
    }

    fn waived(&self) -> &'static [Clause] {
        self.defect.map_or(&[], Defect::waives)
    }
}
