//! Pods whose group arrives after them.
//!
//! Once one of an owner's pods has been put into a group, the others count as members too. They
//! would otherwise start alone, or evict their own gang.

use std::sync::Arc;

use quiesce_api::{Membership, Pod};

use super::{Cache, Update};

impl Cache {
    /// The pod in the group that it is known to be headed for.
    pub(super) fn adopted(&self, pod: &Arc<Pod>) -> Arc<Pod> {
        let loose = pod.gang().filter(|_| !matches!(pod.membership, Membership::Group { .. }));
        let Some(gang) = loose.and_then(|id| self.adoptions.get(id)).cloned() else {
            return pod.clone();
        };
        Arc::new(Pod { membership: Membership::Group { gang }, ..Pod::clone(pod) })
    }
}

impl Update<'_> {
    /// Moves a whole gang into the group that one of its pods now names.
    pub(super) fn learn_adoption(&mut self, pod: &Pod) {
        let Membership::Group { gang: group } = &pod.membership else { return };
        let old = match self.cache.pods.get(&pod.uid).map(|info| &info.pod.membership) {
            Some(Membership::Solo { gang, .. } | Membership::Labelled { gang, .. })
                if gang != group =>
            {
                gang.clone()
            }
            _ => return,
        };
        self.cache.adoptions.insert(old.clone(), group.clone());
        for uid in self.cache.gang(&old).pods.clone() {
            if let Some(mut member) = self.remove_pod(&uid) {
                (member.pod, member.passed_dry_run) = (self.cache.adopted(&member.pod), false);
                self.insert_pod(member);
            }
        }
        self.edit_gang(group, |gang| gang.membership = pod.membership.clone());
        self.recount_demand(&old, |_| false);
        self.edit_gang(&old, |gang| gang.refused_at = None);
        self.touch(&old);
        self.touch(group);
    }
}
