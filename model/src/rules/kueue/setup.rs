//! From manifests to the tree of quotas.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::manifest::kueue::{self, Objects};
use quiesce_api::manifest::{self, Located, ManifestError, Manifests};
use quiesce_api::{QueueName, ResourceName, Text};

use super::quota::{Policies, Pool, Setup, Workload};
use crate::rules::choices::Overflow;

pub(super) const PREEMPTOR_GATE: &str = "PrioritizePreemptorWorkloads";

const MOST_DEPTH: usize = 32;

type Slots<'a> = Vec<(&'a ResourceName, &'a Text)>;

impl Setup {
    /// Workloads must name ClusterQueues that exist. Only the first flavor of a resource is used.
    pub(super) fn new(manifests: &Manifests) -> Result<Self, ManifestError> {
        let objects = &manifests.kueue;
        let slots = slots(objects);
        let positions: Vec<_> = (0..slots.len()).collect();
        let policies = |queue: &Located<kueue::ClusterQueue>| Policies {
            strict: queue.strict,
            within_queue: queue.within_queue,
            reclaim: queue.reclaim,
            borrow_up_to: queue.borrow_up_to,
        };
        Ok(Self {
            pools: pools(objects, &slots)?,
            queues: objects.queues.iter().map(policies).collect(),
            resources: positions
                .chunk_by(|a, b| slots[*a].0 == slots[*b].0)
                .map(<[_]>::to_vec)
                .collect(),
            workloads: manifests
                .workloads
                .iter()
                .map(|w| workload(objects, &slots, w))
                .collect::<Result<_, _>>()?,
            strategies: objects
                .config
                .as_ref()
                .map(|config| config.strategies.clone())
                .unwrap_or_default(),
            prefers_preemptors: objects.gates.get(PREEMPTOR_GATE).is_some_and(|on| on.value),
            overflow: Overflow::default(),
        })
    }

    /// Drops the pools without workloads. What they lend is already counted above them.
    pub(super) fn without_idle_pools(mut self) -> Self {
        let busy: BTreeSet<_> = self.workloads.iter().flat_map(|w| self.path(w.queue)).collect();
        let busy: Vec<_> = busy.into_iter().collect();
        let moved = |pool: usize| busy.binary_search(&pool).ok();
        let pool = |at: &usize| {
            let pool = std::mem::take(&mut self.pools[*at]);
            let children = pool.children.iter().filter_map(|child| moved(*child)).collect();
            Pool { parent: pool.parent.and_then(moved), children, ..pool }
        };
        self.pools = busy.iter().map(pool).collect();
        self.queues = busy.iter().filter_map(|at| self.queues.get(*at).cloned()).collect();
        self.workloads
            .iter_mut()
            .for_each(|w| w.queue = busy.partition_point(|pool| *pool < w.queue));
        self
    }

    /// For each resource of a ClusterQueue: its quota, and the most that it could ever use.
    pub(super) fn extents(
        &self,
        objects: &Objects,
        queue: usize,
    ) -> BTreeMap<ResourceName, (u128, u128)> {
        let slots = slots(objects);
        let pool = &objects.queues[queue].pool;
        let extent = |quota: &kueue::Quota| {
            let slot = slot_of(pool, &slots, &quota.resource)?;
            Some((
                quota.resource.clone(),
                (self.pools[queue].quota[slot], self.potential(queue, slot)),
            ))
        };
        pool.quotas.iter().filter_map(extent).collect()
    }
}

fn written(objects: &Objects) -> impl Iterator<Item = &kueue::Pool> {
    objects
        .queues
        .iter()
        .map(|queue| &queue.pool)
        .chain(objects.cohorts.iter().map(|cohort| &cohort.value))
}

fn slots(objects: &Objects) -> Slots<'_> {
    let quotas = written(objects).flat_map(|pool| &pool.quotas);
    quotas
        .map(|quota| (&quota.resource, &quota.flavor))
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

fn slot_of(pool: &kueue::Pool, slots: &Slots<'_>, resource: &ResourceName) -> Option<usize> {
    let quota = pool.quotas.iter().find(|quota| quota.resource == *resource)?;
    slots.binary_search(&(resource, &quota.flavor)).ok()
}

fn pools(objects: &Objects, slots: &Slots<'_>) -> Result<Vec<Pool>, ManifestError> {
    let specs: Vec<_> = written(objects).collect();
    let mut cohorts: BTreeMap<&QueueName, usize> =
        (objects.queues.len()..specs.len()).map(|at| (&specs[at].name, at)).collect();
    let empty = Pool {
        quota: vec![0; slots.len()],
        kept: vec![0; slots.len()],
        borrowing_limit: vec![None; slots.len()],
        ..Pool::default()
    };
    let mut pools = vec![empty.clone(); specs.len()];
    for (at, spec) in specs.iter().enumerate() {
        pools[at].weight = spec.weight;
        let Some(parent) = &spec.parent else { continue };
        // A cohort without an object is a root with no quota of its own.
        let parent = *cohorts.entry(parent).or_insert(pools.len());
        pools.resize(pools.len().max(parent + 1), empty.clone());
        pools[at].parent = Some(parent);
        pools[parent].children.push(at);
    }

    let depth = |at: usize| {
        std::iter::successors(Some(at), |at| pools[*at].parent).take(MOST_DEPTH + 1).count()
    };
    if let Some(at) =
        (0..objects.cohorts.len()).find(|at| depth(objects.queues.len() + at) > MOST_DEPTH)
    {
        let cohort = &objects.cohorts[at];
        let cause = format!(
            "Cohort {}: its parents form a cycle, or are more than {MOST_DEPTH}",
            cohort.name
        );
        return Err(cohort.origin.error(cause));
    }
    let mut bottom_up: Vec<_> = (0..specs.len()).collect();
    bottom_up.sort_by_key(|at| std::cmp::Reverse(depth(*at)));
    for at in bottom_up {
        for quota in &specs[at].quotas {
            let Ok(slot) = slots.binary_search(&(&quota.resource, &quota.flavor)) else { continue };
            let pool = &mut pools[at];
            pool.quota[slot] += quota.nominal.0;
            pool.kept[slot] =
                quota.lending_limit.map_or(0, |lent| pool.quota[slot].saturating_sub(lent.0));
            pool.borrowing_limit[slot] = quota.borrowing_limit.map(|limit| limit.0);
        }
        let Some(parent) = pools[at].parent else { continue };
        pools[parent].height = pools[parent].height.max(pools[at].height + 1);
        for slot in 0..slots.len() {
            pools[parent].quota[slot] += pools[at].quota[slot] - pools[at].kept[slot];
        }
    }
    Ok(pools)
}

fn workload(
    objects: &Objects,
    slots: &Slots<'_>,
    written: &Located<manifest::Workload>,
) -> Result<Workload, ManifestError> {
    let queue = objects.queues.iter().position(|queue| queue.pool.name == written.queue);
    let queue = queue.ok_or_else(|| written.origin.error("its ClusterQueue is missing"))?;
    let requests = written.requests();
    // Pods are counted only where a queue has a quota for them.
    let charge = |(resource, amount): (&ResourceName, quiesce_api::Quantity)| match slot_of(
        &objects.queues[queue].pool,
        slots,
        resource,
    ) {
        None if *resource == ResourceName::PODS => None,
        slot => Some(slot.map(|slot| (slot, amount.0))),
    };
    Ok(Workload {
        queue,
        priority: written.priority,
        requests: requests.positive().filter_map(charge).collect(),
    })
}
