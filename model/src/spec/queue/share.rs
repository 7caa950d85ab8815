//! Dividing a supply down the queue tree.

use std::collections::BTreeMap;

use quiesce_api::{Quantity, Queue, QueueName, ResourceName, Resources};

use super::tree::is_fallback;
use crate::spec::cache::Cache;
use crate::spec::gang::Gang;

/// What each leaf's gangs have declared.
pub(crate) type QueueDemand<'a> = BTreeMap<&'a QueueName, Resources>;

/// What is reserved is guaranteed too, and so is the sum of the pools.
pub(crate) fn guarantee(queue: &Queue) -> Resources {
    let (mut guarantee, mut pools) = (Resources::NONE, Resources::NONE);
    for (name, amount) in queue.guaranteed.positive() {
        match name.split_pool() {
            Some((resource, _)) => pools.set(&resource, pools.get(&resource) + amount),
            None => guarantee.set(name, amount),
        }
    }
    guarantee.raise_to(&pools);
    guarantee.raise_to(&queue.reserved);
    guarantee
}

impl Cache {
    pub fn demand(&self, gangs: &[Gang]) -> QueueDemand<'_> {
        let mut demand = QueueDemand::new();
        for gang in gangs {
            *demand.entry(self.leaf_of(gang.queue)).or_default() += &gang.demand();
        }
        demand
    }

    /// What a queue could use: the demand in it, up to its limit.
    fn capped_demand(
        &self,
        queue: &Queue,
        resource: &ResourceName,
        demand: &QueueDemand,
    ) -> Quantity {
        let own = demand.get(&queue.name).map(|demand| demand.get(resource)).unwrap_or_default();
        let all = own
            + self
                .children(Some(&queue.name))
                .map(|child| self.capped_demand(child, resource, demand))
                .sum();
        queue.limit.named(resource).map_or(all, |limit| all.min(limit))
    }

    /// The part of `supply` that reaches the end of `path`, when it is divided at each level.
    pub fn share(&self, supply: &Resources, path: &[&Queue], demand: &QueueDemand) -> Resources {
        let descend = |name: &ResourceName, all| {
            path.iter().fold(all, |part, queue| self.part(queue, name, part, demand))
        };
        supply.iter().map(|(name, all)| (name.clone(), descend(name, all))).collect()
    }

    /// Each sibling first gets what it reserves or uses of its guarantee. The rest goes by weight
    /// to those that want more, what they leave goes equally to those of weight zero, and the rest to
    /// the fallback leaf.
    fn part(
        &self,
        queue: &Queue,
        resource: &ResourceName,
        supply: Quantity,
        demand: &QueueDemand,
    ) -> Quantity {
        let base_and_more = |queue: &Queue| {
            let capped_demand = self.capped_demand(queue, resource, demand);
            let base =
                queue.reserved.get(resource).max(guarantee(queue).get(resource).min(capped_demand));
            (base.0, capped_demand.saturating_sub(base).0)
        };
        let turn = |queue: &Queue| (queue.weight == 0, is_fallback(queue));
        let (mut pool, mut unsatisfied) = (supply.0, Vec::new());
        for sibling in self.children(queue.parent.as_ref()) {
            let (base, more) = base_and_more(sibling);
            pool = pool.saturating_sub(base + if turn(sibling) < turn(queue) { more } else { 0 });
            if turn(sibling) == turn(queue) {
                unsatisfied.push((u128::from(sibling.weight).max(1), more));
            }
        }
        let ((base, more), weight) = (base_and_more(queue), u128::from(queue.weight).max(1));
        loop {
            let weights: u128 = unsatisfied.iter().map(|(weight, _)| weight).sum();
            let is_satisfied = |weight: u128, more: u128| more <= pool * weight / weights;
            if is_satisfied(weight, more) {
                return Quantity(base + more);
            }
            match unsatisfied.iter().position(|(weight, more)| is_satisfied(*weight, *more)) {
                Some(satisfied) => pool -= unsatisfied.remove(satisfied).1,
                None => return Quantity(base + pool * weight / weights),
            }
        }
    }
}
