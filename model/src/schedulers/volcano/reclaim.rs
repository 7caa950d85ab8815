//! The `reclaim` action: evictions between queues.

use super::config::{Hook, Version};
use super::session::{Session, Status};
use crate::schedulers::choices::Choices;

impl Session<'_> {
    pub fn reclaim(&mut self, choices: &mut Choices) {
        match self.setup.config.version {
            Version::V1_10 => self.reclaim_for_any_pod(choices),
            Version::V1_15 => self.reclaim_for_starving_jobs(choices),
        }
    }

    /// Any pending pod of a queue under its share may reclaim, also one of a job that runs.
    /// Evictions are sent at once, whether or not the job can then start.
    fn reclaim_for_any_pod(&mut self, choices: &mut Choices) {
        let waits = |job| self.count(job, |task| task.status == Status::Pending) > 0;
        let mut turns = self.turns(waits, choices);
        let mut queues = self.queues_of(turns.iter().map(|turn| turn.job));
        while let Some(queue) = self.take_queue(&mut queues, choices) {
            let Some(mut turn) = self.take_turn(&mut turns, queue, choices) else { continue };
            let Some(task) = turn.tasks.pop() else { continue };
            if self.is_overused(queue) || !self.is_allocatable(task) || !self.may_reclaim(task) {
                continue;
            }
            self.junction(&self.tasks, &(task, &turn, &turns, &queues), choices);
            let mut nodes: Vec<_> = self.nodes_for(task).collect();
            while let Some((node, victims)) = self.next_to_reclaim(task, &mut nodes, choices) {
                // The victims alone must cover the request: room that is free does not count.
                let wanted = &self.role(task).requests;
                let (mut ordered_victims, mut gone) =
                    (self.ordered_victims(task, victims), Vec::new());
                let mut enough = false;
                while !enough && let Some(victim) = self.next_victim(&mut ordered_victims, choices)
                {
                    self.evict(victim, task);
                    gone.push(victim);
                    enough =
                        self.setup.resources().all(|r| self.total(gone.iter(), r) >= wanted[r]);
                }
                if enough {
                    self.tasks[task].status = Status::Pipelined(node);
                    turns.push(turn);
                    break;
                }
            }
            queues.push(queue);
        }
    }

    /// Only a starving job may reclaim, and only if its whole minimum then has room.
    fn reclaim_for_starving_jobs(&mut self, choices: &mut Choices) {
        let mut turns = self.turns(|job| self.is_starving(job), choices);
        let mut queues = self.queues_of(turns.iter().map(|turn| turn.job));
        while let Some(queue) = self.take_queue(&mut queues, choices) {
            if self.is_overused(queue) {
                continue;
            }
            while let Some(mut turn) = self.take_turn(&mut turns, queue, choices) {
                let before = self.tasks.clone();
                while let Some(task) = turn.tasks.pop().filter(|_| self.is_starving(turn.job)) {
                    if self.role(task).never_evicts || !self.may_reclaim(task) {
                        continue;
                    }
                    self.tasks[task].is_prefiltered = true;
                    self.junction(&before, &(task, &turn, &turns, &queues), choices);
                    let mut nodes = self.nodes_for(task).collect();
                    if let Some((node, victims)) = self.next_to_reclaim(task, &mut nodes, choices) {
                        let fits = |session: &Self| session.fits_later(task, node, &[]);
                        self.make_room(task, node, victims, fits, choices);
                    }
                }
                self.conclude(turn.job, &before, choices);
            }
        }
    }

    fn next_to_reclaim(
        &self,
        task: usize,
        nodes: &mut Vec<usize>,
        choices: &mut Choices,
    ) -> Option<(usize, Vec<usize>)> {
        let lists = |node| {
            let yields = |other: &usize| {
                self.tasks[*other].status == Status::Running(node)
                    && self.role(*other).preemptable
                    && self.queue_of(*other) != self.queue_of(task)
                    && self.setup.queues[self.queue_of(*other)].reclaimable
            };
            let candidates: Vec<_> = (0..self.tasks.len()).filter(yields).collect();
            match candidates.is_empty() {
                true => Vec::new(),
                false => self.victim_lists(Hook::Reclaimable, task, &candidates),
            }
        };
        self.next_node(task, nodes, lists, choices)
    }
}
