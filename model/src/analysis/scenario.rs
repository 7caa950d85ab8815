//! From manifests to a scenario, in which every workload starts unplaced and arrives at any time.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::manifest::{Manifests, Reaction, Workload, volcano};
use quiesce_api::{Quantity, Queue, ResourceName, Resources, RoleName};

use super::name::Rules;
use super::{guarantees, placement, timing};
use crate::scenario::{
    Arrival, Bounds, GangKind, GangSpec, MemberSpec, NodeSpec, OnEviction, Replacement, Scenario,
};

/// Gangs, their members and nodes keep the order that they have in the manifests.
pub(super) fn of(name: &str, manifests: &Manifests, rules: Rules) -> Scenario {
    let (nodes, gangs) = if rules == Rules::Kueue0_19 {
        whole_workloads(manifests)
    } else {
        pods_on_nodes(manifests, rules)
    };
    let queues = match rules {
        Rules::Quiesce => manifests.queues.iter().map(|queue| queue.value.clone()).collect(),
        Rules::Kueue0_19 => Vec::new(),
        _ => volcano_queues(manifests),
    };
    // They decide in rounds, on whatever they have seen by then.
    let bounds = match rules {
        Rules::Quiesce => Bounds::default(),
        _ => Bounds { lag: 0, batching: true, ..Bounds::default() },
    };
    Scenario { name: name.into(), nodes, queues, gangs, bounds, ..Scenario::default() }
}

/// The rules take their queues from the manifests. These are for a replay, and one of them stands
/// for what all idle queues are guaranteed.
fn volcano_queues(manifests: &Manifests) -> Vec<Queue> {
    let volcano = &manifests.volcano;
    if volcano.has_hierarchy("capacity") || volcano.has_hierarchy("nodegroup") {
        return volcano_tree(manifests);
    }
    let is_busy = |queue: &Queue| manifests.workloads.iter().any(|it| it.queue == queue.name);
    let flat = |queue: Queue| Queue { parent: None, closed: false, ..queue };
    let all = manifests.volcano.queues.iter().map(|queue| flat(queue.served()));
    let (mut queues, idle): (Vec<_>, Vec<_>) = all.partition(is_busy);
    if let Some(first) = idle.iter().find(|queue| !queue.reserved.is_empty()) {
        let reserved: Resources = idle.iter().map(|queue| &queue.reserved).sum();
        let (name, guaranteed) = (first.name.clone(), reserved.clone());
        queues.push(Queue { name, reserved, guaranteed, ..Queue::default() });
    }
    queues
}

/// The busy queues, those that are guaranteed something, and all above them. A replay gives
/// them their parents.
fn volcano_tree(manifests: &Manifests) -> Vec<Queue> {
    let volcano = &manifests.volcano;
    let matters = |queue: &&volcano::Queue| {
        !queue.guarantee.is_empty() || manifests.workloads.iter().any(|it| it.queue == queue.name)
    };
    let all = || volcano.queues.iter().map(|queue| &queue.value);
    let kept: BTreeSet<_> =
        all().filter(matters).flat_map(|it| volcano.lineage(it)).map(|it| &it.name).collect();
    let root = volcano.root.as_ref();
    let root = root.filter(|root| !root.capability.is_empty() || root.affinity.is_some());
    let below = all().filter(|queue| kept.contains(&queue.name));
    let flat = |queue: &volcano::Queue| Queue { parent: None, closed: false, ..queue.served() };
    root.map(|root| &root.value).into_iter().chain(below).map(flat).collect()
}

/// At which restart a workload fails. One that may restart for as many laps as make a loop steady
/// counts as restarting for ever.
pub(super) fn max_retry(workload: &Workload) -> Option<u16> {
    let restarts = workload.roles.iter().any(|role| role.on_eviction != Reaction::ReplacePod);
    u16::try_from(workload.retries)
        .ok()
        .filter(|most| restarts && usize::from(*most) < timing::LAPS)
}

fn on_eviction(reaction: Reaction) -> OnEviction {
    match reaction {
        Reaction::ReplacePod => OnEviction::ReplacePod,
        Reaction::RestartRole => OnEviction::RestartRole,
        Reaction::RestartJob => OnEviction::RestartGang,
        Reaction::EndJob => OnEviction::EndGang,
    }
}

fn gang(workload: &Workload) -> GangSpec {
    GangSpec {
        name: workload.name.clone(),
        queue: Some(workload.queue.clone()),
        priority: workload.priority,
        arrives: Arrival::AnyTime,
        namesakes: true,
        ..GangSpec::default()
    }
}

/// Each workload is one pod, on a node that stands for all of the quota.
fn whole_workloads(manifests: &Manifests) -> (Vec<NodeSpec>, Vec<GangSpec>) {
    let mut node = NodeSpec { name: "quota".into(), ..NodeSpec::default() };
    let mut gangs = Vec::new();
    for workload in &manifests.workloads {
        let member =
            MemberSpec { count: 1, requests: workload.requests(), ..MemberSpec::default() };
        gangs.push(GangSpec { kind: GangKind::Labelled, members: vec![member], ..gang(workload) });
    }
    node.allocatable = guarantees::quota(manifests);
    node.allocatable.set(
        &ResourceName::PODS,
        Quantity(manifests.workloads.iter().map(|w| u128::from(w.size())).sum()),
    );
    (vec![node], gangs)
}

fn pods_on_nodes(manifests: &Manifests, rules: Rules) -> (Vec<NodeSpec>, Vec<GangSpec>) {
    let roles = || manifests.workloads.iter().flat_map(|workload| &workload.roles);
    let domains: BTreeSet<_> = roles()
        .flat_map(|role| [&role.pod.topology.required, &role.pod.topology.preferred])
        .flatten()
        .collect();
    let asked: BTreeSet<&ResourceName> =
        roles().flat_map(|role| role.pod.requests.positive()).map(|(name, _)| name).collect();
    let mut nodes = Vec::new();
    for node in &manifests.nodes {
        let mut room = node.allocatable.clone();
        room -= manifests.foreign.get(&node.name).unwrap_or(&Resources::NONE);
        let is_group = |key: &str| rules != Rules::Quiesce && key == volcano::NODE_GROUP;
        let labels = node.labels.iter().filter(|(key, _)| domains.contains(key) || is_group(key));
        nodes.push(NodeSpec {
            name: node.name.clone(),
            allocatable: room
                .iter()
                .filter(|(name, _)| asked.contains(name))
                .map(|(name, amount)| (name.clone(), amount))
                .collect(),
            labels: labels.map(|(key, value)| (key.to_string(), value.to_string())).collect(),
            ..NodeSpec::default()
        });
    }

    let ours = rules == Rules::Quiesce;
    let mut gangs = Vec::new();
    for workload in &manifests.workloads {
        let honoured = workload.roles.iter().map(|role| u64::from(role.min)).sum::<u64>()
            <= workload.min.into();
        let mut members: Vec<MemberSpec> = Vec::new();
        for (at, role) in workload.roles.iter().enumerate() {
            // A scenario knows only node selectors, so the nodes that suit the role get a label.
            let mut node_selector = BTreeMap::new();
            if ours && !manifests.nodes.iter().all(|node| placement::admits(node, &role.pod)) {
                node_selector.insert(format!("suits-{}-{at}", gangs.len()), "true".to_owned());
                let suited = nodes
                    .iter_mut()
                    .zip(&manifests.nodes)
                    .filter(|(_, node)| placement::admits(node, &role.pod));
                suited.for_each(|(spec, _)| spec.labels.extend(node_selector.clone()));
            }
            let taken = members.iter().any(|members| members.role == role.name);
            members.push(MemberSpec {
                role: if taken {
                    RoleName::new(format!("{}~{at}", role.name))
                } else {
                    role.name.clone()
                },
                count: role.replicas,
                requests: role.pod.requests.clone(),
                min: if honoured { role.min } else { 0 },
                node_selector,
                on_eviction: on_eviction(role.on_eviction),
                ..MemberSpec::default()
            });
        }
        let mut gang = GangSpec {
            min: Some(workload.min),
            members,
            awaits_admission: workload.awaits_admission,
            min_resources: workload.min_resources.clone().unwrap_or_default(),
            replaces: if workload.comes_back { Replacement::AfterExit } else { Replacement::Never },
            max_retry: max_retry(workload),
            ..gang(workload)
        };
        if let Some(pod) = workload.roles.first().map(|role| &role.pod).filter(|_| ours) {
            gang.kind = if workload.undeclared { GangKind::Solo } else { GangKind::Group };
            gang.required_topology = pod.topology.required.as_ref().map(ToString::to_string);
            gang.preferred_topology = pod.topology.preferred.as_ref().map(ToString::to_string);
            (gang.never_evicts, gang.protected) = (pod.never_evicts, pod.protected);
        }
        gangs.push(gang);
    }
    (nodes, gangs)
}
