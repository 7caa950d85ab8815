//! The `enqueue` action: which PodGroups may be scheduled at all.

use super::config::{Hook, Plugin, Version};
use super::session::{CPU, Phase, Session, Status};

impl Session<'_> {
    pub fn enqueue(&mut self) {
        let waiting = self.jobs.iter().filter(|(_, phase)| *phase == Phase::Pending);
        let mut waiting: Vec<_> = waiting.map(|(job, _)| *job).collect();
        // Enqueueing changes no share, so the order of queues and jobs stands.
        waiting.sort_by(|a, b| {
            let (queue_a, queue_b) = (self.setup.jobs[*a].queue, self.setup.jobs[*b].queue);
            self.queue_order(queue_a, queue_b).then_with(|| self.job_order(*a, *b))
        });
        for job in waiting {
            if self.is_enqueueable(job) {
                let entry = self.jobs.iter_mut().filter(|(other, _)| *other == job);
                entry.for_each(|(_, phase)| *phase = Phase::Inqueue);
            }
        }
    }

    fn is_enqueueable(&self, job: usize) -> bool {
        let queue = self.setup.jobs[job].queue;
        let Some(wanted) = &self.setup.jobs[job].min_resources else { return true };
        let resources = || (CPU..wanted.len()).filter(|resource| wanted[*resource] > 0);
        let vote = |plugin| match plugin {
            Plugin::Proportion | Plugin::Capacity => Some(
                self.is_open(queue)
                    && resources().all(|r| {
                        let own =
                            self.jobs.iter().filter(|(j, _)| self.setup.jobs[*j].queue == queue);
                        let needed = |entry: &(usize, Phase)| {
                            self.job_usage(entry.0, r).min(self.minimum(entry.0, r))
                                + self.awaited(plugin, *entry, r)
                        };
                        wanted[r] + own.map(needed).sum::<u128>() <= self.shares[queue].ceiling[r]
                    }),
            ),
            Plugin::Overcommit => Some(resources().all(|r| {
                let awaited: u128 = self.jobs.iter().map(|it| self.awaited(plugin, *it, r)).sum();
                let used = self
                    .sum(r, |task| !matches!(task.status, Status::Pending | Status::Pipelined(_)));
                (wanted[r] + awaited + used) * 1000
                    <= self.setup.total[r] * self.setup.config.overcommit_permille
            })),
            _ => None,
        };
        let mut tiers = self.setup.config.tiers(Hook::JobEnqueued);
        tiers.find_map(|tier| tier.filter_map(vote).reduce(|a, b| a && b)).unwrap_or(true)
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
