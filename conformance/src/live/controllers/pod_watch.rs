//! The watch on pods, which fills the record.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use kube::api::DynamicObject;
use kube::runtime::watcher::Event;
use kube::{Client, ResourceExt};
use quiesce_api::{Key, Object, Phase, Pod, PodName, Timestamp, Uid};

use super::state::{Shared, State};
use crate::live::api::Kind;
use crate::live::labels::{NAME, PROBE};
use crate::live::objects::Objects;
use crate::live::record::Cause;
use crate::trace::ClusterEvent;

/// Records every change to the test bed's pods.
pub(crate) async fn watch_pods(client: Client, objects: Objects, shared: Shared) {
    let mut events = pin!(Kind::POD.watch(&client, &objects.selector()));
    let mut list = Vec::new();
    while let Some(event) = events.next().await {
        shared.send_modify(|state| match event {
            Event::Init => list.clear(),
            Event::InitApply(pod) => list.push(pod),
            Event::InitDone => state.relisted(&objects, std::mem::take(&mut list)),
            Event::Apply(pod) => state.apply(&objects, &pod),
            Event::Delete(pod) => {
                state.apply(&objects, &pod);
                state.gone(&Uid::new(pod.uid().unwrap_or_default()));
            }
        });
    }
}

impl State {
    fn apply(&mut self, objects: &Objects, object: &DynamicObject) {
        let uid = Uid::new(object.uid().unwrap_or_default());
        let node =
            object.data["spec"]["nodeName"].as_str().map(|name| objects.unprefixed(name).into());
        let Some(name) = object.annotations().get(NAME) else {
            if node.is_some() && object.labels().contains_key(PROBE) {
                self.probed = object.metadata.name.clone();
            }
            return;
        };
        let mut pod = match self.record.pod(&uid) {
            Some(known) => Pod::clone(known),
            None => {
                let Some(pod) = self.expected.remove(&PodName::new(name)) else { return };
                let created = object.creation_timestamp().map_or(0, |time| time.0.as_second());
                let pod = Pod { uid: uid.clone(), created: Timestamp(created), ..pod };
                self.record.seen(Object::Pod(Arc::new(pod.clone())), ClusterEvent::Change);
                pod
            }
        };
        // After a relist one object can show several changes. Each gets its own entry.
        let mut record =
            |pod: &Pod, cause: Cause| self.record.seen(Object::Pod(Arc::new(pod.clone())), cause);
        if pod.gated && object.data["spec"]["schedulingGates"].is_null() {
            pod.gated = false;
            record(&pod, ClusterEvent::Change);
        }
        if pod.node != node {
            pod.node = node;
            record(&pod, ClusterEvent::Bind);
        }
        let phase = object.data["status"]["phase"].as_str();
        let ended = match phase {
            Some("Succeeded") => Phase::Succeeded,
            Some("Failed") => Phase::Failed,
            _ => Phase::Active,
        };
        if pod.phase != ended {
            pod.phase = ended;
            record(&pod, ClusterEvent::Change);
        }
        if pod.node.is_some() && phase == Some("Pending") {
            self.starting.insert(uid.clone());
        } else {
            self.starting.remove(&uid);
        }
        if object.metadata.deletion_timestamp.is_some() {
            self.mark_terminating(&uid);
        }
    }

    fn mark_terminating(&mut self, uid: &Uid) {
        let Some(pod) = self.record.pod(uid).filter(|pod| !pod.terminating) else { return };
        let cause =
            if self.deleted.contains(uid) { ClusterEvent::Change } else { ClusterEvent::Eviction };
        self.record
            .seen(Object::Pod(Arc::new(Pod { terminating: true, ..Pod::clone(pod) })), cause);
    }

    fn gone(&mut self, uid: &Uid) {
        self.mark_terminating(uid);
        let was_evicted = !self.deleted.remove(uid);
        self.starting.remove(uid);
        if let Some(pod) = self.record.pod(uid).cloned() {
            self.record.gone(Key::Pod(pod.reference()));
            if was_evicted {
                self.request_restart(&pod);
            }
        }
    }

    /// Departures come first, so that a relist never shows two pods in one pod's room.
    fn relisted(&mut self, objects: &Objects, mut list: Vec<DynamicObject>) {
        let listed: BTreeSet<_> = list.iter().filter_map(ResourceExt::uid).map(Uid::new).collect();
        let known: BTreeSet<_> = self.record.pods().map(|pod| pod.uid.clone()).collect();
        for uid in known.difference(&listed) {
            self.gone(uid);
        }
        list.sort_by_key(|pod| {
            !matches!(pod.data["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
        });
        for pod in &list {
            self.apply(objects, pod);
        }
    }
}
