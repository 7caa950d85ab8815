//! The `allocate` and `backfill` actions: who is bound where.

use std::hash::Hash;

use super::config::Action;
use super::session::{Phase, Session, Status};
use super::setup::NodeScoring;
use crate::schedulers::choices::Choices;
use crate::schedulers::ratio::Ratio;

/// A job's place in one run of an action.
#[derive(Hash)]
pub(super) struct Turn {
    pub job: usize,
    /// Its tasks that were not tried yet, the next one last.
    pub tasks: Vec<usize>,
}

impl Session<'_> {
    /// The first queue serves its first job, until that has its minimum or one more pod.
    pub fn allocate(&mut self, choices: &mut Choices) {
        if !self.setup.config.actions.contains(&Action::Enqueue) {
            let waiting = self.jobs.iter_mut().filter(|(_, phase)| *phase == Phase::Pending);
            for (_, phase) in waiting {
                *phase = Phase::Inqueue;
            }
        }
        let mut turns = self.turns(|_| true, choices);
        let mut queues = self.queues_of(turns.iter().map(|turn| turn.job));
        turns.retain(|turn| !turn.tasks.is_empty());
        let mut unfit = Vec::new();
        while let Some(queue) = self.take_queue(&mut queues, choices) {
            if self.is_overused(queue) {
                continue;
            }
            let Some(mut turn) = self.take_turn(&mut turns, queue, choices) else { continue };
            turn.tasks.retain(|task| !self.role(*task).is_best_effort());
            if !turn.tasks.is_empty()
                && self.allocate_job(&mut turn, &mut unfit, &(&turns, &queues), choices)
            {
                turns.push(turn);
            }
            queues.push(queue);
        }
    }

    /// Returns whether the job gets another turn. `unfit` holds the roles that found no node, and
    /// `others` who is still in line.
    fn allocate_job(
        &mut self,
        turn: &mut Turn,
        unfit: &mut Vec<(usize, usize)>,
        others: &impl Hash,
        choices: &mut Choices,
    ) -> bool {
        let before = self.tasks.clone();
        let mut again = false;
        while let Some(task) = turn.tasks.pop() {
            let role = (turn.job, self.tasks[task].role);
            if !self.is_allocatable(task) || unfit.contains(&role) {
                continue;
            }
            self.tasks[task].is_prefiltered = true;
            self.junction(&before, &(task, &*turn, &*unfit, others), choices);
            let Some(node) = self.best_node(task, choices) else {
                unfit.push(role);
                if self.may_yet_start(turn.job, unfit) {
                    continue;
                }
                break;
            };
            let free = self.fits_now(task, node);
            self.tasks[task].status =
                if free { Status::Allocated(node) } else { Status::Pipelined(node) };
            again = self.is_ready(turn.job);
            if again {
                break;
            }
        }
        if self.is_ready(turn.job) {
            self.dispatch(turn.job);
        } else {
            self.conclude(turn.job, &before, choices);
        }
        again
    }

    /// The nominated node if it will do; else one with room now; else one with room later.
    fn best_node(&self, task: usize, choices: &mut Choices) -> Option<usize> {
        let mut nodes = self.distinct_nodes(self.nodes_for(task));
        nodes.retain(|node| self.fits_later(task, *node, &[]));
        if let Some(node) = self.tasks[task].nominated.filter(|node| nodes.contains(node)) {
            return Some(node);
        }
        if nodes.iter().any(|node| self.fits_now(task, *node)) {
            nodes.retain(|node| self.fits_now(task, *node));
        }
        self.scored(nodes, choices)
    }

    /// Scores are not modelled, so every node that might win is tried.
    fn scored(&self, mut nodes: Vec<usize>, choices: &mut Choices) -> Option<usize> {
        let load = |node: &usize| {
            let used = |r| self.sum(r, |task| task.status.node() == Some(*node));
            self.setup.resources().map(|r| Ratio::of(used(r), self.setup.nodes[*node][r])).max()
        };
        if let Some(scoring) = self.setup.scoring {
            let loads = nodes.iter().map(load);
            let best = if scoring == NodeScoring::Pack { loads.max() } else { loads.min() }?;
            nodes.retain(|node| load(node) == best);
        }
        choices.any(nodes)
    }

    /// Whether the roles that are left can still bring the job to its minimum.
    fn may_yet_start(&self, job: usize, unfit: &[(usize, usize)]) -> bool {
        let spec = &self.setup.jobs[job];
        let ready = |role| self.count(job, |task| task.role == role && task.status.is_ready());
        let hopeful = |role| !unfit.contains(&(job, role));
        if spec.min == self.count(job, |_| true) {
            false
        } else if self.has_role_minimums(job) {
            spec.roles.iter().enumerate().all(|(at, role)| hopeful(at) || ready(at) >= role.min)
        } else {
            self.count(job, |t| {
                t.status.is_ready() || (t.status == Status::Pending && hopeful(t.role))
            }) >= spec.min
        }
    }

    /// Pods that ask for nothing go wherever a pod slot is free.
    pub fn backfill(&mut self, choices: &mut Choices) {
        for Turn { job, tasks } in self.turns(|_| true, choices) {
            for task in tasks.into_iter().rev() {
                let nodes = self.nodes_for(task).filter(|node| self.fits_now(task, *node));
                if self.role(task).is_best_effort()
                    && let Some(node) = choices.any(self.distinct_nodes(nodes))
                {
                    self.tasks[task].status = Status::Allocated(node);
                    if self.is_ready(job) {
                        self.dispatch(job);
                    }
                }
            }
        }
    }

    fn dispatch(&mut self, job: usize) {
        for task in self.tasks.iter_mut().filter(|task| task.job == job) {
            if let Status::Allocated(node) = task.status {
                task.status = Status::Binding(node);
            }
        }
    }

    /// A turn for each active job that qualifies.
    pub fn turns(&self, qualifies: impl Fn(usize) -> bool, choices: &mut Choices) -> Vec<Turn> {
        let jobs = self.active_jobs().into_iter().filter(|job| qualifies(*job));
        jobs.map(|job| Turn { job, tasks: self.pending(job, choices) }).collect()
    }
}
