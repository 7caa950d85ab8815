//! What does not change while some workloads are explored.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::iter::successors;

use quiesce_api::manifest::kueue::{ClusterQueue, Fungibility, Policy, Strategy};
use quiesce_api::manifest::{self, Located, ManifestError, Manifests, Role};
use quiesce_api::{Quantity, ResourceName};

use super::eligibility::takes;
use super::quota::{Pool, Requests, potential};
use super::tree::Tree;
use crate::schedulers::choices::Truncation;

pub(super) const PREEMPTOR_GATE: &str = "PrioritizePreemptorWorkloads";

/// Only the pools and slots that the workloads can use. What the others lend is counted above them.
#[derive(Clone, Debug)]
pub(super) struct Setup {
    /// The ClusterQueues, then the cohorts.
    pub pools: Vec<Pool>,
    pub queues: Vec<Policies>,
    /// For each slot, where the [`Tree`] has it.
    pub slots: Vec<usize>,
    /// For each resource, its slots.
    pub resources: Vec<Vec<usize>>,
    /// The slots whose nodes may lack room that the quota has.
    pub on_nodes: Vec<usize>,
    pub workloads: Vec<Workload>,
    /// Those of fair sharing; none for classic preemption.
    pub strategies: Vec<Strategy>,
    /// The gate `PrioritizePreemptorWorkloads`.
    pub prefers_preemptors: bool,
    /// It stands for the [abstraction](super::abstraction) of these workloads.
    pub is_abstract: bool,
    pub truncation: Truncation,
}

/// A ClusterQueue's policies.
#[derive(Clone, Debug, Hash)]
pub(super) struct Policies {
    pub strict: bool,
    pub within_queue: Policy,
    pub reclaim: Policy,
    pub borrow_up_to: Option<i32>,
    pub fungibility: Fungibility,
    pub by_usage: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Workload {
    pub queue: usize,
    pub priority: i32,
    pub pod_sets: Vec<PodSet>,
    /// What it holds when it is whole and has the first flavors that take it.
    pub usual: Vec<(usize, u128)>,
    pub comes_back: bool,
    /// The first workload that Kueue takes to be equivalent to it.
    pub first_equal: usize,
    /// The first workload of its LocalQueue.
    pub local_queue: usize,
}

#[derive(Clone, Debug)]
pub(super) struct PodSet {
    pub count: u32,
    /// How few may be admitted.
    pub fewest: u32,
    /// One for each resource group that it asks of, and an empty one if no group covers something.
    pub demands: Vec<Demand>,
}

/// For each flavor of a resource group in order, what one pod would take, unless it is kept out.
pub(super) type Demand = Vec<Option<Vec<(usize, u128)>>>;

impl Setup {
    pub fn new(manifests: &Manifests) -> Result<Self, ManifestError> {
        Self::of(&Tree::new(&manifests.kueue)?, &manifests.workloads)
    }

    /// Workloads must name ClusterQueues that exist.
    pub fn of(
        tree: &Tree<'_>,
        written: &[Located<manifest::Workload>],
    ) -> Result<Self, ManifestError> {
        let objects = tree.objects;
        let workloads = (0..written.len()).map(|at| workload(tree, written, at));
        let mut workloads = workloads.collect::<Result<Vec<_>, _>>()?;
        let pools: BTreeSet<_> = workloads.iter().flat_map(|it| tree.path(it.queue)).collect();
        let slots: BTreeSet<_> =
            workloads.iter_mut().flat_map(Workload::amounts).map(|(slot, _)| *slot).collect();
        let (pools, slots) = (Vec::from_iter(pools), Vec::from_iter(slots));
        for workload in &mut workloads {
            workload.queue = pools.partition_point(|pool| *pool < workload.queue);
            for (slot, _) in workload.amounts() {
                *slot = slots.partition_point(|other| other < slot);
            }
            workload.usual = workload.usual();
        }

        let positions: Vec<_> = (0..slots.len()).collect();
        let resource = |at: usize| tree.slots[slots[at]].0;
        let resources: Vec<_> =
            positions.chunk_by(|a, b| resource(*a) == resource(*b)).map(<[_]>::to_vec).collect();
        let moved = |pool: &usize| pools.binary_search(pool).ok();
        let pool = |at: &usize| {
            let whole = &tree.pools[*at];
            Pool {
                parent: whole.parent.as_ref().and_then(moved),
                children: whole.children.iter().filter_map(moved).collect(),
                quota: slots.iter().map(|slot| whole.quota[*slot]).collect(),
                kept: slots.iter().map(|slot| whole.kept[*slot]).collect(),
                borrowing_limit: slots.iter().map(|slot| whole.borrowing_limit[*slot]).collect(),
                lendable: resources.iter().map(|of| tree.lendable(*at, resource(of[0]))).collect(),
                ..*whole
            }
        };
        let queues = pools.iter().filter_map(|at| objects.queues.get(*at));
        let on_nodes = positions.iter().copied().filter(|at| {
            objects.flavors.get(tree.slots[slots[*at]].1).is_some_and(|flavor| flavor.may_lack_room)
        });
        Ok(Self {
            pools: pools.iter().map(pool).collect(),
            queues: queues.map(|queue| Policies::of(queue)).collect(),
            on_nodes: on_nodes.collect(),
            slots,
            resources,
            workloads,
            strategies: objects.config.iter().flat_map(|it| it.strategies.clone()).collect(),
            prefers_preemptors: objects.gates.get(PREEMPTOR_GATE).is_some_and(|on| on.value),
            is_abstract: false,
            truncation: Truncation::default(),
        })
    }

    pub fn has_fair_sharing(&self) -> bool {
        !self.strategies.is_empty()
    }

    pub fn is_queue(&self, pool: usize) -> bool {
        pool < self.queues.len()
    }

    /// A pool, then the cohorts above it.
    pub fn path(&self, pool: usize) -> impl Iterator<Item = usize> + Clone {
        successors(Some(pool), |pool| self.pools[*pool].parent)
    }

    pub fn root(&self, pool: usize) -> usize {
        self.path(pool).last().unwrap_or(pool)
    }

    /// The pools above `from` that are not above `other`, from the bottom up.
    pub fn branch(&self, from: usize, other: usize) -> impl Iterator<Item = usize> {
        self.path(from).take_while(move |pool| self.path(other).all(|above| above != *pool))
    }

    pub fn potential(&self, pool: usize, slot: usize) -> u128 {
        potential(&self.pools, pool, slot)
    }

    /// Whether the amounts need room on nodes that Kueue looks at.
    pub fn needs_nodes(&self, requests: &Requests) -> bool {
        requests.iter().any(|(slot, _)| self.on_nodes.contains(slot))
    }

    /// Whether the age of a workload can make it a victim.
    pub fn heeds_age(&self) -> bool {
        self.queues.iter().any(|queue| queue.within_queue == Policy::LowerOrNewerEqualPriority)
    }

    /// Equal for workloads that nothing but their history tells apart.
    pub fn class(&self, workload: usize) -> (usize, usize, bool) {
        let Workload { first_equal, local_queue, comes_back, queue, .. } = self.workloads[workload];
        (first_equal, if self.queues[queue].by_usage { local_queue } else { 0 }, comes_back)
    }
}

impl Policies {
    pub fn of(queue: &ClusterQueue) -> Self {
        let ClusterQueue {
            strict, within_queue, reclaim, borrow_up_to, fungibility, by_usage, ..
        } = *queue;
        Self { strict, within_queue, reclaim, borrow_up_to, fungibility, by_usage }
    }

    /// Whether they let a workload evict another. `victim` compares its priority to the claimant's.
    pub fn permit(&self, is_own: bool, victim: Ordering, is_newer: bool) -> bool {
        match if is_own { self.within_queue } else { self.reclaim } {
            Policy::Never => false,
            Policy::LowerPriority => victim.is_lt(),
            Policy::LowerOrNewerEqualPriority => victim.is_lt() || (victim.is_eq() && is_newer),
            Policy::Any => true,
        }
    }
}

impl Workload {
    fn amounts(&mut self) -> impl Iterator<Item = &mut (usize, u128)> {
        self.pod_sets.iter_mut().flat_map(|set| &mut set.demands).flatten().flatten().flatten()
    }

    fn usual(&self) -> Vec<(usize, u128)> {
        let mut sum = Vec::new();
        for set in &self.pod_sets {
            let firsts = set.demands.iter().filter_map(|demand| demand.iter().flatten().next());
            for pod in firsts {
                add_pods(&mut sum, pod, set.count);
            }
        }
        sum
    }
}

/// Keeps the sum in order of slots.
pub(super) fn add_pods(sum: &mut Vec<(usize, u128)>, pod: &Requests, count: u32) {
    for &(slot, amount) in pod.iter().filter(|_| count > 0) {
        let amount = amount * u128::from(count);
        match sum.binary_search_by_key(&slot, |(slot, _)| *slot) {
            Ok(at) => sum[at].1 += amount,
            Err(at) => sum.insert(at, (slot, amount)),
        }
    }
}

fn workload(
    tree: &Tree<'_>,
    all: &[Located<manifest::Workload>],
    at: usize,
) -> Result<Workload, ManifestError> {
    let written = &all[at];
    let queue = tree.objects.queues.iter().position(|queue| queue.pool.name == written.queue);
    let queue = queue.ok_or_else(|| written.origin.error("its ClusterQueue is missing"))?;
    let first = |is_like: &dyn Fn(&manifest::Workload) -> bool| {
        all[..at].iter().position(|it| it.queue == written.queue && is_like(it)).unwrap_or(at)
    };
    Ok(Workload {
        queue,
        priority: written.priority,
        pod_sets: written.roles.iter().map(|role| pod_set(tree, queue, role)).collect(),
        usual: Vec::new(),
        comes_back: written.comes_back,
        first_equal: first(&|it| it.priority == written.priority && it.roles == written.roles),
        local_queue: first(&|it| it.local_queue.is_some() && it.local_queue == written.local_queue),
    })
}

fn pod_set(tree: &Tree<'_>, queue: usize, role: &Role) -> PodSet {
    let (queue, requests) = (&tree.objects.queues[queue], &role.pod.requests);
    let asked = |resource: &ResourceName| match *resource == ResourceName::PODS {
        true => Quantity(1),
        false => requests.get(resource),
    };
    let mut demands = Vec::new();
    for group in queue.pool.quotas.chunk_by(|a, b| a.group == b.group) {
        if group.iter().all(|quota| asked(&quota.resource).0 == 0) {
            continue;
        }
        demands.push(Vec::from_iter(group.chunk_by(|a, b| a.flavor == b.flavor).map(|quotas| {
            let amounts = quotas.iter().map(|quota| (tree.slot(quota), asked(&quota.resource).0));
            takes(tree.objects, queue, quotas, &role.pod)
                .then(|| amounts.filter(|(_, amount)| *amount > 0).collect())
        })));
    }
    // Pods are counted only where a queue has a quota for them.
    let is_covered = |resource: &ResourceName| {
        *resource == ResourceName::PODS || queue.pool.quotas.iter().any(|q| q.resource == *resource)
    };
    if !requests.positive().all(|(resource, _)| is_covered(resource)) {
        demands.push(Vec::new());
    }
    let count = role.replicas;
    PodSet { count, fewest: role.fewest.map_or(count, |fewest| fewest.min(count)), demands }
}
