//! A cache as the `Question` of `model/proof/Oracle.lean`, in which everything is a number.

use std::collections::BTreeSet;

use quiesce_api::{
    Action, Budget, GangId, HostPort, Node, Phase, Place, Pod, PodTerm, Pool, Quantity, Queue,
    QueueName, ResourceName, Resources, RoleName, Selector, Text, Uid,
};
use serde_json::{Value, json};

use crate::spec::cache::Cache;
use crate::spec::cache::pod::{CachedPod, Horizon};
use crate::spec::gang::Gang;
use crate::spec::placement::capacity::suits;
use crate::spec::queue::tree::is_fallback;
use crate::spec::standing::Round;
use crate::spec::unit::Unit;

pub(super) const RESOURCES: [ResourceName; 2] = [ResourceName::CPU, ResourceName::MEMORY];
pub(super) const ROLES: [&str; 2] = ["leader", "worker"];

/// The number in a sampled name. That of `default` is 0.
fn number(name: &str) -> u64 {
    name.trim_matches(|it: char| !it.is_ascii_digit()).parse().unwrap_or(0)
}

pub(super) fn uid(uid: &Uid) -> u64 {
    number(uid.as_str())
}

fn amounts(resources: &Resources) -> Value {
    json!(RESOURCES.map(|name| resources.get(&name).0))
}

fn pool_number(cache: &Cache, pool: &Pool) -> Option<usize> {
    cache.all_pools().position(|it| it == *pool)
}

fn in_pools(cache: &Cache, amounts: &Resources) -> Value {
    let part = |(name, amount): (&ResourceName, Quantity)| {
        let (resource, pool) = name.split_pool()?;
        let resource = RESOURCES.iter().position(|it| *it == resource);
        Some(json!({"resource": resource, "pool": pool_number(cache, &pool), "amount": amount.0}))
    };
    amounts.iter().filter_map(part).collect()
}

fn queue(cache: &Cache, queue: &Queue) -> Value {
    let limit = |(at, name)| Some((at, queue.limit.named(name)?.0));
    json!({
        "name": number(queue.name.as_str()),
        "parent": queue.parent.as_ref().map(|parent| number(parent.as_str())),
        "weight": queue.weight,
        "reserved": amounts(&queue.reserved),
        "guaranteed": amounts(&queue.guaranteed),
        "limit": RESOURCES.iter().enumerate().filter_map(limit).collect::<Vec<_>>(),
        "guaranteedInPools": in_pools(cache, &queue.guaranteed),
        "limitInPools": in_pools(cache, &queue.limit),
        "reclaimable": queue.reclaimable,
        "closed": queue.closed,
    })
}

/// Lean's shapes: each of the gang's, with a pool. A solo gang's pooled ones come once for each.
fn shapes(cache: &Cache, gang: &Gang) -> Vec<(usize, usize)> {
    let in_pools = |at: usize| {
        let repeats = gang.solo && cache.is_pooled(gang.id, &gang.shapes[at].0.requests);
        (0..if repeats { cache.all_pools().count() } else { 1 }).map(move |pool| (at, pool))
    };
    (0..gang.shapes.len()).flat_map(in_pools).collect()
}

fn shape_of(cache: &Cache, gang: &Gang, cached: &CachedPod) -> Option<usize> {
    let pool = cache.pool_of(cached).filter(|_| gang.solo).unwrap_or_default();
    let its =
        (gang.shapes.iter().position(|it| it.0.fits(&cached.pod))?, pool_number(cache, &pool)?);
    shapes(cache, gang).iter().position(|it| *it == its)
}

fn gang(cache: &Cache, gang: &Gang) -> Value {
    let mut encoded = Vec::new();
    for (at, pool) in shapes(cache, gang) {
        let (shape, slots) = gang.shapes[at];
        let succeeded = gang.succeeded().filter(|other| *other == at).count();
        encoded.push(json!({
            "requests": amounts(&shape.requests),
            "slots": slots.declared - succeeded,
            "succeeded": if pool == 0 { succeeded } else { 0 },
            "pool": pool,
            "role": ROLES.iter().position(|role| *role == shape.role.as_str()),
        }));
    }
    let role_min = |role| gang.group?.role_min.get(&RoleName::new(role)).copied();
    json!([number(gang.queue.as_str()), {
        "path": [],
        "priority": gang.priority,
        "age": gang.age,
        "solo": gang.solo,
        "min": gang.min,
        "roleMins": ROLES.map(|role| role_min(role).unwrap_or(0)),
        "minResources": amounts(gang.group.map_or(&Resources::NONE, |it| &it.min_resources)),
        "shapes": encoded,
    }])
}

/// Each sampled requirement asks for one value.
fn selector(namespace: Option<&str>, selector: &Selector) -> Value {
    let labels = selector.0.iter().map(|requirement| requirement.values[0].as_str());
    namespace.into_iter().chain(labels).map(number).collect()
}

fn traits(pod: &Pod) -> Value {
    let port = |port: &HostPort| {
        let address = port.address.as_deref().map(number);
        json!({"number": port.port, "protocol": number(&port.protocol), "address": address})
    };
    let term = |term: &PodTerm| {
        let namespace = term.namespace_selector.is_none().then(|| term.namespaces[0].as_str());
        json!({
            "selector": term.selector.as_ref().map(|it| selector(namespace, it)),
            "topologyKey": number(&term.topology_key),
        })
    };
    let labels = pod.labels.values().map(Text::as_str).chain([pod.name.namespace()]);
    json!({
        "labels": labels.map(number).collect::<Value>(),
        "ports": pod.constraints.ports.iter().map(port).collect::<Value>(),
        "antiAffinity": pod.constraints.anti_affinity.iter().map(term).collect::<Value>(),
    })
}

fn domains(node: &Node) -> Value {
    let domains = node.labels.iter().filter(|(key, _)| key.starts_with("key"));
    domains.map(|(key, value)| json!([number(key), number(value)])).collect()
}

fn budget(budget: &Budget) -> Value {
    json!({
        "selector": selector(Some(budget.name.namespace()), &budget.selector),
        "desiredHealthy": budget.desired_healthy,
    })
}

fn resident(pod: &Pod) -> Value {
    json!({
        "uid": uid(&pod.uid),
        "node": pod.node.as_ref().map(|node| number(node.as_str())),
        "requests": amounts(&pod.requests),
        "traits": traits(pod),
    })
}

fn seen(pod: &Pod) -> &'static str {
    match pod.node {
        _ if pod.terminating => "terminating",
        Some(_) => "running",
        None => "pending",
    }
}

fn status(cached: &CachedPod) -> Value {
    let (status, node) = match (cached.node(Horizon::Now), &cached.claimed) {
        (Some(node), _) if cached.is_stuck() => ("stuck", node),
        (Some(node), _) if cached.is_leaving() => ("leaving", node),
        (Some(node), _) => ("bound", node),
        (None, Some(node)) => ("claimed", node),
        (None, None) => return json!("waiting"),
    };
    json!({status: {"node": number(node.as_str())}})
}

fn state(cache: &Cache, gangs: &[Gang]) -> Value {
    let (mut pods, mut whole_runs) = (Vec::new(), Vec::new());
    for (at, gang) in gangs.iter().enumerate() {
        let mut members: Vec<_> = cache.pods_of(gang.id).collect();
        members.retain(|cached| cached.pod.phase == Phase::Active);
        members.sort_by_key(|cached| (cached.pod.index, cached.pod.created, &cached.pod.name));
        for cached in members {
            let unsuited = cache.nodes.values().filter(|node| !suits(node, &cached.pod));
            pods.push(json!({
                "uid": uid(&cached.pod.uid),
                "gang": at,
                "shape": shape_of(cache, gang, cached),
                "triedIn": 0,
                "status": status(cached),
                "seen": seen(&cached.pod),
                "traits": traits(&cached.pod),
                "isProtected": cached.pod.protected,
                "neverEvicts": cached.pod.never_evicts,
                "unsuited": unsuited.map(|node| number(node.name.as_str())).collect::<Vec<_>>(),
            }));
        }
        if let Some(run) = gang.history.run.whole_run() {
            whole_runs.push(json!([at, {"min": run.min, "members": run.members}]));
        }
    }
    let foreign = cache.pods.values().filter(|cached| cached.pod.gang().is_none());
    json!({
        "pods": pods,
        "wholeRuns": whole_runs,
        "foreign": foreign.map(|cached| resident(&cached.pod)).collect::<Value>(),
        "disruptionsAllowed": cache.budgets.values().map(|it| it.allowed).collect::<Value>(),
    })
}

fn gang_number(gangs: &[Gang], id: Option<&GangId>) -> Option<usize> {
    gangs.iter().position(|gang| Some(gang.id) == id)
}

pub(super) fn question(cache: &Cache, actions: &[Action], asks_for_gains: bool) -> Value {
    let gangs = cache.gangs();
    let start = |places: &[Place]| {
        let place = |place: &Place| (uid(&place.pod.uid), number(place.node.as_str()));
        json!({
            "gang": gang_number(&gangs, cache.pods[&places[0].pod.uid].pod.gang()),
            "places": places.iter().map(place).collect::<Vec<_>>(),
        })
    };
    let pool_of_node = |node| pool_number(cache, &cache.pool_of_node(node));
    let (mut starts, mut claims) = (Vec::new(), Vec::new());
    for action in actions {
        match action {
            Action::Bind { places } => starts.push(start(places)),
            Action::Claim { places, victims, displaced } => {
                let taken = victims.iter().map(|victim| &victim.pod).chain(displaced);
                let mut claim = start(places);
                claim["taken"] = taken.map(|pod| uid(&pod.uid)).collect();
                claims.push(claim);
            }
            _ => unreachable!("only starts and claims are sampled"),
        }
    }
    json!({
        "queues": cache.queues.values().map(|it| queue(cache, it)).collect::<Value>(),
        "nodes": cache.nodes.values().map(|node| amounts(&node.allocatable)).collect::<Value>(),
        "gangs": gangs.iter().map(|it| gang(cache, it)).collect::<Value>(),
        "topology": cache.nodes.values().map(|node| domains(node)).collect::<Value>(),
        "disruptionBudgets": cache.budgets.values().map(|it| budget(it)).collect::<Value>(),
        "poolCount": cache.all_pools().count(),
        "nodePools": cache.nodes.keys().map(pool_of_node).collect::<Vec<_>>(),
        "state": state(cache, &gangs),
        "starts": starts,
        "claims": claims,
        "asksForGains": asks_for_gains,
    })
}

/// The standings as Lean should print them.
pub(super) fn standings(cache: &Cache) -> Value {
    let gangs = cache.gangs();
    let number = |name: &QueueName| number(name.as_str());
    let name = |queue: &Queue| match is_fallback(queue) {
        true => json!({"fallback": {"parent": queue.parent.as_ref().map(number)}}),
        false => json!({"named": {"number": number(&queue.name)}}),
    };
    let standing = |unit: &Unit| {
        let round = match unit.standing {
            Round::Guarantee => json!("guarantee"),
            Round::Ancestor { depth, rest } => {
                json!({"ancestor": {"depth": depth.0, "rest": rest}})
            }
            Round::FairShare => json!("fairShare"),
            Round::Spare => json!("spare"),
        };
        json!({
            "gang": gang_number(&gangs, Some(&unit.rank.gang)),
            "surplus": unit.rank.surplus,
            "round": round,
            "shortfall": unit.shortfall,
            "pods": unit.pods.iter().map(|cached| uid(&cached.pod.uid)).collect::<BTreeSet<_>>(),
            "guarantor": unit.guarantor().map(name),
            "isOverShare": unit.over_share,
        })
    };
    cache.units().iter().map(standing).collect()
}
