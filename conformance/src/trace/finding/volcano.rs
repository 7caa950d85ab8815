//! What Volcano needs beyond a finding's scenario.

use std::mem::take;

use quiesce_api::manifest::Manifests;
use quiesce_api::manifest::volcano::{Affinity, NodeGroups, Queue};
use quiesce_model::Scenario;
use serde_json::{Map, Value, json};

use crate::trace::Staging;

/// A steady loop lasts whatever the cooldowns and waiting times are, so a replay takes short ones.
const SHORT_WAIT: &str = "1s";

pub(super) fn add_staging(manifests: &Manifests, scenario: &mut Scenario, staging: &mut Staging) {
    let objects = &manifests.volcano;
    let is_kept = |queue: &&Queue| scenario.queues.iter().any(|kept| kept.name == queue.name);
    // The cluster's own `root` is left alone, and a queue below it takes its settings.
    let root = objects.root.as_deref().filter(is_kept);
    let is_tree = objects.has_hierarchy("capacity") || objects.has_hierarchy("nodegroup");
    let written = || objects.queues.iter().map(|queue| &queue.value);
    let built_in = Some(Queue::implicit()).filter(|it| written().all(|own| own.name != it.name));
    for queue in written().chain(&built_in).filter(is_kept).chain(root) {
        let above = root.map(|root| &root.name).filter(|root| **root != queue.name);
        let parent = queue.parent.as_ref().or(above).filter(|_| is_tree);
        let fields = [
            ("priority", (queue.priority != 0).then(|| json!(queue.priority))),
            ("parent", parent.map(|parent| json!(parent))),
            ("affinity", queue.affinity.as_ref().map(affinity)),
        ];
        let spec = fields.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
        let spec = Some(Map::from_iter(spec)).filter(|spec| !spec.is_empty());
        staging.queue_specs.extend(spec.map(|spec| (queue.name.clone(), spec)));
        if !queue.drf_path.is_empty() {
            let steps = queue.drf_path.iter();
            let names: String = steps.clone().map(|(name, _)| format!("/{name}")).collect();
            let weights: String = steps.map(|(_, it)| format!("/{}", *it as f64 / 1e3)).collect();
            let notes = [
                ("volcano.sh/hierarchy".into(), format!("root{names}")),
                ("volcano.sh/hierarchy-weights".into(), format!("1{weights}")),
            ];
            staging.queue_annotations.insert(queue.name.clone(), notes.into());
        }
    }
    let takes_part = |name| scenario.gangs.iter().any(|gang| gang.name == name);
    for workload in manifests.workloads.iter().filter(|workload| takes_part(workload.name.clone()))
    {
        let waits = [
            ("sla-waiting-time", workload.has_waiting_time),
            ("volcano.sh/cooldown-time", workload.roles.iter().any(|role| role.has_cooldown)),
        ];
        for (key, _) in waits.into_iter().filter(|(_, has)| *has) {
            let notes = staging.gang_annotations.entry(workload.name.clone()).or_default();
            notes.insert(key.into(), SHORT_WAIT.into());
        }
    }
    // In capacity's hierarchy a guarantee is held against `root`'s capability, not the nodes.
    let keeps_quotas = objects.has_plugin("proportion") || objects.has_plugin("capacity");
    if !keeps_quotas || objects.has_hierarchy("capacity") {
        leave_quotas_unjudged(scenario, staging);
    }
}

/// Volcano still gets them, but a replay does not end with `quota-limit` before the loop shows.
fn leave_quotas_unjudged(scenario: &mut Scenario, staging: &mut Staging) {
    for queue in &mut scenario.queues {
        let (reserved, limit) = (take(&mut queue.reserved), take(&mut queue.limit));
        let fields = [
            (!reserved.is_empty()).then(|| ("guarantee", json!({"resource": reserved}))),
            (!limit.is_empty()).then(|| ("capability", json!(limit))),
        ];
        for (key, value) in fields.into_iter().flatten() {
            staging.queue_specs.entry(queue.name.clone()).or_default().insert(key.into(), value);
        }
    }
}

fn affinity(Affinity { near, far, .. }: &Affinity) -> Value {
    let groups = |groups: &NodeGroups| {
        json!({
            "requiredDuringSchedulingIgnoredDuringExecution": groups.required,
            "preferredDuringSchedulingIgnoredDuringExecution": groups.preferred,
        })
    };
    json!({"nodeGroupAffinity": groups(near), "nodeGroupAntiAffinity": groups(far)})
}
