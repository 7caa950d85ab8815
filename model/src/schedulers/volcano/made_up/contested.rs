//! The resources that made-up jobs ask for.

use quiesce_api::manifest::Manifests;
use quiesce_api::{ResourceName, Resources};

/// Each accelerator that the nodes offer, processor time, and whatever else a quota names. Of
/// those others, one in proportion to processor time would only repeat its comparisons.
pub(super) fn resources(manifests: &Manifests) -> Vec<ResourceName> {
    let offered = offered(manifests);
    let is_divided = |name: &ResourceName| quotas(manifests).any(|it| it.named(name).is_some());
    let names = offered.positive().map(|(name, _)| name.clone());
    let (mut contested, mut others): (Vec<_>, Vec<_>) = names.partition(|name| {
        name.as_str().ends_with("gpu") || (name.as_str().contains('/') && is_divided(name))
    });
    others.retain(|name| {
        *name != ResourceName::PODS
            && is_divided(name)
            && !are_in_proportion(manifests, name, &ResourceName::CPU)
    });
    contested.push(ResourceName::CPU);
    contested.extend(others);
    contested
}

/// Whether every node and every quota has the same part of the cluster's `a` as of its `b`.
pub(super) fn are_in_proportion(manifests: &Manifests, a: &ResourceName, b: &ResourceName) -> bool {
    let offered = offered(manifests);
    let nodes = manifests.nodes.iter().map(|node| &node.allocatable);
    nodes.chain(quotas(manifests)).all(|amounts| {
        let part = |own, other| amounts.named(own).map(|it| it.0.checked_mul(offered.get(other).0));
        part(a, b) == part(b, a) && part(a, b) != Some(None)
    })
}

fn offered(manifests: &Manifests) -> Resources {
    manifests.nodes.iter().map(|node| &node.allocatable).sum()
}

fn quotas(manifests: &Manifests) -> impl Iterator<Item = &Resources> {
    let queues = manifests.volcano.queues.iter().chain(&manifests.volcano.root);
    queues.flat_map(|queue| [&queue.guarantee, &queue.deserved, &queue.capability])
}
