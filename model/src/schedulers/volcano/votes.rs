//! The plugins' answers about gangs and quota.

use super::config::{Hook, Plugin, Version};
use super::session::{Session, Status, Task};
use super::shares::TICKS;
use crate::schedulers::choices::Choices;

/// What the plugins say to a job's being enqueued, or to its keeping what a statement has done.
#[derive(Clone, Copy)]
pub(super) enum Permit {
    Granted,
    /// By sla, once the job's waiting time is over.
    IfOverdue,
    Refused,
}

impl Session<'_> {
    /// The first tier with an opinion decides, and all of its plugins must agree.
    pub fn permit(&self, hook: Hook, vote: impl Fn(Plugin) -> Option<bool>) -> Permit {
        let mut refusal = Permit::Refused;
        for tier in self.setup.config.tiers(hook) {
            let mut has_sla = false;
            let votes = tier.inspect(|plugin| has_sla |= *plugin == Plugin::Sla).filter_map(&vote);
            match votes.reduce(|a, b| a && b) {
                Some(true) => break,
                Some(false) => return refusal,
                None if has_sla => refusal = Permit::IfOverdue,
                None => {}
            }
        }
        Permit::Granted
    }

    /// There is no clock, so a waiting time can end in any session.
    pub fn is_permitted(&mut self, job: usize, permit: Permit, choices: &mut Choices) -> bool {
        match (permit, self.overdue.binary_search(&job)) {
            (Permit::Granted, _) | (Permit::IfOverdue, Ok(_)) => true,
            (Permit::IfOverdue, Err(at)) if self.setup.jobs[job].has_waiting_time => {
                let ends = self.is_late || choices.either();
                if ends {
                    self.overdue.insert(at, job);
                }
                ends
            }
            _ => false,
        }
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

    /// Ends a job's statement, and takes it back unless the job counts as pipelined.
    pub fn conclude(&mut self, job: usize, before: &[Task], choices: &mut Choices) {
        if self.tasks == before {
            return;
        }
        let vote =
            |plugin| (plugin == Plugin::Gang).then(|| self.is_whole(job, Status::is_charged));
        let permit = self.permit(Hook::JobPipelined, vote);
        if !self.is_permitted(job, permit, choices) {
            self.discard(before);
        }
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

    pub fn has_minimum(&self, job: usize, counted: fn(Status) -> bool) -> bool {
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

    /// Whether the task's queue, and every one above it, may take it on.
    pub fn is_allocatable(&self, task: usize) -> bool {
        let (queue, mut requested) = (self.queue_of(task), self.role(task).requested());
        match self.setup.config.quota_plugin(Hook::Allocatable) {
            None => true,
            Some(_) if !self.is_open(queue) => false,
            Some(Plugin::Proportion) => requested.all(|r| self.stays_deserving(task, queue, r)),
            Some(_) => {
                let mut lineage = self.setup.queues[queue].lineage.iter();
                lineage.all(|queue| self.stays_under_ceiling(task, *queue))
            }
        }
    }

    /// Whether the task's queue may reclaim for it.
    pub fn may_reclaim(&self, task: usize) -> bool {
        let (queue, requested) = (self.queue_of(task), || self.role(task).requested());
        match (self.setup.config.quota_plugin(Hook::Preemptive), self.setup.config.version) {
            (None, _) | (Some(Plugin::Proportion), Version::V1_10) => true,
            (Some(_), _) if !self.is_open(queue) => false,
            (Some(Plugin::Capacity), Version::V1_15) => {
                let mut voters = [queue].into_iter().chain(self.setup.voting_ancestors(queue));
                self.stays_under_ceiling(task, queue)
                    && voters.any(|queue| requested().any(|r| self.stays_deserving(task, queue, r)))
            }
            (Some(_), _) => requested().all(|r| self.stays_deserving(task, queue, r)),
        }
    }

    /// Version 1.10 leaves a queue's state to its webhook.
    pub fn is_open(&self, queue: usize) -> bool {
        self.setup.queues[queue].open || self.setup.config.version == Version::V1_10
    }

    fn usage_with(&self, task: usize, queue: usize, resource: usize) -> u128 {
        self.queue_usage(queue, resource) + self.role(task).requests[resource]
    }

    fn stays_deserving(&self, task: usize, queue: usize, resource: usize) -> bool {
        self.usage_with(task, queue, resource) * TICKS <= self.shares[queue].deserved[resource]
    }

    fn stays_under_ceiling(&self, task: usize, queue: usize) -> bool {
        let ceiling = &self.setup.queues[queue].ceiling;
        self.role(task).requested().all(|r| self.usage_with(task, queue, r) <= ceiling[r])
    }
}
