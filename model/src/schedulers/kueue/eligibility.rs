//! Which flavors take a pod.

use std::sync::Arc;

use quiesce_api::manifest::kueue::{ClusterQueue, Flavor, Objects, Quota};
use quiesce_api::{
    NodeTerm, Operator, Pod, Requirement, ResourceName, Selector, Taint, Text, Toleration,
};

const HOSTNAME: &str = "kubernetes.io/hostname";

/// `quotas` are those of one flavor in one of the queue's resource groups.
pub(super) fn takes(objects: &Objects, queue: &ClusterQueue, quotas: &[Quota], pod: &Pod) -> bool {
    let Some(flavor) = objects.flavors.get(&quotas[0].flavor) else { return false };
    let is_asked = |quota: &Quota| {
        quota.resource != ResourceName::PODS && pod.requests.get(&quota.resource).0 > 0
    };
    let suits_topology = match pod.topology.required.is_some() || pod.topology.preferred.is_some() {
        true => flavor.has_topology || !quotas.iter().any(is_asked),
        false => !flavor.has_topology || has_only_topologies(objects, queue),
    };
    suits_topology && tolerates(flavor, pod) && selects(flavor, pod)
}

/// Such a queue places every workload by topology, whether it asks for that or not.
fn has_only_topologies(objects: &Objects, queue: &ClusterQueue) -> bool {
    flavors(objects, queue).all(|(_, flavor)| flavor.has_topology)
}

fn flavors<'a>(
    objects: &'a Objects,
    queue: &'a ClusterQueue,
) -> impl Iterator<Item = (&'a Text, &'a Flavor)> + Clone {
    let quotas = queue.pool.quotas.chunk_by(|a, b| a.flavor == b.flavor);
    quotas.filter_map(|quotas| objects.flavors.get_key_value(&quotas[0].flavor))
}

fn tolerates(flavor: &Flavor, pod: &Pod) -> bool {
    let tolerations = pod.constraints.tolerations.iter().chain(&flavor.tolerations);
    flavor.taints.iter().all(|taint| tolerations.clone().any(|it| covers(it, taint)))
}

fn covers(toleration: &Toleration, taint: &Taint) -> bool {
    toleration.key.as_ref().is_none_or(|key| *key == taint.key)
        && toleration.value.as_ref().is_none_or(|value| *value == taint.value)
        && toleration.effect.is_none_or(|effect| effect == taint.effect)
}

/// Only the labels that the flavor has are looked at.
fn selects(flavor: &Flavor, pod: &Pod) -> bool {
    let meets = |selector: &Selector| {
        let accepts =
            |it: &Requirement| flavor.labels.get(&it.key).is_none_or(|v| it.accepts(Some(v)));
        selector.0.iter().all(accepts)
    };
    let terms = pod.constraints.node_affinity.as_deref().unwrap_or_default();
    meets(&pod.constraints.node_selector)
        && (terms.is_empty() || terms.iter().any(|term| meets(&term.labels)))
}

/// Makes a pod suit these flavors of a queue, and as few others as their labels and taints allow.
pub(super) fn confine(pod: &mut Pod, objects: &Objects, queue: &ClusterQueue, wanted: &[&Text]) {
    let (kept, others): (Vec<_>, Vec<_>) =
        flavors(objects, queue).partition(|(name, _)| wanted.contains(name));
    for taint in kept.iter().flat_map(|(_, flavor)| &flavor.taints) {
        let (key, value) = (Some(taint.key.clone()), Some(taint.value.clone()));
        Arc::make_mut(&mut pod.constraints).tolerations.push(Toleration {
            key,
            value,
            effect: Some(taint.effect),
        });
    }
    if kept.iter().any(|(_, flavor)| flavor.has_topology) && !has_only_topologies(objects, queue) {
        pod.topology.preferred = Some(HOSTNAME.into());
    }
    let is_rival = |name: &Text| {
        let mut groups = queue.pool.quotas.chunk_by(|a, b| a.group == b.group);
        groups.any(|group| {
            group.iter().any(|quota| quota.flavor == *name)
                && group.iter().any(|quota| wanted.contains(&&quota.flavor))
        })
    };
    let exclusion = |(_, flavor): (_, &Flavor)| {
        let (key, value) = flavor.labels.iter().find(|(key, value)| {
            kept.iter().all(|(_, kept)| kept.labels.get(*key) != Some(*value))
        })?;
        Some(Requirement {
            key: key.clone(),
            operator: Operator::NotIn,
            values: vec![value.clone()],
        })
    };
    let rivals = others.into_iter().filter(|(name, _)| is_rival(name));
    let labels = Selector(rivals.filter_map(exclusion).collect());
    if !labels.0.is_empty() {
        Arc::make_mut(&mut pod.constraints).node_affinity =
            Some(vec![NodeTerm { labels, ..NodeTerm::default() }]);
    }
}

/// The flavors that a pod may have, of the resource groups in which its queue has several.
pub(super) fn choice<'a>(objects: &Objects, queue: &'a ClusterQueue, pod: &Pod) -> Vec<&'a Text> {
    let groups = queue.pool.quotas.chunk_by(|a, b| a.group == b.group).filter(|group| {
        group.iter().any(|quota| quota.flavor != group[0].flavor)
            && group.iter().any(|quota| pod.requests.get(&quota.resource).0 > 0)
    });
    let flavors = groups.flat_map(|group| group.chunk_by(|a, b| a.flavor == b.flavor));
    flavors.filter(|quotas| takes(objects, queue, quotas, pod)).map(|it| &it[0].flavor).collect()
}
