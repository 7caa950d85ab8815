//! One scheduling session: a snapshot of the cluster, and what the actions have made of it.

use super::config::{Action, Plugin, Version};
use super::setup::{Role, Setup};
use super::shares::Share;
use crate::schedulers::choices::Choices;

/// A PodGroup's phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Phase {
    Pending,
    Inqueue,
    Running,
    Unknown,
    /// Its controller has deleted it. It keeps its place, which says how old its queue is.
    Deleted,
}

/// Where a pod stands, with its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Status {
    Pending,
    /// Promised room that is still being released. The promise ends with the session.
    Pipelined(usize),
    /// Given room in this session, but not yet bound.
    Allocated(usize),
    /// Bound, but not yet seen to run.
    Binding(usize),
    Running(usize),
    Releasing(usize),
}

/// A pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Task {
    pub job: usize,
    pub role: usize,
    pub index: u32,
    pub status: Status,
    /// The node on which an earlier session found victims for it.
    pub nominated: Option<usize>,
    /// The node on which this session does, also if they are spared in the end.
    pub nominating: Option<usize>,
    /// This session has prepared the predicates for it.
    pub is_prefiltered: bool,
    /// The job for which this session evicts it.
    pub yields_to: Option<usize>,
    /// Its own controller has deleted it, and will think nothing of its exit.
    pub deleted_by_controller: bool,
}

/// What a session starts from, and what it leaves.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Cluster {
    /// The jobs that exist: the oldest queue's first, and within a queue the oldest first.
    pub jobs: Vec<(usize, Phase)>,
    /// By job, role and index.
    pub tasks: Vec<Task>,
    /// The jobs whose waiting time has been found to be over, in order.
    pub overdue: Vec<usize>,
}

/// A session in the middle of an action. Usage is recounted from the tasks whenever it is needed,
/// so a statement is discarded by putting their statuses back.
pub(super) struct Session<'a> {
    pub setup: &'a Setup,
    pub shares: &'a [Share],
    pub jobs: Vec<(usize, Phase)>,
    pub tasks: Vec<Task>,
    pub overdue: Vec<usize>,
    /// So long has passed that every cooldown and waiting time is over.
    pub is_late: bool,
}

impl Status {
    pub fn node(self) -> Option<usize> {
        match self {
            Self::Pending => None,
            Self::Pipelined(node)
            | Self::Allocated(node)
            | Self::Binding(node)
            | Self::Running(node)
            | Self::Releasing(node) => Some(node),
        }
    }

    /// Whether the pod counts towards its job's minimum.
    pub fn is_ready(self) -> bool {
        matches!(self, Self::Allocated(_) | Self::Binding(_) | Self::Running(_))
    }

    /// Whether the pod counts against its queue. One that is leaving does not.
    pub fn is_charged(self) -> bool {
        self.is_ready() || matches!(self, Self::Pipelined(_))
    }
}

impl Task {
    pub fn pending(job: usize, role: usize, index: u32) -> Self {
        let (status, nominated, nominating, yields_to) = (Status::Pending, None, None, None);
        let (is_prefiltered, deleted_by_controller) = (false, false);
        Self {
            job,
            role,
            index,
            status,
            nominated,
            nominating,
            is_prefiltered,
            yields_to,
            deleted_by_controller,
        }
    }

    /// If it has a node, it is leaving that.
    pub fn release(&mut self) {
        if let Some(node) = self.status.node() {
            self.status = Status::Releasing(node);
        }
    }
}

pub(super) fn set_phase(jobs: &mut [(usize, Phase)], job: usize, phase: Phase) {
    if let Some(entry) = jobs.iter_mut().find(|(other, _)| *other == job) {
        entry.1 = phase;
    }
}

impl Cluster {
    /// A job's PodGroup is created again, which makes it the youngest of its queue.
    pub fn renew(&mut self, setup: &Setup, job: usize) {
        let queue = setup.jobs[job].queue;
        let last = self.jobs.iter().rposition(|(other, _)| setup.jobs[*other].queue == queue);
        self.jobs.insert(last.map_or(0, |last| last + 1), (job, Phase::Pending));
        if let Some(old) = self.jobs.iter().position(|entry| *entry == (job, Phase::Deleted)) {
            self.jobs.remove(old);
        }
    }

    pub fn delete(&mut self, job: usize) {
        set_phase(&mut self.jobs, job, Phase::Deleted);
        self.overdue.retain(|other| *other != job);
    }
}

impl Setup {
    /// Everything that one session can make of the cluster.
    pub fn sessions(&self, cluster: Cluster) -> Vec<Cluster> {
        let shares = Share::of_every_queue(self, &cluster);
        let mut clusters = vec![cluster];
        for action in &self.config.actions {
            if !clusters.iter().any(|cluster| self.has_work(*action, cluster)) {
                continue;
            }
            let outcomes = |cluster: &Cluster| {
                Choices::outcomes(&self.truncation, |choices| {
                    let mut session = self.open(&shares, cluster.clone());
                    session.run(*action, choices);
                    session.into_cluster()
                })
            };
            clusters = distinct(clusters.iter().flat_map(outcomes));
            if clusters.len() > MOST_OUTCOMES {
                clusters.truncate(MOST_OUTCOMES);
                self.truncation.record();
            }
        }
        distinct(clusters.into_iter().map(|cluster| self.open(&shares, cluster).close()))
    }

    /// Most actions of most sessions find nothing to do, and this is quicker than running them.
    fn has_work(&self, action: Action, cluster: &Cluster) -> bool {
        let has_unenqueued = || cluster.jobs.iter().any(|(_, phase)| *phase == Phase::Pending);
        let mut pending = cluster.tasks.iter().filter(|task| task.status == Status::Pending);
        match action {
            Action::Enqueue => has_unenqueued(),
            Action::Allocate => pending.next().is_some() || has_unenqueued(),
            Action::Backfill => pending.any(|task| self.role(task).is_best_effort()),
            Action::Preempt | Action::Reclaim => pending.next().is_some(),
        }
    }

    /// What one session makes of the cluster with these answers.
    pub fn session(&self, cluster: Cluster, is_late: bool, choices: &mut Choices) -> Cluster {
        let shares = Share::of_every_queue(self, &cluster);
        let mut session = Session { is_late, ..self.open(&shares, cluster) };
        for action in &self.config.actions {
            session.run(*action, choices);
        }
        session.close()
    }

    fn open<'a>(&'a self, shares: &'a [Share], cluster: Cluster) -> Session<'a> {
        let Cluster { jobs, tasks, overdue } = cluster;
        Session { setup: self, shares, jobs, tasks, overdue, is_late: false }
    }

    /// Where in the cluster's list a job that arrives may go; nowhere if it is there. Queues that
    /// were created in the same second are ordered by UID, so a new one can be of any age. A job
    /// with a waiting time of its own can be due before older ones.
    pub fn places(&self, cluster: &Cluster, job: usize) -> Vec<usize> {
        if cluster.jobs.iter().any(|(other, _)| *other == job) {
            return Vec::new();
        }
        let queues: Vec<_> =
            cluster.jobs.iter().map(|(other, _)| self.jobs[*other].queue).collect();
        let is_between = |at: &usize| *at == 0 || queues.get(*at) != queues.get(at - 1);
        let is_own = |queue: &usize| *queue == self.jobs[job].queue;
        match queues.iter().position(is_own).zip(queues.iter().rposition(is_own)) {
            Some((first, last)) if self.has_own_waiting_times => (first..=last + 1).rev().collect(),
            Some((_, last)) => vec![last + 1],
            None => (0..=queues.len()).filter(is_between).collect(),
        }
    }
}

const MOST_OUTCOMES: usize = 500;

fn distinct(clusters: impl Iterator<Item = Cluster>) -> Vec<Cluster> {
    let mut clusters: Vec<_> = clusters.collect();
    clusters.sort();
    clusters.dedup();
    clusters
}

impl<'a> Session<'a> {
    fn run(&mut self, action: Action, choices: &mut Choices) {
        match action {
            Action::Enqueue => self.enqueue(choices),
            Action::Allocate => self.allocate(choices),
            Action::Backfill => self.backfill(choices),
            Action::Preempt => self.preempt(choices),
            Action::Reclaim => self.reclaim(choices),
        }
    }

    fn into_cluster(self) -> Cluster {
        Cluster { jobs: self.jobs, tasks: self.tasks, overdue: self.overdue }
    }

    /// Where a job's tasks are.
    pub fn span(&self, job: usize) -> std::ops::Range<usize> {
        let from = |job: usize| self.tasks.partition_point(|task| task.job < job);
        from(job)..from(job + 1)
    }

    pub fn role(&self, task: usize) -> &'a Role {
        self.setup.role(&self.tasks[task])
    }

    pub fn queue_of(&self, task: usize) -> usize {
        self.setup.jobs[self.tasks[task].job].queue
    }

    pub fn count(&self, job: usize, counts: impl Fn(&Task) -> bool) -> usize {
        self.tasks[self.span(job)].iter().filter(|task| counts(task)).count()
    }

    pub fn sum(&self, resource: usize, counts: impl Fn(&Task) -> bool) -> u128 {
        let counted = self.tasks.iter().filter(|task| counts(task));
        counted.map(|task| self.setup.role(task).requests[resource]).sum()
    }

    pub fn job_usage(&self, job: usize, resource: usize) -> u128 {
        let charged = self.tasks[self.span(job)].iter().filter(|task| task.status.is_charged());
        charged.map(|task| self.setup.role(task).requests[resource]).sum()
    }

    /// What the jobs in a queue or below it use.
    pub fn queue_usage(&self, queue: usize, resource: usize) -> u128 {
        self.sum(resource, |task| task.status.is_charged() && self.setup.is_in(task.job, queue))
    }

    /// Whether the task fits beside everything that is on the node now.
    pub fn fits_now(&self, task: usize, node: usize) -> bool {
        self.fits_beside(task, node, &[], |status| !matches!(status, Status::Pipelined(_)))
    }

    /// Whether it fits once the pods that are leaving, and these victims, have left.
    pub fn fits_later(&self, task: usize, node: usize, victims: &[usize]) -> bool {
        self.fits_beside(task, node, victims, Status::is_charged)
    }

    fn fits_beside(
        &self,
        task: usize,
        node: usize,
        victims: &[usize],
        stays: impl Fn(Status) -> bool,
    ) -> bool {
        self.setup.resources().all(|resource| {
            let wanted = self.role(task).requests[resource];
            let used = || self.sum(resource, |t| t.status.node() == Some(node) && stays(t.status));
            let freed = self.total(victims.iter(), resource);
            wanted == 0 || used() + wanted <= self.setup.nodes[node][resource] + freed
        })
    }

    pub fn total<'t>(&self, tasks: impl Iterator<Item = &'t usize>, resource: usize) -> u128 {
        tasks.map(|task| self.role(*task).requests[resource]).sum()
    }

    /// The nodes whose labels and taints let the task in.
    pub fn nodes_for(&self, task: usize) -> impl Iterator<Item = usize> + use<'a> {
        let role = self.role(task);
        (0..self.setup.nodes.len()).filter(move |node| role.tolerated[*node])
    }

    pub fn evict(&mut self, victim: usize, claimant: usize) {
        let job = self.tasks[claimant].job;
        let victim = &mut self.tasks[victim];
        victim.release();
        victim.yields_to = Some(job);
    }

    /// Takes back a statement. What the session has noted about its tasks stays.
    pub fn discard(&mut self, before: &[Task]) {
        for (task, old) in self.tasks.iter_mut().zip(before) {
            (task.status, task.yields_to) = (old.status, old.yields_to);
        }
    }

    /// The jobs that actions other than `enqueue` look at.
    pub fn active_jobs(&self) -> Vec<usize> {
        let active = |(job, phase): &&(usize, Phase)| {
            !matches!(phase, Phase::Pending | Phase::Deleted) && self.is_valid(*job)
        };
        self.jobs.iter().filter(active).map(|(job, _)| *job).collect()
    }

    /// A job's pending tasks, the first in line last.
    pub fn pending(&self, job: usize, choices: &mut Choices) -> Vec<usize> {
        let waits = |task: &usize| self.tasks[*task].status == Status::Pending;
        let mut tasks: Vec<_> = self.span(job).filter(waits).collect();
        tasks.sort_by(|a, b| self.task_order(*b, *a).then(b.cmp(a)));
        match self.setup.has_task_topology {
            true => choices.shuffle(tasks, |task| self.kind_of(*task)),
            false => tasks,
        }
    }

    /// Writes each PodGroup's phase and forgets whatever was only promised. Version 1.15 counts no
    /// pod that this session binds, so a job that swaps one pod for another is `Pending` again.
    fn close(mut self) -> Cluster {
        for at in 0..self.jobs.len() {
            let (job, phase) = self.jobs[at];
            let running = self.count(job, |task| matches!(task.status, Status::Running(_)));
            let ready = self.count(job, |task| task.status.is_ready());
            let placed = if self.setup.config.version == Version::V1_15 { running } else { ready };
            let min = self.setup.jobs[job].min;
            self.jobs[at].1 = match phase {
                Phase::Deleted => Phase::Deleted,
                _ if placed >= min => Phase::Running,
                _ if running > 0 && ready < min && self.setup.config.has(Plugin::Gang) => {
                    Phase::Unknown
                }
                Phase::Inqueue => Phase::Inqueue,
                _ => Phase::Pending,
            };
        }
        for task in &mut self.tasks {
            (task.nominated, task.is_prefiltered) =
                (task.nominating.take().or(task.nominated), false);
            match task.status {
                Status::Pipelined(_) | Status::Allocated(_) => task.status = Status::Pending,
                Status::Pending => {}
                _ => task.nominated = None,
            }
        }
        if self.setup.is_ageless {
            self.overdue.clear();
        }
        self.into_cluster()
    }
}
