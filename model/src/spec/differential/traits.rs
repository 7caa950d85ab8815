//! Seeded labels, host ports and anti-affinity, and disruption budgets over those labels.
//!
//! Each name ends in the number that Lean knows it by. There a namespace is one more label.

use std::sync::Arc;

use quiesce_api::{Budget, BudgetName, HostPort, Labels, NodeName, Pod, PodTerm, Selector};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

pub(super) fn namespace(rng: &mut ChaCha8Rng) -> &'static str {
    if rng.random_bool(0.9) { "space0" } else { "space1" }
}

fn labels(rng: &mut ChaCha8Rng, has_one: f64) -> Labels {
    let label = ("app".into(), ["app2", "app3"][rng.random_range(0..2)].into());
    rng.random_bool(has_one).then_some(label).into_iter().collect()
}

/// It may be empty, and then selects even the pods that have no label.
fn selector(rng: &mut ChaCha8Rng) -> Selector {
    Selector::having(&labels(rng, 0.8))
}

/// A domain of the node alone, and mostly one that others may share.
pub(super) fn domains(rng: &mut ChaCha8Rng, node: &NodeName) -> Labels {
    let zone = ("key1".into(), ["zone0", "zone1"][rng.random_range(0..2)].into());
    let host = ("key0".into(), node.as_str().into());
    rng.random_bool(0.85).then_some(zone).into_iter().chain([host]).collect()
}

fn port(rng: &mut ChaCha8Rng) -> HostPort {
    HostPort {
        port: if rng.random_bool(0.8) { 80 } else { 81 },
        protocol: if rng.random_bool(0.9) { "protocol0" } else { "protocol1" }.into(),
        address: rng.random_bool(0.3).then(|| ["ip0", "ip1"][rng.random_range(0..2)].into()),
    }
}

fn term(rng: &mut ChaCha8Rng) -> PodTerm {
    PodTerm {
        selector: Some(selector(rng)),
        namespaces: vec![namespace(rng).into()],
        namespace_selector: rng.random_bool(0.2).then(Selector::default),
        topology_key: ["key0", "key1"][rng.random_range(0..2)].into(),
    }
}

/// Gives a pod new labels and, each with the probability `excludes`, ports and anti-affinity.
pub(super) fn give(rng: &mut ChaCha8Rng, pod: &mut Pod, excludes: f64) {
    let count = |rng: &mut ChaCha8Rng| match rng.random_bool(excludes) {
        true => 1 + usize::from(rng.random_bool(0.2)),
        false => 0,
    };
    pod.labels = labels(rng, 0.8);
    let constraints = Arc::make_mut(&mut pod.constraints);
    constraints.ports = (0..count(rng)).map(|_| port(rng)).collect();
    constraints.anti_affinity = (0..count(rng)).map(|_| term(rng)).collect();
}

/// Budgets that have few of these pods to spare. What each allows is unrelated to that, as it is
/// when its status is stale.
pub(super) fn budgets(rng: &mut ChaCha8Rng, pods: &[Pod]) -> Vec<Budget> {
    let count = [0, 0, 0, 1, 1, 2][rng.random_range(0..6)];
    let budget = |number| {
        let mut budget = Budget {
            name: BudgetName::within(namespace(rng), &format!("b{number}")),
            selector: selector(rng),
            allowed: rng.random_range(0..=5),
            desired_healthy: 0,
        };
        let running = pods.iter().filter(|pod| pod.node.is_some() && budget.covers(pod)).count();
        budget.desired_healthy = (running as u32).saturating_sub(rng.random_range(0..=5));
        budget
    };
    (0..count).map(budget).collect()
}
