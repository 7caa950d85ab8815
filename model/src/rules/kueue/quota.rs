//! The tree of cohorts and ClusterQueues: who may use how much, and what share that is.

use std::iter::successors;

use quiesce_api::manifest::kueue::{Policy, Strategy};

use crate::rules::choices::Overflow;
use crate::rules::ratio::Ratio;

/// Amounts by slot, which is one resource of one flavor. Only those above zero are listed.
pub(super) type Requests = [(usize, u128)];

/// A ClusterQueue or a cohort.
#[derive(Clone, Debug, Default)]
pub(super) struct Pool {
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    /// How many levels there are below it.
    pub height: usize,
    /// By slot: its own quota and what its children lend it.
    pub quota: Vec<u128>,
    /// By slot: the part of that which it does not lend.
    pub kept: Vec<u128>,
    pub borrowing_limit: Vec<Option<u128>>,
    pub weight: u128,
}

/// A ClusterQueue's policies.
#[derive(Clone, Debug)]
pub(super) struct Policies {
    pub strict: bool,
    pub within_queue: Policy,
    pub reclaim: Policy,
    pub borrow_up_to: Option<i32>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Workload {
    pub queue: usize,
    pub priority: i32,
    /// None if its queue does not cover one of its resources.
    pub requests: Option<Vec<(usize, u128)>>,
}

/// What does not change while the cluster is explored.
#[derive(Debug)]
pub(super) struct Setup {
    /// The ClusterQueues, then the cohorts.
    pub pools: Vec<Pool>,
    pub queues: Vec<Policies>,
    /// For each resource, its slots.
    pub resources: Vec<Vec<usize>>,
    pub workloads: Vec<Workload>,
    /// Those of fair sharing; none for classic preemption.
    pub strategies: Vec<Strategy>,
    /// The gate `PrioritizePreemptorWorkloads`.
    pub prefers_preemptors: bool,
    pub overflow: Overflow,
}

/// What each ClusterQueue uses. The use of cohorts follows from it.
#[derive(Clone)]
pub(super) struct Usage<'a> {
    pub setup: &'a Setup,
    by_queue_and_slot: Vec<u128>,
    slots: usize,
}

/// A dominant resource share. Whoever borrows with a weight of zero is above everybody else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Share {
    weightless: bool,
    ratio: Ratio,
}

impl Setup {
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

    pub fn requests(&self, workload: usize) -> &Requests {
        self.workloads[workload].requests.as_deref().unwrap_or_default()
    }

    /// What a pool could use if nobody else used anything.
    pub fn potential(&self, pool: usize, slot: usize) -> u128 {
        let pool = &self.pools[pool];
        let Some(parent) = pool.parent else { return pool.quota[slot] };
        let reachable = pool.kept[slot] + self.potential(parent, slot);
        pool.borrowing_limit[slot]
            .map_or(reachable, |limit| reachable.min(pool.quota[slot] + limit))
    }
}

impl<'a> Usage<'a> {
    pub fn none(setup: &'a Setup) -> Self {
        let slots = setup.resources.iter().map(Vec::len).sum();
        Self { setup, by_queue_and_slot: vec![0; setup.queues.len() * slots], slots }
    }

    pub fn add(&mut self, queue: usize, requests: &Requests) {
        for (slot, amount) in requests {
            self.by_queue_and_slot[queue * self.slots + slot] += amount;
        }
    }

    pub fn with(&self, queue: usize, requests: &Requests) -> Self {
        let mut usage = self.clone();
        usage.add(queue, requests);
        usage
    }

    pub fn without(&self, workloads: &[usize]) -> Self {
        let mut usage = self.clone();
        for workload in workloads {
            let queue = self.setup.workloads[*workload].queue;
            for (slot, amount) in self.setup.requests(*workload) {
                usage.by_queue_and_slot[queue * self.slots + slot] -= amount;
            }
        }
        usage
    }

    /// A cohort is charged only for what its children use beyond the quota that they keep.
    pub fn of(&self, pool: usize, slot: usize) -> u128 {
        if self.setup.is_queue(pool) {
            return self.by_queue_and_slot[pool * self.slots + slot];
        }
        self.setup.pools[pool].children.iter().map(|child| self.passed_up(*child, slot)).sum()
    }

    fn passed_up(&self, pool: usize, slot: usize) -> u128 {
        self.of(pool, slot).saturating_sub(self.setup.pools[pool].kept[slot])
    }

    /// What is left of the quota that the pool keeps to itself.
    pub fn kept_free(&self, pool: usize, slot: usize) -> u128 {
        self.setup.pools[pool].kept[slot].saturating_sub(self.of(pool, slot))
    }

    /// It is below zero where room was set aside for more than there is.
    fn available(&self, at: usize, slot: usize) -> i128 {
        let pool = &self.setup.pools[at];
        let Some(parent) = pool.parent else {
            return pool.quota[slot] as i128 - self.of(at, slot) as i128;
        };
        let allowed = |limit| {
            (pool.quota[slot] - pool.kept[slot] + limit) as i128 - self.passed_up(at, slot) as i128
        };
        let from_above =
            self.available(parent, slot).min(pool.borrowing_limit[slot].map_or(i128::MAX, allowed));
        self.kept_free(at, slot) as i128 + from_above
    }

    pub fn fits(&self, queue: usize, requests: &Requests) -> bool {
        requests.iter().all(|(slot, amount)| *amount as i128 <= self.available(queue, *slot))
    }

    pub fn borrows_with(&self, pool: usize, slot: usize, amount: u128) -> bool {
        self.of(pool, slot) + amount > self.setup.pools[pool].quota[slot]
    }

    pub fn borrows_any(&self, pool: usize, slots: impl IntoIterator<Item = usize>) -> bool {
        slots.into_iter().any(|slot| self.borrows_with(pool, slot, 0))
    }

    pub fn borrows(&self, pool: usize) -> bool {
        self.borrows_any(pool, 0..self.slots)
    }

    /// The height of the lowest subtree whose quota covers the amount too, and whether there is
    /// anybody outside that subtree to reclaim from.
    pub fn reach(&self, queue: usize, slot: usize, mut amount: u128) -> (usize, bool) {
        for pool in self.setup.path(queue) {
            if !self.borrows_with(pool, slot, amount) {
                return (self.setup.pools[pool].height, self.setup.pools[pool].parent.is_some());
            }
            amount = amount.saturating_sub(self.kept_free(pool, slot));
        }
        (self.setup.pools[self.setup.root(queue)].height, false)
    }

    /// The largest part that a pool borrows of what its parent can lend, over its weight.
    pub fn share(&self, at: usize) -> Share {
        let pool = &self.setup.pools[at];
        let part = |slots: &Vec<usize>| {
            let borrowed =
                slots.iter().map(|slot| self.of(at, *slot).saturating_sub(pool.quota[*slot]));
            let lendable =
                slots.iter().filter_map(|slot| Some(self.setup.potential(pool.parent?, *slot)));
            Ratio::of(borrowed.sum(), lendable.sum::<u128>().saturating_mul(pool.weight.max(1)))
        };
        let ratio = self.setup.resources.iter().map(part).max().unwrap_or(Ratio::ZERO);
        Share { weightless: pool.weight == 0 && ratio > Ratio::ZERO, ratio }
    }
}
