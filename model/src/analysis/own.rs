//! Checks that the objects are complete for Quiesce.

use quiesce_api::QueueName;
use quiesce_api::manifest::{Dialect, Manifests};

use super::gap::Gap;
use super::missing::Unusable;
use super::part::{self, Part};
use super::placement;

/// Every queue shares the nodes with every other, so there is one part. Volcano's queues are
/// served as Quiesce's own, unless one of those has the name.
pub(super) fn part(written: &Manifests) -> Result<Part, Unusable> {
    let mut manifests = written.clone();
    manifests.workloads.retain(|workload| workload.dialect != Dialect::Kueue);
    let served = written
        .volcano
        .queues
        .iter()
        .filter(|queue| written.queues.iter().all(|own| own.name != queue.name));
    manifests.queues.extend(served.map(|queue| queue.origin.of(queue.served())));
    manifests.volcano = Default::default();

    let mut missing = Unusable::default();
    let mut gaps: Vec<_> = part::unread(&manifests, Dialect::Quiesce).collect();
    if manifests.nodes.is_empty() {
        missing.add("the input has no Node: add `kubectl get nodes -o yaml`");
    }
    if manifests.workloads.is_empty() {
        missing.add("the rules `quiesce` need workloads: add Volcano Jobs, or pods with `schedulerName: quiesce`");
    }
    let exists = |name: &QueueName| {
        *name == QueueName::DEFAULT || manifests.queues.iter().any(|q| q.name == *name)
    };
    for queue in &manifests.queues {
        if let Some(parent) = queue.parent.as_ref().filter(|parent| !exists(parent)) {
            missing.lacks(&queue.origin, &queue.name, "Queue", parent);
        }
    }
    for workload in &manifests.workloads {
        if !exists(&workload.queue) {
            missing.lacks(&workload.origin, &workload.name, "Queue", &workload.queue);
        }
        gaps.extend(placement::gaps(workload));
        let traits = |at: usize| {
            let pod = &workload.roles[at].pod;
            (pod.protected, pod.never_evicts, &pod.topology)
        };
        if (1..workload.roles.len()).any(|at| traits(at) != traits(0)) {
            let setting = format!(
                "{}: roles that differ in protection, preemptionPolicy or topology",
                workload.name
            );
            gaps.push(Gap::decisive(&workload.origin, setting));
        }
    }
    missing.into_result()?;
    Ok(Part { name: "the cluster".into(), manifests, gaps, peaceful: None })
}
