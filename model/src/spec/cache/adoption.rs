//! Pods that are put into their group only after they have appeared.

use std::sync::Arc;

use quiesce_api::{Membership, Pod};

use super::Cache;

impl Cache {
    /// Once one of an owner's pods has been put into a group, the others count as members too.
    /// They would otherwise start alone, or evict their own gang.
    pub(super) fn adopted(&self, pod: &Arc<Pod>) -> Arc<Pod> {
        match pod.gang().and_then(|gang| self.adoptions.get(gang)) {
            Some(gang) if !matches!(pod.membership, Membership::Group { .. }) => {
                let membership = Membership::Group { gang: gang.clone() };
                Arc::new(Pod { membership, ..Pod::clone(pod) })
            }
            _ => pod.clone(),
        }
    }

    pub(super) fn learn_adoption(&mut self, before: &Membership, after: &Membership) {
        let (Membership::Solo { gang: old, .. } | Membership::Labelled { gang: old, .. }) = before
        else {
            return;
        };
        let Membership::Group { gang } = after else { return };
        if old != gang {
            self.adoptions.insert(old.clone(), gang.clone());
            self.histories.remove(old);
            self.refusals.remove(old);
            let pods: Vec<_> = self.pods_of(old).map(|cached| self.adopted(&cached.pod)).collect();
            for pod in pods {
                self.pods.entry(pod.uid.clone()).and_modify(|cached| cached.pod = pod);
            }
        }
    }
}
