//! When the settings and the sizes of the jobs show that nothing is ever evicted.
//!
//! Each reason here also holds for any smaller jobs in the same queues.

use super::config::{Action, Hook, Plugin, Version};
use super::setup::{Amounts, Job, PODS, Queue, Role, Setup};

impl Setup {
    pub fn never_evicts(&self) -> bool {
        self.has_no_victims() || self.has_no_claimants()
    }

    /// Whether `allocate` finds room for every pod before any other action sees it.
    fn has_no_claimants(&self) -> bool {
        let mut actions = self.config.actions.iter().skip_while(|it| **it == Action::Enqueue);
        let allocates_first =
            actions.next() == Some(&Action::Allocate) && actions.all(|it| *it != Action::Enqueue);
        let is_within_quota = |(at, queue): (usize, &Queue)| {
            queue.open && self.resources().all(|r| self.asked(at, r) <= queue.ceiling[r])
        };
        allocates_first
            && self.roles().all(|role| !role.is_best_effort() && self.always_fits(role))
            && self.queues.iter().enumerate().all(is_within_quota)
            && (!self.config.has(Plugin::Proportion) || self.has_enough_for_all())
    }

    /// Whether the other pods are too few to leave no node with room for one of this role.
    fn always_fits(&self, role: &Role) -> bool {
        let largest = |r: usize| self.roles().map(|role| role.requests[r]).fold(1, u128::max);
        let largest: Amounts = self.resources().map(largest).collect();
        let pods_to_fill = |node: &Amounts| {
            let fill = |r: usize| {
                node[r].checked_sub(role.requests[r]).map_or(0, |it| it / largest[r] + 1)
            };
            self.resources().filter(|r| role.requests[*r] > 0).map(fill).min().unwrap_or(0)
        };
        let usable = self.nodes.iter().zip(&role.tolerated).filter(|(_, is)| **is);
        let pods: usize = self.jobs.iter().map(Job::size).sum();
        usable.map(|(node, _)| pods_to_fill(node)).sum::<u128>() >= pods as u128
    }

    fn has_no_victims(&self) -> bool {
        let actions = &self.config.actions;
        let spares = |action, hook, victim: &Job| {
            !actions.contains(&action)
                || victim.roles.iter().all(|role| !role.preemptable)
                || self.config.tiers(hook).all(|tier| self.tier_spares(hook, tier, victim))
        };
        self.jobs.iter().all(|victim| {
            let is_out_of_reach = !self.queues[victim.queue].reclaimable
                || self.jobs.iter().all(|job| job.queue == victim.queue);
            spares(Action::Preempt, Hook::Preemptable, victim)
                && (is_out_of_reach || spares(Action::Reclaim, Hook::Reclaimable, victim))
        })
    }

    /// A tier spares a job if nobody in it votes. So it does if its last voter never gives the job
    /// up, or any voter never gives anything up. An earlier voter's word on one job is not enough,
    /// since the next starts afresh where two have no victim in common.
    fn tier_spares(&self, hook: Hook, tier: impl Iterator<Item = Plugin>, victim: &Job) -> bool {
        let voters: Vec<_> = tier.filter(|it| self.config.picks_victims(hook, *it)).collect();
        let spares_all = |it: &Plugin| self.jobs.iter().all(|job| self.spares(hook, *it, job));
        voters.last().is_none_or(|last| self.spares(hook, *last, victim))
            || voters.iter().any(spares_all)
    }

    fn spares(&self, hook: Hook, plugin: Plugin, victim: &Job) -> bool {
        let mut peers = self.jobs.iter().filter(|job| job.queue == victim.queue);
        let queue = &self.queues[victim.queue];
        match plugin {
            Plugin::Gang => victim.size() <= victim.min,
            Plugin::Priority => {
                peers.all(|job| job.priority <= victim.priority)
                    && victim.roles.iter().all(|role| role.priority == victim.roles[0].priority)
            }
            // A job's share with one more pod is never below its share with one less, nor is any
            // claimant's as low as that of a job which has lost its only pod.
            Plugin::Drf if hook == Hook::Preemptable => {
                victim.size() == 1 || (peers.count() == 1 && victim.roles.len() == 1)
            }
            Plugin::Proportion => self.has_enough_for_all(),
            Plugin::Capacity if self.config.version == Version::V1_15 => {
                let deserved = |r| self.written_share(queue, r).max(queue.guarantee[r]);
                victim.roles.iter().all(|role| {
                    let mut relevant = role.requested().filter(|r| deserved(*r) > 0).peekable();
                    relevant.peek().is_some()
                        && relevant.all(|r| self.most_used(victim.queue, r) <= deserved(r))
                })
            }
            _ => false,
        }
    }

    /// Whether proportion can give every queue all that it may use.
    fn has_enough_for_all(&self) -> bool {
        self.resources().all(|r| {
            let queues = || self.queues.iter().enumerate();
            let owed = |(at, queue): (usize, &Queue)| self.most_used(at, r).max(queue.guarantee[r]);
            let sum: u128 = queues().map(owed).sum();
            (sum == 0 || sum < self.total[r])
                && queues().all(|(at, queue)| self.most_used(at, r) <= queue.ceiling[r])
        })
    }

    /// What a queue's jobs ask for, up to its ceiling if the actions keep to that.
    fn most_used(&self, queue: usize, resource: usize) -> u128 {
        let asked = self.asked(queue, resource);
        let is_capped = resource != PODS
            && [Hook::Allocatable, Hook::Preemptive]
                .map(|it| self.config.quota_plugin(it).is_some())
                == [true; 2];
        if is_capped { self.queues[queue].ceiling[resource].min(asked) } else { asked }
    }

    /// What the jobs in a queue or below it ask for.
    fn asked(&self, queue: usize, resource: usize) -> u128 {
        let jobs = (0..self.jobs.len()).filter(|job| self.is_in(*job, queue));
        let roles = jobs.flat_map(|job| &self.jobs[job].roles);
        roles.map(|role| role.requests[resource] * u128::from(role.replicas)).sum()
    }
}
