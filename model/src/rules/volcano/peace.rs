//! When the settings and the sizes of the jobs show that nothing is ever evicted.
//!
//! Each reason here also holds for any smaller jobs in the same queues.

use super::config::{Action, Hook, Plugin, Version};
use super::setup::{Job, PODS, Setup};

impl Setup {
    pub fn is_peaceful(&self) -> bool {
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
            // A job's share with one more pod is never below its share with one less.
            Plugin::Drf if hook == Hook::Preemptable => {
                peers.count() == 1 && victim.roles.len() == 1
            }
            Plugin::Proportion => self.has_plenty(),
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
    fn has_plenty(&self) -> bool {
        self.resources().all(|r| {
            let queues = || self.queues.iter().enumerate();
            let owed = |(at, queue): (usize, &super::setup::Queue)| {
                self.most_used(at, r).max(queue.guarantee[r])
            };
            let sum: u128 = queues().map(owed).sum();
            (sum == 0 || sum < self.total[r])
                && queues().all(|(at, queue)| self.most_used(at, r) <= queue.ceiling[r])
        })
    }

    /// What a queue's jobs ask for, up to its ceiling if the actions keep to that.
    fn most_used(&self, queue: usize, resource: usize) -> u128 {
        let roles = self.jobs.iter().filter(|job| job.queue == queue).flat_map(|job| &job.roles);
        let asked = roles.map(|role| role.requests[resource] * u128::from(role.replicas)).sum();
        let is_capped = resource != PODS
            && [Hook::Allocatable, Hook::Preemptive]
                .map(|it| self.config.quota_plugin(it).is_some())
                == [true; 2];
        if is_capped { self.queues[queue].ceiling[resource].min(asked) } else { asked }
    }
}
