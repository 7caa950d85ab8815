//! The queues of both kinds as one tree.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::kubernetes::{NodeGroupRules, VOLCANO_ROOT};
use quiesce_api::{Event, Kind, Object, Queue, QueueName};

use super::claims::Rationed;
use super::events::difference;
use super::{Cache, Dirty};
use crate::cluster::watch::entry::{Content, Detail, Entries, Entry};
use crate::cluster::watch::resource::Resource;

#[derive(Default)]
pub struct Queues {
    pub tree: BTreeMap<QueueName, Arc<Queue>>,
    /// What an affinity, its own or an ancestor's, adds to a queue's pods.
    pub node_groups: BTreeMap<QueueName, NodeGroupRules>,
    /// The seconds for which a queue's gangs run at least, as it or an ancestor says.
    pub min_run_times: BTreeMap<QueueName, u32>,
    pub rationed: Rationed,
}

/// A queue and those above it, as far as they exist.
pub(super) fn path<'a>(
    tree: &'a BTreeMap<QueueName, Arc<Queue>>,
    name: &QueueName,
) -> impl Iterator<Item = &'a Arc<Queue>> + use<'a> {
    // Parents may form a cycle.
    std::iter::successors(tree.get(name), |it| tree.get(it.parent.as_ref()?)).take(tree.len())
}

impl Queues {
    /// One of ours hides Volcano's namesake.
    pub fn of(ours: &Entries, volcanos: &Entries) -> Self {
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
            Detail::NodeGroups(rules) => Some(rules),
            _ => None,
        };
        let inherited = |name: &QueueName| {
            let path = std::iter::successors(Some(name), |name| tree.get(*name)?.parent.as_ref());
            // Parents may form a cycle.
            let rules = path.take(tree.len() + 1).chain([&root]).find_map(stated)?;
            (*rules != NodeGroupRules::default()).then(|| (name.clone(), rules.clone()))
        };
        let node_groups = tree.keys().chain([&QueueName::DEFAULT]).filter_map(inherited).collect();
        let min_run_time = |name: &QueueName| {
            Some((name.clone(), path(&tree, name).find_map(|queue| queue.min_run_time)?))
        };
        let min_run_times = tree.keys().filter_map(min_run_time).collect();
        Self { rationed: Rationed::of(&tree), tree, node_groups, min_run_times }
    }

    pub fn exists(&self, name: &QueueName) -> bool {
        *name == QueueName::DEFAULT || self.tree.contains_key(name)
    }
}

impl Cache {
    /// Builds the queue tree again, and returns what that changes.
    pub(super) fn rebuild_queue_tree(&mut self, dirty: &mut Dirty) -> Option<Event> {
        let [ours, volcanos] =
            [Resource::Queues, Resource::VolcanoQueues].map(|it| self.store.listed(it));
        let new = Queues::of(ours?, volcanos?);
        let old = std::mem::replace(&mut self.queues, new);
        let new = &self.queues;
        if old.node_groups != new.node_groups || old.min_run_times != new.min_run_times {
            dirty.pods.extend(self.pods.keys().cloned());
        } else if !old.tree.keys().eq(new.tree.keys()) {
            let pods = self.store.entries(Resource::Pods);
            let charged = pods.filter(|(_, entry)| {
                entry.pod().is_some_and(|(pod, links)| !links.served && pod.gang().is_some())
            });
            dirty.pods.extend(charged.map(|(name, _)| name.clone()));
        }
        if old.rationed != new.rationed {
            dirty.pods.extend(self.claims.pods().cloned());
        }
        let names: BTreeSet<_> = old.tree.keys().chain(new.tree.keys()).collect();
        let mut changes = names.into_iter().filter_map(|name| {
            let [old, new] = [&old, new].map(|it| it.tree.get(name).cloned().map(Object::Queue));
            difference(old, new)
        });
        let first = changes.next()?;
        // Several at once must not pass through a tree that never was.
        Some(if changes.next().is_none() { first } else { self.list(Kind::Queue) })
    }
}

fn queue(entry: &Entry) -> Option<&Arc<Queue>> {
    match &entry.content {
        Content::Object(Object::Queue(queue)) => Some(queue),
        _ => None,
    }
}
