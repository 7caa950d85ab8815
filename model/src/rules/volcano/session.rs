//! One scheduling session: a snapshot of the cluster, and what the actions have made of it.

use std::ops::Range;

use super::config::{Action, Config, Hook, Plugin, Version};
use super::shares::Share;
use crate::rules::choices::{Choices, Overflow};

/// An amount for each resource of the input, by position.
pub(super) type Amounts = Vec<u128>;

/// Every [`Amounts`] starts with pod slots, processor time and memory. Volcano calls the others
/// scalars, and treats them differently when a queue does not name them.
pub(super) const PODS: usize = 0;
pub(super) const CPU: usize = 1;
pub(super) const MEMORY: usize = 2;

/// A queue's settings.
#[derive(Debug)]
pub(super) struct Queue {
    pub weight: u128,
    pub priority: i32,
    pub reclaimable: bool,
    pub open: bool,
    pub guarantee: Amounts,
    pub deserved: Amounts,
    pub capability: Vec<Option<u128>>,
}

/// A PodGroup.
#[derive(Debug)]
pub(super) struct Job {
    pub queue: usize,
    pub priority: i32,
    pub min: usize,
    pub min_resources: Option<Amounts>,
    pub awaits_admission: bool,
    pub roles: Vec<Role>,
}

/// The pods of a job that are made from one template.
#[derive(Debug)]
pub(super) struct Role {
    pub replicas: u32,
    pub min: usize,
    pub priority: i32,
    pub requests: Amounts,
    /// For each node, whether its labels and taints let these pods in.
    pub tolerated: Vec<bool>,
    pub preemptable: bool,
    pub critical: bool,
    pub never_evicts: bool,
}

/// What does not change while the cluster is explored.
#[derive(Debug)]
pub(super) struct Setup {
    pub config: Config,
    /// Those that have jobs.
    pub queues: Vec<Queue>,
    pub jobs: Vec<Job>,
    pub nodes: Vec<Amounts>,
    pub total: Amounts,
    /// The guarantees of all queues together.
    pub promised: Amounts,
    /// Without one, `allocate` may choose any node.
    pub leaning: Option<Leaning>,
    /// Nodes and victims that are alike are all tried.
    pub names_all: bool,
    pub overflow: Overflow,
}

/// The two extremes of what scores make of nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Leaning {
    Pack,
    Spread,
}

/// A PodGroup's phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Phase {
    Pending,
    Inqueue,
    Running,
    Unknown,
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
    pub vetted: bool,
    /// The job for which this session evicts it.
    pub yields_to: Option<usize>,
}

/// What a session starts from, and what it leaves.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Cluster {
    /// The jobs that exist: the oldest queue's first, and within a queue the oldest first.
    pub jobs: Vec<(usize, Phase)>,
    pub tasks: Vec<Task>,
}

/// A session in the middle of an action. Usage is recounted from the tasks whenever it is needed,
/// so a statement is discarded by putting their statuses back.
pub(super) struct Session<'a> {
    pub setup: &'a Setup,
    pub shares: &'a [Share],
    pub jobs: Vec<(usize, Phase)>,
    pub tasks: Vec<Task>,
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
        Self { job, role, index, status, nominated, nominating, vetted: false, yields_to }
    }
}

impl Role {
    pub fn is_best_effort(&self) -> bool {
        self.requests[CPU..].iter().all(|amount| *amount == 0)
    }

    /// The resources that quota tests look at: those requested, pod slots aside.
    pub fn requested(&self) -> impl Iterator<Item = usize> {
        (CPU..self.requests.len()).filter(|resource| self.requests[*resource] > 0)
    }
}

impl Setup {
    /// Everything that one session can make of the cluster.
    pub fn sessions(&self, cluster: Cluster) -> Vec<Cluster> {
        let shares = Share::of_every_queue(self, &cluster);
        let open = |Cluster { jobs, tasks }| Session { setup: self, shares: &shares, jobs, tasks };
        let mut clusters = vec![cluster];
        for action in &self.config.actions {
            let outcomes = |cluster: &Cluster| {
                Choices::outcomes(&self.overflow, |choices| {
                    let mut session = open(cluster.clone());
                    match action {
                        Action::Enqueue => session.enqueue(),
                        Action::Allocate => session.allocate(choices),
                        Action::Backfill => session.backfill(choices),
                        Action::Preempt => session.preempt(choices),
                        Action::Reclaim => session.reclaim(choices),
                    }
                    Cluster { jobs: session.jobs, tasks: session.tasks }
                })
            };
            clusters = distinct(clusters.iter().flat_map(outcomes));
            if clusters.len() > MOST_OUTCOMES {
                clusters.truncate(MOST_OUTCOMES);
                self.overflow.record();
            }
        }
        distinct(clusters.into_iter().map(|cluster| open(cluster).close()))
    }

    /// Where in the cluster's list a job that arrives may go; nowhere if it is there. Queues that
    /// were created in the same second are ordered by UID, so a new one can be of any age.
    pub fn places(&self, cluster: &Cluster, job: usize) -> Vec<usize> {
        if cluster.jobs.iter().any(|(other, _)| *other == job) {
            return Vec::new();
        }
        let queues: Vec<_> =
            cluster.jobs.iter().map(|(other, _)| self.jobs[*other].queue).collect();
        let is_between = |at: &usize| *at == 0 || queues.get(*at) != queues.get(at - 1);
        match queues.iter().rposition(|queue| *queue == self.jobs[job].queue) {
            Some(last) => vec![last + 1],
            None => (0..=queues.len()).filter(is_between).collect(),
        }
    }

    pub fn role(&self, task: &Task) -> &Role {
        &self.jobs[task.job].roles[task.role]
    }

    pub fn resources(&self) -> Range<usize> {
        0..self.total.len()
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
    pub fn role(&self, task: usize) -> &'a Role {
        self.setup.role(&self.tasks[task])
    }

    pub fn queue_of(&self, task: usize) -> usize {
        self.setup.jobs[self.tasks[task].job].queue
    }

    pub fn count(&self, job: usize, counts: impl Fn(&Task) -> bool) -> usize {
        self.tasks.iter().filter(|task| task.job == job && counts(task)).count()
    }

    pub fn sum(&self, resource: usize, counts: impl Fn(&Task) -> bool) -> u128 {
        let counted = self.tasks.iter().filter(|task| counts(task));
        counted.map(|task| self.setup.role(task).requests[resource]).sum()
    }

    pub fn job_usage(&self, job: usize, resource: usize) -> u128 {
        self.sum(resource, |task| task.job == job && task.status.is_charged())
    }

    pub fn queue_usage(&self, queue: usize, resource: usize) -> u128 {
        self.sum(resource, |t| self.setup.jobs[t.job].queue == queue && t.status.is_charged())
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
            let used = self.sum(resource, |t| t.status.node() == Some(node) && stays(t.status));
            let freed: u128 = victims.iter().map(|v| self.role(*v).requests[resource]).sum();
            wanted == 0 || used + wanted <= self.setup.nodes[node][resource] + freed
        })
    }

    /// Any one of the nodes. Scores are not modelled, so every node that might win is tried, but
    /// only one of those that nothing tells apart.
    pub fn any_node(
        &self,
        nodes: impl Iterator<Item = usize>,
        choices: &mut Choices,
    ) -> Option<usize> {
        let contents = |node: usize| {
            let about = |t: &&Task| t.status.node() == Some(node) || t.nominated == Some(node);
            let look = |t: &Task| {
                let status =
                    (t.status.node() == Some(node)).then_some(std::mem::discriminant(&t.status));
                (t.job, t.role, status)
            };
            self.tasks.iter().filter(about).map(look).collect::<Vec<_>>()
        };
        let roles = || self.setup.jobs.iter().flat_map(|job| &job.roles);
        let alike = |a: usize, b: usize| {
            self.setup.nodes[a] == self.setup.nodes[b]
                && roles().all(|role| role.tolerated[a] == role.tolerated[b])
                && contents(a) == contents(b)
        };
        let mut options: Vec<usize> = Vec::new();
        for node in nodes {
            if self.setup.names_all || !options.iter().any(|option| alike(*option, node)) {
                options.push(node);
            }
        }
        choices.any(options)
    }

    /// The nodes whose labels and taints let the task in.
    pub fn nodes_for(&self, task: usize) -> impl Iterator<Item = usize> + use<'a> {
        let (role, checked) =
            (self.role(task), self.setup.config.asks(Hook::Predicate, Plugin::Predicates));
        (0..self.setup.nodes.len()).filter(move |node| !checked || role.tolerated[*node])
    }

    pub fn evict(&mut self, victim: usize, claimant: usize) {
        let job = self.tasks[claimant].job;
        let victim = &mut self.tasks[victim];
        victim.status = victim.status.node().map_or(victim.status, Status::Releasing);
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
        let active =
            |(job, phase): &&(usize, Phase)| *phase != Phase::Pending && self.is_valid(*job);
        self.jobs.iter().filter(active).map(|(job, _)| *job).collect()
    }

    /// A job's pending tasks, the first in line last.
    pub fn pending(&self, job: usize) -> Vec<usize> {
        let waits =
            |t: &usize| self.tasks[*t].job == job && self.tasks[*t].status == Status::Pending;
        let mut tasks: Vec<_> = (0..self.tasks.len()).filter(waits).collect();
        tasks.sort_by(|a, b| self.task_order(*b, *a));
        tasks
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
                _ if placed >= min => Phase::Running,
                _ if running > 0 && ready < min && self.setup.config.has(Plugin::Gang) => {
                    Phase::Unknown
                }
                Phase::Inqueue => Phase::Inqueue,
                _ => Phase::Pending,
            };
        }
        for task in &mut self.tasks {
            (task.nominated, task.vetted) = (task.nominating.take().or(task.nominated), false);
            match task.status {
                Status::Pipelined(_) | Status::Allocated(_) => task.status = Status::Pending,
                Status::Pending => {}
                _ => task.nominated = None,
            }
        }
        Cluster { jobs: self.jobs, tasks: self.tasks }
    }
}
