//! Which pods the plugins give up, and in which order.

use std::cmp::Ordering;

use super::config::{Hook, Plugin, Version};
use super::session::{Amounts, CPU, Session, Task};
use super::shares::{TICKS, is_basic};
use crate::rules::choices::Choices;

impl Session<'_> {
    /// Every list of victims that the plugins might return, the first to go first. Plugins count
    /// as they walk the candidates, and Go hands those over in any order.
    pub fn victim_lists(
        &self,
        hook: Hook,
        claimant: usize,
        candidates: &[usize],
    ) -> Vec<Vec<usize>> {
        let mut candidates = candidates.to_vec();
        candidates.sort_by(|a, b| self.victim_order(*a, *b));
        Choices::outcomes(&self.setup.overflow, |choices| {
            // No plugin counts across queues.
            let of_one_queue = candidates.chunk_by(|a, b| self.queue_of(*a) == self.queue_of(*b));
            let class = |task: &usize| {
                let Task { job, role, index, .. } = self.tasks[*task];
                (job, role, self.setup.names_all.then_some(index))
            };
            let walk: Vec<_> =
                of_one_queue.flat_map(|tasks| choices.shuffle(tasks.to_vec(), class)).collect();
            let victims = self.tier_verdict(hook, claimant, &walk);
            candidates.iter().copied().filter(|task| victims.contains(task)).collect()
        })
    }

    /// Votes are intersected within a tier, and the first tier that leaves anyone decides. So a
    /// later tier can give up what an earlier one protects.
    fn tier_verdict(&self, hook: Hook, claimant: usize, candidates: &[usize]) -> Vec<usize> {
        let mut victims = Vec::new();
        // In 1.10 only the very first vote starts a set; once that is emptied it stays so.
        let mut started = false;
        for tier in self.setup.config.tiers(hook) {
            for vote in tier.filter_map(|plugin| self.vote(hook, plugin, claimant, candidates)) {
                if vote.is_empty() {
                    victims.clear();
                    break;
                }
                if victims.is_empty() && !started {
                    victims = vote;
                    started = self.setup.config.version == Version::V1_10;
                } else {
                    victims.retain(|victim| vote.contains(victim));
                }
            }
            if !victims.is_empty() {
                break;
            }
        }
        victims
    }

    fn vote(
        &self,
        hook: Hook,
        plugin: Plugin,
        claimant: usize,
        candidates: &[usize],
    ) -> Option<Vec<usize>> {
        let mut walk = candidates.to_vec();
        if plugin == Plugin::Capacity && self.setup.config.version == Version::V1_15 {
            walk.sort_by(|a, b| self.victim_order(*a, *b));
        }
        let mut victims: Vec<usize> = Vec::new();
        for (at, &task) in walk.iter().enumerate() {
            let job = self.tasks[task].job;
            let same_job = |other: &&usize| self.tasks[**other].job == job;
            let yields = match (plugin, hook) {
                (Plugin::Conformance, _) => !self.role(task).critical,
                (Plugin::Gang, _) => {
                    let ready = self.count(job, |task| task.status.is_ready());
                    ready > self.setup.jobs[job].min + victims.iter().filter(same_job).count()
                }
                (Plugin::Priority, Hook::Preemptable) => match self.tasks[claimant].job {
                    own if own == job => self.role(task).priority < self.role(claimant).priority,
                    own => self.setup.jobs[job].priority < self.setup.jobs[own].priority,
                },
                (Plugin::Drf, Hook::Preemptable) => {
                    let own = self.tasks[claimant].job;
                    let with = |r| self.job_usage(own, r) + self.role(claimant).requests[r];
                    let without = |r| {
                        self.job_usage(job, r) - self.total(walk[..=at].iter().filter(same_job), r)
                    };
                    self.dominant_share(with) <= self.dominant_share(without)
                }
                (Plugin::Proportion | Plugin::Capacity, Hook::Reclaimable) => {
                    let queue = self.queue_of(task);
                    let gone = || victims.iter().filter(|victim| self.queue_of(**victim) == queue);
                    let left = |r| self.queue_usage(queue, r) - self.total(gone(), r);
                    self.queue_yields(
                        plugin,
                        claimant,
                        task,
                        &self.setup.resources().map(left).collect(),
                    )
                }
                _ => return None,
            };
            victims.extend(yields.then_some(task));
        }
        (!walk.is_empty()).then_some(victims)
    }

    /// Whether a queue that still uses this much gives the task up. It is judged before the task
    /// is taken, so it may end below what it deserves.
    fn queue_yields(&self, plugin: Plugin, claimant: usize, task: usize, usage: &Amounts) -> bool {
        let queue = self.queue_of(task);
        let (wanted, held) = (&self.role(claimant).requests, &self.role(task).requests);
        let deserved = &self.shares[queue].deserved;
        let resources = || self.setup.resources();
        let above = |r: usize| usage[r] * TICKS > deserved[r];
        let covers_claimant = resources().all(|r| usage[r] >= wanted[r]);
        let keeps_guarantee =
            resources().all(|r| usage[r] - held[r] >= self.setup.queues[queue].guarantee[r]);
        match (plugin, self.setup.config.version) {
            (Plugin::Proportion, Version::V1_10) => covers_claimant && resources().any(above),
            (Plugin::Proportion, Version::V1_15) => resources().any(above),
            (_, Version::V1_10) => {
                // A scalar that is deserved but not used at all counts as unlimited use.
                let over = |r| match is_basic(r) {
                    true => above(r),
                    false => deserved[r] > 0 && (above(r) || usage[r] == 0),
                };
                covers_claimant && keeps_guarantee && resources().any(over)
            }
            (_, Version::V1_15) => {
                let relevant = || self.role(task).requested().filter(|r| deserved[*r] > 0);
                (CPU..held.len()).any(|r| held[r] > 0 && wanted[r] > 0)
                    && keeps_guarantee
                    && (relevant().next().is_none() || relevant().any(above))
            }
        }
    }

    pub fn total<'t>(&self, tasks: impl Iterator<Item = &'t usize>, resource: usize) -> u128 {
        tasks.map(|task| self.role(*task).requests[resource]).sum()
    }

    /// Whoever would be served last goes first.
    fn victim_order(&self, a: usize, b: usize) -> Ordering {
        let (job_a, job_b) = (self.tasks[a].job, self.tasks[b].job);
        let by_job = || match self.setup.config.version {
            Version::V1_10 => self.job_order(job_b, job_a),
            Version::V1_15 => self.job_preference(job_b, job_a),
        };
        self.queue_order(self.queue_of(b), self.queue_of(a))
            .then_with(by_job)
            .then_with(|| self.task_order(b, a))
    }
}
