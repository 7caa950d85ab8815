//! The preferred pod affinity of the pods that have room. As in kube-scheduler, it draws or repels
//! the pods that come later, as their own does.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use quiesce_api::{NodeName, Pod, PodTerm, Uid, Weighted};

use crate::engine::cache::Change;

/// For each term, the pods that have it and their nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Wishes(Arc<BTreeMap<Weighted<PodTerm>, BTreeMap<Uid, NodeName>>>);

/// The cache hashes pods.
impl Hash for Wishes {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Wishes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Weighted<PodTerm>, &BTreeMap<Uid, NodeName>)> {
        self.0.iter()
    }

    /// A newer version of a pod may be added over the old.
    pub fn count(&mut self, pod: &Pod, node: &NodeName, change: Change) {
        for wish in &pod.constraints.preferences.pods {
            let all = Arc::make_mut(&mut self.0);
            let pods = all.entry(wish.clone()).or_default();
            match change {
                Change::Add => pods.insert(pod.uid.clone(), node.clone()),
                Change::Remove => pods.remove(&pod.uid),
            };
            if pods.is_empty() {
                all.remove(wish);
            }
        }
    }
}
