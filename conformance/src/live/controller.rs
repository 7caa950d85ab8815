//! The job controller's part, and the watch on pods that fills the record.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use kube::api::DynamicObject;
use kube::runtime::watcher::Event;
use kube::{Client, ResourceExt};
use quiesce_api::{
    GangId, Key, Node, Object, Phase, Pod, PodName, Resources, RoleName, Timestamp, Uid,
};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::api::{Address, Kind};
use super::kueue::{self, JobView};
use super::objects::{NAME, Objects};
use super::record::Cause;
use super::{Job, Record, kubelet, probe};
use crate::trace::ClusterEvent;

/// What a test bed and its tasks share. Every change wakes whoever waits.
pub(super) type Shared = watch::Sender<State>;

pub(super) struct State {
    pub record: Record,
    pub jobs: BTreeMap<GangId, Kept>,
    /// Pods that are being created, as the record will show them.
    pub expected: BTreeMap<PodName, Pod>,
    /// Pods that the test bed deleted itself, so their end is no eviction.
    pub deleted: BTreeSet<Uid>,
    /// Bound pods that the kubelet has yet to start.
    pub starting: BTreeSet<Uid>,
    /// Under Kueue, each Job, by the name of the [part](kueue::parts) that it stands for.
    pub suspensions: BTreeMap<GangId, JobView>,
    /// The last probe that a watch has shown as started.
    pub probed: Option<String>,
    /// A write that the API server will never accept.
    pub failure: Option<super::Error>,
}

/// A job in the controller's care.
pub(super) struct Kept {
    pub job: Job,
    pub admitted: bool,
    /// For each slot, how many pods it has had.
    pub lives: Vec<u32>,
    /// The owner that pods with no gang of their own share.
    pub owner: Option<Value>,
    /// The conductor has called for the next replacement.
    pub cued: bool,
    /// The role of an evicted pod that is gone, until the job has been restarted for it.
    pub provoked_by: Option<RoleName>,
    /// The UID of the last PodGroup that was admitted. A restart needs a new one.
    pub admitted_as: Option<String>,
}

impl Kept {
    /// The name of a slot's latest pod.
    pub fn current(&self, slot: usize) -> Option<PodName> {
        self.lives.get(slot)?.checked_sub(1).map(|life| self.name(slot, life))
    }

    fn awaits_cue(&self, slot: usize) -> bool {
        self.job.on_cue && !self.cued && self.lives[slot] > 0
    }

    fn name(&self, slot: usize, life: u32) -> PodName {
        let first = &self.job.pods[slot].name;
        if life == 0 || self.job.namesakes {
            first.clone()
        } else {
            PodName::new(format!("{first}-r{life}"))
        }
    }
}

impl State {
    pub fn new() -> Self {
        Self {
            record: Record::new(),
            jobs: BTreeMap::new(),
            expected: BTreeMap::new(),
            deleted: BTreeSet::new(),
            starting: BTreeSet::new(),
            suspensions: BTreeMap::new(),
            probed: None,
            failure: None,
        }
    }

    /// Whether the kubelet and the job controller have nothing left to do.
    pub fn is_idle(&self) -> bool {
        self.expected.is_empty()
            && self.starting.is_empty()
            && self.deleted.is_empty()
            && !self.is_provoked()
            && self.vacancies().next().is_none()
            && kueue::next_chore(self).is_none()
            && !self.record.pods().any(|pod| pod.terminating)
    }

    /// A slot that is due to get a pod now.
    pub fn vacancy(&self) -> Option<(GangId, usize)> {
        let (kept, slot) = self.vacancies().find(|(kept, slot)| !kept.awaits_cue(*slot))?;
        Some((kept.job.name.clone(), slot))
    }

    /// Whether a replacement in this gang waits for the conductor.
    pub fn awaits_cue(&self, gang: &GangId) -> bool {
        self.vacancies().any(|(kept, slot)| kept.job.name == *gang && kept.awaits_cue(slot))
    }

    /// The pods that exist or are being created.
    pub fn alive(&self) -> impl Iterator<Item = &Pod> {
        self.record.pods().map(AsRef::as_ref).chain(self.expected.values())
    }

    fn vacancies(&self) -> impl Iterator<Item = (&Kept, usize)> {
        let alive: BTreeSet<_> = self.alive().map(|pod| &pod.name).collect();
        let admitted = self.jobs.values().filter(|kept| kept.admitted);
        let slots = admitted.flat_map(|kept| (0..kept.lives.len()).map(move |slot| (kept, slot)));
        slots.filter(move |(kept, slot)| {
            kept.current(*slot).is_none_or(|name| kept.job.recreates && !alive.contains(&name))
                && self.may_appear(&kept.job.pods[*slot])
        })
    }

    /// Another scheduler binds its pod only where there is room.
    fn may_appear(&self, pod: &Pod) -> bool {
        let Some(name) = pod.node.as_ref().filter(|_| pod.gang().is_none()) else { return true };
        let there = self.alive().filter(|it| it.node == pod.node && it.phase == Phase::Active);
        let mut taken: Resources = there.map(|other| &other.requests).sum();
        taken += &pod.requests;
        let fits =
            |node: &Arc<Node>| taken.iter().all(|(name, sum)| sum <= node.allocatable.get(name));
        self.record.nodes.get(name).is_some_and(fits)
    }

    fn note(&mut self, objects: &Objects, object: &DynamicObject) {
        let uid = Uid::new(object.uid().unwrap_or_default());
        let node =
            object.data["spec"]["nodeName"].as_str().map(|name| objects.unprefixed(name).into());
        let Some(name) = object.annotations().get(NAME) else {
            if node.is_some() && object.labels().contains_key(probe::MARK) {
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
        let mut enter =
            |pod: &Pod, cause: Cause| self.record.seen(Object::Pod(Arc::new(pod.clone())), cause);
        if pod.gated && object.data["spec"]["schedulingGates"].is_null() {
            pod.gated = false;
            enter(&pod, ClusterEvent::Change);
        }
        if pod.node != node {
            pod.node = node;
            enter(&pod, ClusterEvent::Bind);
        }
        let phase = object.data["status"]["phase"].as_str();
        let ended = match phase {
            Some("Succeeded") => Phase::Succeeded,
            Some("Failed") => Phase::Failed,
            _ => Phase::Active,
        };
        if pod.phase != ended {
            pod.phase = ended;
            enter(&pod, ClusterEvent::Change);
        }
        if pod.node.is_some() && phase == Some("Pending") {
            self.starting.insert(uid.clone());
        } else {
            self.starting.remove(&uid);
        }
        if object.metadata.deletion_timestamp.is_some() {
            self.leaving(&uid);
        }
    }

    fn leaving(&mut self, uid: &Uid) {
        let Some(pod) = self.record.pod(uid).filter(|pod| !pod.terminating) else { return };
        let cause =
            if self.deleted.contains(uid) { ClusterEvent::Change } else { ClusterEvent::Eviction };
        self.record
            .seen(Object::Pod(Arc::new(Pod { terminating: true, ..Pod::clone(pod) })), cause);
    }

    fn gone(&mut self, uid: &Uid) {
        self.leaving(uid);
        let was_evicted = !self.deleted.remove(uid);
        self.starting.remove(uid);
        if let Some(pod) = self.record.pod(uid).cloned() {
            self.record.gone(Key::Pod(pod.reference()));
            if was_evicted {
                self.provoke(&pod);
            }
        }
    }

    /// Departures come first, so that a relist never shows two pods in one pod's room.
    fn relisted(&mut self, objects: &Objects, mut list: Vec<DynamicObject>) {
        let listed: BTreeSet<_> = list.iter().filter_map(ResourceExt::uid).map(Uid::new).collect();
        let known: BTreeSet<_> = self.record.pods().map(|pod| pod.uid.clone()).collect();
        known.difference(&listed).for_each(|uid| self.gone(uid));
        list.sort_by_key(|pod| {
            !matches!(pod.data["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
        });
        list.iter().for_each(|pod| self.note(objects, pod));
    }
}

/// Records every change to the test bed's pods.
pub(super) async fn watch_pods(client: Client, objects: Objects, shared: Shared) {
    let mut events = pin!(Kind::POD.watch(&client, &objects.selector()));
    let mut list = Vec::new();
    while let Some(event) = events.next().await {
        shared.send_modify(|state| match event {
            Event::Init => list.clear(),
            Event::InitApply(pod) => list.push(pod),
            Event::InitDone => state.relisted(&objects, std::mem::take(&mut list)),
            Event::Apply(pod) => state.note(&objects, &pod),
            Event::Delete(pod) => {
                state.note(&objects, &pod);
                state.gone(&Uid::new(pod.uid().unwrap_or_default()));
            }
        });
    }
}

/// Lets a job have its pods once the scheduler has moved its PodGroup past `Pending`.
pub(super) async fn watch_groups(client: Client, objects: Objects, shared: Shared) {
    let mut events = pin!(Kind::POD_GROUP.watch(&client, &objects.selector()));
    while let Some(event) = events.next().await {
        let (Event::Apply(group) | Event::InitApply(group)) = event else { continue };
        if matches!(group.data["status"]["phase"].as_str(), None | Some("" | "Pending")) {
            continue;
        }
        let address = Address::of(Kind::POD_GROUP, &group);
        shared.send_modify(|state| {
            let waits = |kept: &&mut Kept| !kept.admitted && kept.admitted_as != group.uid();
            let mut jobs = state.jobs.values_mut().filter(waits);
            let Some(kept) = jobs.find(|kept| objects.group_address(&kept.job.name) == address)
            else {
                return;
            };
            (kept.admitted, kept.admitted_as) = (true, group.uid());
            if let Some(group) = &mut kept.job.group {
                group.awaits_admission = false;
                state.record.seen(Object::Group(Arc::new(group.clone())), ClusterEvent::Change);
            }
        });
    }
}

/// Fills every vacant slot, in order.
pub(super) async fn create_pods(client: Client, objects: Objects, shared: Shared) {
    let (mut changes, mut delayed) = (shared.subscribe(), JoinSet::new());
    while changes.wait_for(|state| state.vacancy().is_some()).await.is_ok() {
        let mut next = None;
        shared.send_modify(|state| {
            let Some((gang, slot)) = state.vacancy() else { return };
            let Some(kept) = state.jobs.get_mut(&gang) else { return };
            let mut pod = kept.job.pods[slot].clone();
            pod.name = kept.name(slot, kept.lives[slot]);
            if kept.lives[slot] > 0 && pod.gang().is_some() {
                pod.node = None;
            }
            let gap = if kept.lives[slot] > 0 { kept.job.gap } else { Duration::ZERO };
            kept.lives[slot] += 1;
            kept.cued = false;
            let mut body = objects.pod(&pod, kept.job.exit);
            body["metadata"]["ownerReferences"] = json!(kept.owner.as_slice());
            next = Some((objects.pod_address(&pod.name), body, gap));
            state.expected.insert(pod.name.clone(), pod);
        });
        let Some((address, body, gap)) = next else { continue };
        let creation = create_pod(client.clone(), address, body, shared.clone());
        if gap.is_zero() {
            creation.await;
        } else {
            while delayed.try_join_next().is_some() {}
            delayed.spawn(tokio::time::sleep(gap).then(|()| creation));
        }
    }
}

async fn create_pod(client: Client, address: Address, body: Value, shared: Shared) {
    while let Err(error) = address.create(&client, body.clone()).await {
        match error.code() {
            // An earlier attempt landed without an answer.
            Some(409) => break,
            Some(400 | 422) => return shared.send_modify(|state| state.failure = Some(error)),
            _ => tokio::time::sleep(kubelet::RETRY).await,
        }
    }
}
