//! What is odd about a configuration, but breaks no property.

use quiesce_api::manifest::Manifests;
use quiesce_api::{Quantity, ResourceName, Resources};

use super::Rules;

/// One sentence for each resource of which the queues are promised more than the nodes have.
pub(super) fn overcommitted_guarantees(manifests: &Manifests, rules: Rules) -> Vec<String> {
    let promised = rules.scheduler.guaranteed(manifests);
    let present: Resources = manifests.nodes.iter().map(|node| &node.allocatable).sum();
    let sentence = |(resource, amount): (&ResourceName, Quantity)| {
        let (amount, there) = (amount.format(resource), present.get(resource).format(resource));
        format!("the queues are guaranteed {amount} {resource} in all, but the nodes have {there}")
    };
    let short = promised.iter().filter(|(resource, amount)| *amount > present.get(resource));
    short.filter(|_| !manifests.nodes.is_empty()).map(sentence).collect()
}
