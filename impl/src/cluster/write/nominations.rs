//! The `nominatedNodeName` that pods should have. It is how held room survives a restart.
//!
//! Claims that evict go into the record of demand first, all in the one write that their evictions
//! wait for anyway. Their nominations then only inform, and wait for a lull. One whose victims leave
//! before that is never written.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Instant;

use quiesce_api::{Kind, NodeName, Place, Pod, PodRef, Text, Uid};
use serde_json::json;

use super::job::StatusPatch;
use crate::cluster::watch::Cache;

/// With the rest of the record, that is seven eighths of what an object's annotations may hold.
const MAX_CLAIMS_BYTES: usize = 96 * 1024;

/// The pods for which room is claimed on each node.
pub type Claims = BTreeMap<NodeName, BTreeSet<Uid>>;

/// A pod's desired nomination is kept until it is bound or gone, since an earlier patch may
/// still land.
#[derive(Default)]
pub struct Nominations {
    desired: HashMap<Text, Desired>,
    due: BTreeSet<Text>,
    deferred_since: Option<Instant>,
    /// The record has a claim that no longer holds.
    outdates_record: bool,
}

struct Desired {
    pod: PodRef,
    node: Option<NodeName>,
    /// The version that a patch is on its way to. A second one could only conflict.
    patched: Option<Text>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// It is to be sent at once, unless it is recorded first.
    New,
    Unrecorded,
    /// It is in the record, and waits.
    Deferred,
    /// It is sent, and stays in the record until the watch shows it.
    Released,
}

impl Desired {
    fn is_recorded(&self) -> bool {
        matches!(self.stage, Stage::Deferred | Stage::Released)
    }
}

impl Nominations {
    pub fn set(&mut self, pod: &PodRef, node: Option<NodeName>) {
        let name = Text::from(pod.name.as_str());
        let desired = Desired { pod: pod.clone(), node, patched: None, stage: Stage::New };
        let old = self.desired.insert(name.clone(), desired);
        self.outdates_record |= old.is_some_and(|old| old.is_recorded());
        self.due.insert(name);
    }

    /// Whether the record must be written again, lest a successor restore what was given up.
    pub fn outdates_record(&self) -> bool {
        self.outdates_record
    }

    /// The claims to record: those that were and do not show yet, and as many new ones as fit.
    pub fn record(&mut self, cache: &Cache, now: Instant) -> Claims {
        self.outdates_record = false;
        let unshown = self.desired.values_mut().filter(|it| {
            let pod = cache.pod(&it.pod).filter(|_| it.stage != Stage::Unrecorded);
            pod.is_some_and(|pod| pod.node.is_none() && pod.nominated != it.node)
        });
        let mut unshown: Vec<_> = unshown.collect();
        unshown.sort_by(|a, b| {
            (!a.is_recorded(), &a.node, &a.pod).cmp(&(!b.is_recorded(), &b.node, &b.pod))
        });
        let (mut claims, mut bytes) = (Claims::new(), 0);
        for Desired { pod, node, stage, .. } in unshown {
            let Some(node) = node else { continue };
            bytes += pod.uid.as_str().len() + r#""","#.len();
            if !claims.contains_key(node) {
                bytes += node.as_str().len() + r#""":[]"#.len();
            }
            if bytes > MAX_CLAIMS_BYTES {
                break;
            }
            claims.entry(node.clone()).or_default().insert(pod.uid.clone());
            if *stage == Stage::New {
                *stage = Stage::Deferred;
                self.deferred_since.get_or_insert(now);
            }
        }
        claims
    }

    /// Since when some nomination has been deferred.
    pub fn deferred_since(&self) -> Option<Instant> {
        self.deferred_since
    }

    /// Makes the deferred nominations due.
    pub fn release(&mut self) {
        self.deferred_since = None;
        for (name, desired) in self.desired.iter_mut().filter(|it| it.1.stage == Stage::Deferred) {
            desired.stage = Stage::Released;
            self.due.insert(name.clone());
        }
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
        if desired.stage == Stage::New {
            desired.stage = Stage::Unrecorded;
        }
        if pod.nominated == desired.node || desired.stage == Stage::Deferred {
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
