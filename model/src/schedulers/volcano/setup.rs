//! What a session needs to know of the manifests.

use std::collections::BTreeSet;
use std::ops::Range;

use quiesce_api::manifest::{self, Located, ManifestError, Manifests, Origin, Reaction, Workload};
use quiesce_api::{ResourceName, Resources};

use super::config::{Config, Hook, Plugin, Version};
use super::session::Task;
use super::{node_groups, queues};
use crate::schedulers::choices::Truncation;
use crate::schedulers::drivers::simulation;
use crate::schedulers::model::PodIndex;
use crate::schedulers::node_filter;

/// An amount for each resource of the input, by position.
pub(super) type Amounts = Vec<u128>;

/// Every [`Amounts`] starts with pod slots, processor time and memory. Volcano calls the others
/// scalars, and treats them differently when a queue does not name them.
pub(super) const PODS: usize = 0;
pub(super) const CPU: usize = 1;
pub(super) const MEMORY: usize = 2;

/// A queue's settings.
#[derive(Clone, Debug)]
pub(super) struct Queue {
    pub weight: u128,
    pub priority: i32,
    pub reclaimable: bool,
    pub open: bool,
    pub guarantee: Amounts,
    pub deserved: Amounts,
    /// Its capability, less what other queues are guaranteed.
    pub ceiling: Amounts,
    /// In capacity's hierarchy, the queues from `root` down to this one. Otherwise itself.
    pub lineage: Vec<usize>,
    pub is_parent: bool,
    /// Its path in drf's hierarchy, with the weights in thousandths.
    pub drf_path: Vec<(quiesce_api::Text, u64)>,
}

/// A PodGroup.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Job {
    pub queue: usize,
    pub priority: i32,
    pub min: usize,
    pub min_resources: Option<Amounts>,
    pub awaits_admission: bool,
    pub comes_back: bool,
    /// It fails at this restart.
    pub max_retry: Option<u16>,
    /// The sla plugin has a waiting time for it.
    pub has_waiting_time: bool,
    /// The resourcequota plugin may refuse it.
    pub has_resource_quota: bool,
    pub roles: Vec<Role>,
}

/// The pods of a job that are made from one template.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Role {
    pub replicas: u32,
    pub min: usize,
    pub priority: i32,
    pub requests: Amounts,
    /// For each node, whether the plugins let these pods in, as far as that depends on the node.
    pub tolerated: Vec<bool>,
    pub preemptable: bool,
    pub critical: bool,
    pub never_evicts: bool,
    /// The cdp plugin may protect them.
    pub has_cooldown: bool,
    /// The pdb plugin may protect them.
    pub has_budget: bool,
    pub on_eviction: Reaction,
}

/// What does not change while the cluster is explored.
#[derive(Clone, Debug)]
pub(super) struct Setup {
    pub config: Config,
    /// Those that have jobs, and then their ancestors.
    pub queues: Vec<Queue>,
    pub jobs: Vec<Job>,
    pub nodes: Vec<Amounts>,
    pub total: Amounts,
    /// What each of the amounts is of.
    pub resource_names: Vec<ResourceName>,
    /// Some job names its own waiting time, so jobs need not be due in order of age.
    pub has_own_waiting_times: bool,
    /// The task-topology plugin may put the roles of a job in any order.
    pub has_task_topology: bool,
    /// Without one, `allocate` may choose any node.
    pub scoring: Option<NodeScoring>,
    pub symmetry: super::symmetry::Symmetry,
    /// The ages of jobs are forgotten, and any job may win a tie.
    pub is_ageless: bool,
    pub truncation: Truncation,
}

/// The two extremes of what scores make of nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NodeScoring {
    Pack,
    Spread,
}

impl Job {
    pub fn size(&self) -> usize {
        self.roles.iter().map(|role| role.replicas as usize).sum()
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
    /// The manifests must be complete: with a configuration, and a queue for every workload.
    pub fn new(manifests: &Manifests, version: Version) -> Result<Self, ManifestError> {
        let missing = || Origin::file("the input").error("Volcano's configuration is missing");
        let written = manifests.volcano.config.as_ref().ok_or_else(missing)?;
        let config = Config::new(written, version, &mut Vec::new())?;
        let names = resources(manifests);
        let amounts = |given: &Resources| amounts(&names, given);
        let total = amounts(&manifests.nodes.iter().map(|node| &node.allocatable).sum());

        let all = manifests.volcano.queues.iter().map(|queue| &queue.value);
        let busy: Vec<_> = all
            .filter(|queue| manifests.workloads.iter().any(|it| it.queue == queue.name))
            .collect();
        let has_predicates = config.asks(Hook::Predicate, Plugin::Predicates);
        let job = |workload: &Located<Workload>| {
            let queue = busy.iter().position(|queue| queue.name == workload.queue);
            let queue = queue.ok_or_else(|| workload.origin.error("its Queue is missing"))?;
            let grouped = node_groups::admitting(manifests, &config, busy[queue], workload);
            let role = |role: &manifest::Role| {
                let admits = |(node, grouped): (&Located<_>, &bool)| {
                    *grouped && (!has_predicates || node_filter::admits(node, &role.pod))
                };
                Role {
                    replicas: role.replicas,
                    min: role.min as usize,
                    priority: role.pod.priority,
                    requests: amounts(&role.pod.requests),
                    tolerated: manifests.nodes.iter().zip(&grouped).map(admits).collect(),
                    preemptable: role.preemptable,
                    critical: role.critical,
                    never_evicts: role.pod.never_evicts,
                    has_cooldown: role.has_cooldown && config.has(Plugin::Cdp),
                    // The plugin also spares pods without labels, and only a bare one can have none.
                    has_budget: (role.has_budget || !workload.comes_back)
                        && config.has(Plugin::Pdb),
                    on_eviction: role.on_eviction,
                }
            };
            Ok(Job {
                queue,
                priority: workload.priority,
                min: workload.min as usize,
                min_resources: workload.min_resources.as_ref().map(amounts),
                awaits_admission: workload.awaits_admission,
                comes_back: workload.comes_back,
                max_retry: simulation::max_retry(workload),
                has_waiting_time: config.has(Plugin::Sla)
                    && (config.has_waiting_time || workload.has_waiting_time),
                has_resource_quota: workload.has_resource_quota
                    && config.asks(Hook::JobEnqueued, Plugin::ResourceQuota),
                roles: workload.roles.iter().map(role).collect(),
            })
        };
        let jobs: Vec<_> =
            manifests.workloads.iter().map(job).collect::<Result<_, ManifestError>>()?;
        let room = manifests.nodes.iter().map(|node| {
            let mut room = node.allocatable.clone();
            room -= manifests.foreign.get(&node.name).unwrap_or(&Resources::NONE);
            amounts(&room)
        });
        let setup = Self {
            queues: queues::of(&manifests.volcano, &config, &busy, &names, &total),
            nodes: room.collect(),
            has_own_waiting_times: config.has(Plugin::Sla)
                && manifests.workloads.iter().any(|workload| workload.has_waiting_time),
            has_task_topology: config.asks(Hook::TaskOrder, Plugin::TaskTopology)
                && jobs.iter().any(|job| job.roles.len() > 1),
            config,
            jobs,
            total,
            resource_names: names,
            scoring: None,
            symmetry: Default::default(),
            is_ageless: false,
            truncation: Truncation::default(),
        };
        Ok(setup.with_symmetry())
    }

    pub fn role(&self, task: &Task) -> &Role {
        &self.jobs[task.job].roles[task.role]
    }

    pub fn pods(&self, workload: usize) -> impl Iterator<Item = PodIndex> {
        self.jobs[workload].roles.iter().enumerate().flat_map(move |(role, spec)| {
            (0..spec.replicas).map(move |index| PodIndex { workload, role, index })
        })
    }

    pub fn roles(&self) -> impl Iterator<Item = &Role> + Clone {
        self.jobs.iter().flat_map(|job| &job.roles)
    }

    pub fn resources(&self) -> Range<usize> {
        0..self.total.len()
    }
}

pub(super) fn amounts(names: &[ResourceName], given: &Resources) -> Amounts {
    names.iter().map(|name| given.get(name).0).collect()
}

/// The resources that any workload asks for or any queue is promised.
fn resources(manifests: &Manifests) -> Vec<ResourceName> {
    let first = [ResourceName::PODS, ResourceName::CPU, ResourceName::MEMORY];
    let promised =
        manifests.volcano.queues.iter().flat_map(|queue| [&queue.guarantee, &queue.deserved]);
    let asked = manifests.workloads.iter().flat_map(|workload| {
        workload.roles.iter().map(|role| &role.pod.requests).chain(&workload.min_resources)
    });
    let named = promised.chain(asked).flat_map(Resources::positive).map(|(name, _)| name.clone());
    let others: BTreeSet<_> = named.filter(|name| !first.contains(name)).collect();
    first.into_iter().chain(others).collect()
}
