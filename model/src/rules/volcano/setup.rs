//! From manifests to what a session needs to know.

use std::collections::BTreeSet;

use quiesce_api::manifest::{Located, ManifestError, Manifests, Origin, Workload};
use quiesce_api::{ResourceName, Resources};

use super::config::{Config, Version};
use super::session::{Amounts, Job, Queue, Role, Setup};
use crate::rules::choices::Overflow;
use crate::rules::placement;

impl Setup {
    /// The manifests must be complete: with a configuration, and a queue for every workload.
    pub(super) fn new(manifests: &Manifests, version: Version) -> Result<Self, ManifestError> {
        let missing = || Origin::file("the input").error("Volcano's configuration is missing");
        let config = Config::new(
            manifests.volcano.config.as_ref().ok_or_else(missing)?,
            version,
            &mut Vec::new(),
        )?;
        let resources = resources(manifests);
        let amounts =
            |given: &Resources| resources.iter().map(|name| given.get(name).0).collect::<Amounts>();

        // An idle queue matters only by its guarantee.
        let all = &manifests.volcano.queues;
        let is_busy = |name| manifests.workloads.iter().any(|workload| workload.queue == name);
        let busy: Vec<_> = all.iter().filter(|queue| is_busy(queue.name.clone())).collect();
        let queues = busy.iter().map(|queue| Queue {
            weight: queue.weight.into(),
            priority: queue.priority,
            reclaimable: queue.reclaimable,
            open: queue.open,
            guarantee: amounts(&queue.guarantee),
            deserved: amounts(&queue.deserved),
            capability: resources
                .iter()
                .map(|name| Some(queue.capability.named(name)?.0))
                .collect(),
        });
        let job = |workload: &Located<Workload>| {
            let queue = busy.iter().position(|queue| queue.name == workload.queue);
            let roles = workload.roles.iter().map(|role| Role {
                replicas: role.replicas,
                min: role.min as usize,
                priority: role.pod.priority,
                requests: amounts(&role.pod.requests),
                tolerated: manifests
                    .nodes
                    .iter()
                    .map(|node| placement::admits(node, &role.pod))
                    .collect(),
                preemptable: role.preemptable,
                critical: role.critical,
                never_evicts: role.pod.never_evicts,
            });
            Ok(Job {
                queue: queue.ok_or_else(|| workload.origin.error("its Queue is missing"))?,
                priority: workload.priority,
                min: workload.min as usize,
                min_resources: workload.min_resources.as_ref().map(amounts),
                awaits_admission: workload.awaits_admission,
                roles: roles.collect(),
            })
        };
        let room = manifests.nodes.iter().map(|node| {
            let mut room = node.allocatable.clone();
            room -= manifests.foreign.get(&node.name).unwrap_or(&Resources::NONE);
            amounts(&room)
        });
        Ok(Self {
            config,
            queues: queues.collect(),
            jobs: manifests.workloads.iter().map(job).collect::<Result<_, ManifestError>>()?,
            nodes: room.collect(),
            total: amounts(&manifests.nodes.iter().map(|node| &node.allocatable).sum()),
            promised: amounts(&all.iter().map(|queue| &queue.guarantee).sum()),
            leaning: None,
            names_all: false,
            overflow: Overflow::default(),
        })
    }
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
