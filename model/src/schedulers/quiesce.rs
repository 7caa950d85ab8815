//! What manifests mean to Quiesce. It has no model here: the production engine itself is checked.

use quiesce_api::manifest::{Dialect, Located, Manifests, Origin};
use quiesce_api::{Queue, QueueName, Resources};

use super::drivers::AnyModel;
use super::node_filter;
use super::partition::{NO_NODE, Partition};
use super::release::{SchedulerRelease, describe_quotas, has_workload};
use super::unmodelled::Unmodelled;
use super::unusable::Unusable;
use crate::Property;

pub(super) struct Quiesce;

impl SchedulerRelease for Quiesce {
    fn dialect(&self) -> Dialect {
        Dialect::Quiesce
    }

    fn model(&self, _: &Manifests) -> Result<Box<dyn AnyModel>, Unusable> {
        Err(Unusable::because("the rules quiesce are the engine, not a model"))
    }

    fn is_addressed(&self, input: &Manifests) -> bool {
        has_workload(input, Dialect::Quiesce) || !input.queues.is_empty()
    }

    fn partitions(&self, input: &Manifests) -> Result<Vec<Partition>, Unusable> {
        Ok(vec![partition(input)?])
    }

    /// Manifests expect nothing, so there is no progress to judge.
    fn has_job_controller(&self) -> bool {
        true
    }

    fn promises(&self, _: &Manifests) -> Vec<Property> {
        Property::all().into_iter().filter(|property| *property != Property::Progress).collect()
    }

    fn guaranteed(&self, input: &Manifests) -> Resources {
        let own = input.queues.iter().map(|queue| queue.value.clone());
        let all: Vec<_> = own.chain(input.volcano.queues.iter().map(|it| it.served())).collect();
        // A child's guarantee is a part of its parent's.
        all.iter().filter(|queue| queue.parent.is_none()).map(|queue| &queue.guaranteed).sum()
    }

    fn describe_queues(&self, partition: &Manifests) -> Vec<Located<(QueueName, String)>> {
        let describe = |queue: &Located<Queue>| {
            let Queue { reserved, guaranteed, limit, weight, name, .. } = &queue.value;
            let amounts = [("reserved", reserved), ("guaranteed", guaranteed), ("limit", limit)];
            queue.origin.of((name.clone(), describe_quotas(amounts, *weight)))
        };
        partition.queues.iter().map(describe).collect()
    }

    fn origin<'a>(&self, partition: &'a Manifests) -> Option<&'a Origin> {
        partition.queues.first().map(|queue| &queue.origin)
    }

    fn scenario_queues(&self, partition: &Manifests) -> Vec<Queue> {
        partition.queues.iter().map(|queue| queue.value.clone()).collect()
    }
}

/// Every queue shares the nodes with every other, so there is one partition. Volcano's queues
/// are served as Quiesce's own, unless one of those has the name.
fn partition(written: &Manifests) -> Result<Partition, Unusable> {
    let mut manifests = written.clone();
    manifests
        .workloads
        .retain(|workload| matches!(workload.dialect, Dialect::Quiesce | Dialect::Volcano));
    let served = written
        .volcano
        .queues
        .iter()
        .filter(|queue| written.queues.iter().all(|own| own.name != queue.name));
    manifests.queues.extend(served.map(|queue| queue.origin.of(queue.served())));
    manifests.volcano = Default::default();

    let mut missing = Unusable::default();
    let mut unmodelled = Unmodelled::unread(&manifests, Dialect::Quiesce);
    if manifests.nodes.is_empty() {
        missing.add(NO_NODE);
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
        unmodelled.extend(node_filter::unmodelled(workload));
        let traits = |at: usize| {
            let pod = &workload.roles[at].pod;
            (pod.protected, pod.never_evicts, &pod.topology)
        };
        if (1..workload.roles.len()).any(|at| traits(at) != traits(0)) {
            let setting = format!(
                "{}: roles that differ in protection, preemptionPolicy or topology",
                workload.name
            );
            unmodelled.push(Unmodelled::decisive(&workload.origin, setting));
        }
    }
    missing.into_result()?;
    Ok(Partition { name: "the cluster".into(), manifests, unmodelled, never_evicts: None })
}
