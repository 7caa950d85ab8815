//! What classic preemption and fair sharing have in common.

use std::cmp::Reverse;

use quiesce_api::manifest::kueue::Policy;

use super::cycle::{Queues, Status};
use super::quota::{Requests, Setup, Usage};
use crate::rules::choices::Choices;

/// A workload's search for victims.
pub(super) struct Claim<'a> {
    pub setup: &'a Setup,
    pub queues: &'a Queues,
    pub usage: &'a Usage<'a>,
    pub claimant: usize,
    pub requests: &'a Requests,
    /// The slots in which it does not fit.
    pub short: &'a [usize],
}

impl Claim<'_> {
    /// The victims; none if no permitted set makes room.
    pub fn victims(&self, choices: &mut Choices) -> Vec<usize> {
        if self.setup.strategies.is_empty() { self.classic() } else { self.fair(choices) }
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

    /// The workloads that the claimant's policies allow as victims, the first to go first: those
    /// that are leaving anyway, then other queues', then the lowest priority, then the newest.
    pub fn candidates(&self) -> Vec<usize> {
        let (own, policies) = (self.queue(), &self.setup.queues[self.queue()]);
        let priority = |workload: usize| self.setup.workloads[workload].priority;
        let permitted = |other: &usize| {
            let queue = self.queue_of(*other);
            let lower = priority(*other) < priority(self.claimant);
            let newer = self.queues.age(*other) > self.queues.age(self.claimant);
            let allowed = match if queue == own { policies.within_queue } else { policies.reclaim }
            {
                Policy::Never => false,
                Policy::LowerPriority => lower,
                Policy::LowerOrNewerEqualPriority => {
                    lower || (priority(*other) == priority(self.claimant) && newer)
                }
                Policy::Any => true,
            };
            allowed
                && self.setup.root(queue) == self.setup.root(own)
                && (queue == own || self.is_borrower(self.usage, queue))
                && self.setup.requests(*other).iter().any(|(slot, _)| self.short.contains(slot))
        };
        let mut candidates: Vec<_> =
            self.queues.admitted.iter().copied().filter(permitted).collect();
        candidates.sort_by_key(|workload| self.rank(*workload));
        candidates
    }

    pub fn rank(&self, workload: usize) -> impl Ord + use<> {
        let admitted = self.queues.admitted.iter().position(|other| *other == workload);
        let priority = self.setup.workloads[workload].priority;
        (self.stays(workload), self.queue_of(workload) == self.queue(), priority, Reverse(admitted))
    }

    pub fn stays(&self, workload: usize) -> bool {
        self.queues.status[workload] != Status::Evicted
    }

    pub fn fits(&self, victims: &[usize], may_borrow: bool) -> bool {
        let usage = self.usage.without(victims);
        let borrows =
            |(slot, amount): &(usize, u128)| usage.borrows_with(self.queue(), *slot, *amount);
        usage.fits(self.queue(), self.requests)
            && (may_borrow || !self.requests.iter().any(borrows))
    }

    /// Spares, from the last but one back to the first, each victim that is not needed. Whether
    /// the others are still justified without it is not asked again.
    pub fn spare(&self, mut victims: Vec<usize>, may_borrow: bool) -> Vec<usize> {
        for at in (0..victims.len().saturating_sub(1)).rev() {
            let spared = victims.remove(at);
            if !self.fits(&victims, may_borrow) {
                victims.insert(at, spared);
            }
        }
        victims
    }
}
