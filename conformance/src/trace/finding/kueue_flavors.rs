//! Flavors, counts of pods and partial admission, which a scenario's queues and gangs cannot say.

use quiesce_api::manifest::kueue::{Flavor, Fungibility, Objects, Pool, Quota};
use quiesce_api::manifest::{Role, Workload};
use quiesce_api::{NodeTerm, QueueName, ResourceName, Resources, Toleration};
use quiesce_model::Scenario;
use serde_json::{Map, Value, json};

use super::kueue::name_of_cohort;
use crate::trace::{KueueJob, Staging};

/// Writes the quotas of the scenario's queues in Kueue's own terms, if they need that.
pub(super) fn add_staging(
    objects: &Objects,
    workloads: &[Workload],
    scenario: &mut Scenario,
    staging: &mut Staging,
) {
    let is_staged = |name: &QueueName| scenario.queues.iter().any(|queue| queue.name == *name);
    let queues: Vec<_> =
        objects.queues.iter().filter(|queue| is_staged(&queue.pool.name)).collect();
    let mut pools: Vec<_> = queues.iter().map(|it| (it.pool.name.clone(), &it.pool)).collect();
    for cohort in &objects.cohorts {
        if is_staged(&name_of_cohort(cohort)) {
            pools.push((name_of_cohort(cohort), cohort));
        }
    }
    let is_above =
        |cohort: &Pool| pools.iter().any(|(_, it)| it.parent.as_ref() == Some(&cohort.name));
    let root = objects.cohorts.iter().find(|cohort| cohort.parent.is_none() && is_above(cohort));
    pools.extend(root.map(|root| (QueueName::new(""), &root.value)));

    let quotas = || pools.iter().flat_map(|(_, pool)| &pool.quotas);
    let is_plain = quotas().map(|it| &it.flavor).min() == quotas().map(|it| &it.flavor).max()
        && quotas().all(|quota| quota.resource != ResourceName::PODS)
        && workloads.iter().flat_map(|workload| &workload.roles).all(|role| role.fewest.is_none());
    if is_plain {
        return;
    }
    staging
        .queue_specs
        .entry(QueueName::new(""))
        .or_default()
        .insert("resourceGroups".into(), json!([]));
    for (name, pool) in &pools {
        let spec = staging.queue_specs.entry(name.clone()).or_default();
        spec.insert("resourceGroups".into(), resource_groups(pool));
    }
    for queue in queues {
        let spec = staging.queue_specs.entry(queue.pool.name.clone()).or_default();
        spec.insert("flavorFungibility".into(), fungibility(queue.fungibility));
    }
    let flavors = quotas().filter_map(|quota| objects.flavors.get_key_value(&quota.flavor));
    staging.kueue_flavors.extend(flavors.map(|(name, it)| (name.to_string(), flavor(it))));
    staging.kueue_jobs.extend(workloads.iter().filter_map(|it| Some((it.name.clone(), job(it)?))));
    // One amount for a resource would misstate quotas by flavor, and a part of a workload.
    for queue in &mut scenario.queues {
        (queue.guaranteed, queue.reserved, queue.limit) = Default::default();
    }
    // A gang's one pod has all that it asks for, even if Kueue admits a part.
    let asked: Vec<_> = workloads.iter().map(Workload::requests).collect();
    scenario.nodes[0].allocatable.raise_to(&asked.iter().sum());
}

fn resource_groups(pool: &Pool) -> Value {
    let quota = |quota: &Quota| {
        let amount = |amount: quiesce_api::Quantity| amount.format(&quota.resource);
        json!({
            "name": quota.resource,
            "nominalQuota": amount(quota.nominal),
            "borrowingLimit": quota.borrowing_limit.map(amount),
            "lendingLimit": quota.lending_limit.map(amount),
        })
    };
    let group = |group: &[Quota]| {
        let flavors = group.chunk_by(|a, b| a.flavor == b.flavor);
        let covered = Vec::from_iter(flavors.clone().take(1).flatten().map(|it| &it.resource));
        let flavor = |quotas: &[Quota]| json!({"name": quotas[0].flavor, "resources": Vec::from_iter(quotas.iter().map(quota))});
        json!({"coveredResources": covered, "flavors": Vec::from_iter(flavors.map(flavor))})
    };
    pool.quotas.chunk_by(|a, b| a.group == b.group).map(group).collect()
}

fn fungibility(settings: Fungibility) -> Value {
    let policy = |avoids| if avoids { "TryNextFlavor" } else { "MayStopSearch" };
    json!({
        "whenCanBorrow": policy(settings.avoids_borrowing),
        "whenCanPreempt": policy(settings.avoids_preempting),
        "preference": settings.prefers_preempting.then_some("PreemptionOverBorrowing"),
    })
}

/// Without its topology, since a loop is reported only if it needs none.
fn flavor(flavor: &Flavor) -> Map<String, Value> {
    Map::from_iter([
        ("nodeLabels".into(), json!(flavor.labels)),
        ("nodeTaints".into(), json!(flavor.taints)),
        ("tolerations".into(), flavor.tolerations.iter().map(toleration).collect()),
    ])
}

fn toleration(Toleration { key, value, effect }: &Toleration) -> Value {
    let operator = if value.is_some() { "Equal" } else { "Exists" };
    json!({"key": key, "operator": operator, "value": value, "effect": effect})
}

/// A Job has one pod set, so a workload of several becomes one pod with the first one's demands.
fn job(workload: &Workload) -> Option<KueueJob> {
    let Role { replicas, fewest, pod, .. } = workload.roles.first()?;
    let (count, min_count, requests) = match workload.roles.len() {
        1 => (*replicas, fewest.unwrap_or(*replicas), pod.requests.clone()),
        _ => (1, 1, workload.requests()),
    };
    let real = requests.iter().filter(|(resource, _)| **resource != ResourceName::PODS);
    let requests: Resources = real.map(|(resource, amount)| (resource.clone(), amount)).collect();
    let demands = &pod.constraints;
    let terms = demands.node_affinity.clone().unwrap_or(vec![NodeTerm::default()]);
    let terms =
        terms.into_iter().map(|term| [&term.labels.0[..], &demands.node_selector.0].concat());
    let terms = terms.filter(|all| !all.is_empty()).map(|all| json!({"matchExpressions": all}));
    let tolerations = demands.tolerations.iter().map(toleration).collect();
    Some(KueueJob { count, min_count, requests, node_selector_terms: terms.collect(), tolerations })
}
