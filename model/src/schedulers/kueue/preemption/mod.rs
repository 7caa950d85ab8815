//! Who is evicted. The policies and the order of candidates here hold for both algorithms,
//! [`classic`] preemption and [`fair_sharing`].

mod classic;
mod fair_sharing;

use std::collections::BTreeMap;

use quiesce_api::manifest::Manifests;

use super::queues::{Queues, Status};
use super::quota::{Requests, Usage};
use super::setup::{Policies, Setup};
use crate::schedulers::choices::Choices;

/// A workload's search for victims.
pub(super) struct VictimSearch<'a> {
    pub setup: &'a Setup,
    pub queues: &'a Queues,
    pub usage: &'a Usage<'a>,
    pub claimant: usize,
    pub requests: &'a Requests,
    /// The slots in which it does not fit.
    pub short: &'a [usize],
    /// The workloads that are in its way on the nodes.
    pub obstacles: &'a [usize],
    /// What [`order`] gives.
    pub order: &'a [usize],
}

/// The workloads that a claimant's policies allow as victims, the first to go first: those that
/// are leaving anyway, then other queues', then the lowest priority, then the newest. In a queue
/// that goes by usage, the LocalQueue comes before the priority, and any may have used most.
pub(super) fn order(
    queues: &Queues,
    usage: &Usage<'_>,
    claimant: usize,
    choices: &mut Choices,
) -> Vec<usize> {
    let (setup, all) = (usage.setup, &usage.setup.workloads);
    let own = all[claimant].queue;
    let is_permitted = |other: &usize| {
        let (queue, rank) = (all[*other].queue, all[*other].priority.cmp(&all[claimant].priority));
        setup.queues[own].permit(queue == own, rank, queues.age(*other) > queues.age(claimant))
            && (queue == own || (setup.root(queue) == setup.root(own) && usage.borrows(queue)))
    };
    let mut order: Vec<_> = queues.admitted.iter().rev().copied().filter(is_permitted).collect();
    let stage = |it: &usize| (!queues.is(*it, Status::Evicted), all[*it].queue == own);
    order.sort_by_key(stage);

    let by_usage = |it: &usize| setup.queues[all[*it].queue].by_usage;
    let heeds_priority = !order.iter().any(by_usage);
    if order.len() < 2 || (heeds_priority && !setup.is_abstract) {
        return order;
    }
    // Those of one class keep their order.
    let class = |it: &usize| match setup.is_abstract {
        true => {
            let age = queues.age(*it).filter(|_| setup.heeds_age());
            (all[*it].queue, Some((setup.class(*it), usage.held(*it), age)), None)
        }
        false => (all[*it].queue, None, by_usage(it).then_some(all[*it].local_queue)),
    };
    let level = |it: &usize| (stage(it), heeds_priority.then_some(all[*it].priority));
    let runs = order.chunk_by(|a, b| level(a) == level(b));
    runs.flat_map(|run| choices.shuffle(run.to_vec(), class)).collect()
}

impl VictimSearch<'_> {
    /// The victims; none if no permitted set makes room.
    pub fn victims(&self, choices: &mut Choices) -> Vec<usize> {
        if self.setup.has_fair_sharing() { self.fair_sharing(choices) } else { self.classic() }
    }

    pub fn queue(&self) -> usize {
        self.queue_of(self.claimant)
    }

    pub fn queue_of(&self, workload: usize) -> usize {
        self.setup.workloads[workload].queue
    }

    /// Whether a pool is above its quota in a slot that the claimant is short of.
    pub fn is_borrower(&self, usage: &Usage<'_>, pool: usize) -> bool {
        usage.borrows_any(pool, self.short.iter().copied())
    }

    /// Those of the possible victims that hold something that the claimant is short of.
    pub fn candidates(&self) -> Vec<usize> {
        let is_useful = |other: &usize| {
            let queue = self.queue_of(*other);
            (queue == self.queue() || self.is_borrower(self.usage, queue))
                && self.usage.held(*other).iter().any(|(slot, _)| self.short.contains(slot))
        };
        self.order.iter().copied().filter(is_useful).collect()
    }

    pub fn rank(&self, workload: usize) -> Option<usize> {
        self.order.iter().position(|other| *other == workload)
    }

    pub fn stays(&self, workload: usize) -> bool {
        self.queues.status[workload] != Status::Evicted
    }

    pub fn fits(&self, victims: &[usize], may_borrow: bool) -> bool {
        let usage = self.usage.without(victims);
        let borrows =
            |(slot, amount): &(usize, u128)| usage.borrows_with(self.queue(), *slot, *amount);
        usage.fits(self.queue(), self.requests)
            && self.obstacles.iter().all(|obstacle| victims.contains(obstacle))
            && (may_borrow || !self.requests.iter().any(borrows))
    }

    /// Spares, from the last but one back to the first, each victim that is not needed. Whether
    /// the others are still justified without it is not asked again.
    pub fn needed_victims(&self, mut victims: Vec<usize>, may_borrow: bool) -> Vec<usize> {
        for at in (0..victims.len().saturating_sub(1)).rev() {
            let spared = victims.remove(at);
            if !self.fits(&victims, may_borrow) {
                victims.insert(at, spared);
            }
        }
        victims
    }
}

/// Whether the policies let none of the workloads evict another.
pub(super) fn is_forbidden(tree: &Manifests) -> bool {
    let mut priorities = BTreeMap::<_, Vec<_>>::new();
    for workload in &tree.workloads {
        priorities.entry(&workload.queue).or_default().push(workload.priority);
    }
    for own in priorities.values_mut() {
        own.sort_unstable();
    }
    tree.kueue.queues.iter().all(|queue| {
        let Some((highest, rest)) = priorities.get(&queue.pool.name).and_then(|it| it.split_last())
        else {
            return true;
        };
        let others = priorities.iter().filter(|(name, _)| ***name != queue.pool.name);
        let lowest = [(true, rest.first()), (false, others.map(|(_, all)| &all[0]).min())];
        lowest.into_iter().all(|(is_own, lowest)| {
            lowest.is_none_or(|it| !Policies::of(queue).permit(is_own, it.cmp(highest), true))
        })
    })
}
