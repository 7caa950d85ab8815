//! Checks that Volcano's objects are complete.

use quiesce_api::QueueName;
use quiesce_api::manifest::{Dialect, Manifests, Origin, volcano};

use super::config::{Config, Plugin, Version};
use crate::schedulers::node_filter;
use crate::schedulers::partition::{NO_NODE, Partition};
use crate::schedulers::unmodelled::Unmodelled;
use crate::schedulers::unusable::Unusable;

/// Every queue shares the nodes with every other, so there is one partition.
pub(super) fn whole_cluster(
    manifests: &Manifests,
    version: Version,
) -> Result<Partition, Unusable> {
    let mut manifests = manifests.clone();
    manifests
        .workloads
        .retain(|workload| matches!(workload.dialect, Dialect::Volcano | Dialect::Quiesce));
    let queues = &mut manifests.volcano.queues;
    if queues.iter().all(|queue| queue.name != QueueName::DEFAULT) {
        queues.insert(0, Origin::file("built in").of(volcano::Queue::implicit()));
    }

    let mut missing = Unusable::default();
    let mut unmodelled = Unmodelled::unread(&manifests, Dialect::Volcano);
    let config = manifests
        .volcano
        .config
        .as_ref()
        .map(|c| Config::new(c, version, &mut unmodelled))
        .transpose()?;
    if config.is_none() {
        missing.add(
            "the input has no configuration of Volcano's scheduler, which decides who is evicted: add \
             `kubectl get configmap -n volcano-system volcano-scheduler-configmap -o yaml`",
        );
    }
    let is_tree = config.as_ref().is_some_and(|it| it.is_hierarchical(Plugin::Capacity));
    let evicts = config.is_none_or(|config| config.evicts);
    if evicts && manifests.nodes.is_empty() {
        missing.add(NO_NODE);
    }
    for workload in &manifests.workloads {
        unmodelled.extend(node_filter::unmodelled(workload));
        if manifests.volcano.queues.iter().all(|queue| queue.name != workload.queue) {
            missing.lacks(&workload.origin, &workload.name, "Queue", &workload.queue);
        }
    }
    if is_tree {
        check_tree(&manifests, &mut missing);
    }
    missing.into_result()?;
    let never_evicts = (!evicts).then_some("none of the configured actions evicts");
    Ok(Partition { name: "the cluster".into(), manifests, unmodelled, never_evicts })
}

/// The capacity plugin schedules nothing at all if a parent is missing or has a job.
fn check_tree(manifests: &Manifests, missing: &mut Unusable) {
    let queues = &manifests.volcano.queues;
    for (queue, parent) in queues.iter().filter_map(|it| Some((it, it.parent.as_ref()?))) {
        if queues.iter().all(|other| other.name != *parent) {
            missing.lacks(&queue.origin, &queue.name, "Queue", parent);
        }
    }
    for workload in &manifests.workloads {
        if queues.iter().any(|queue| queue.parent.as_ref() == Some(&workload.queue)) {
            missing.add(workload.origin.error(format!(
                "{} is in the Queue {}, which has children and so takes no jobs",
                workload.name, workload.queue
            )));
        }
    }
}
