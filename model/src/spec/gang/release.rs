//! When a gang that is below its minimum gives up its room.
//!
//! A start that failed is rolled back. A gang that has run whole is its controller's business, unless
//! it is stranded: then any starving gang that could start in its room may take that.

use quiesce_api::{GangId, PodRef};

use super::{Gang, WithShape};
use crate::spec::cache::Cache;
use crate::spec::cache::pod::{CachedPod, Eviction};
use crate::spec::property::clause::{Breach, Clause};
use crate::spec::queue::quota::MinResources;

impl Gang<'_> {
    fn bound_pods(&self) -> Vec<PodRef> {
        self.bound().iter().map(|(_, cached)| cached.pod.reference()).collect()
    }
}

impl Cache {
    /// It has lost members, their replacements exist, and none of those can be placed.
    fn is_stranded(&self, gang: &Gang) -> bool {
        let has_room = |(_, cached): &WithShape<&CachedPod>| {
            let pods = [cached.pod.reference()];
            gang.may_place(cached)
                && self.in_each_pool(&pods).iter().any(|cache| {
                    !cache.breaks_quota(&pods, MinResources::Ignored) && cache.has_room(&pods)
                })
        };
        gang.is_degraded() && gang.claims().is_empty() && {
            let replacements = gang.replacements();
            !replacements.is_empty() && !replacements.iter().any(has_room)
        }
    }

    pub fn stranded(&self) -> Vec<GangId> {
        let gangs = self.gangs();
        gangs.iter().filter(|gang| self.is_stranded(gang)).map(|gang| gang.id.clone()).collect()
    }

    /// A partial gang's bound members, if they can all be evicted.
    pub fn releasable(&self, gang: &Gang) -> Option<Vec<PodRef>> {
        let refused = gang.bound().iter().any(|(_, cached)| cached.eviction == Eviction::Refused);
        Some(gang.bound_pods()).filter(|pods| !refused && self.overdrawn(pods).is_none())
    }

    /// Evictions that hold no room. Those of a whole gang for a claimant are no release.
    pub fn judge_release(&self, pods: &[&PodRef], for_claimant: bool) -> Vec<Breach> {
        let (mut breaches, mut released) = (Vec::new(), Vec::new());
        for (pod, gang) in pods.iter().filter_map(|pod| Some((*pod, self.gang_of(pod)?))) {
            if for_claimant && !gang.is_partial() {
                continue;
            }
            let justified = gang.failed_to_start() || for_claimant && self.is_stranded(&gang);
            let all =
                self.releasable(&gang).is_some_and(|all| all.iter().all(|it| pods.contains(&it)));
            breaches.extend(Clause::FailedStart.unless(justified, gang.id));
            breaches.extend(Clause::AllOrNone.unless(all, gang.id));
            released.push(pod.clone());
        }
        // Gangs that could each go may share a disruption budget.
        if breaches.is_empty() {
            breaches.extend(self.overdrawn(&released));
        }
        breaches
    }
}
