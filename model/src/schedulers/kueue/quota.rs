//! The tree of cohorts and ClusterQueues: who may use how much, and what share that is.

use std::collections::BTreeMap;

use super::setup::Setup;
use crate::schedulers::ratio::Ratio;

/// Amounts by slot, which is one resource of one flavor. Only those above zero are listed.
pub(super) type Requests = [(usize, u128)];

/// What the admitted workloads hold that hold other than their usual amounts.
pub(super) type Grants = BTreeMap<usize, Vec<(usize, u128)>>;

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
    /// By resource: what its parent can lend.
    pub lendable: Vec<u128>,
    pub weight: u128,
}

/// What each ClusterQueue uses. The use of cohorts follows from it.
#[derive(Clone)]
pub(super) struct Usage<'a> {
    pub setup: &'a Setup,
    grants: &'a Grants,
    by_queue_and_slot: Vec<u128>,
    slots: usize,
}

/// A dominant resource share. Whoever borrows with a weight of zero is above everybody else.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Share {
    weightless: bool,
    ratio: Ratio,
}

/// What a pool could use if nobody else used anything.
pub(super) fn potential(pools: &[Pool], pool: usize, slot: usize) -> u128 {
    let pool = &pools[pool];
    let Some(parent) = pool.parent else { return pool.quota[slot] };
    let reachable = pool.kept[slot] + potential(pools, parent, slot);
    pool.borrowing_limit[slot].map_or(reachable, |limit| reachable.min(pool.quota[slot] + limit))
}

impl<'a> Usage<'a> {
    pub fn by(setup: &'a Setup, grants: &'a Grants, admitted: &[usize]) -> Self {
        let slots = setup.slots.len();
        let by_queue_and_slot = vec![0; setup.queues.len() * slots];
        let mut usage = Self { setup, grants, by_queue_and_slot, slots };
        for it in admitted {
            usage.add(setup.workloads[*it].queue, usage.held(*it));
        }
        usage
    }

    /// What an admitted workload holds.
    pub fn held(&self, workload: usize) -> &'a Requests {
        self.grants.get(&workload).unwrap_or(&self.setup.workloads[workload].usual)
    }

    pub fn remove(&mut self, queue: usize, requests: &Requests) {
        for (slot, amount) in requests {
            self.by_queue_and_slot[queue * self.slots + slot] -= amount;
        }
    }

    /// Takes as much of the amounts as the queue's quota allows, or its limit if it borrows.
    pub fn set_aside(&mut self, queue: usize, requests: &Requests, borrows: bool) {
        let pool = &self.setup.pools[queue];
        for &(slot, amount) in requests {
            let beyond = if borrows { pool.borrowing_limit[slot] } else { Some(0) };
            let room = beyond.map_or(amount, |beyond| {
                (pool.quota[slot] + beyond).saturating_sub(self.of(queue, slot))
            });
            self.add(queue, &[(slot, amount.min(room))]);
        }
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
            usage.remove(self.setup.workloads[*workload].queue, self.held(*workload));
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
        let part = |(slots, lendable): (&Vec<usize>, &u128)| {
            let borrowed =
                slots.iter().map(|slot| self.of(at, *slot).saturating_sub(pool.quota[*slot]));
            Ratio::of(borrowed.sum(), lendable.saturating_mul(pool.weight.max(1)))
        };
        let ratio =
            self.setup.resources.iter().zip(&pool.lendable).map(part).max().unwrap_or(Ratio::ZERO);
        Share { weightless: pool.weight == 0 && ratio > Ratio::ZERO, ratio }
    }
}
