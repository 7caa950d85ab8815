//! Checks that Kueue's objects are complete, and takes independent cohorts apart.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::manifest::kueue::{ClusterQueue, Objects, Policy, Pool};
use quiesce_api::manifest::{Dialect, Located, Manifests, Origin, Workload};
use quiesce_api::{QueueName, Resources};

use super::quota::Setup;
use super::setup::PREEMPTOR_GATE;
use crate::rules::gap::Gap;
use crate::rules::missing::Unusable;
use crate::rules::part::{self, Part};

/// The gates that bear on admission or preemption, each with the value that is modelled.
const GATES: [(&str, bool); 10] = [
    ("FairSharingPreemptWithinNominal", true),
    ("FairSharingPrioritizeNonBorrowing", true),
    ("PrioritySortingWithinCohort", true),
    ("SchedulingEquivalenceHashing", true),
    ("LendingLimit", true),
    ("ConcurrentAdmission", false),
    ("ElasticJobsViaWorkloadSlices", false),
    ("PriorityBoost", false),
    ("RecomputeAssignmentUponPreemptionTargetsOverlap", false),
    ("SchedulerTimestampPreemptionBuffer", false),
];

pub(in crate::rules) fn parts(manifests: &Manifests) -> Result<Vec<Part>, Unusable> {
    let objects = &manifests.kueue;
    let mut gaps: Vec<_> = part::unread(manifests, Dialect::Kueue).collect();
    for (gate, on) in objects.gates.iter().filter(|(gate, _)| *gate != PREEMPTOR_GATE) {
        if !GATES.contains(&(gate, on.value)) {
            let bears = GATES.iter().any(|(name, _)| name == gate);
            gaps.push(Gap::new(&on.origin, format!("the feature gate {gate}"), bears));
        }
    }
    let workloads = admissible(manifests, &mut gaps)?;
    let mut empty = Manifests::default();
    empty.kueue = objects.clone();
    Setup::new(&empty)?;
    (empty.kueue.queues, empty.kueue.cohorts) = Default::default();
    empty.kueue.local_queues.clear();

    let parents: BTreeMap<_, _> =
        objects.cohorts.iter().map(|cohort| (&cohort.name, &cohort.parent)).collect();
    let root = |cohort: &QueueName| {
        let above = std::iter::successors(Some(cohort), |cohort| parents.get(cohort)?.as_ref());
        format!("cohort {}", above.last().unwrap_or(cohort))
    };
    let mut trees: BTreeMap<String, Manifests> = BTreeMap::new();
    let mut tree_of = BTreeMap::new();
    for queue in &objects.queues {
        let name =
            queue.pool.parent.as_ref().map_or(format!("ClusterQueue {}", queue.pool.name), root);
        tree_of.insert(&queue.pool.name, name.clone());
        trees.entry(name).or_insert_with(|| empty.clone()).kueue.queues.push(queue.clone());
    }
    for cohort in &objects.cohorts {
        trees.entry(root(&cohort.name)).and_modify(|tree| tree.kueue.cohorts.push(cohort.clone()));
    }
    for workload in workloads {
        trees
            .entry(tree_of[&workload.queue].clone())
            .and_modify(|tree| tree.workloads.push(workload));
    }
    let part = |(name, manifests): (String, Manifests)| {
        let peaceful = !manifests.kueue.queues.iter().any(|queue| preempts(queue));
        let gaps = gaps.iter().cloned().chain(tree_gaps(&manifests)).collect();
        Part { name, manifests, gaps, peaceful: peaceful.then_some("no ClusterQueue may preempt") }
    };
    Ok(trees.into_iter().map(part).collect())
}

pub(super) fn preempts(queue: &ClusterQueue) -> bool {
    queue.within_queue != Policy::Never
        || (queue.reclaim != Policy::Never && queue.pool.parent.is_some())
}

/// The workloads that Kueue would consider, each naming its ClusterQueue.
fn admissible(
    manifests: &Manifests,
    gaps: &mut Vec<Gap>,
) -> Result<Vec<Located<Workload>>, Unusable> {
    let objects = &manifests.kueue;
    let mut missing = Unusable::default();
    let queues: BTreeMap<_, _> =
        objects.queues.iter().map(|queue| (&queue.pool.name, queue)).collect();
    for (origin, pool) in pools(objects) {
        let flavors: BTreeSet<_> = pool.quotas.iter().map(|quota| &quota.flavor).collect();
        for flavor in flavors.into_iter().filter(|flavor| !objects.flavors.contains(*flavor)) {
            missing.lacks(origin, &pool.name, "ResourceFlavor", flavor);
        }
    }
    let mut workloads = Vec::new();
    for workload in manifests.workloads.iter().filter(|workload| workload.dialect == Dialect::Kueue)
    {
        let namespace = workload.name.namespace();
        let Some(local) =
            objects.local_queues.get(&(namespace.into(), workload.queue.as_str().into()))
        else {
            missing.lacks(
                &workload.origin,
                &workload.name,
                "LocalQueue",
                format!("{namespace}/{}", workload.queue),
            );
            continue;
        };
        let Some(queue) = queues.get(&local.queue) else {
            missing.lacks(&local.origin, &workload.name, "ClusterQueue", &local.queue);
            continue;
        };
        let known = manifests.namespaces.get(namespace);
        let mut labels = known.cloned().unwrap_or_default();
        labels.insert("kubernetes.io/metadata.name".into(), namespace.into());
        let selector = queue.namespaces.as_ref();
        if known.is_none()
            && selector.is_some_and(|s| s.0.iter().any(|r| !labels.contains_key(&r.key)))
        {
            missing.lacks(
                &queue.origin,
                format!("the namespaceSelector of {}", local.queue),
                "Namespace",
                namespace,
            );
        } else if local.stopped
            || queue.stopped
            || !selector.is_some_and(|selector| selector.matches(&labels))
        {
            let setting = format!(
                "{}, which is never admitted: its queue is stopped or excludes its namespace",
                workload.name
            );
            gaps.push(Gap::new(&workload.origin, setting, false));
        } else {
            let mut workload = workload.clone();
            workload.queue = local.queue.clone();
            workloads.push(workload);
        }
    }
    if objects.queues.is_empty() {
        missing.add("the input has no ClusterQueue");
    }
    missing.into_result().map(|()| workloads)
}

fn pools(objects: &Objects) -> impl Iterator<Item = (&Origin, &Pool)> {
    let queues = objects.queues.iter().map(|queue| (&queue.origin, &queue.pool));
    queues.chain(objects.cohorts.iter().map(|cohort| (&cohort.origin, &cohort.value)))
}

fn tree_gaps(tree: &Manifests) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for queue in &tree.kueue.queues {
        let (name, quotas) = (&queue.pool.name, &queue.pool.quotas);
        let resources: Resources =
            quotas.iter().map(|quota| (quota.resource.clone(), quota.nominal)).collect();
        if resources.iter().count() < quotas.len() {
            gaps.push(Gap::decisive(
                &queue.origin,
                format!("ClusterQueue {name}: the choice among several flavors"),
            ));
        }
        if !quotas.iter().any(|quota| tree.kueue.selective_flavors.contains(&quota.flavor)) {
            continue;
        }
        for workload in tree.workloads.iter().filter(|workload| workload.queue == *name) {
            let mut demands = workload.roles.iter().map(|role| &role.pod.constraints);
            if demands.any(|demands| {
                !demands.node_selector.0.is_empty() || demands.node_affinity.is_some()
            }) {
                let setting =
                    format!("{}: whether its node selector matches its flavor", workload.name);
                gaps.push(Gap::decisive(&workload.origin, setting));
            }
        }
    }
    gaps
}
