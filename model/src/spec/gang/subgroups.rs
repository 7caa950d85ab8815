//! Gangs within a gang. A subgroup of which no member is bound starts whole or not at all.

use quiesce_api::{PodRef, Subgroup};

use super::Gang;
use super::pending::PendingSet;
use crate::spec::cache::pod::{CachedPod, has_succeeded};

impl<'a> Gang<'a> {
    /// A subgroup that these members would begin and not complete.
    pub fn split_subgroup(&self, pods: &[PodRef]) -> Option<&'a Subgroup> {
        let all = || self.members.iter().map(|(_, cached)| *cached);
        let starts = |cached: &&CachedPod| pods.iter().any(|pod| pod.uid == cached.pod.uid);
        let in_subgroups = all().filter(|cached| cached.pod.topology.subgroup.is_some());
        let mut subgroups = in_subgroups.filter(starts).flat_map(|it| &it.pod.topology.subgroup);
        subgroups.find(|subgroup| {
            let is_in =
                |cached: &&CachedPod| cached.pod.topology.subgroup.as_ref() == Some(subgroup);
            let has_begun = self.bound().iter().any(|(_, cached)| is_in(cached))
                || all().filter(is_in).any(|cached| has_succeeded(&cached.pod));
            let count = all().filter(is_in).filter(starts).count();
            !self.solo && !has_begun && count < subgroup.size as usize
        })
    }

    /// The set with the rest of its subgroups, if that is ready. It is then more than a minimum.
    pub(super) fn with_subgroups(&self, mut set: PendingSet) -> Option<PendingSet> {
        while let Some(subgroup) = self.split_subgroup(&set.pods) {
            let (_, next) = self.members.iter().find(|(_, cached)| {
                cached.pod.topology.subgroup.as_ref() == Some(subgroup)
                    && self.may_place(cached)
                    && !set.pods.contains(&cached.pod.reference())
            })?;
            set.pods.push(next.pod.reference());
            set.starving = false;
        }
        Some(set)
    }
}
