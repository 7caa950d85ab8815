//! The plugins' order of queues, jobs and tasks.

use std::cmp::Ordering;

use super::allocate::Turn;
use super::config::{Hook, Plugin, Version};
use super::session::{Session, Status};
use super::setup::CPU;
use super::shares::TICKS;
use crate::schedulers::choices::Choices;
use crate::schedulers::ratio::Ratio;

impl Session<'_> {
    /// Pods of equal priority and index are ordered by when they were created, which is not modelled.
    pub fn task_order(&self, a: usize, b: usize) -> Ordering {
        let by_priority = match self.setup.config.asks(Hook::TaskOrder, Plugin::Priority) {
            true => self.role(b).priority.cmp(&self.role(a).priority),
            false => Ordering::Equal,
        };
        by_priority.then(self.tasks[a].index.cmp(&self.tasks[b].index))
    }

    /// The plugins' order of two jobs. The first plugin that tells them apart decides.
    pub fn job_preference(&self, a: usize, b: usize) -> Ordering {
        let (jobs, is_ready) = (&self.setup.jobs, |job| self.has_minimum(job, Status::is_ready));
        let share = |job| self.dominant_share(|resource| self.job_usage(job, resource));
        for plugin in self.setup.config.plugins(Hook::JobOrder).filter(|_| a != b) {
            let vote = match plugin {
                Plugin::Priority => jobs[b].priority.cmp(&jobs[a].priority),
                Plugin::Gang => is_ready(a).cmp(&is_ready(b)),
                Plugin::Drf => share(a).cmp(&share(b)),
                Plugin::Sla if jobs[a].has_waiting_time && jobs[b].has_waiting_time => {
                    return self.seniority(a, b);
                }
                Plugin::Sla => jobs[b].has_waiting_time.cmp(&jobs[a].has_waiting_time),
                _ => Ordering::Equal,
            };
            if vote.is_ne() {
                return vote;
            }
        }
        Ordering::Equal
    }

    pub fn job_order(&self, a: usize, b: usize) -> Ordering {
        self.job_preference(a, b).then_with(|| self.seniority(a, b))
    }

    fn seniority(&self, a: usize, b: usize) -> Ordering {
        let age = |job| self.jobs.iter().position(|(other, _)| *other == job);
        if self.setup.is_ageless { Ordering::Equal } else { age(a).cmp(&age(b)) }
    }

    pub fn queue_order(&self, a: usize, b: usize) -> Ordering {
        let (config, queues) = (&self.setup.config, &self.setup.queues);
        let mut votes = config.plugins(Hook::QueueOrder).filter(|_| a != b).map(|it| match it {
            Plugin::Proportion | Plugin::Capacity => {
                // In a hierarchy, the branches are compared where they part.
                let branch =
                    |queue: usize| queues[queue].lineage[self.setup.shared_ancestors(a, b)];
                let by_share = || self.share(it, branch(a)).cmp(&self.share(it, branch(b)));
                queues[b].priority.cmp(&queues[a].priority).then_with(by_share)
            }
            Plugin::Drf if config.is_hierarchical(it) => self.drf_order(a, b, &[]),
            _ => Ordering::Equal,
        });
        let age =
            |queue| self.jobs.iter().position(|(job, _)| self.setup.jobs[*job].queue == queue);
        votes.find(|vote| vote.is_ne()).unwrap_or_else(|| age(a).cmp(&age(b)))
    }

    /// How much of what it deserves a queue uses, and whether it deserves nothing. A parent's share
    /// is not brought up to date during a session.
    fn share(&self, plugin: Plugin, queue: usize) -> (Option<Ratio>, bool) {
        let share = &self.shares[queue];
        if plugin == Plugin::Capacity
            && self.setup.config.version == Version::V1_15
            && share.deserved[CPU..].iter().all(|amount| *amount == 0)
        {
            return (Some(Ratio::ONE), true);
        }
        let used = |r| share.opening.as_ref().map_or_else(|| self.queue_usage(queue, r), |o| o[r]);
        (self.setup.resources().map(|r| Ratio::of(used(r) * TICKS, share.deserved[r])).max(), false)
    }

    /// The largest part of any of the cluster's resources.
    pub fn dominant_share(&self, usage: impl Fn(usize) -> u128) -> Ratio {
        let parts = self.setup.resources().map(|r| Ratio::of(usage(r), self.setup.total[r]));
        parts.max().unwrap_or(Ratio::ZERO)
    }

    pub fn queues_of(&self, jobs: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut queues: Vec<_> = jobs.into_iter().map(|job| self.setup.jobs[job].queue).collect();
        queues.sort_unstable();
        queues.dedup();
        queues
    }

    /// Takes the first of some queues out of line. In a hierarchy, three can each come before the
    /// next, and then any may be first.
    pub fn take_queue(&self, line: &mut Vec<usize>, choices: &mut Choices) -> Option<usize> {
        let best = line.iter().copied().min_by(|a, b| self.queue_order(*a, *b))?;
        let leads = || line.iter().all(|other| self.queue_order(best, *other).is_le());
        let first = if line.len() < 3 || leads() { best } else { choices.any(line.clone())? };
        line.retain(|queue| *queue != first);
        Some(first)
    }

    /// Takes out the turn of a queue's first job.
    pub fn take_turn(
        &self,
        turns: &mut Vec<Turn>,
        queue: usize,
        choices: &mut Choices,
    ) -> Option<Turn> {
        let own = (0..turns.len()).filter(|at| self.setup.jobs[turns[*at].job].queue == queue);
        let order = |a: &usize, b: &usize| self.job_order(turns[*a].job, turns[*b].job);
        let mut first = vec![own.clone().min_by(order)?];
        for at in own.filter(|_| self.setup.is_ageless) {
            let is_like = |other: &usize| {
                turns[at].tasks.len() == turns[*other].tasks.len()
                    && self.are_interchangeable(turns[at].job, turns[*other].job)
            };
            if !first.iter().any(is_like) && order(&at, &first[0]).is_eq() {
                first.push(at);
            }
        }
        Some(turns.remove(choices.any(first)?))
    }
}
