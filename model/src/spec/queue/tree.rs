//! The queue tree, and who may start in it.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use quiesce_api::{GangId, Queue, QueueName};

use crate::spec::cache::Cache;
use crate::spec::gang::Gang;

static DEFAULT: LazyLock<Queue> = LazyLock::new(Queue::default);
static TOP_FALLBACK: LazyLock<Queue> = LazyLock::new(|| fallback_leaf(None));

/// A leaf for gangs whose own queue is none. It starts nothing and is served last, but what runs
/// in it is charged to the queues above it and can be reclaimed.
fn fallback_leaf(parent: Option<&QueueName>) -> Queue {
    let name = QueueName::new(format!("{}/", parent.map_or("", QueueName::as_str)));
    Queue { name, parent: parent.cloned(), weight: 0, closed: true, ..Queue::default() }
}

pub(crate) fn is_fallback(queue: &Queue) -> bool {
    queue.name.as_str().ends_with('/')
}

/// One under each queue that has children. That at the top is always there.
pub(crate) fn fallback_leaves(queues: &BTreeMap<QueueName, Arc<Queue>>) -> Vec<Arc<Queue>> {
    let mut parents: Vec<_> = queues.values().filter_map(|queue| queue.parent.as_ref()).collect();
    parents.sort();
    parents.dedup();
    parents.into_iter().map(|parent| Arc::new(fallback_leaf(Some(parent)))).collect()
}

impl Cache {
    fn all_queues(&self) -> impl Iterator<Item = &Queue> {
        let implicit = (!self.queues.contains_key(&QueueName::DEFAULT)).then_some(&*DEFAULT);
        let declared = self.queues.values().chain(&self.fallback_leaves).map(|queue| &**queue);
        declared.chain(implicit).chain([&*TOP_FALLBACK])
    }

    /// The queues under `parent`, or the top ones.
    pub fn children<'a>(
        &'a self,
        parent: Option<&'a QueueName>,
    ) -> impl Iterator<Item = &'a Queue> {
        self.all_queues().filter(move |queue| queue.parent.as_ref() == parent)
    }

    /// From the top down to the leaf that the gangs of a queue are charged to. With no queue object
    /// at all, that is `default`.
    pub fn path(&self, queue: &QueueName) -> Vec<&Queue> {
        let queue = if self.queues.is_empty() { &DEFAULT.name } else { queue };
        let (mut path, mut next) = (Vec::new(), Some(queue));
        while let Some(name) = next {
            let found = self.all_queues().find(|queue| queue.name == *name);
            let Some(found) = found.filter(|queue| !path.contains(queue)) else {
                return vec![&TOP_FALLBACK];
            };
            path.insert(0, found);
            next = found.parent.as_ref();
        }
        let below = self
            .fallback_leaves
            .iter()
            .find(|fallback_leaf| fallback_leaf.parent.as_ref() == Some(queue));
        path.extend(below.map(|fallback_leaf| &**fallback_leaf));
        path
    }

    /// The end of that path.
    pub fn leaf_of(&self, queue: &QueueName) -> &QueueName {
        self.path(queue).pop().map_or(&TOP_FALLBACK.name, |leaf| &leaf.name)
    }

    pub fn is_open_to(&self, queue: &QueueName, gang: &GangId) -> bool {
        self.path(queue).iter().all(|queue| {
            let admits = |all: &Vec<String>| all.iter().any(|name| name == gang.namespace());
            !queue.closed && queue.namespaces.as_ref().is_none_or(admits)
        })
    }

    /// A queue that starts nothing new still lets a running gang replace what it loses.
    pub fn may_start(&self, gang: &Gang) -> bool {
        (self.is_open_to(gang.queue, gang.id) || gang.lost_a_member())
            && gang.group.is_none_or(|group| group.unsupported.is_none())
    }
}
