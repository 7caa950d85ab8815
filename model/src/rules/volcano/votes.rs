//! The plugins' answers about order, gangs and quota.

use std::cmp::Ordering;

use super::config::{Hook, Plugin, Version};
use super::session::{CPU, Session, Status, Task};
use super::shares::TICKS;
use crate::rules::ratio::Ratio;

impl Session<'_> {
    pub fn task_order(&self, a: usize, b: usize) -> Ordering {
        let by_priority = match self.setup.config.asks(Hook::TaskOrder, Plugin::Priority) {
            true => self.role(b).priority.cmp(&self.role(a).priority),
            false => Ordering::Equal,
        };
        by_priority.then((self.tasks[a].index, a).cmp(&(self.tasks[b].index, b)))
    }

    /// The plugins' order of two jobs. The first plugin that tells them apart decides.
    pub fn job_preference(&self, a: usize, b: usize) -> Ordering {
        let share = |job| self.dominant_share(|resource| self.job_usage(job, resource));
        let mut votes = self.setup.config.plugins(Hook::JobOrder).map(|plugin| match plugin {
            Plugin::Priority => self.setup.jobs[b].priority.cmp(&self.setup.jobs[a].priority),
            Plugin::Gang => {
                self.has_minimum(a, Status::is_ready).cmp(&self.has_minimum(b, Status::is_ready))
            }
            Plugin::Drf => share(a).cmp(&share(b)),
            _ => Ordering::Equal,
        });
        votes.find(|vote| vote.is_ne()).unwrap_or(Ordering::Equal)
    }

    pub fn job_order(&self, a: usize, b: usize) -> Ordering {
        let age = |job| self.jobs.iter().position(|(other, _)| *other == job);
        self.job_preference(a, b).then_with(|| age(a).cmp(&age(b)))
    }

    pub fn queue_order(&self, a: usize, b: usize) -> Ordering {
        let age =
            |queue| self.jobs.iter().position(|(job, _)| self.setup.jobs[*job].queue == queue);
        let Some(plugin) = self.setup.config.quota_plugin(Hook::QueueOrder).filter(|_| a != b)
        else {
            return age(a).cmp(&age(b));
        };
        let rank = |queue: usize| {
            let deserved = &self.shares[queue].deserved;
            let used = |r: usize| Ratio::of(self.queue_usage(queue, r) * TICKS, deserved[r]);
            let deserves_nothing = plugin == Plugin::Capacity
                && self.setup.config.version == Version::V1_15
                && deserved[CPU..].iter().all(|amount| *amount == 0);
            let share = if deserves_nothing {
                Some(Ratio::ONE)
            } else {
                self.setup.resources().map(used).max()
            };
            (-i64::from(self.setup.queues[queue].priority), share, deserves_nothing, age(queue))
        };
        rank(a).cmp(&rank(b))
    }

    /// Takes the first of some queues or jobs out of line.
    pub fn take_first(
        &self,
        line: &mut Vec<usize>,
        order: fn(&Self, usize, usize) -> Ordering,
    ) -> Option<usize> {
        let first = (0..line.len()).min_by(|a, b| order(self, line[*a], line[*b]))?;
        Some(line.remove(first))
    }

    /// The largest part of any of the cluster's resources.
    pub fn dominant_share(&self, usage: impl Fn(usize) -> u128) -> Ratio {
        let parts = self.setup.resources().map(|r| Ratio::of(usage(r), self.setup.total[r]));
        parts.max().unwrap_or(Ratio::ZERO)
    }

    /// Whether enough of the job's pods exist.
    pub fn is_valid(&self, job: usize) -> bool {
        let exists = |status| !matches!(status, Status::Releasing(_));
        !self.setup.config.has(Plugin::Gang) || self.is_whole(job, exists)
    }

    pub fn is_ready(&self, job: usize) -> bool {
        !self.setup.config.asks(Hook::JobReady, Plugin::Gang)
            || self.is_whole(job, Status::is_ready)
    }

    pub fn is_pipelined(&self, job: usize) -> bool {
        !self.setup.config.asks(Hook::JobPipelined, Plugin::Gang)
            || self.is_whole(job, Status::is_charged)
    }

    /// The first tier with an opinion decides, and all of its plugins must agree.
    pub fn is_starving(&self, job: usize) -> bool {
        let charged = self.count(job, |task| task.status.is_charged());
        let vote = |plugin| match plugin {
            Plugin::Gang => Some(charged < self.setup.jobs[job].min),
            Plugin::Priority => Some(charged < self.count(job, |_| true)),
            _ => None,
        };
        let mut tiers = self.setup.config.tiers(Hook::JobStarving);
        tiers.find_map(|tier| tier.filter_map(vote).reduce(|a, b| a && b)).unwrap_or(false)
    }

    /// A pod that asks for nothing counts as placed while it waits.
    fn counts(&self, task: &Task, counted: fn(Status) -> bool) -> bool {
        counted(task.status)
            || (task.status == Status::Pending && self.setup.role(task).is_best_effort())
    }

    fn has_minimum(&self, job: usize, counted: fn(Status) -> bool) -> bool {
        self.count(job, |task| self.counts(task, counted)) >= self.setup.jobs[job].min
    }

    fn is_whole(&self, job: usize, counted: fn(Status) -> bool) -> bool {
        let has = |role| self.count(job, |task| task.role == role && self.counts(task, counted));
        let mut roles = self.setup.jobs[job].roles.iter().enumerate();
        self.has_minimum(job, counted)
            && (!self.has_role_minimums(job) || roles.all(|(at, role)| has(at) >= role.min))
    }

    /// Minimums of roles are ignored if the job's own is below their sum.
    pub fn has_role_minimums(&self, job: usize) -> bool {
        let job = &self.setup.jobs[job];
        job.min >= job.roles.iter().map(|role| role.min).sum()
    }

    pub fn is_overused(&self, queue: usize) -> bool {
        let has_all =
            |r: usize| self.queue_usage(queue, r) * TICKS >= self.shares[queue].deserved[r];
        self.setup.config.asks(Hook::Overused, Plugin::Proportion)
            && self.setup.resources().all(has_all)
    }

    /// Whether the task's queue may take it on.
    pub fn is_allocatable(&self, task: usize) -> bool {
        let mut requested = self.role(task).requested();
        match self.setup.config.quota_plugin(Hook::Allocatable) {
            None => true,
            Some(_) if !self.is_open(self.queue_of(task)) => false,
            Some(Plugin::Proportion) => requested.all(|r| self.stays_deserving(task, r)),
            Some(_) => requested.all(|r| self.stays_under_ceiling(task, r)),
        }
    }

    /// Whether the task's queue may reclaim for it.
    pub fn may_reclaim(&self, task: usize) -> bool {
        let requested = || self.role(task).requested();
        let deserving = |resource| self.stays_deserving(task, resource);
        match (self.setup.config.quota_plugin(Hook::Preemptive), self.setup.config.version) {
            (None, _) | (Some(Plugin::Proportion), Version::V1_10) => true,
            (Some(_), _) if !self.is_open(self.queue_of(task)) => false,
            (Some(Plugin::Capacity), Version::V1_15) => {
                requested().all(|r| self.stays_under_ceiling(task, r)) && requested().any(deserving)
            }
            (Some(_), _) => requested().all(deserving),
        }
    }

    /// Version 1.10 leaves a queue's state to its webhook.
    pub fn is_open(&self, queue: usize) -> bool {
        self.setup.queues[queue].open || self.setup.config.version == Version::V1_10
    }

    fn usage_with(&self, task: usize, resource: usize) -> u128 {
        self.queue_usage(self.queue_of(task), resource) + self.role(task).requests[resource]
    }

    fn stays_deserving(&self, task: usize, resource: usize) -> bool {
        self.usage_with(task, resource) * TICKS
            <= self.shares[self.queue_of(task)].deserved[resource]
    }

    fn stays_under_ceiling(&self, task: usize, resource: usize) -> bool {
        self.usage_with(task, resource) <= self.shares[self.queue_of(task)].ceiling[resource]
    }
}
