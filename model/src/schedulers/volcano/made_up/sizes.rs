//! The jobs that one group of queues gets.
//!
//! The rules compare sums of requests with a node's size, and with what a queue deserves, is
//! guaranteed and may use. Between two sizes at which none of those comparisons changes, the larger
//! stands for both.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::manifest::{Dialect, Located, Manifests, volcano};
use quiesce_api::{Constraints, Quantity, ResourceName, Resources, Toleration};

use super::contested::are_in_proportion;
use crate::schedulers::volcano::Volcano;
use crate::schedulers::volcano::config::{Plugin, Version};
use crate::schedulers::volcano::session::{Cluster, Phase, Task};
use crate::schedulers::volcano::setup::Setup;
use crate::schedulers::volcano::shares::{Share, TICKS};
use crate::schedulers::workload_sets::{WorkloadSet, made_up_workload};

pub(super) const MOST_IN_SMALL_JOB: u32 = 3;
/// The number of sets grows with the square of this.
pub(super) const MOST_NODE_SIZES: usize = 8;

/// Machines of one type differ a little in what they can allocate, so a size stands for all that
/// are up to a hundredth larger.
pub(super) fn node_sizes(all: impl Iterator<Item = u128>) -> BTreeSet<u128> {
    let mut sizes = Vec::from_iter(all.filter(|size| *size > 0));
    sizes.sort_unstable();
    sizes.dedup_by(|size, kept| *size <= *kept + *kept / 100);
    sizes.into_iter().collect()
}

/// A job of equal pods.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    replicas: u32,
    min: u32,
    size: u128,
}

/// What the jobs of one queue are compared with.
#[derive(Default)]
struct Thresholds {
    /// The size of each node that it may use.
    nodes: Vec<u128>,
    /// What it deserves when all queues of the group ask for everything.
    deserved: u128,
    /// That, its guarantee and its ceiling, and the same of its ancestors.
    quotas: BTreeSet<u128>,
}

/// A group of queues that contend for one resource.
pub(super) struct Contention<'a> {
    version: Version,
    queues: Vec<&'a Located<volcano::Queue>>,
    resource: &'a ResourceName,
    /// The largest node's amounts of what pods ask for. They take the same part of each.
    node: Resources,
    thresholds: Vec<Thresholds>,
    never_evicts: bool,
    /// The input, to put sets into.
    scratch: RefCell<Manifests>,
}

impl<'a> Contention<'a> {
    /// With pods that ask for the resource alone, and with pods that ask for others too where the
    /// capacity plugin makes that matter. It spares a queue that is short of any guarantee, and
    /// lets a queue reclaim by one resource while it is reclaimed from by another.
    pub fn all(
        manifests: &'a Manifests,
        version: Version,
        group: &[usize],
        resource: &'a ResourceName,
    ) -> Vec<Self> {
        let queues: Vec<_> = group.iter().map(|at| &manifests.volcano.queues[*at]).collect();
        let nodes = manifests.nodes.iter().map(|node| &node.allocatable);
        let Some(node) = nodes.max_by_key(|node| node.get(resource)) else { return Vec::new() };
        let part = |keeps: &dyn Fn(&ResourceName) -> bool| -> Resources {
            let kept = node.positive().filter(|(name, _)| *name == resource || keeps(name));
            kept.map(|(name, amount)| (name.clone(), amount)).collect()
        };
        let has_capacity = manifests.volcano.has_plugin("capacity");
        let is_guaranteed = |name: &ResourceName| {
            has_capacity && queues.iter().any(|queue| queue.guarantee.get(name) > Quantity::ZERO)
        };
        let is_promised = |name: &ResourceName| {
            let is_deserved = queues.iter().any(|queue| queue.deserved.get(name) > Quantity::ZERO);
            is_guaranteed(name)
                || (has_capacity
                    && is_deserved
                    && *name != ResourceName::PODS
                    && !are_in_proportion(manifests, name, resource))
        };
        let mut nodes = vec![part(&|_| false), part(&is_guaranteed), part(&is_promised)];
        nodes.dedup();
        let contention = |node| {
            let (queues, thresholds, scratch) =
                (queues.clone(), Vec::new(), manifests.clone().into());
            Self { version, queues, resource, node, thresholds, never_evicts: false, scratch }
                .measured()
        };
        nodes.into_iter().filter(|node| node.get(resource).0 > 0).filter_map(contention).collect()
    }

    fn measured(mut self) -> Option<Self> {
        let largest = self.largest();
        self.scratch.get_mut().workloads = largest;
        let setup = Setup::new(self.scratch.get_mut(), self.version).ok()?;
        let r = setup.resource_names.iter().position(|name| name == self.resource)?;
        let pods = (0..setup.jobs.len()).flat_map(|job| setup.pods(job));
        let cluster = Cluster {
            jobs: (0..setup.jobs.len()).map(|job| (job, Phase::Inqueue)).collect(),
            tasks: pods.map(|it| Task::pending(it.workload, it.role, it.index)).collect(),
            ..Cluster::default()
        };
        let shares = Share::of_every_queue(&setup, &cluster);
        let has_quotas = setup.config.has(Plugin::Proportion) || setup.config.has(Plugin::Capacity);
        let kinds = node_sizes(setup.nodes.iter().map(|node| node[r]));
        for job in &setup.jobs {
            let usable = setup.nodes.iter().zip(&job.roles[0].tolerated).filter(|(_, is)| **is);
            let sizes = usable.map(|(node, _)| node[r]);
            let nodes =
                sizes.filter_map(|size| kinds.range(..=size).next_back().copied()).collect();
            let deserved = |queue: usize| shares[queue].deserved[r] / TICKS;
            let quotas = setup.queues[job.queue].lineage.iter().flat_map(|queue| {
                let settings = &setup.queues[*queue];
                [deserved(*queue), settings.guarantee[r], settings.ceiling[r]]
            });
            let binds = |quota: &u128| has_quotas && (1..setup.total[r]).contains(quota);
            let deserved = if has_quotas { deserved(job.queue) } else { 0 };
            self.thresholds.push(Thresholds {
                nodes,
                deserved,
                quotas: quotas.filter(binds).collect(),
            });
        }
        self.never_evicts = setup.never_evicts();
        Some(self)
    }

    /// Whether even the [largest](Self::largest) jobs are sure to evict nothing.
    pub fn never_evicts(&self) -> bool {
        self.never_evicts
    }

    /// Elastic jobs that ask for more than any others. In one queue they differ in priority.
    pub fn largest(&self) -> WorkloadSet {
        let replicas = (self.scratch.borrow().nodes.len() as u32 + 1).max(MOST_IN_SMALL_JOB + 1);
        let shape = Shape { replicas, min: 1, size: self.node.get(self.resource).0 };
        self.set(&vec![shape; self.queues.len()], self.is_one_queue())
    }

    pub fn model(&self, set: &WorkloadSet) -> Option<Volcano> {
        let mut manifests = self.scratch.borrow_mut();
        manifests.workloads.clone_from(set);
        Some(Volcano(Setup::new(&manifests, self.version).ok()?.without_spare_nodes()))
    }

    /// Two small jobs.
    pub fn small_pairs(&self) -> Vec<WorkloadSet> {
        self.pairs(|a, b| a.replicas.max(b.replicas) <= MOST_IN_SMALL_JOB)
    }

    /// Two jobs, of which at least one spans more nodes than a small one can.
    pub fn wide_pairs(&self) -> Vec<WorkloadSet> {
        self.pairs(|a, b| a.replicas.max(b.replicas) > MOST_IN_SMALL_JOB)
    }

    fn pairs(&self, picks: impl Fn(&Shape, &Shape) -> bool) -> Vec<WorkloadSet> {
        let shapes = |at| [self.small_shapes(at), self.wide_shapes(at)].concat();
        let (firsts, seconds) = (shapes(0), shapes(1));
        let crossed = firsts.iter().flat_map(|a| seconds.iter().map(move |b| (*a, *b)));
        let against_firsts = firsts.iter().filter_map(|a| Some((*a, self.thin_gang(1, a)?)));
        let against_seconds = seconds.iter().filter_map(|b| Some((self.thin_gang(0, b)?, *b)));
        let mut pairs = Vec::new();
        for (a, b) in crossed.chain(against_firsts).chain(against_seconds) {
            if picks(&a, &b) {
                if !self.is_one_queue() || a <= b {
                    pairs.push(([a, b], false));
                }
                if self.is_one_queue() {
                    pairs.push(([a, b], true));
                }
            }
        }
        pairs.sort_by_key(|([a, b], _)| a.replicas + b.replicas);
        pairs.iter().map(|(shapes, is_ranked)| self.set(shapes, *is_ranked)).collect()
    }

    /// In each of three queues a single pod, a gang of all that the queue deserves, or a job of one
    /// pod more. All pods take a node, or all take as much of one as their queue deserves.
    pub fn triples(&self) -> Vec<WorkloadSet> {
        let shapes = |thresholds: &Thresholds, is_capped: bool| {
            let Some(node) = thresholds.nodes.iter().copied().max() else { return BTreeSet::new() };
            let size = if is_capped && thresholds.deserved > 0 {
                node.min(thresholds.deserved)
            } else {
                node
            };
            let within = (thresholds.deserved / size).min(thresholds.nodes.len() as u128) as u32;
            let shapes = [(1, 1), (within, within), (within + 1, 1), (within + 1, within + 1)];
            let shapes = shapes.into_iter().filter(|(replicas, _)| *replicas > 0);
            shapes.map(|(replicas, min)| Shape { replicas, min, size }).collect()
        };
        let mut triples = BTreeSet::new();
        for is_capped in [false, true] {
            let [a, b, c] = [0, 1, 2].map(|at| shapes(&self.thresholds[at], is_capped));
            for (a, b) in a.iter().flat_map(|a| b.iter().map(move |b| (*a, *b))) {
                triples
                    .extend(c.iter().map(|c| (a.replicas + b.replicas + c.replicas, [a, b, *c])));
            }
        }
        triples.iter().map(|(_, shapes)| self.set(shapes, false)).collect()
    }

    /// The largest sizes of which one, two and three pods fit a node or a quota; the largest that
    /// fits beside a third of a node; and what another queue deserves of a node, and leaves of it.
    fn small_shapes(&self, at: usize) -> Vec<Shape> {
        let Thresholds { nodes, quotas, .. } = &self.thresholds[at];
        let node = nodes.iter().copied().max().unwrap_or(0);
        let parts = |whole: &u128| [*whole, whole / 2, whole / 3];
        let kinds = BTreeSet::from_iter(nodes).into_iter().rev().take(MOST_NODE_SIZES);
        let mut sizes: BTreeSet<_> = kinds.chain(quotas).flat_map(parts).collect();
        let others =
            self.thresholds.iter().map(|thresholds| thresholds.deserved).filter(|it| *it < node);
        sizes.extend(others.flat_map(|other| [other, node - other]).chain([node - node / 3]));
        sizes.retain(|size| (1..=node).contains(size));
        let counts =
            (1..=MOST_IN_SMALL_JOB).flat_map(|replicas| [(replicas, 1), (replicas, replicas)]);
        let shapes = self.rounded(&sizes).into_iter().flat_map(|size| {
            counts.clone().map(move |(replicas, min)| Shape { replicas, min, size })
        });
        Vec::from_iter(BTreeSet::from_iter(shapes))
    }

    /// Pods of which a node holds one: the largest, the smallest, and the largest that stay within a
    /// quota on all nodes. There are as many as nodes, or as stay within a quota, or one more.
    fn wide_shapes(&self, at: usize) -> Vec<Shape> {
        let Thresholds { nodes, quotas, .. } = &self.thresholds[at];
        let node = nodes.iter().copied().max().unwrap_or(0);
        let unit = self.unit(node);
        let least = (node / 2 + 1).next_multiple_of(unit);
        let spread = quotas.iter().map(|quota| quota / nodes.len().max(1) as u128 / unit * unit);
        let mut shapes = BTreeSet::new();
        for size in spread.chain([least, node]).filter(|size| (least..=node).contains(size)) {
            let room = nodes.iter().filter(|node| **node >= size).count() as u128;
            let counts = quotas.iter().flat_map(|quota| [quota / size, quota / size + 1]);
            let counts = counts.chain([room]).filter(|it| *it <= room).map(|it| it as u32);
            for replicas in counts.filter(|replicas| *replicas > MOST_IN_SMALL_JOB) {
                shapes.extend([1, replicas].map(|min| Shape { replicas, min, size }));
            }
        }
        shapes.into_iter().collect()
    }

    /// A gang within what its queue deserves, with a pod for each of a wide rival's. However small
    /// they are, each reclaims on a node of its own, since only nodes with victims are looked at.
    fn thin_gang(&self, at: usize, rival: &Shape) -> Option<Shape> {
        let (Thresholds { nodes, deserved, .. }, replicas) = (&self.thresholds[at], rival.replicas);
        let (node, size) = (nodes.iter().copied().max()?, deserved / u128::from(replicas));
        let size = if size < self.unit(node) { size } else { size - size % self.unit(node) };
        let is_new = replicas > MOST_IN_SMALL_JOB && (1..=node / 2).contains(&size);
        (is_new && !self.is_one_queue()).then_some(Shape { replicas, min: replicas, size })
    }

    /// The step between the sizes of a wide job's pods.
    fn unit(&self, node: u128) -> u128 {
        if *self.resource == ResourceName::CPU && node >= 2000 { 500 } else { 1 }
    }

    /// Whole processors where those compare the same. A node's size stays as it is.
    fn rounded(&self, sizes: &BTreeSet<u128>) -> Vec<u128> {
        let units: &[u128] = if *self.resource == ResourceName::CPU { &[1000, 100] } else { &[] };
        let round = |(size, below): (&u128, &u128)| {
            let mut rounder = units.iter().map(|unit| size / unit * unit);
            rounder.find(|it| it > below && Some(size) != sizes.last()).unwrap_or(*size)
        };
        sizes.iter().zip([0].iter().chain(sizes)).map(round).collect()
    }

    fn is_one_queue(&self) -> bool {
        self.queues[0].name == self.queues[1].name
    }

    /// A job for each queue. If they are ranked, the later has the higher priority.
    fn set(&self, shapes: &[Shape], is_ranked: bool) -> WorkloadSet {
        let job = |((queue, shape), rank): ((&&Located<volcano::Queue>, &Shape), i32)| {
            let whole = self.node.get(self.resource).0;
            let part = |(name, amount): (&ResourceName, Quantity)| {
                (name.clone(), Quantity((amount.0.saturating_mul(shape.size) / whole).max(1)))
            };
            let (name, priority) = (queue.origin.of(&queue.name), rank * i32::from(is_ranked));
            let requests = self.node.iter().map(part).collect();
            let mut job =
                made_up_workload(name, Dialect::Volcano, priority, shape.replicas, requests);
            // A taint keeps out only those who do not mean to go there.
            let tolerations = vec![Toleration::default()];
            job.roles[0].pod.constraints =
                Arc::new(Constraints { tolerations, ..Constraints::default() });
            (job.min, job.awaits_admission) = (shape.min, true);
            job.min_resources = Some(job.minimum_requests());
            job
        };
        self.queues.iter().zip(shapes).zip(0..).map(job).collect()
    }
}
