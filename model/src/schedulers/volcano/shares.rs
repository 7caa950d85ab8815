//! What each queue deserves, worked out once as a session opens.

use super::config::{Plugin, Version};
use super::session::{Cluster, Phase, Status, Task};
use super::setup::{Amounts, CPU, MEMORY, Queue, Setup};

/// Deserved amounts are fractions, counted in this many ticks per unit. It is divisible by every
/// sum of weights up to 16, so that common shares are exact.
pub(super) const TICKS: u128 = 720_720;

/// A queue's entitlement for one session.
#[derive(Debug)]
pub(super) struct Share {
    /// In ticks.
    pub deserved: Amounts,
    /// What its pods ask for, in ticks.
    demand: Amounts,
    /// For a queue with children, what they use as the session opens.
    pub opening: Option<Amounts>,
}

impl Share {
    pub fn of_every_queue(setup: &Setup, cluster: &Cluster) -> Vec<Self> {
        let mut shares: Vec<_> =
            (0..setup.queues.len()).map(|q| Self::empty(setup, cluster, q)).collect();
        for task in cluster.tasks.iter().filter(|t| !matches!(t.status, Status::Releasing(_))) {
            let demand = &mut shares[setup.jobs[task.job].queue].demand;
            for (sum, amount) in demand.iter_mut().zip(&setup.role(task).requests) {
                *sum += amount * TICKS;
            }
        }
        if setup.config.has(Plugin::Proportion) {
            let jobs = || cluster.jobs.iter().filter(|(_, phase)| *phase != Phase::Deleted);
            let busy = |q: &usize| jobs().any(|(job, _)| setup.jobs[*job].queue == *q);
            fill_by_weight(setup, &mut shares, (0..setup.queues.len()).filter(busy).collect());
            return shares;
        }
        for (share, queue) in shares.iter_mut().zip(&setup.queues) {
            for resource in setup.resources() {
                let mut deserved = setup.written_share(queue, resource) * TICKS;
                let asked_for = is_basic(resource) || share.demand[resource] > 0;
                if setup.config.version == Version::V1_10 && asked_for {
                    deserved = deserved.min(share.demand[resource]);
                }
                share.deserved[resource] = deserved.max(queue.guarantee[resource] * TICKS);
            }
        }
        shares
    }

    fn empty(setup: &Setup, cluster: &Cluster, queue: usize) -> Self {
        let used = |resource: usize| {
            let below = |task: &&Task| task.status.is_charged() && setup.is_in(task.job, queue);
            cluster.tasks.iter().filter(below).map(|task| setup.role(task).requests[resource]).sum()
        };
        let opening = setup.queues[queue].is_parent.then(|| setup.resources().map(used).collect());
        let nothing = vec![0; setup.total.len()];
        Self { deserved: nothing.clone(), demand: nothing, opening }
    }
}

impl Setup {
    /// What the capacity plugin makes of `deserved`, guarantees aside.
    pub fn written_share(&self, queue: &Queue, resource: usize) -> u128 {
        match self.config.is_hierarchical(Plugin::Capacity) {
            true => queue.deserved[resource],
            false => queue.deserved[resource].min(queue.ceiling[resource]),
        }
    }
}

/// Processor time and memory are zero where they are not named; scalars are absent.
pub(super) fn is_basic(resource: usize) -> bool {
    resource == CPU || resource == MEMORY
}

/// The proportion plugin: what is left is handed out by weight, round after round, until every
/// queue has what it asks for or can take no more.
fn fill_by_weight(setup: &Setup, shares: &mut [Share], mut unmet: Vec<usize>) {
    let mut left: Amounts = setup.total.iter().map(|amount| amount * TICKS).collect();
    while !unmet.is_empty() {
        let weights: u128 = unmet.iter().map(|queue| setup.queues[*queue].weight).sum();
        let before = left.clone();
        unmet.retain(|queue| {
            let (share, queue) = (&mut shares[*queue], &setup.queues[*queue]);
            let old = share.deserved.clone();
            for r in setup.resources() {
                let offered = old[r] + before[r] * queue.weight / weights;
                let taken =
                    offered.min(queue.ceiling[r].saturating_mul(TICKS)).min(share.demand[r]);
                share.deserved[r] = taken.max(queue.guarantee[r] * TICKS);
                left[r] = left[r].saturating_sub(share.deserved[r] - old[r]);
            }
            share.deserved != old && setup.resources().any(|r| share.deserved[r] < share.demand[r])
        });
        if left == before || left[CPU..].iter().all(|amount| *amount < TICKS / 10) {
            break;
        }
    }
    // Rounds that only approach a whole amount reach it in floating point.
    for deserved in shares.iter_mut().flat_map(|share| &mut share.deserved) {
        let whole = deserved.next_multiple_of(TICKS);
        if whole - *deserved < TICKS / 1000 {
            *deserved = whole;
        }
    }
}
