//! Guarantees by pool.
//!
//! A queue is guaranteed at least the sum of its pools. What it is guaranteed beyond that sum is
//! *free*, and covers any pool. So a queue that names no pool is covered in all of them.

use std::cell::LazyCell;

use quiesce_api::{Quantity, Queue, ResourceName, Resources};

use super::{Quota, Tree};
use crate::engine::cache::{Horizon, MemberSet, Pools};

/// What one queue is guaranteed in pools.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PoolGuarantee {
    /// The resource, its name in the pool, and the amount.
    parts: Vec<(ResourceName, ResourceName, Quantity)>,
}

impl PoolGuarantee {
    pub fn of(queue: &Queue) -> Self {
        let part =
            |(name, amount): (&ResourceName, _)| Some((name.split_pool()?.0, name.clone(), amount));
        Self { parts: queue.guaranteed.iter().filter_map(part).collect() }
    }

    /// The amounts, by their names in the pools.
    pub fn amounts(&self) -> impl Iterator<Item = (&ResourceName, Quantity)> {
        self.parts.iter().map(|(_, name, amount)| (name, *amount))
    }

    /// The sum over the pools, of each resource.
    pub fn sums(&self) -> Resources {
        let sum = |resource| self.parts_of(resource).map(|(_, amount)| amount).sum();
        self.parts.iter().map(|(resource, ..)| (resource.clone(), sum(resource))).collect()
    }

    fn parts_of(&self, resource: &ResourceName) -> impl Iterator<Item = (&ResourceName, Quantity)> {
        let parts = self.parts.iter().filter(move |(of, ..)| of == resource);
        parts.map(|(_, name, amount)| (name, *amount))
    }

    /// How many units of this size and `charge` it covers after what is `spent`. `total` is the
    /// queue's whole guarantee.
    pub fn fitting(
        &self,
        total: &Resources,
        size: &Resources,
        charge: &Resources,
        spent: &Resources,
    ) -> usize {
        let counts = size.positive().filter_map(|(resource, each)| {
            self.parts_of(resource).next()?;
            let (free, beyond) = self.free_and_beyond(resource, total, spent);
            let own = self.parts_of(resource).filter(|(name, _)| charge.get(name).0 > 0).last();
            let own = own.map(|(name, guaranteed)| guaranteed.saturating_sub(spent.get(name)));
            Some((own.unwrap_or_default() + free.saturating_sub(beyond)).0 / each.0)
        });
        counts.min().and_then(|count| count.try_into().ok()).unwrap_or(usize::MAX)
    }

    /// Whether more is spent beyond the pools than is free.
    pub fn is_overdrawn(&self, total: &Resources, spent: impl FnOnce() -> Resources) -> bool {
        let spent = LazyCell::new(spent);
        self.parts.iter().any(|(resource, ..)| {
            let (free, beyond) = self.free_and_beyond(resource, total, &spent);
            beyond > free
        })
    }

    /// What is free of a resource, and what is spent beyond the guarantees of its pools.
    fn free_and_beyond(
        &self,
        resource: &ResourceName,
        total: &Resources,
        spent: &Resources,
    ) -> (Quantity, Quantity) {
        let (mut free, mut beyond) = (total.get(resource), spent.get(resource));
        for (name, guaranteed) in self.parts_of(resource) {
            free = free.saturating_sub(guaranteed);
            beyond = beyond.saturating_sub(spent.get(name).min(guaranteed));
        }
        (free, beyond)
    }

    /// Whether it holds all that is `placed` of a resource in the pool of a unit with this `charge`.
    pub fn holds(&self, resource: &ResourceName, charge: &Resources, placed: &Resources) -> bool {
        self.parts_of(resource)
            .any(|(name, most)| charge.get(name).0 > 0 && placed.get(name) <= most)
    }
}

impl Tree {
    pub fn pools(&self) -> Pools {
        let named = self.declared.values().flat_map(|queue| queue.pools());
        let splits = self.branches.iter().enumerate().map(|(at, branch)| {
            let named = self.path(at).flat_map(|it| it.queue.pools());
            (&branch.queue.name, named.map(|(resource, _)| resource).collect())
        });
        Pools::new(named, splits)
    }
}

impl Quota<'_> {
    /// Whether the members' queue, or one above it, is guaranteed their pool and does not use that.
    pub fn is_home_pool(self, members: &MemberSet) -> bool {
        let (Some(pool), Some(leaf)) = (&members.pool, self.open_leaf(&members.gang)) else {
            return false;
        };
        let holds = |at: &usize| {
            let guaranteed = &self.tree().branches[*at].queue.guaranteed;
            let taken = self.accounts.taken(*at, Horizon::Later);
            let named = || pool.charge.iter().filter(|(name, _)| guaranteed.named(name).is_some());
            named().next().is_some()
                && named().all(|(name, more)| taken.get(name) + more <= guaranteed.get(name))
        };
        self.tree().branches[leaf].path.iter().any(holds)
    }
}
