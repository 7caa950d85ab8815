//! The room and quota of a member that a degraded gang has lost.
//!
//! A StatefulSet creates a replacement only once the old pod is gone. With any backlog the room
//! would be taken by then, and a rolling update would strand the gang. So it is kept while the member
//! exits and for a period of grace after, from gangs of no higher priority that evict nobody.

use quiesce_api::{GangId, Membership, NodeName, Pod, Resources};

use super::entry::Horizon;
use super::gang::Gang;
use super::queues::Promises;
use super::{Engine, Stir};

impl Gang {
    /// How many of its lost members' places are worth keeping.
    fn places_to_keep(&self) -> usize {
        let is_degraded = self.queue().is_some() && self.is_degraded();
        if is_degraded { self.lack(|_, class| class.placed()) } else { 0 }
    }
}

impl Engine {
    /// A running member is lost, and not to an eviction of ours.
    pub(super) fn vacate(&mut self, pod: &Pod) {
        if let Some((id, node)) = pod.gang().zip(pod.node.clone())
            && !matches!(pod.membership, Membership::Solo { .. })
        {
            self.vacated.entry(id.clone()).or_default().push((node, pod.requests.clone()));
        }
    }

    /// Lets go of the places that a gang no longer needs.
    pub(super) fn tend_vacated(&mut self, id: &GangId) {
        let Some(places) = self.vacated.get_mut(id) else { return };
        let spare = places.len().saturating_sub(self.gangs[id].places_to_keep());
        places.drain(..spare);
        if places.is_empty() {
            self.vacated.remove(id);
        }
        if spare > 0 {
            self.stir = self.stir.max(Stir::Freed);
        }
    }

    /// The places that a gang leaves to others, each with the gang that it is kept for.
    pub(super) fn kept_from(&self, id: &GangId) -> Vec<(&GangId, &NodeName, &Resources)> {
        let mut kept = Vec::new();
        for (other, places) in self.vacated.iter().filter(|(other, _)| *other != id) {
            let gang = &self.gangs[other];
            if gang.priority() >= self.gangs[id].priority() {
                let latest = places.iter().rev().take(gang.places_to_keep());
                kept.extend(latest.map(|(node, requests)| (other, node, requests)));
            }
        }
        kept
    }

    /// Whether the limits above a gang hold `size` more beside those places.
    pub(super) fn spares_quota(&self, id: &GangId, size: &Resources) -> bool {
        let (kept, tree) = (self.kept_from(id), &self.queues.tree);
        let trial = kept
            .first()
            .and_then(|_| self.trial(id, size, Some(Horizon::Later), Promises::Counted));
        let Some((trial, leaf)) = trial.zip(self.open_leaf(id)) else { return true };
        tree.branches[leaf].path.iter().all(|at| {
            let mut inside = Resources::NONE;
            for (other, _, requests) in &kept {
                let gang = &self.gangs[*other];
                let is_below =
                    gang.queue().is_some_and(|it| tree.branches[tree.home(it)].path.contains(at));
                // A gang that is charged its `min_resources` has kept its quota anyway.
                let is_charged = gang.charge(Horizon::Later) != gang.taken[Horizon::Later];
                inside.add_times(requests, usize::from(is_below && !is_charged));
            }
            let limit = tree.branches[*at].queue.limit.iter();
            let left =
                limit.map(|(name, most)| (name.clone(), most.saturating_sub(inside.get(name))));
            !self.queues.passes(*at, &trial, &left.collect())
        })
    }
}
