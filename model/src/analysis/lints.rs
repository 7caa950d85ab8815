//! What is odd about a configuration, but breaks no property.

use quiesce_api::manifest::Manifests;
use quiesce_api::{Pool, Quantity, ResourceName, Resources};

use super::Rules;

/// One sentence for each resource of which the queues are promised more than the nodes have.
pub(super) fn overcommitted_guarantees(manifests: &Manifests, rules: Rules) -> Vec<String> {
    let promised = rules.scheduler.guaranteed(manifests);
    let mut present = Resources::NONE;
    for node in &manifests.nodes {
        present += &node.allocatable;
        if let Some(pool) = node.pool().map(Pool::new) {
            present += &node.allocatable.iter().map(|(it, all)| (it.in_pool(&pool), all)).collect();
        }
    }
    let sentence = |(resource, amount): (&ResourceName, Quantity)| {
        let (amount, there) = (amount.format(resource), present.get(resource).format(resource));
        format!("the queues are guaranteed {amount} {resource} in all, but the nodes have {there}")
    };
    let short = promised.iter().filter(|(resource, amount)| *amount > present.get(resource));
    short.filter(|_| !manifests.nodes.is_empty()).map(sentence).collect()
}
