//! Which pods the plugins give up, and in which order.

use std::cmp::Ordering;

use super::config::{Hook, Plugin, Version};
use super::session::Session;
use super::setup::{CPU, Role};
use super::shares::{TICKS, is_basic};
use crate::schedulers::choices::Choices;

/// Victims in ranks, the first to go last. Those of one rank can go in any order.
pub(super) struct VictimOrder(Vec<Vec<usize>>);

impl Session<'_> {
    /// Every set of victims that the plugins might return. Plugins count as they walk the
    /// candidates, and Go hands those over in any order.
    pub fn victim_lists(
        &self,
        hook: Hook,
        claimant: usize,
        candidates: &[usize],
    ) -> Vec<Vec<usize>> {
        if candidates.is_empty() {
            return vec![Vec::new()];
        }
        // Of a role's pods, the one with the highest index comes first.
        let mut candidates = candidates.to_vec();
        candidates.sort_by_key(|task| std::cmp::Reverse((self.queue_of(*task), *task)));
        let walker = self.setup.config.quota_plugin(hook).filter(|plugin| {
            hook == Hook::Reclaimable
                && (*plugin == Plugin::Proportion || self.setup.config.version == Version::V1_10)
        });
        // Only that plugin counts across jobs, and it counts each queue apart.
        let across = walker.is_some_and(|plugin| self.order_matters(plugin, claimant, &candidates));
        let together = |a: &usize, b: &usize| match across {
            true => self.queue_of(*a) == self.queue_of(*b),
            false => self.tasks[*a].job == self.tasks[*b].job,
        };
        Choices::outcomes(&self.setup.truncation, |choices| {
            let shuffle = |tasks: &[usize]| choices.shuffle(tasks.to_vec(), |it| self.kind_of(*it));
            let walk: Vec<_> = candidates.chunk_by(together).flat_map(shuffle).collect();
            let mut victims = self.tier_verdict(hook, claimant, &walk, choices);
            victims.sort_unstable();
            victims
        })
    }

    /// Votes are intersected within a tier, and the first tier that leaves anyone decides. So a
    /// later tier can give up what an earlier one protects.
    fn tier_verdict(
        &self,
        hook: Hook,
        claimant: usize,
        candidates: &[usize],
        choices: &mut Choices,
    ) -> Vec<usize> {
        let mut victims = Vec::new();
        // In 1.10 only the very first vote starts a set; once that is emptied it stays so.
        let mut started = false;
        for tier in self.setup.config.tiers(hook) {
            for plugin in tier.filter(|plugin| self.setup.config.picks_victims(hook, *plugin)) {
                let vote = self.vote(plugin, claimant, candidates, choices);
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
        plugin: Plugin,
        claimant: usize,
        candidates: &[usize],
        choices: &mut Choices,
    ) -> Vec<usize> {
        let mut walk = candidates.to_vec();
        if plugin == Plugin::Capacity
            && self.setup.config.version == Version::V1_15
            && self.order_matters(plugin, claimant, candidates)
        {
            let mut ordered_victims = self.ordered_victims(claimant, walk);
            walk = std::iter::from_fn(|| self.next_victim(&mut ordered_victims, choices)).collect();
        }
        let (own, mut victims) = (self.tasks[claimant].job, Vec::new());
        for (at, &task) in walk.iter().enumerate() {
            let (job, role) = (self.tasks[task].job, self.role(task));
            let same_job = |other: &&usize| self.tasks[**other].job == job;
            // Budgets and clocks are not modelled, so any number of a role's pods may be spared.
            let mut may_go = || {
                let mut alike =
                    walk[..at].iter().filter(|it| self.kind_of(**it) == self.kind_of(task));
                alike.all(|earlier| victims.contains(earlier)) && choices.either()
            };
            let yields = match plugin {
                Plugin::Conformance => !role.critical,
                Plugin::Cdp => !role.has_cooldown || self.is_late || may_go(),
                Plugin::Pdb => !role.has_budget || may_go(),
                Plugin::Gang => {
                    let ready = self.count(job, |task| task.status.is_ready());
                    ready > self.setup.jobs[job].min + victims.iter().filter(same_job).count()
                }
                Plugin::Priority if own == job => role.priority < self.role(claimant).priority,
                Plugin::Priority => self.setup.jobs[job].priority < self.setup.jobs[own].priority,
                Plugin::Drf if self.queue_of(task) != self.queue_of(claimant) => self
                    .drf_order(self.queue_of(claimant), self.queue_of(task), &[claimant, task])
                    .is_lt(),
                Plugin::Drf => {
                    let with = |r| self.job_usage(own, r) + self.role(claimant).requests[r];
                    let without = |r| {
                        self.job_usage(job, r) - self.total(walk[..=at].iter().filter(same_job), r)
                    };
                    self.dominant_share(with) <= self.dominant_share(without)
                }
                _ => self.queue_yields(plugin, claimant, task, &victims),
            };
            if yields {
                victims.push(task);
            }
        }
        victims
    }

    /// Whether it can depend on the order which of the candidates their queues give up.
    fn order_matters(&self, plugin: Plugin, claimant: usize, candidates: &[usize]) -> bool {
        let config = &self.setup.config;
        let is_monotone = plugin == Plugin::Proportion || config.version == Version::V1_15;
        let depends = |task: &usize| {
            let others: Vec<_> = candidates.iter().copied().filter(|it| it != task).collect();
            self.queue_yields(plugin, claimant, *task, &[])
                != self.queue_yields(plugin, claimant, *task, &others)
        };
        candidates.len() > 1 && (!is_monotone || candidates.iter().any(depends))
    }

    /// Whether the task's queue gives it up, once `gone` have left. It is judged before the task is
    /// taken, so it may end below what it deserves.
    fn queue_yields(&self, plugin: Plugin, claimant: usize, task: usize, gone: &[usize]) -> bool {
        let (setup, queue, role) = (self.setup, self.queue_of(task), self.role(task));
        let (wanted, held) = (&self.role(claimant).requests, &role.requests);
        let left = |queue: usize, r: usize| {
            let below = gone.iter().filter(|it| setup.is_in(self.tasks[**it].job, queue));
            self.queue_usage(queue, r) - self.total(below, r)
        };
        let deserves = |queue: usize, r: usize| self.shares[queue].deserved[r];
        let above = |queue: usize, r: usize| left(queue, r) * TICKS > deserves(queue, r);
        let covers_claimant = || setup.resources().all(|r| left(queue, r) >= wanted[r]);
        let guarantee = &setup.queues[queue].guarantee;
        let keeps_guarantee = || {
            setup.resources().all(|r| guarantee[r] == 0 || left(queue, r) - held[r] >= guarantee[r])
        };
        match (plugin, setup.config.version) {
            (Plugin::Proportion, version) => {
                (version == Version::V1_15 || covers_claimant())
                    && setup.resources().any(|r| above(queue, r))
            }
            (_, Version::V1_10) => {
                // A scalar that is deserved but not used at all counts as unlimited use.
                let over = |r| match is_basic(r) {
                    true => above(queue, r),
                    false => deserves(queue, r) > 0 && (above(queue, r) || left(queue, r) == 0),
                };
                covers_claimant() && keeps_guarantee() && setup.resources().any(over)
            }
            (_, Version::V1_15) => {
                let has_no_claim =
                    |queue: usize, role: &Role| role.requested().all(|r| deserves(queue, r) == 0);
                let is_over = |queue: usize| {
                    has_no_claim(queue, role)
                        || role.requested().any(|r| deserves(queue, r) > 0 && above(queue, r))
                };
                // Each ancestor with a say must be over too, unless it is the claimant's as well.
                let own = self.queue_of(claimant);
                let (theirs, ours) =
                    (|| setup.voting_ancestors(queue), || setup.voting_ancestors(own));
                let agrees = |(level, it)| ours().nth(level) == Some(it) || is_over(it);
                let neither_deserves_any = has_no_claim(queue, role)
                    && has_no_claim(own, self.role(claimant))
                    && theirs().any(|it| ours().any(|other| other == it));
                (CPU..held.len()).any(|r| held[r] > 0 && wanted[r] > 0)
                    && keeps_guarantee()
                    && is_over(queue)
                    && theirs().enumerate().all(agrees)
                    && !neither_deserves_any
            }
        }
    }

    pub fn ordered_victims(&self, claimant: usize, mut victims: Vec<usize>) -> VictimOrder {
        victims.sort_unstable();
        // The order of queues need not be transitive, which a sort would not forgive.
        let mut ranks: Vec<Vec<usize>> = Vec::new();
        for victim in victims.into_iter().rev() {
            let order = |rank: &Vec<usize>| self.victim_order(claimant, rank[0], victim);
            match ranks.iter().position(|rank| order(rank).is_le()) {
                Some(at) if order(&ranks[at]).is_eq() => ranks[at].push(victim),
                at => ranks.insert(at.unwrap_or(ranks.len()), vec![victim]),
            }
        }
        VictimOrder(ranks)
    }

    pub fn next_victim(
        &self,
        VictimOrder(ranks): &mut VictimOrder,
        choices: &mut Choices,
    ) -> Option<usize> {
        let rank = ranks.last_mut()?;
        let leads =
            |at: &usize| rank[..*at].iter().all(|it| self.kind_of(*it) != self.kind_of(rank[*at]));
        let victim = rank.remove(choices.any((0..rank.len()).filter(leads).collect())?);
        ranks.pop_if(|rank| rank.is_empty());
        Some(victim)
    }

    /// The claimant's closest relatives in a hierarchy go first, then whoever would be served last.
    fn victim_order(&self, claimant: usize, a: usize, b: usize) -> Ordering {
        let (job_a, job_b) = (self.tasks[a].job, self.tasks[b].job);
        let shared_ancestors =
            |task| self.setup.shared_ancestors(self.queue_of(task), self.queue_of(claimant));
        let by_job = || match self.setup.config.version {
            Version::V1_10 => self.job_order(job_b, job_a),
            Version::V1_15 => self.job_preference(job_b, job_a),
        };
        let by_task = || match self.setup.is_ageless || self.setup.has_task_topology {
            true => Ordering::Equal,
            false => self.task_order(b, a),
        };
        (shared_ancestors(b).cmp(&shared_ancestors(a)))
            .then_with(|| self.queue_order(self.queue_of(b), self.queue_of(a)))
            .then_with(by_job)
            .then_with(by_task)
    }
}
