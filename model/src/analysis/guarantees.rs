//! Promises that the cluster cannot keep all at once.

use quiesce_api::manifest::Manifests;
use quiesce_api::{Quantity, ResourceName, Resources};

use super::name::Rules;

/// One sentence for each resource of which the queues are promised more than the nodes have.
pub(super) fn overdrawn(manifests: &Manifests, rules: Rules) -> Vec<String> {
    let mut promised = Resources::NONE;
    if rules == Rules::Kueue0_19 {
        promised = quota(manifests);
    } else {
        let own = manifests
            .queues
            .iter()
            .filter(|_| rules == Rules::Quiesce)
            .map(|queue| queue.value.clone());
        for queue in own.chain(manifests.volcano.queues.iter().map(|queue| queue.served())) {
            // A child's guarantee is a part of its parent's.
            if queue.parent.is_none() {
                promised += &queue.guaranteed;
            }
        }
    }
    let present: Resources = manifests.nodes.iter().map(|node| &node.allocatable).sum();
    let sentence = |(resource, amount): (&ResourceName, Quantity)| {
        let (amount, there) = (amount.format(resource), present.get(resource).format(resource));
        format!("the queues are guaranteed {amount} {resource} in all, but the nodes have {there}")
    };
    let short = promised.iter().filter(|(resource, amount)| *amount > present.get(resource));
    short.filter(|_| !manifests.nodes.is_empty()).map(sentence).collect()
}

/// All of Kueue's nominal quotas together.
pub(super) fn quota(manifests: &Manifests) -> Resources {
    let mut promised = Resources::NONE;
    let kueue = &manifests.kueue;
    let pools =
        kueue.queues.iter().map(|queue| &queue.pool).chain(kueue.cohorts.iter().map(|c| &c.value));
    for quota in pools.flat_map(|pool| &pool.quotas) {
        promised.set(&quota.resource, promised.get(&quota.resource) + quota.nominal);
    }
    promised
}
