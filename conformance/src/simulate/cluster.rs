//! The nodes and queues that jobs are played on: the user's, or derived from the jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::manifest::{Dialect, Located, Manifests, Scope};
use quiesce_api::{Node, NodeName, Quantity, Queue, QueueName, ResourceName, Resources};

use super::InputError;
use super::jobs::{Job, Jobs, MOST_QUEUES};

const MOST_NODES: usize = 50_000;
const MOST_GPUS_A_NODE: u64 = 1024;
const MOST_PODS: u64 = 4_000_000;
/// Each takes memory while it waits or runs. Kubernetes itself is made for 150,000.
pub(super) const MOST_PODS_AT_ONCE: u64 = 300_000;
const GPUS_A_NODE: u64 = 8;
/// A derived cluster meets the demand for this percentage of the time in which there is any.
const PERCENT_MET: u128 = 90;
const DERIVED_QUOTAS: &str = "The quotas are derived: each queue is guaranteed the part of the \
                              GPUs that it has of the trace's GPU-hours.";

/// What to assume of the nodes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hardware {
    /// How many there are, unless manifests have them. By default that follows from the jobs.
    pub nodes: Option<usize>,
    /// How many GPUs each has, unless manifests say. By default 8.
    pub gpus_per_node: Option<u64>,
    /// What nodes and queues call a GPU.
    pub resource: ResourceName,
}

impl Default for Hardware {
    fn default() -> Self {
        Self { nodes: None, gpus_per_node: None, resource: "nvidia.com/gpu".into() }
    }
}

/// Nodes and queues that name no resource but GPUs.
#[derive(Clone, Debug)]
pub struct Cluster {
    pub(super) resource: ResourceName,
    pub(super) nodes: BTreeMap<NodeName, Arc<Node>>,
    pub(super) nodes_are_derived: bool,
    pub(super) queues: BTreeMap<QueueName, Queue>,
    /// A job is split into pods of this many GPUs, and one for the rest.
    pub(super) pod_size: u64,
    notes: Vec<String>,
}

impl Cluster {
    /// Takes nodes and queues from the manifests, and derives whichever they lack.
    pub fn new(
        jobs: &Jobs,
        manifests: &Manifests,
        hardware: &Hardware,
    ) -> Result<Self, InputError> {
        let mut cluster = Self {
            resource: hardware.resource.clone(),
            nodes: BTreeMap::new(),
            nodes_are_derived: manifests.nodes.is_empty(),
            queues: BTreeMap::new(),
            pod_size: hardware.gpus_per_node.unwrap_or(GPUS_A_NODE),
            notes: Vec::new(),
        };
        if cluster.nodes_are_derived {
            cluster.derive_nodes(jobs, hardware.nodes)?;
        } else if hardware.nodes.is_some() || hardware.gpus_per_node.is_some() {
            let cause = "the manifests have nodes, so their number and size cannot be set";
            return Err(InputError::at(&manifests.nodes[0].origin, cause));
        } else {
            cluster.take_nodes(&manifests.nodes)?;
        }
        cluster.limit_pods(jobs)?;
        let size = cluster.pod_size;
        cluster.notes.push(format!(
            "A job is a gang of pods of {size} GPUs, with one more for any rest. Only GPUs count."
        ));

        // Volcano's queues are served as Quiesce's own, unless one of those has the name.
        let served = manifests.volcano.queues.iter().map(|queue| queue.origin.of(queue.served()));
        let written: Vec<_> = served.chain(manifests.queues.iter().cloned()).collect();
        if let Some(queue) = manifests.kueue.queues.first().filter(|_| written.is_empty()) {
            let cause = "Kueue's queues are not simulated: write them as Quiesce's or Volcano's";
            return Err(InputError::at(&queue.origin, cause));
        }
        if written.is_empty() {
            cluster.derive_queues(jobs);
        } else {
            cluster.take_queues(&written, jobs)?;
        }
        let unread = manifests.unread.iter().filter(|unread| {
            matches!(unread.scope, Scope::Cluster | Scope::Queue(_))
                && unread.dialect.is_none_or(|it| it == Dialect::Quiesce)
        });
        let describe =
            |it: &Located<_>, setting| format!("Not simulated: {setting} ({}).", it.origin);
        cluster.notes.extend(unread.map(|unread| describe(unread, &unread.setting)));
        if !manifests.workloads.is_empty() || !manifests.foreign.is_empty() {
            cluster.notes.push("The manifests' own pods and workloads are left out.".into());
        }
        Ok(cluster)
    }

    /// What was derived or left out, in sentences.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The one of the notes that says that the quotas are not the user's, if they are not.
    pub fn note_on_derived_quotas(&self) -> Option<&str> {
        self.notes.iter().map(String::as_str).find(|note| *note == DERIVED_QUOTAS)
    }

    pub(super) fn pods_of(&self, job: &Job) -> u64 {
        job.gpus.div_ceil(self.pod_size)
    }

    /// In seconds: the queue's own, or else its nearest ancestor's.
    pub(super) fn min_run_time(&self, queue: &QueueName) -> u32 {
        self.ancestry(queue).find_map(|queue| queue.min_run_time).unwrap_or(0)
    }

    fn limit_pods(&self, jobs: &Jobs) -> Result<(), InputError> {
        let at_once = || demand(jobs, |job| self.pods_of(job)).into_keys().max().unwrap_or(0);
        let excess = if jobs.all.iter().map(|job| self.pods_of(job)).sum::<u64>() > MOST_PODS {
            format!("{MOST_PODS} pods")
        } else if at_once() > MOST_PODS_AT_ONCE {
            format!("{MOST_PODS_AT_ONCE} pods at once, even if none waits")
        } else {
            return Ok(());
        };
        let size = self.pod_size;
        Err(InputError::new(format!("with {size} GPUs a node, the jobs have more than {excess}")))
    }

    pub(super) fn amount(&self, gpus: u64) -> Resources {
        [(self.resource.clone(), Quantity(gpus.into()))].into_iter().collect()
    }

    pub(super) fn gpus_in(&self, resources: &Resources) -> Option<u64> {
        resources.named(&self.resource).map(|gpus| gpus.0.try_into().unwrap_or(u64::MAX))
    }

    pub(super) fn size_of(&self, node: &Node) -> u64 {
        self.gpus_in(&node.allocatable).unwrap_or_default()
    }

    pub(super) fn gpus(&self) -> u64 {
        self.nodes.values().map(|node| self.size_of(node)).sum()
    }

    /// The queue and then its ancestors. In a cycle it does not end.
    pub(super) fn ancestry(&self, name: &QueueName) -> impl Iterator<Item = &Queue> {
        let parent = |queue: &&Queue| self.queues.get(queue.parent.as_ref()?);
        std::iter::successors(self.queues.get(name), parent)
    }

    pub(super) fn resize(&mut self, count: usize) -> Result<(), InputError> {
        if !(1..=MOST_NODES).contains(&count) {
            let cause = format!("there must be 1 to {MOST_NODES} nodes, not {count}");
            return Err(InputError::new(cause));
        }
        let node = |at| self.node(NodeName::new(format!("node-{at:05}")), self.pod_size);
        self.nodes = (0..count).map(node).collect();
        Ok(())
    }

    fn node(&self, name: NodeName, gpus: u64) -> (NodeName, Arc<Node>) {
        (name.clone(), Arc::new(Node { name, allocatable: self.amount(gpus), ..Node::default() }))
    }

    fn derive_nodes(&mut self, jobs: &Jobs, count: Option<usize>) -> Result<(), InputError> {
        if !(1..=MOST_GPUS_A_NODE).contains(&self.pod_size) {
            return Err(InputError::new(format!("a node must have 1 to {MOST_GPUS_A_NODE} GPUs")));
        }
        if let Some(count) = count {
            return self.resize(count);
        }
        let (gpus, what) = match jobs.cluster_size {
            Some(gpus) => (gpus, format!("the {gpus} processors in the trace's header")),
            None => (
                usual_demand(jobs),
                format!("the largest job, and for the demand {PERCENT_MET}% of the time"),
            ),
        };
        self.notes.push(format!("The number of nodes is derived: enough for {what}."));
        self.resize(gpus.div_ceil(self.pod_size) as usize).map_err(
            |InputError { cause, .. }| {
                InputError::new(format!(
                    "{cause}, which would be enough for {what}: set --nodes or --gpus-per-node"
                ))
            },
        )
    }

    /// Taints are dropped: a trace has no tolerations, and its jobs are what GPU nodes are for.
    fn take_nodes(&mut self, nodes: &[Located<Node>]) -> Result<(), InputError> {
        let resource = &self.resource;
        for node in nodes.iter().filter(|node| !node.cordoned) {
            let cause = match self.size_of(node) {
                0 => continue,
                _ if self.nodes.len() == MOST_NODES => {
                    format!("there are more than {MOST_NODES} nodes")
                }
                gpus @ ..=MOST_GPUS_A_NODE => {
                    self.nodes.extend([self.node(node.name.clone(), gpus)]);
                    continue;
                }
                _ => format!("{} has more than {MOST_GPUS_A_NODE} {resource}", node.name),
            };
            return Err(InputError::at(&node.origin, cause));
        }
        let Some(largest) = self.nodes.values().map(|node| self.size_of(node)).max() else {
            let cause = format!("no node that takes pods has any {resource}");
            return Err(InputError::at(&nodes[0].origin, cause));
        };
        self.pod_size = largest;
        if self.nodes.len() < nodes.len() {
            let count = nodes.len() - self.nodes.len();
            self.notes
                .push(format!("Nodes that are cordoned or have no GPU are left out: {count}."));
        }
        Ok(())
    }

    fn derive_queues(&mut self, jobs: &Jobs) {
        let mut work: BTreeMap<&QueueName, u128> = BTreeMap::new();
        for job in &jobs.all {
            *work.entry(&job.queue).or_default() += u128::from(job.gpus * job.duration);
        }
        let (all, gpus) = (work.values().sum::<u128>().max(1), u128::from(self.gpus()));
        for (name, work) in work {
            let guaranteed = self.amount((gpus * work / all) as u64);
            let queue = Queue { name: name.clone(), guaranteed, ..Queue::default() };
            self.queues.insert(name.clone(), queue);
        }
        self.notes.push(DERIVED_QUOTAS.into());
    }

    fn take_queues(&mut self, written: &[Located<Queue>], jobs: &Jobs) -> Result<(), InputError> {
        for queue in written {
            if let Some((resource, pool)) = queue.pools().find(|(it, _)| *it == self.resource) {
                let name = resource.in_pool(&pool);
                let cause = format!("{name} cannot be simulated, since a trace has no GPU models");
                return Err(InputError::at(&queue.origin, cause));
            }
            let gpus = |all| self.gpus_in(all).map(|gpus| self.amount(gpus)).unwrap_or_default();
            let taken = Queue {
                reserved: gpus(&queue.reserved),
                guaranteed: gpus(&queue.guaranteed),
                limit: gpus(&queue.limit),
                // A trace has no namespaces.
                namespaces: None,
                ..queue.value.clone()
            };
            self.queues.insert(queue.name.clone(), taken);
            if self.queues.len() > MOST_QUEUES {
                let cause = format!("there are more than {MOST_QUEUES} queues");
                return Err(InputError::at(&queue.origin, cause));
            }
        }
        if self.queues.values().all(|queue| queue.guaranteed.is_empty() && queue.limit.is_empty()) {
            self.notes.push(format!("No queue has a quota of {}.", self.resource));
        }
        let parents: BTreeSet<_> = self.queues.values().filter_map(|q| q.parent.clone()).collect();
        if jobs.all.iter().map(|job| &job.queue).chain(&parents).any(|q| *q == QueueName::DEFAULT) {
            self.queues.entry(QueueName::DEFAULT).or_default();
        }
        for Located { origin, value: Queue { name, parent, .. } } in written {
            if let Some(parent) = parent.as_ref().filter(|it| !self.queues.contains_key(it)) {
                let cause = format!("the parent of {name}, {parent}, is not in the manifests");
                return Err(InputError::at(origin, cause));
            }
            if self.ancestry(name).nth(self.queues.len()).is_some() {
                return Err(InputError::at(origin, format!("the parents of {name} form a cycle")));
            }
        }
        for job in &jobs.all {
            let problem = match self.queues.contains_key(&job.queue) {
                false => "is not in the manifests",
                true if parents.contains(&job.queue) => "has children, and jobs run only in leaves",
                true => continue,
            };
            return Err(InputError::at(
                &jobs.origin(job),
                format!("queue {} {problem}", job.queue),
            ));
        }
        Ok(())
    }
}

/// For how long there would be each amount of demand, if every job started when it was submitted.
fn demand(jobs: &Jobs, size: impl Fn(&Job) -> u64) -> BTreeMap<u64, u128> {
    let ends = jobs.all.iter().flat_map(|job| {
        [(job.submitted, size(job) as i64), (job.submitted + job.duration, -(size(job) as i64))]
    });
    let mut steps: Vec<_> = ends.collect();
    steps.sort_unstable();
    let (mut time_at, mut demand) = (BTreeMap::new(), 0);
    for ((from, step), (until, _)) in steps.iter().zip(&steps[1..]) {
        demand += step;
        if demand > 0 {
            *time_at.entry(demand as u64).or_default() += u128::from(until - from);
        }
    }
    time_at
}

/// How many GPUs would mostly be enough.
fn usual_demand(jobs: &Jobs) -> u64 {
    let time_at = demand(jobs, |job| job.gpus);
    let (all, mut met) = (time_at.values().sum::<u128>(), 0);
    let usual = time_at.into_iter().find(|(_, time)| {
        met += time;
        100 * met >= PERCENT_MET * all
    });
    jobs.all.iter().map(|job| job.gpus).fold(usual.map_or(0, |(gpus, _)| gpus), u64::max)
}
