//! The queues of both kinds as one tree.

use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::kubernetes::VOLCANO_ROOT;
use quiesce_api::{Object, Queue, QueueName, Selector};

use super::Records;
use crate::cluster::source::{Content, Detail, Record};

#[derive(Default)]
pub struct Queues {
    pub tree: BTreeMap<QueueName, Arc<Queue>>,
    /// The nodes to which an affinity, its own or an ancestor's, confines a queue.
    pub node_groups: BTreeMap<QueueName, Selector>,
}

impl Queues {
    /// One of ours hides Volcano's namesake.
    pub fn of(ours: &Records, volcanos: &Records) -> Self {
        let visible =
            |name: &str| volcanos.get(name).filter(|_| ours.get(name).and_then(queue).is_none());
        let all = volcanos.values().chain(ours.values()).filter_map(queue);
        let mut tree: BTreeMap<_, _> = all.map(|it| (it.name.clone(), it.clone())).collect();
        let root = QueueName::new(VOLCANO_ROOT);
        if visible(VOLCANO_ROOT).and_then(queue).is_some() {
            tree.entry(QueueName::DEFAULT).or_default();
            for top in tree.values_mut().filter(|it| it.parent.is_none() && it.name != root) {
                Arc::make_mut(top).parent = Some(root.clone());
            }
        }
        let stated = |name: &QueueName| match &visible(name.as_str())?.detail {
            Detail::NodeGroups(selector) => Some(selector),
            _ => None,
        };
        let inherited = |name: &QueueName| {
            let path = std::iter::successors(Some(name), |name| tree.get(*name)?.parent.as_ref());
            // Parents may form a cycle.
            let selector = path.take(tree.len() + 1).chain([&root]).find_map(stated)?;
            (!selector.0.is_empty()).then(|| (name.clone(), selector.clone()))
        };
        let node_groups = tree.keys().chain([&QueueName::DEFAULT]).filter_map(inherited).collect();
        Self { tree, node_groups }
    }

    pub fn exists(&self, name: &QueueName) -> bool {
        *name == QueueName::DEFAULT || self.tree.contains_key(name)
    }
}

fn queue(record: &Record) -> Option<&Arc<Queue>> {
    match &record.content {
        Content::Object(Object::Queue(queue)) => Some(queue),
        _ => None,
    }
}
