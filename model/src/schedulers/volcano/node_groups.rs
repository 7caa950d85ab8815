//! The nodegroup plugin: which nodes a queue may use.

use quiesce_api::manifest::volcano::{Affinity, NODE_GROUP, Queue};
use quiesce_api::manifest::{Located, Manifests, Workload};
use quiesce_api::{Node, QueueName, Text};

use super::config::{Config, Hook, Plugin, Version};

/// For each node, whether the plugin lets a workload of the queue in.
pub(super) fn admitting(
    manifests: &Manifests,
    config: &Config,
    queue: &Queue,
    workload: &Workload,
) -> Vec<bool> {
    // Version 1.10 asks the pod for its queue, and lets one that names none go anywhere.
    let names_none = !workload.awaits_admission && workload.queue == QueueName::DEFAULT;
    let is_older = config.version == Version::V1_10;
    if !config.asks(Hook::Predicate, Plugin::NodeGroup) || (is_older && names_none) {
        return vec![true; manifests.nodes.len()];
    }
    let objects = &manifests.volcano;
    let generations = if config.is_hierarchical(Plugin::NodeGroup) { usize::MAX } else { 1 };
    let mut lineage = objects.lineage(queue).chain(objects.root.as_deref()).take(generations);
    let affinity = lineage.find_map(|queue| queue.affinity.as_ref());
    let affinity = affinity.filter(|affinity| **affinity != Affinity::default());
    let admits = |node: &Located<Node>| match (affinity, node.labels.get(NODE_GROUP)) {
        (Some(affinity), Some(group)) => allows(affinity, group),
        (None, None) => !config.strict_groups && !is_older,
        _ => false,
    };
    manifests.nodes.iter().map(admits).collect()
}

/// A group must be named to be used, even if only as one that the queue would rather avoid.
fn allows(Affinity { near, far, .. }: &Affinity, group: &Text) -> bool {
    let is_sought = near.required.contains(group) || near.preferred.contains(group);
    (is_sought && !far.required.contains(group)) || far.preferred.contains(group)
}
