//! The `nominatedNodeName` that pods should have. It is how held room survives a restart.

use std::collections::{BTreeSet, HashMap};

use quiesce_api::{Kind, NodeName, Place, Pod, PodRef, Text};
use serde_json::json;

use super::catalog::Catalog;
use super::report::Patch;

/// A wish is kept until its pod is bound or gone, since an earlier patch may still land.
#[derive(Default)]
pub struct Nominations {
    wishes: HashMap<Text, Wish>,
    due: BTreeSet<Text>,
}

struct Wish {
    pod: PodRef,
    node: Option<NodeName>,
    /// The version that a patch is on its way to. A second one could only conflict.
    patched: Option<Text>,
}

impl Nominations {
    pub fn wish(&mut self, pod: &PodRef, node: Option<NodeName>) {
        let name = Text::from(pod.name.as_str());
        self.wishes.insert(name.clone(), Wish { pod: pod.clone(), node, patched: None });
        self.due.insert(name);
    }

    /// A pod is about to be bound, and a patch would only make the bind conflict.
    pub fn forget(&mut self, pod: &PodRef) {
        self.wishes.remove(pod.name.as_str());
    }

    /// Has every waiting pod show what is claimed for it, and nothing else. Not every change of
    /// that is an action: a predecessor's claim may not be restored, and a bind may fail.
    pub fn reconcile<'a>(
        &mut self,
        waiting: impl Iterator<Item = &'a PodRef>,
        claimed: Vec<Place>,
        catalog: &Catalog,
    ) {
        let claimed: HashMap<_, _> = claimed.into_iter().map(|it| (it.pod.uid, it.node)).collect();
        // A finalizer can keep a deleted pod, and its nomination, for any length of time.
        let deleted = catalog.pods().filter(|pod| pod.terminating && pod.nominated.is_some());
        for pod in waiting.cloned().chain(deleted.map(Pod::reference)) {
            let wished = match self.wishes.get(pod.name.as_str()).filter(|it| it.pod == pod) {
                Some(wish) => wish.node.as_ref(),
                None => catalog.pod(&pod).and_then(|pod| pod.nominated.as_ref()),
            };
            if wished != claimed.get(&pod.uid) {
                self.wish(&pod, claimed.get(&pod.uid).cloned());
            }
        }
        self.review_all();
    }

    /// A pod changed, so a patch of its earlier version may have conflicted.
    pub fn review(&mut self, name: &Text) {
        if self.wishes.contains_key(name) {
            self.due.insert(name.clone());
        }
    }

    pub fn review_all(&mut self) {
        self.due.extend(self.wishes.keys().cloned());
    }

    /// A pod's patch failed. It is sent again at the next review.
    pub fn failed(&mut self, name: &Text) {
        if let Some(wish) = self.wishes.get_mut(name) {
            wish.patched = None;
        }
    }

    /// The patches that are due.
    pub fn patches(&mut self, catalog: &Catalog) -> Vec<Patch> {
        let patch = |name: Text| {
            let wish = self.wishes.get_mut(&name)?;
            let Some(pod) = catalog.pod(&wish.pod).filter(|pod| pod.node.is_none()) else {
                self.wishes.remove(&name);
                return None;
            };
            let differs = pod.nominated != wish.node;
            let (object, record) =
                catalog.find(Kind::Pod, &name).filter(|(_, record)| differs && record.is_ours())?;
            let version = record.version.clone();
            let status = json!({"nominatedNodeName": wish.node});
            (wish.patched.replace(version.clone()) != Some(version.clone())).then_some(Patch {
                object,
                version,
                status,
            })
        };
        std::mem::take(&mut self.due).into_iter().filter_map(patch).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::catalog::tests::see_waiting_pod;

    #[test]
    fn a_version_is_patched_once_unless_the_patch_fails() {
        let (mut catalog, mut nominations) = (Catalog::default(), Nominations::default());
        let pod = see_waiting_pod(&mut catalog, "1");
        let reviewed = |nominations: &mut Nominations, catalog: &Catalog| {
            nominations.review_all();
            nominations.patches(catalog).into_iter().map(|it| it.version).collect::<Vec<_>>()
        };
        nominations.wish(&pod, Some("n".into()));
        assert_eq!(reviewed(&mut nominations, &catalog), ["1"]);
        assert_eq!(reviewed(&mut nominations, &catalog), [""; 0]);
        nominations.failed(&pod.name.as_str().into());
        assert_eq!(reviewed(&mut nominations, &catalog), ["1"]);
        see_waiting_pod(&mut catalog, "2");
        assert_eq!(reviewed(&mut nominations, &catalog), ["2"]);
    }
}
