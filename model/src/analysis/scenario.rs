//! From manifests to a scenario, in which every workload starts unplaced and arrives at any time.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::manifest::{Manifests, Reaction, Workload};
use quiesce_api::{POOL_LABELS, Quantity, ResourceName, Resources, RoleName};

use super::Rules;
use crate::scenario::{
    Arrival, Bounds, GangKind, GangSpec, MemberSpec, NodeSpec, OnEviction, Replacement, Scenario,
};
use crate::schedulers::drivers::simulation::max_retry;
use crate::schedulers::model::Granularity;
use crate::schedulers::node_filter;

/// Gangs, their members and nodes keep the order that they have in the manifests.
pub(super) fn of(name: &str, manifests: &Manifests, rules: Rules) -> Scenario {
    let (nodes, gangs) = match rules.scheduler.granularity() {
        Granularity::Workloads => whole_workloads(manifests, rules),
        Granularity::Pods => pods_on_nodes(manifests, rules),
    };
    let queues = rules.scheduler.scenario_queues(manifests);
    // A model decides in rounds, on whatever it has seen by then.
    let in_rounds = Bounds { lag: 0, ..Bounds::default() };
    let bounds = if rules == Rules::QUIESCE { Bounds::default() } else { in_rounds };
    Scenario { name: name.into(), nodes, queues, gangs, bounds, ..Scenario::default() }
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
fn whole_workloads(manifests: &Manifests, rules: Rules) -> (Vec<NodeSpec>, Vec<GangSpec>) {
    let mut node = NodeSpec { name: "quota".into(), ..NodeSpec::default() };
    let mut gangs = Vec::new();
    for workload in &manifests.workloads {
        let member =
            MemberSpec { count: 1, requests: workload.requests(), ..MemberSpec::default() };
        gangs.push(GangSpec { kind: GangKind::Labelled, members: vec![member], ..gang(workload) });
    }
    node.allocatable = rules.scheduler.guaranteed(manifests);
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
    let has_pools = manifests.queues.iter().any(|queue| queue.pools().next().is_some());
    let mut nodes = Vec::new();
    for node in &manifests.nodes {
        let mut room = node.allocatable.clone();
        room -= manifests.foreign.get(&node.name).unwrap_or(&Resources::NONE);
        let is_needed = |key: &str| {
            rules.scheduler.scenario_node_labels().contains(&key)
                || has_pools && POOL_LABELS.contains(&key)
        };
        let labels = node.labels.iter().filter(|(key, _)| domains.contains(key) || is_needed(key));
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

    let is_engine = rules == Rules::QUIESCE;
    let mut gangs = Vec::new();
    for workload in &manifests.workloads {
        let honoured = workload.roles.iter().map(|role| u64::from(role.min)).sum::<u64>()
            <= workload.min.into();
        let mut members: Vec<MemberSpec> = Vec::new();
        for (at, role) in workload.roles.iter().enumerate() {
            // A scenario knows only node selectors, so the nodes that suit the role get a label.
            let mut node_selector = BTreeMap::new();
            if is_engine && !manifests.nodes.iter().all(|node| node_filter::admits(node, &role.pod))
            {
                node_selector.insert(format!("suits-{}-{at}", gangs.len()), "true".to_owned());
                let suited = nodes
                    .iter_mut()
                    .zip(&manifests.nodes)
                    .filter(|(_, node)| node_filter::admits(node, &role.pod));
                for (spec, _) in suited {
                    spec.labels.extend(node_selector.clone());
                }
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
        if let Some(pod) = workload.roles.first().map(|role| &role.pod).filter(|_| is_engine) {
            gang.kind = if workload.undeclared { GangKind::Solo } else { GangKind::Group };
            gang.required_topology = pod.topology.required.as_ref().map(ToString::to_string);
            gang.preferred_topology = pod.topology.preferred.as_ref().map(ToString::to_string);
            (gang.never_evicts, gang.protected) = (pod.never_evicts, pod.protected);
        }
        gangs.push(gang);
    }
    (nodes, gangs)
}
