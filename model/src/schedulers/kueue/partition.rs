//! Checks that Kueue's objects are complete, and takes independent cohorts apart.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::manifest::kueue::{ClusterQueue, Objects, Policy, Pool};
use quiesce_api::manifest::{Dialect, Located, Manifests, Origin, Scope, Workload};
use quiesce_api::{QueueName, Requirement};

use super::tree::Tree;
use crate::schedulers::partition::Partition;
use crate::schedulers::unmodelled::Unmodelled;
use crate::schedulers::unusable::Unusable;

pub(super) fn cohort_trees(manifests: &Manifests) -> Result<Vec<Partition>, Unusable> {
    let objects = &manifests.kueue;
    let mut unmodelled = Unmodelled::unread(manifests, Dialect::Kueue);
    let workloads = admissible(manifests, &mut unmodelled)?;
    Tree::new(objects)?;
    let mut empty = Manifests::default();
    empty.kueue = objects.clone();
    (empty.kueue.queues, empty.kueue.cohorts) = Default::default();
    empty.kueue.local_queues.clear();
    empty.kueue.flavors.clear();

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
        let mut queue = queue.clone();
        queue.by_usage = heeds_usage(objects, &queue);
        trees.entry(name).or_insert_with(|| empty.clone()).kueue.queues.push(queue);
    }
    for cohort in &objects.cohorts {
        trees.entry(root(&cohort.name)).and_modify(|tree| tree.kueue.cohorts.push(cohort.clone()));
    }
    let queue_of: BTreeMap<_, _> =
        workloads.iter().map(|it| (it.name.clone(), it.queue.clone())).collect();
    for workload in workloads {
        trees
            .entry(tree_of[&workload.queue].clone())
            .and_modify(|tree| tree.workloads.push(workload));
    }
    // By the one tree that they bear on, or by none if they bear on all.
    let mut settings = BTreeMap::<_, Vec<_>>::new();
    for setting in &unmodelled {
        let queue = match &setting.scope {
            Scope::Queue(queue) => Some(queue),
            Scope::Workload(workload) => queue_of.get(workload),
            _ => None,
        };
        let tree = queue.and_then(|queue| tree_of.get(queue)).cloned();
        settings.entry(tree).or_default().push(setting.clone());
    }
    let partition = |(name, mut manifests): (String, Manifests)| {
        let quotas = pools(&manifests.kueue).flat_map(|(_, pool)| &pool.quotas);
        let flavors = quotas.filter_map(|quota| objects.flavors.get_key_value(&quota.flavor));
        let flavors = flavors.map(|(name, flavor)| (name.clone(), flavor.clone())).collect();
        manifests.kueue.flavors = flavors;
        let mut unmodelled = settings.remove(&Some(name.clone())).unwrap_or_default();
        unmodelled.extend(settings.get(&None).into_iter().flatten().cloned());
        // A field that is not read may be a cohort, as another version of the API spells it.
        let is_unsure =
            unmodelled.iter().any(|it| it.decisive && matches!(it.scope, Scope::Queue(_)));
        let may_preempt =
            |it: &ClusterQueue| preempts(it) || (is_unsure && it.reclaim != Policy::Never);
        let never_evicts = !manifests.kueue.queues.iter().any(|queue| may_preempt(queue));
        Partition {
            name,
            manifests,
            unmodelled,
            never_evicts: never_evicts.then_some("no ClusterQueue may preempt"),
        }
    };
    Ok(trees.into_iter().map(partition).collect())
}

/// It takes the controller's setting, which may not be in the input, and two LocalQueues.
fn heeds_usage(objects: &Objects, queue: &ClusterQueue) -> bool {
    let local = objects.local_queues.values().filter(|local| local.queue == queue.pool.name);
    queue.by_usage
        && objects.config.as_ref().is_none_or(|config| config.admission_fair_sharing)
        && local.count() != 1
}

pub(super) fn preempts(queue: &ClusterQueue) -> bool {
    queue.within_queue != Policy::Never
        || (queue.reclaim != Policy::Never && queue.pool.parent.is_some())
}

/// The workloads that Kueue would consider, each naming its ClusterQueue.
fn admissible(
    manifests: &Manifests,
    unmodelled: &mut Vec<Unmodelled>,
) -> Result<Vec<Located<Workload>>, Unusable> {
    let objects = &manifests.kueue;
    let mut missing = Unusable::default();
    let queues: BTreeMap<_, _> =
        objects.queues.iter().map(|queue| (&queue.pool.name, queue)).collect();
    for (origin, pool) in pools(objects) {
        let flavors: BTreeSet<_> = pool.quotas.iter().map(|quota| &quota.flavor).collect();
        for flavor in flavors.into_iter().filter(|flavor| !objects.flavors.contains_key(*flavor)) {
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
        let is_open = |it: &Requirement| known.is_none() && !labels.contains_key(&it.key);
        let may_hold = |it: &Requirement| is_open(it) || it.accepts(labels.get(&it.key));
        if local.stopped || queue.stopped || !selector.is_some_and(|it| it.0.iter().all(may_hold)) {
            let setting = format!(
                "{}, which is never admitted: its queue is stopped or excludes its namespace",
                workload.name
            );
            unmodelled.push(Unmodelled::new(&workload.origin, setting, false));
        } else {
            if selector.is_some_and(|selector| selector.0.iter().any(is_open)) {
                let setting = format!(
                    "whether the namespaceSelector of {} admits {}: its Namespace is missing",
                    local.queue, workload.name
                );
                unmodelled.push(Unmodelled::assumed(&queue.origin, setting, workload.name.clone()));
            }
            let mut workload = workload.clone();
            workload.local_queue = Some(QueueName::new(format!("{namespace}/{}", workload.queue)));
            workload.queue = local.queue.clone();
            workloads.push(workload);
        }
    }
    if objects.queues.is_empty() {
        missing.add("the input has no ClusterQueue");
    }
    missing.into_result().map(|()| workloads)
}

pub(super) fn pools(objects: &Objects) -> impl Iterator<Item = (&Origin, &Pool)> {
    let queues = objects.queues.iter().map(|queue| (&queue.origin, &queue.pool));
    queues.chain(objects.cohorts.iter().map(|cohort| (&cohort.origin, &cohort.value)))
}
