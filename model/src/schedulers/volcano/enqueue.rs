//! The `enqueue` action: which PodGroups may be scheduled at all.

use super::config::{Hook, Plugin, Version};
use super::session::{Phase, Session, Status, set_phase};
use super::setup::CPU;
use crate::schedulers::choices::Choices;

impl Session<'_> {
    pub fn enqueue(&mut self, choices: &mut Choices) {
        let waiting = self.jobs.iter().filter(|(_, phase)| *phase == Phase::Pending);
        let mut waiting: Vec<_> = waiting.map(|(job, _)| *job).collect();
        waiting.sort_by(|a, b| self.job_order(*a, *b));
        let mut queues = self.queues_of(waiting.iter().copied());
        // Enqueueing changes no share, so the order of queues and jobs stands.
        while let Some(queue) = self.take_queue(&mut queues, choices) {
            let mut passed_over = Vec::new();
            for &job in waiting.iter().filter(|job| self.setup.jobs[**job].queue == queue) {
                if self.is_enqueueable(job, choices)
                    && !self.is_crowded_out(job, &passed_over, choices)
                {
                    set_phase(&mut self.jobs, job, Phase::Inqueue);
                } else {
                    passed_over.push(job);
                }
            }
        }
    }

    /// Where ages are forgotten, so are the jobs without pods, and either may cost a job its turn.
    fn is_crowded_out(&self, job: usize, passed_over: &[usize], choices: &mut Choices) -> bool {
        self.setup.is_ageless
            && self.setup.jobs[job].min_resources.is_some()
            && (passed_over.iter().any(|other| self.are_interchangeable(job, *other))
                || choices.either())
    }

    fn is_enqueueable(&mut self, job: usize, choices: &mut Choices) -> bool {
        let spec = &self.setup.jobs[job];
        let Some(wanted) = &spec.min_resources else { return true };
        let resources = || (CPU..wanted.len()).filter(|resource| wanted[*resource] > 0);
        let has_room = |plugin, queue: &usize| {
            resources().all(|r| {
                let own = self.jobs.iter().filter(|(other, _)| self.setup.is_in(*other, *queue));
                let needed = |entry: &(usize, Phase)| {
                    self.job_usage(entry.0, r).min(self.minimum(entry.0, r))
                        + self.awaited(plugin, *entry, r)
                };
                wanted[r] + own.map(needed).sum::<u128>() <= self.setup.queues[*queue].ceiling[r]
            })
        };
        let is_within_quota = !spec.has_resource_quota || choices.either();
        let vote = |plugin| match plugin {
            Plugin::Proportion | Plugin::Capacity => Some(
                self.is_open(spec.queue)
                    && self.setup.queues[spec.queue].lineage.iter().all(|q| has_room(plugin, q)),
            ),
            Plugin::Overcommit => Some(resources().all(|r| {
                let awaited: u128 = self.jobs.iter().map(|it| self.awaited(plugin, *it, r)).sum();
                let used = self
                    .sum(r, |task| !matches!(task.status, Status::Pending | Status::Pipelined(_)));
                (wanted[r] + awaited + used) * 1000
                    <= self.setup.total[r] * self.setup.config.overcommit_permille
            })),
            Plugin::ResourceQuota => Some(is_within_quota),
            _ => None,
        };
        let permit = self.permit(Hook::JobEnqueued, vote);
        self.is_permitted(job, permit, choices)
    }

    fn minimum(&self, job: usize, resource: usize) -> u128 {
        self.setup.jobs[job].min_resources.as_ref().map_or(0, |amounts| amounts[resource])
    }

    /// What an enqueued job is still expected to take. Only the quota plugins of 1.15 allow for
    /// what it has been given.
    fn awaited(&self, plugin: Plugin, (job, phase): (usize, Phase), resource: usize) -> u128 {
        let minimum = self.minimum(job, resource);
        let started = self.count(job, |task| task.status.is_ready()) >= self.setup.jobs[job].min;
        match (phase, self.setup.config.version) {
            (Phase::Inqueue, Version::V1_15) if plugin != Plugin::Overcommit => {
                minimum.saturating_sub(self.job_usage(job, resource))
            }
            (Phase::Inqueue, _) => minimum,
            (Phase::Running, _) if started => minimum.saturating_sub(self.job_usage(job, resource)),
            _ => 0,
        }
    }
}
