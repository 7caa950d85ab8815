//! The `nominatedNodeName` that pods should have. It is how held room survives a restart.

use std::collections::{BTreeSet, HashMap};

use quiesce_api::{Kind, NodeName, Place, Pod, PodRef, Text};
use serde_json::json;

use super::job::StatusPatch;
use crate::cluster::watch::Cache;

/// A pod's desired nomination is kept until it is bound or gone, since an earlier patch may
/// still land.
#[derive(Default)]
pub struct Nominations {
    desired: HashMap<Text, Desired>,
    due: BTreeSet<Text>,
}

struct Desired {
    pod: PodRef,
    node: Option<NodeName>,
    /// The version that a patch is on its way to. A second one could only conflict.
    patched: Option<Text>,
}

impl Nominations {
    pub fn set(&mut self, pod: &PodRef, node: Option<NodeName>) {
        let name = Text::from(pod.name.as_str());
        self.desired.insert(name.clone(), Desired { pod: pod.clone(), node, patched: None });
        self.due.insert(name);
    }

    /// A pod is about to be bound, and a patch would only make the bind conflict.
    pub fn forget(&mut self, pod: &PodRef) {
        self.desired.remove(pod.name.as_str());
    }

    /// Has every waiting pod show what is claimed for it, and nothing else. Not every change of
    /// that is an action: a predecessor's claim may not be restored, and a bind may fail.
    pub fn reconcile<'a>(
        &mut self,
        waiting: impl Iterator<Item = &'a PodRef>,
        claimed: Vec<Place>,
        cache: &Cache,
    ) {
        let claimed: HashMap<_, _> = claimed.into_iter().map(|it| (it.pod.uid, it.node)).collect();
        // A finalizer can keep a deleted pod, and its nomination, for any length of time.
        let deleted = cache.pods().filter(|pod| pod.terminating && pod.nominated.is_some());
        for pod in waiting.cloned().chain(deleted.map(Pod::reference)) {
            let current = match self.desired.get(pod.name.as_str()).filter(|it| it.pod == pod) {
                Some(desired) => desired.node.as_ref(),
                None => cache.pod(&pod).and_then(|pod| pod.nominated.as_ref()),
            };
            if current != claimed.get(&pod.uid) {
                self.set(&pod, claimed.get(&pod.uid).cloned());
            }
        }
        self.requeue_all();
    }

    /// A pod changed, so a patch of its earlier version may have conflicted.
    pub fn requeue(&mut self, name: &Text) {
        if self.desired.contains_key(name) {
            self.due.insert(name.clone());
        }
    }

    pub fn requeue_all(&mut self) {
        self.due.extend(self.desired.keys().cloned());
    }

    /// A pod's patch failed. It is sent again once the pod is requeued.
    pub fn failed(&mut self, name: &Text) {
        if let Some(desired) = self.desired.get_mut(name) {
            desired.patched = None;
        }
    }

    /// The patches that are due.
    pub fn patches(&mut self, cache: &Cache) -> Vec<StatusPatch> {
        let due = std::mem::take(&mut self.due);
        due.iter().filter_map(|name| self.patch(name, cache)).collect()
    }

    fn patch(&mut self, name: &Text, cache: &Cache) -> Option<StatusPatch> {
        let desired = self.desired.get_mut(name)?;
        let Some(pod) = cache.pod(&desired.pod).filter(|pod| pod.node.is_none()) else {
            self.desired.remove(name);
            return None;
        };
        if pod.nominated == desired.node {
            return None;
        }
        let (object, entry) = cache.find(Kind::Pod, name)?;
        if !entry.is_ours() || desired.patched.as_ref() == Some(&entry.version) {
            return None;
        }
        desired.patched = Some(entry.version.clone());
        let status = json!({"nominatedNodeName": desired.node});
        Some(StatusPatch { object, version: entry.version.clone(), status })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::watch::see_waiting_pod;

    #[test]
    fn a_version_is_patched_once_unless_the_patch_fails() {
        let (mut cache, mut nominations) = (Cache::default(), Nominations::default());
        let pod = see_waiting_pod(&mut cache, "1");
        let requeued = |nominations: &mut Nominations, cache: &Cache| {
            nominations.requeue_all();
            nominations.patches(cache).into_iter().map(|it| it.version).collect::<Vec<_>>()
        };
        nominations.set(&pod, Some("n".into()));
        assert_eq!(requeued(&mut nominations, &cache), ["1"]);
        assert_eq!(requeued(&mut nominations, &cache), [""; 0]);
        nominations.failed(&pod.name.as_str().into());
        assert_eq!(requeued(&mut nominations, &cache), ["1"]);
        see_waiting_pod(&mut cache, "2");
        assert_eq!(requeued(&mut nominations, &cache), ["2"]);
    }
}
