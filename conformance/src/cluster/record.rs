//! What happened on a stage, in the stage's own names.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quiesce_api::{Event, Key, Node, NodeName, Object, Phase, Pod, Queue, QueueName, Uid};

/// Who made a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The stage: a user, the kubelet or the job controller.
    Stage,
    /// The scheduler, by binding the pod.
    Bind,
    /// The scheduler, by evicting or deleting the pod.
    Eviction,
    /// The scheduler, by admitting the group.
    Admission,
}

/// One change to the store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// When it was seen, since the stage was opened.
    pub at: Duration,
    /// The object that was seen or is gone.
    pub event: Event,
    /// Who made it.
    pub cause: Cause,
}

/// Every change so far. Changes to pods are in the store's order.
#[derive(Clone, Debug)]
pub struct Record {
    opened: Instant,
    changes: Vec<Change>,
    pods: BTreeMap<Uid, Arc<Pod>>,
    pub(super) nodes: BTreeMap<NodeName, Arc<Node>>,
    pub(super) queues: BTreeMap<QueueName, Arc<Queue>>,
}

impl Record {
    pub(super) fn new() -> Self {
        Self {
            opened: Instant::now(),
            changes: Vec::new(),
            pods: BTreeMap::new(),
            nodes: BTreeMap::new(),
            queues: BTreeMap::new(),
        }
    }

    /// The changes, oldest first.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The pods that exist now.
    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> + Clone {
        self.pods.values()
    }

    /// The pods that a gang has now. The gang is named without its namespace.
    pub fn members<'a>(&'a self, gang: &'a str) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.pods().filter(move |pod| pod.gang().is_some_and(|own| own.name() == gang))
    }

    /// How many of a gang's pods are bound, and neither leaving nor ended.
    pub fn running(&self, gang: &str) -> usize {
        let stays = |pod: &&Arc<Pod>| !pod.terminating && pod.phase == Phase::Active;
        self.members(gang).filter(stays).filter(|pod| pod.node.is_some()).count()
    }

    /// The pods that the scheduler bound, in order.
    pub fn binds(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.caused_by(Cause::Bind)
    }

    /// The pods that the scheduler evicted, in order.
    pub fn evictions(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.caused_by(Cause::Eviction)
    }

    fn caused_by(&self, cause: Cause) -> impl Iterator<Item = &Arc<Pod>> {
        self.changes.iter().filter_map(move |change| match &change.event {
            Event::Seen { object: Object::Pod(pod) } if change.cause == cause => Some(pod),
            _ => None,
        })
    }

    pub(super) fn pod(&self, uid: &Uid) -> Option<&Arc<Pod>> {
        self.pods.get(uid)
    }

    pub(super) fn seen(&mut self, object: Object, cause: Cause) {
        match &object {
            Object::Pod(pod) => drop(self.pods.insert(pod.uid.clone(), pod.clone())),
            Object::Node(node) => drop(self.nodes.insert(node.name.clone(), node.clone())),
            Object::Queue(queue) => drop(self.queues.insert(queue.name.clone(), queue.clone())),
            _ => {}
        }
        self.changes.push(Change {
            at: self.opened.elapsed(),
            event: Event::Seen { object },
            cause,
        });
    }

    pub(super) fn gone(&mut self, key: Key) {
        match &key {
            Key::Pod(pod) => drop(self.pods.remove(&pod.uid)),
            Key::Node(name) => drop(self.nodes.remove(name)),
            Key::Queue(name) => drop(self.queues.remove(name)),
            _ => {}
        }
        let (at, event) = (self.opened.elapsed(), Event::Gone { key });
        self.changes.push(Change { at, event, cause: Cause::Stage });
    }
}
