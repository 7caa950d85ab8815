//! Which nodes, pods and jobs the rules cannot tell apart, so that only one of them is tried.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::hash::Hash;

use quiesce_api::manifest::Reaction;

use super::config::{Hook, Plugin, Version};
use super::model::State;
use super::session::{Phase, Session, Status, Task};
use super::setup::{Job, Setup};
use crate::schedulers::choices::Choices;
use crate::subject::fingerprint;

/// What is alike in a [`Setup`].
#[derive(Clone, Debug, Default)]
pub(super) struct Symmetry {
    /// For each node, the first of its size that lets the same pods in.
    nodes: Vec<usize>,
    /// For each job, the first that differs from it only in name.
    pub jobs: Vec<usize>,
    /// For each role of each job, how many of its first pods are told apart by their index. The
    /// order of tasks compares it with those of other roles, and of other jobs' victims.
    pub named: Vec<Vec<u32>>,
    /// Nothing counts as alike.
    is_off: bool,
}

impl Setup {
    pub fn with_symmetry(mut self) -> Self {
        let mut first = BTreeMap::new();
        let like_node = |node: usize| {
            let tolerated: Vec<_> = self.roles().map(|role| role.tolerated[node]).collect();
            *first.entry((&self.nodes[node], tolerated)).or_insert(node)
        };
        let like_job = |job: &Job| self.jobs.iter().take_while(|other| *other != job).count();
        let named = |(at, job): (usize, &Job)| {
            (0..job.roles.len()).map(|role| self.named_pods(at, role)).collect()
        };
        self.symmetry = Symmetry {
            nodes: (0..self.nodes.len()).map(like_node).collect(),
            jobs: self.jobs.iter().map(like_job).collect(),
            named: self.jobs.iter().enumerate().map(named).collect(),
            is_off: false,
        };
        self
    }

    /// The same, with every node, job and pod tried by itself.
    pub fn without_symmetry(mut self) -> Self {
        let replicas = |job: &Job| job.roles.iter().map(|role| role.replicas).collect();
        self.symmetry = Symmetry {
            nodes: (0..self.nodes.len()).collect(),
            jobs: (0..self.jobs.len()).collect(),
            named: self.jobs.iter().map(replicas).collect(),
            is_off: true,
        };
        self
    }

    /// The same, without the nodes that stay empty whatever happens. A pod bears on at most three:
    /// the one that it is given, the one that it was nominated for and the one that it now is.
    pub fn without_spare_nodes(mut self) -> Self {
        let most = 3 * self.jobs.iter().map(Job::size).sum::<usize>();
        let mut counts = vec![0; self.nodes.len()];
        let is_needed = |kind: &usize| {
            counts[*kind] += 1;
            counts[*kind] <= most
        };
        let needed: Vec<_> = self.symmetry.nodes.iter().map(is_needed).collect();
        fn keep<T>(items: &mut Vec<T>, needed: &[bool]) {
            let mut needed = needed.iter();
            items.retain(|_| needed.next() == Some(&true));
        }
        keep(&mut self.nodes, &needed);
        let roles = self.jobs.iter_mut().flat_map(|job| &mut job.roles);
        for role in roles {
            keep(&mut role.tolerated, &needed);
        }
        self.with_symmetry()
    }

    fn named_pods(&self, job: usize, role: usize) -> u32 {
        let own = &self.jobs[job];
        let replicas = own.roles[role].replicas;
        // It takes a third job to find victims in two at once.
        let mixes_jobs =
            self.config.version == Version::V1_15 && self.jobs.len() > 2 && !self.is_ageless;
        let ties_with = |other: &Job| {
            other.queue == own.queue
                && (other.priority == own.priority
                    || !self.config.asks(Hook::JobOrder, Plugin::Priority))
        };
        let jobs = self.jobs.iter().enumerate();
        let rivals = jobs.filter(|(at, other)| *at == job || (mixes_jobs && ties_with(other)));
        let roles = rivals.flat_map(|(at, other)| {
            other.roles.iter().enumerate().filter(move |(which, _)| (at, *which) != (job, role))
        });
        match roles.map(|(_, other)| other.replicas).max().unwrap_or(0) {
            _ if !own.comes_back => replicas,
            _ if replicas == 1 => 0,
            most => most.min(replicas),
        }
    }

    /// Where ages are forgotten, equal jobs of one pod differ only in the phase of their PodGroup.
    fn representative(&self, jobs: &[(usize, Phase)], job: usize) -> (usize, Option<Phase>) {
        let spec = &self.jobs[job];
        let is_plain = || {
            spec.size() == 1
                && spec.roles[0].on_eviction == Reaction::ReplacePod
                && !spec.has_waiting_time
        };
        match self.is_ageless && is_plain() {
            true => (self.symmetry.jobs[job], jobs.iter().find(|it| it.0 == job).map(|it| it.1)),
            false => (job, None),
        }
    }

    /// Tasks of one kind can stand for each other.
    fn kind(&self, jobs: &[(usize, Phase)], task: &Task) -> impl Hash + Eq + use<> {
        let is_named = task.index < self.symmetry.named[task.job][task.role];
        (self.representative(jobs, task.job), task.role, is_named.then_some(task.index))
    }

    /// For each node, a fingerprint of what it is like and of all that bears on it.
    fn node_signatures(&self, jobs: &[(usize, Phase)], tasks: &[Task]) -> Vec<u64> {
        let mut signatures: Vec<_> = self.symmetry.nodes.iter().map(fingerprint).collect();
        let mut mark =
            |node: usize, digest: u64| signatures[node] = signatures[node].wrapping_add(digest);
        for task in tasks {
            if let Some(node) = task.status.node() {
                let status = (
                    std::mem::discriminant(&task.status),
                    task.yields_to,
                    task.deleted_by_controller,
                );
                mark(node, fingerprint(&(self.kind(jobs, task), status)));
            }
            for (node, is_new) in [(task.nominated, false), (task.nominating, true)] {
                if let Some(node) = node {
                    mark(node, fingerprint(&(task.job, task.role, task.index, is_new)));
                }
            }
        }
        signatures
    }

    /// Renames the pods, jobs and nodes of a state between sessions into a standard order.
    pub fn canonicalize(&self, state: &mut State) {
        if self.symmetry.is_off {
            return;
        }
        self.sort_pods(&mut state.cluster.tasks);
        self.sort_equal_jobs(state, false);
        self.sort_nodes(state);
        self.sort_pods(&mut state.cluster.tasks);
        self.sort_equal_jobs(state, true);
    }

    /// Pending pods keep their order, since they are served in it and differ in their nominations.
    fn sort_pods(&self, tasks: &mut [Task]) {
        for role in tasks.chunk_by_mut(|a, b| (a.job, a.role) == (b.job, b.role)) {
            let named = self.symmetry.named[role[0].job][role[0].role];
            let first = role.partition_point(|task| task.index < named);
            role[first..].sort_by_key(|task| (task.status, task.deleted_by_controller));
            for (task, index) in role[first..].iter_mut().zip(named..) {
                task.index = index;
            }
        }
    }

    fn sort_nodes(&self, state: &mut State) {
        let signatures = self.node_signatures(&state.cluster.jobs, &state.cluster.tasks);
        let kinds = &self.symmetry.nodes;
        let mut places: Vec<_> = (0..kinds.len()).collect();
        places.sort_by_key(|node| kinds[*node]);
        let mut sorted = places.clone();
        sorted.sort_by_key(|node| (kinds[*node], signatures[*node]));
        let mut renamed = vec![0; kinds.len()];
        for (node, place) in sorted.into_iter().zip(places) {
            renamed[node] = place;
        }
        for task in &mut state.cluster.tasks {
            task.nominated = task.nominated.map(|node| renamed[node]);
            if let Status::Running(node) | Status::Releasing(node) = &mut task.status {
                *node = renamed[*node];
            }
        }
    }

    /// Equal jobs that have an age differ by it. The others are sorted by how they stand.
    fn sort_equal_jobs(&self, state: &mut State, by_node: bool) {
        if !self.is_ageless {
            return;
        }
        let mut signatures = vec![0_u64; self.jobs.len()];
        for task in &state.cluster.tasks {
            let nodes = [task.status.node(), task.nominated];
            let nodes = nodes.map(|node| node.map(|node| by_node.then_some(node)));
            let status = (std::mem::discriminant(&task.status), task.deleted_by_controller);
            let signature = fingerprint(&(task.role, task.index, status, nodes));
            signatures[task.job] = signatures[task.job].wrapping_add(signature);
        }
        let classes = &self.symmetry.jobs;
        let mut sorted = state.cluster.jobs.clone();
        sorted.sort_by_key(|(job, phase)| {
            (classes[*job], *phase, signatures[*job], state.controllers[*job])
        });
        let mut places: Vec<_> = sorted.iter().map(|(job, _)| *job).collect();
        places.sort_by_key(|job| (classes[*job], *job));
        let mut renamed: Vec<_> = (0..classes.len()).collect();
        for ((job, _), place) in sorted.into_iter().zip(places) {
            renamed[job] = place;
        }
        state.rename_jobs(&renamed);
        let same_queue =
            |a: &(usize, _), b: &(usize, _)| self.jobs[a.0].queue == self.jobs[b.0].queue;
        for jobs in state.cluster.jobs.chunk_by_mut(same_queue) {
            jobs.sort_unstable();
        }
    }
}

impl Session<'_> {
    pub fn kind_of(&self, task: usize) -> impl Eq + use<> {
        self.setup.kind(&self.jobs, &self.tasks[task])
    }

    pub fn node_signatures(&self, tasks: &[Task]) -> Vec<u64> {
        self.setup.node_signatures(&self.jobs, tasks)
    }

    /// The first of each set of nodes that nothing tells apart.
    pub fn distinct_nodes(&self, nodes: impl Iterator<Item = usize>) -> Vec<usize> {
        let (signatures, mut distinct) = (self.node_signatures(&self.tasks), Vec::new());
        for node in nodes {
            if distinct.iter().all(|other: &usize| signatures[*other] != signatures[node]) {
                distinct.push(node);
            }
        }
        distinct
    }

    /// Whether two jobs whose ages are forgotten stand alike in every way.
    pub fn are_interchangeable(&self, a: usize, b: usize) -> bool {
        let tasks = |job| self.tasks[self.span(job)].iter().map(|task| Task { job: 0, ..*task });
        let phase = |job| self.jobs.iter().find(|it| it.0 == job).map(|it| it.1);
        let is_plain = |job: usize| self.setup.jobs[job].max_retry.is_none();
        a == b
            || (self.setup.symmetry.jobs[a] == self.setup.symmetry.jobs[b]
                && is_plain(a)
                && tasks(a).eq(tasks(b))
                && phase(a) == phase(b))
    }

    /// Equal pods reach the same places in many orders. This lets one of those go on. `before` is
    /// what a discarded statement would return to, and `progress` how far the action has come.
    pub fn junction(&self, before: &[Task], progress: &impl Hash, choices: &mut Choices) {
        choices.junction(|| {
            let pairs =
                self.node_signatures(&self.tasks).into_iter().zip(self.node_signatures(before));
            let nodes = pairs.fold(0_u64, |sum, pair| sum.wrapping_add(fingerprint(&pair)));
            let flags = |task: &Task| (std::mem::discriminant(&task.status), task.is_prefiltered);
            let tasks: Vec<_> = self.tasks.iter().chain(before).map(flags).collect();
            fingerprint(&(nodes, tasks, &self.overdue, progress))
        });
    }
}
