//! The two promises about priority within a queue. Quiesce makes neither, since it puts standing
//! first.
//!
//! Packing members of unequal size is a heuristic's business, so neither asks whether those fit.

use quiesce_api::{Action, Place, PodRef};

use super::evictions::{Eviction, runs_whole};
use super::{Property, Violation};
use crate::spec::cache::Cache;
use crate::spec::cache::pod::{self, CachedPod};
use crate::spec::gang::Gang;
use crate::spec::placement::held_room::pods_of;

impl Cache {
    fn are_alike(&self, pods: &[PodRef]) -> bool {
        let demands = |pod: &PodRef| {
            self.pods.get(&pod.uid).map(|cached| (&cached.pod.requests, &cached.pod.constraints))
        };
        pods.iter().all(|pod| demands(pod).is_some() && demands(pod) == demands(&pods[0]))
    }

    /// `starts-by-priority`. A gang that has begun, or has claimed its room, may go on.
    pub(super) fn start_out_of_turn(&self, places: &[Place]) -> Option<Violation> {
        let first = &places.first()?.pod;
        let gang = self.gang_of(first).filter(|gang| gang.solo || gang.placed().is_empty())?;
        if self.pods[&first.uid].claimed.is_some() {
            return None;
        }
        let after = self.after(&Action::Bind { places: places.to_vec() });
        self.pending_sets().into_iter().filter(|set| set.starving).find_map(|set| {
            let other = self.gang_of(&set.pods[0])?;
            let is_ahead = other.queue == gang.queue
                && other.priority > gang.priority
                && other.group.is_none_or(|group| !group.awaits_admission);
            let could_bind = |cache: &Self| cache.in_each_pool(&set.pods).iter().any(|it| it.could_bind(&set.pods));
            let loses_its_room = || could_bind(self) && !could_bind(&after);
            (is_ahead && self.are_alike(&set.pods) && loses_its_room()).then(|| {
                Property::StartsByPriority.broken(format!(
                    "{}, of priority {}, takes room in which {}, of priority {}, could have started",
                    gang.id, gang.priority, other.id, other.priority
                ))
            })
        })
    }

    /// `lowest-victims`. Surplus members and partial gangs may go before any other.
    pub(super) fn victim_out_of_turn(
        &self,
        action: &Action,
        eviction: &Eviction,
    ) -> Option<Violation> {
        let gangs = self.gangs();
        let is_victim = |gang: &&Gang| {
            eviction.victims.iter().any(|victim| victim.pod.gang() == Some(gang.id))
                && runs_whole(gang)
                && (gang.solo || eviction.ends(gang))
        };
        gangs.iter().filter(is_victim).find_map(|victim| {
            let pods = self.room_wanted(action, victim).filter(|pods| self.are_alike(pods))?;
            let is_lower = |it: &&Gang| it.queue == victim.queue && it.priority < victim.priority;
            let lower = gangs.iter().filter(is_lower).flat_map(|gang| self.evictable(gang));
            let spared: Vec<_> = lower.filter(|cached| !eviction.takes(cached)).collect();
            let example = self.gang_of(&spared.first()?.pod.reference())?;

            let is_other = |it: &&CachedPod| eviction.takes(it) && it.pod.gang() != Some(victim.id);
            let instead = self.pods.values().filter(is_other).chain(spared);
            let instead = Action::Evict {
                pods: instead.map(|cached| cached.pod.reference()).collect(),
                claimant: self.pods[&pods[0].uid].pod.gang().cloned(),
            };
            let other_eviction = Eviction::of(self, &instead, &[])?;
            let would_do = self.forbidden_eviction(&other_eviction, &[].into()).is_none()
                && self.in_each_pool(&pods).iter().any(|cache| {
                    let line_rules = cache.line_rules(&pods);
                    !cache.after(&instead).later_placements(&pods, &line_rules, 1).is_empty()
                });
            would_do.then(|| {
                Property::LowestVictims.broken(format!(
                    "{}, of priority {}, is evicted although gangs of lower priority would have \
                     made the room, such as {}, of priority {}",
                    victim.id, victim.priority, example.id, example.priority
                ))
            })
        })
    }

    /// The pods that an eviction makes room for. Without a claim, who gets which room is plain only
    /// if one gang waits.
    fn room_wanted(&self, action: &Action, victim: &Gang) -> Option<Vec<PodRef>> {
        if let Action::Claim { places, .. } = action {
            return Some(pods_of(places)).filter(|pods| !pods.is_empty());
        }
        let mut sets = self.pending_sets();
        sets.retain(|set| self.pods[&set.pods[0].uid].pod.gang() != Some(victim.id));
        let others = self.waiting_gangs().into_iter().filter(|gang| *gang != victim.id);
        let is_alone = sets.len() == 1 && others.count() == 1;
        sets.pop().filter(|_| is_alone).map(|set| set.pods)
    }

    /// A gang's bound members, unless anything might keep one of them.
    fn evictable<'a>(&self, gang: &Gang<'a>) -> Vec<&'a CachedPod> {
        let is_free = |cached: &&CachedPod| {
            pod::runs(&cached.pod)
                && !cached.pod.protected
                && cached.eviction != pod::Eviction::Refused
                && self.budgets.values().all(|budget| !budget.covers(&cached.pod))
        };
        let bound: Vec<_> = gang.bound().into_iter().map(|(_, cached)| cached).collect();
        if bound.iter().all(is_free) { bound } else { Vec::new() }
    }
}
