//! The most that each queue keeps from the others, summed up the tree as gangs change.

use std::iter::successors;
use std::sync::Arc;

use foldhash::HashMap;
use quiesce_api::{GangId, Queue, QueueName, Resources};

use super::Count;
use crate::spec::cache::Cache;
use crate::spec::queue::tree::is_fallback;

#[derive(Default)]
pub(super) struct Queues {
    /// By name, whether or not there is such a queue.
    accounts: HashMap<QueueName, Account>,
    charges: HashMap<GangId, Charge>,
    /// The footprint of the whole cluster.
    total: Resources,
    /// What all queues reserve.
    pub reserved: Resources,
    /// There have been pools, or queues that form no tree. The sums are then of no use.
    pub is_irregular: bool,
}

#[derive(Default)]
struct Account {
    /// The charges of its gangs and the footprints of its children.
    within: Resources,
    /// What runs in it and below it.
    running: Resources,
    children: usize,
}

/// What a gang that takes room counts for in its queue.
#[derive(Clone, PartialEq)]
pub(super) struct Charge {
    pub queue: QueueName,
    /// No policy charges it more than this,
    pub most: Resources,
    /// or less than this.
    pub running: Resources,
}

fn footprint(queue: Option<&Queue>, within: &Resources) -> Resources {
    let mut footprint = within.clone();
    queue.into_iter().for_each(|queue| footprint.raise_to(&queue.reserved));
    footprint
}

/// A queue's name and those above it, each with its object if there is one.
fn upwards<'a>(
    cache: &'a Cache,
    from: Option<&'a QueueName>,
) -> impl Iterator<Item = (&'a QueueName, Option<&'a Queue>)> {
    let found = |name: &'a QueueName| (name, cache.queues.get(name).map(|queue| &**queue));
    successors(from.map(found), move |(_, queue)| (*queue)?.parent.as_ref().map(found))
}

fn exchanged(sum: &Resources, old: &Resources, new: &Resources) -> Resources {
    let mut sum = sum.clone();
    sum -= old;
    sum += new;
    sum
}

impl Queues {
    /// Makes the change in the cache too.
    pub fn replace(&mut self, cache: &mut Cache, name: &QueueName, new: Option<Arc<Queue>>) {
        if let Some(queue) = &new {
            self.is_irregular = self.is_irregular
                || is_fallback(queue)
                || queue.pools().next().is_some()
                || upwards(cache, queue.parent.as_ref()).any(|(above, _)| above == name);
        }
        self.link(cache, name, Count::Out);
        cache.queues.remove(name);
        cache.queues.extend(new.map(|queue| (name.clone(), queue)));
        self.link(cache, name, Count::In);
    }

    /// Counts a queue, with all that is below it, in those above it.
    fn link(&mut self, cache: &Cache, name: &QueueName, count: Count) {
        if self.is_irregular {
            return;
        }
        let queue = cache.queues.get(name).map(|queue| &**queue);
        let parent = queue.and_then(|queue| queue.parent.as_ref());
        queue.into_iter().for_each(|queue| count.sum(&mut self.reserved, &queue.reserved));
        if let Some(parent) = parent {
            count.number(&mut self.account(parent).children, true);
        }
        let Account { within, running, .. } = self.account(name);
        let (own, running) = (footprint(queue, within), running.clone());
        self.add(cache, parent, own, &running, count);
    }

    /// Replaces what a gang is charged, and to which queue.
    pub fn charge(&mut self, cache: &Cache, gang: &GangId, new: Option<Charge>) {
        if self.is_irregular || self.charges.get(gang) == new.as_ref() {
            return;
        }
        for (charge, count) in [(self.charges.remove(gang), Count::Out), (new.clone(), Count::In)] {
            let Some(Charge { queue, most, running }) = charge else { continue };
            self.add(cache, Some(&queue), most, &running, count);
        }
        self.charges.extend(new.map(|new| (gang.clone(), new)));
    }

    fn account(&mut self, name: &QueueName) -> &mut Account {
        self.accounts.entry(name.clone()).or_default()
    }

    fn add(
        &mut self,
        cache: &Cache,
        to: Option<&QueueName>,
        amount: Resources,
        running: &Resources,
        count: Count,
    ) {
        let (mut old, mut new) = match count {
            Count::In => (Resources::NONE, amount),
            Count::Out => (amount, Resources::NONE),
        };
        for (name, queue) in upwards(cache, to) {
            count.sum(&mut self.account(name).running, running);
            let within = &mut self.account(name).within;
            let before = std::mem::replace(within, exchanged(within, &old, &new));
            (old, new) = (footprint(queue, &before), footprint(queue, within));
        }
        self.total = exchanged(&self.total, &old, &new);
    }

    /// What runs in a queue and below it.
    pub fn running_in(&self, name: &QueueName) -> Resources {
        self.accounts.get(name).map(|account| account.running.clone()).unwrap_or_default()
    }

    pub fn charge_of(&self, gang: &GangId) -> Option<&Charge> {
        self.charges.get(gang)
    }

    pub fn has_children(&self, name: &QueueName) -> bool {
        self.accounts.get(name).is_some_and(|account| account.children > 0)
    }

    /// The whole cluster's footprint if a gang had this charge, provided that each queue from its
    /// own up `accepts` its footprint.
    pub fn total_with(
        &self,
        cache: &Cache,
        (gang, leaf): (&GangId, &QueueName),
        mut new: Resources,
        accepts: impl Fn(&QueueName, Option<&Queue>, &Resources) -> bool,
    ) -> Option<Resources> {
        let mut old = self.charges.get(gang).map(|old| old.most.clone()).unwrap_or_default();
        for (name, queue) in upwards(cache, Some(leaf)) {
            let before = self.accounts.get(name).map(|it| it.within.clone()).unwrap_or_default();
            let after = exchanged(&before, &old, &new);
            (old, new) = (footprint(queue, &before), footprint(queue, &after));
            accepts(name, queue, &new).then_some(())?;
        }
        Some(exchanged(&self.total, &old, &new))
    }
}
