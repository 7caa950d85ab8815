//! Checks that Volcano's objects are complete.

use quiesce_api::QueueName;
use quiesce_api::manifest::{Dialect, Manifests, Origin, volcano};

use super::config::{Config, Plugin, Version};
use crate::analysis::missing::Unusable;
use crate::analysis::part::{self, Part};
use crate::analysis::placement;

/// Every queue shares the nodes with every other, so there is one part.
pub(in crate::analysis) fn part(manifests: &Manifests, version: Version) -> Result<Part, Unusable> {
    let mut manifests = manifests.clone();
    manifests.workloads.retain(|workload| workload.dialect != Dialect::Kueue);
    let queues = &mut manifests.volcano.queues;
    if queues.iter().all(|queue| queue.name != QueueName::DEFAULT) {
        queues.insert(0, Origin::file("built in").of(volcano::Queue::implicit()));
    }

    let mut missing = Unusable::default();
    let mut gaps: Vec<_> = part::unread(&manifests, Dialect::Volcano).collect();
    let config = manifests
        .volcano
        .config
        .as_ref()
        .map(|c| Config::new(c, version, &mut gaps))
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
        missing.add("the input has no Node: add `kubectl get nodes -o yaml`");
    }
    for workload in &manifests.workloads {
        gaps.extend(placement::gaps(workload));
        if manifests.volcano.queues.iter().all(|queue| queue.name != workload.queue) {
            missing.lacks(&workload.origin, &workload.name, "Queue", &workload.queue);
        }
    }
    if is_tree {
        check_tree(&manifests, &mut missing);
    }
    missing.into_result()?;
    let peaceful = (!evicts).then_some("none of the configured actions evicts");
    Ok(Part { name: "the cluster".into(), manifests, gaps, peaceful })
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
