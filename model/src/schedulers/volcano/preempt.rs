//! The `preempt` action: evictions inside a queue.
//!
//! With task-topology, the real 1.15.1 can panic when this pipelines a pod, since the plugin takes
//! the pod's requests from its bucket twice. The model has no crashes.

use super::allocate::Turn;
use super::config::{Hook, Plugin, Version};
use super::session::{Session, Status, Task};
use super::setup::PODS;
use crate::schedulers::choices::Choices;

impl Session<'_> {
    /// Starving jobs preempt other jobs of their queue, then their own pods.
    pub fn preempt(&mut self, choices: &mut Choices) {
        let mut turns = self.turns(|job| self.is_starving(job), choices);
        let starving: Vec<_> = turns.iter().map(|turn| turn.job).collect();
        let mut queues = self.queues_of(starving.iter().copied());
        let newer = self.setup.config.version == Version::V1_15;
        if newer {
            queues = std::iter::from_fn(|| self.take_queue(&mut queues, choices)).collect();
        } else if !turns.is_empty() {
            queues = choices.shuffle(self.queues_of(self.active_jobs()), |queue| *queue);
        }
        for &queue in &queues {
            while let Some(mut turn) = self.take_turn(&mut turns, queue, choices) {
                let (job, before) = (turn.job, self.tasks.clone());
                let rival =
                    |other: &Task| other.job != job && self.setup.jobs[other.job].queue == queue;
                while let Some(task) = turn.tasks.pop().filter(|_| self.is_starving(job)) {
                    self.junction(&before, &(task, &turn, &turns, &queues), choices);
                    self.preempt_for(task, &rival, choices);
                }
                self.conclude(job, &before, choices);
            }
            for &job in
                starving.iter().filter(|job| !newer || self.setup.jobs[**job].queue == queue)
            {
                let mut tasks = self.pending(job, choices);
                while tasks
                    .pop()
                    .is_some_and(|task| self.preempt_for(task, &|t| t.job == job, choices))
                {
                }
                // 1.10 uses up the pending tasks of every job here, also of queues yet to come.
                turns.retain(|turn| turn.job != job);
                if !tasks.is_empty() && !newer {
                    turns.push(Turn { job, tasks });
                }
            }
        }
    }

    /// Returns whether room was promised to the task.
    fn preempt_for(
        &mut self,
        task: usize,
        rival: &dyn Fn(&Task) -> bool,
        choices: &mut Choices,
    ) -> bool {
        let newer = self.setup.config.version == Version::V1_15;
        if newer && !self.may_preempt(task) {
            return false;
        }
        self.tasks[task].is_prefiltered = true;
        let mut nodes = self.nodes_for(task).collect();
        loop {
            let lists = |node| {
                let yields = |other: &usize| {
                    self.tasks[*other].status == Status::Running(node)
                        && self.role(*other).preemptable
                        && (self.role(*other).is_best_effort() || !self.role(task).is_best_effort())
                        && rival(&self.tasks[*other])
                };
                let candidates: Vec<_> = (0..self.tasks.len()).filter(yields).collect();
                self.victim_lists(Hook::Preemptable, task, &candidates)
            };
            let Some((node, victims)) = self.next_node(task, &mut nodes, lists, choices) else {
                return false;
            };
            let before = self.tasks.clone();
            let fits = |s: &Self| s.is_allocatable(task) && s.fits_later(task, node, &[]);
            if self.make_room(task, node, victims, fits, choices) {
                return true;
            }
            // 1.10 keeps evictions that did not help.
            if newer {
                self.discard(&before);
            }
        }
    }

    /// In 1.15 a task waits for its nominated node while that passes the predicates. They leave
    /// resources aside, but for pod slots, and they fail for a task that was not vetted, as when its
    /// queue is full. It then waits only while a pod of lower priority is still leaving that node.
    fn may_preempt(&self, task: usize) -> bool {
        let (role, Task { nominated, is_prefiltered, .. }) = (self.role(task), self.tasks[task]);
        let waits_for = |node: usize| {
            let there = || self.tasks.iter().filter(|other| other.status.node() == Some(node));
            let has_slot = (there().count() as u128) < self.setup.nodes[node][PODS];
            let is_leaving = |other: &Task| {
                other.status == Status::Releasing(node)
                    && other.yields_to.is_none()
                    && self.setup.role(other).priority < role.priority
            };
            !self.setup.config.asks(Hook::Predicate, Plugin::Predicates)
                || (is_prefiltered && has_slot)
                || there().any(is_leaving)
        };
        !role.never_evicts && !nominated.is_some_and(waits_for)
    }

    /// Evicts victims until there is enough, and then promises the room to the task.
    pub fn make_room(
        &mut self,
        task: usize,
        node: usize,
        victims: Vec<usize>,
        enough: impl Fn(&Self) -> bool,
        choices: &mut Choices,
    ) -> bool {
        let nominates = self.setup.config.version == Version::V1_15 && !enough(self);
        let mut ordered_victims = self.ordered_victims(task, victims);
        while !enough(self)
            && let Some(victim) = self.next_victim(&mut ordered_victims, choices)
        {
            self.evict(victim, task);
        }
        let done = enough(self);
        if done {
            self.tasks[task].status = Status::Pipelined(node);
            self.tasks[task].nominating = nominates.then_some(node);
        }
        done
    }

    /// Takes out any one of the nodes on which the victims would leave room for the task.
    pub fn next_node(
        &self,
        task: usize,
        nodes: &mut Vec<usize>,
        victim_lists: impl Fn(usize) -> Vec<Vec<usize>>,
        choices: &mut Choices,
    ) -> Option<(usize, Vec<usize>)> {
        let suffices = |node, victims: &Vec<usize>| self.fits_later(task, node, victims);
        let signatures = self.node_signatures(&self.tasks);
        let options = self.distinct_nodes(nodes.iter().copied()).into_iter();
        let mut lists: Vec<_> = options.map(|node| (node, victim_lists(node))).collect();
        lists.retain(|(node, lists)| lists.iter().any(|victims| suffices(*node, victims)));
        nodes.retain(|node| lists.iter().any(|(alike, _)| signatures[*alike] == signatures[*node]));
        loop {
            let node = choices.any(self.distinct_nodes(nodes.iter().copied()))?;
            nodes.retain(|other| *other != node);
            let known = lists.iter().find(|(other, _)| *other == node);
            let own = known.map_or_else(|| victim_lists(node), |(_, lists)| lists.clone());
            if let Some(victims) = choices.any(own).filter(|victims| suffices(node, victims)) {
                return Some((node, victims));
            }
        }
    }
}
