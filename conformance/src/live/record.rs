//! What happened on a test bed, in the test bed's own names.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use quiesce_api::{Event, Key, Node, NodeName, Object, Phase, Pod, Queue, QueueName, Uid};

use crate::trace::{ClusterEntry, ClusterEvent};

/// Who made a change: one of the variants of [`ClusterEvent`].
pub(super) type Cause = fn(Event) -> ClusterEvent;

/// Every change so far. Changes to pods are in the store's order.
#[derive(Clone, Debug)]
pub struct Record {
    opened: Instant,
    entries: Vec<ClusterEntry>,
    pods: BTreeMap<Uid, Arc<Pod>>,
    pub(super) nodes: BTreeMap<NodeName, Arc<Node>>,
    pub(super) queues: BTreeMap<QueueName, Arc<Queue>>,
}

impl Record {
    pub(super) fn new() -> Self {
        Self {
            opened: Instant::now(),
            entries: Vec::new(),
            pods: BTreeMap::new(),
            nodes: BTreeMap::new(),
            queues: BTreeMap::new(),
        }
    }

    /// What was seen, oldest first.
    pub fn entries(&self) -> &[ClusterEntry] {
        &self.entries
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
        self.entries.iter().filter_map(|entry| match &entry.event {
            ClusterEvent::Bind(Event::Seen { object: Object::Pod(pod) }) => Some(pod),
            _ => None,
        })
    }

    /// The pods that the scheduler evicted, in order.
    pub fn evictions(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.entries.iter().filter_map(|entry| match &entry.event {
            ClusterEvent::Eviction(Event::Seen { object: Object::Pod(pod) }) => Some(pod),
            _ => None,
        })
    }

    pub(super) fn push(&mut self, event: ClusterEvent) {
        self.entries.push(ClusterEntry { at_ms: self.opened.elapsed().as_millis() as u64, event });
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
        self.push(cause(Event::Seen { object }));
    }

    pub(super) fn gone(&mut self, key: Key) {
        match &key {
            Key::Pod(pod) => drop(self.pods.remove(&pod.uid)),
            Key::Node(name) => drop(self.nodes.remove(name)),
            Key::Queue(name) => drop(self.queues.remove(name)),
            _ => {}
        }
        self.push(ClusterEvent::Change(Event::Gone { key }));
    }
}
