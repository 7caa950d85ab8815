//! Which pending members may start, and with whom.

use quiesce_api::PodRef;

use super::{Gang, WithShape};
use crate::spec::cache::Cache;
use crate::spec::cache::pod::CachedPod;

/// Pending members that would be placed together.
#[derive(Clone, Debug)]
pub(crate) struct PendingSet {
    pub pods: Vec<PodRef>,
    /// They are what a minimum lacks, so they may claim.
    pub starving: bool,
}

impl Cache {
    /// Everything that waits and may start, if it finds room.
    pub fn pending_sets(&self) -> Vec<PendingSet> {
        self.gangs()
            .iter()
            .filter(|gang| self.may_start(gang))
            .flat_map(|gang| {
                gang.pending_sets().into_iter().filter_map(|set| gang.with_subgroups(set))
            })
            .collect()
    }
}

impl<'a> Gang<'a> {
    /// Whether a pending member may be placed.
    pub fn may_place(&self, cached: &CachedPod) -> bool {
        let is_cleared = !self.is_refused || cached.passed_dry_run;
        cached.is_pending()
            && is_cleared
            && !cached.pod.gated
            && cached.pod.constraints.unsupported.is_none()
    }

    /// The sets of members for which room is claimed, each of which is bound together.
    pub fn claims(&self) -> Vec<Vec<&'a CachedPod>> {
        let claimed: Vec<_> = self
            .members
            .iter()
            .map(|(_, cached)| *cached)
            .filter(|cached| cached.claimed.is_some())
            .collect();
        claimed.chunks(if self.solo { 1 } else { usize::MAX }).map(<[_]>::to_vec).collect()
    }

    fn pending_sets(&self) -> Vec<PendingSet> {
        if !self.solo && !self.claims().is_empty() {
            return Vec::new();
        }
        let ready = |(_, cached): &WithShape<&CachedPod>| {
            self.may_place(cached) && cached.claimed.is_none()
        };
        let waiting: Vec<_> = self.members.iter().copied().filter(ready).collect();
        let set = |members: &[WithShape<&CachedPod>], starving| PendingSet {
            pods: members.iter().map(|(_, cached)| cached.pod.reference()).collect(),
            starving,
        };
        if self.is_whole(&self.placed()) {
            return waiting.chunks(1).map(|member| set(member, self.solo)).collect();
        }
        let mut sets = Vec::new();
        let needed = self.needs(waiting);
        if !needed.is_empty() {
            sets.push(set(&needed, true));
        }
        if self.is_degraded() {
            let replacements = self.replacements().into_iter().filter(ready);
            sets.extend(replacements.map(|member| set(&[member], false)));
        }
        sets
    }
}
