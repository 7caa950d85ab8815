//! Queues, workloads and evictions in words.

use quiesce_api::manifest::kueue::{ClusterQueue, Quota};
use quiesce_api::manifest::{Manifests, Workload};
use quiesce_api::{ResourceName, Resources, Text};

use super::eligibility;

fn queue<'a>(tree: &'a Manifests, workload: &Workload) -> Option<&'a ClusterQueue> {
    tree.kueue.queues.iter().map(|queue| &queue.value).find(|it| it.pool.name == workload.queue)
}

/// Reads as `2 cpu (borrows up to 1) of spot, in cohort lab`.
pub(super) fn quotas(tree: &Manifests, queue: &ClusterQueue) -> String {
    let amount = |quota: &Quota| {
        let limits = [("borrows", quota.borrowing_limit), ("lends", quota.lending_limit)];
        let limit = |(verb, limit): (_, Option<quiesce_api::Quantity>)| {
            Some(format!(" ({verb} up to {})", limit?.format(&quota.resource)))
        };
        let limits: String = limits.into_iter().filter_map(limit).collect();
        format!("{} {}{limits}", quota.nominal.format(&quota.resource), quota.resource)
    };
    let flavor = |quotas: &[Quota]| {
        let amounts: Vec<_> = quotas.iter().map(amount).collect();
        format!("{} of flavor {}", amounts.join(", "), quotas[0].flavor)
    };
    let pool = &queue.pool;
    let mut parts: Vec<_> = pool.quotas.chunk_by(|a, b| a.flavor == b.flavor).map(flavor).collect();
    if is_fair(tree) {
        parts.push(format!("weight {}", pool.weight as f64 / 1e9));
    }
    if let Some(cohort) = &pool.parent {
        parts.push(format!("in cohort {cohort}"));
    }
    parts.join("; ")
}

fn is_fair(tree: &Manifests) -> bool {
    tree.kueue.config.as_ref().is_some_and(|config| !config.strategies.is_empty())
}

/// What a workload asks for, and of which flavors if its queue has several.
pub(super) fn size(tree: &Manifests, workload: &Workload) -> String {
    let mut requests = workload.requests();
    if requests.positive().any(|(resource, _)| *resource != ResourceName::PODS) {
        let real = requests.iter().filter(|(resource, _)| **resource != ResourceName::PODS);
        requests = Resources::from_iter(real.map(|(resource, amount)| (resource.clone(), amount)));
    }
    let mut flavors = Vec::<&str>::new();
    for (queue, role) in queue(tree, workload).into_iter().cycle().zip(&workload.roles) {
        let choice = eligibility::choice(&tree.kueue, queue, &role.pod).into_iter();
        flavors.extend(Vec::from_iter(choice.map(Text::as_str).filter(|it| !flavors.contains(it))));
    }
    match flavors.is_empty() {
        true => requests.to_string(),
        false => format!("{requests} of flavor {}", flavors.join(" or ")),
    }
}

/// What a claimant evicts the workloads of other queues for.
pub(super) fn reclaim_reason(tree: &Manifests, claimant: &Workload) -> &'static str {
    let requests = claimant.requests();
    let must_borrow = |queue: &ClusterQueue| {
        let quotas = |resource| queue.pool.quotas.iter().filter(move |it| it.resource == resource);
        requests.iter().any(|(resource, amount)| {
            quotas(resource.clone()).map(|it| it.nominal).max().is_some_and(|most| amount > most)
        })
    };
    match queue(tree, claimant).is_some_and(must_borrow) {
        _ if is_fair(tree) => "to get its queue a fair share",
        true => "to borrow beyond its queue's quota",
        false => "to reclaim its queue's quota",
    }
}
