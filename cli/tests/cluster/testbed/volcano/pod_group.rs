//! The pod-group controller: a pod for `volcano` that names no group is put into its owner's.

use serde_json::{Value, json};

use super::min_resources;
use crate::testbed::object::{GROUP_NAME, Kind, Object, text};
use crate::testbed::workload::{MIN_MEMBER, QUEUE_NAME, SCHEDULER};
use crate::testbed::{Store, Write};

/// The owners whose annotations are read.
const OWNERS: [Kind; 3] = [Kind::REPLICA_SET, Kind::STATEFUL_SET, Kind::JOB];

pub fn plan(store: &Store) -> Vec<Write> {
    let mut writes = Vec::new();
    let ours = store.all(Kind::POD).filter(|pod| pod["spec"]["schedulerName"] == SCHEDULER);
    for pod in ours.filter(|pod| pod.annotation(GROUP_NAME).is_none()) {
        let name = group_name(pod.controller().map_or(pod.uid(), |owner| text(&owner["uid"])));
        if store.get(Kind::POD_GROUP, &name).is_none() {
            let Some(min) = min_member(store, pod) else { continue };
            writes.push(Write::create(group(&name, pod, min)));
        }
        writes.push(Write::patch(pod, json!({"metadata": {"annotations": {GROUP_NAME: name}}})));
    }
    let scalable = store.all(Kind::REPLICA_SET).chain(store.all(Kind::STATEFUL_SET));
    for owner in scalable.filter(|owner| owner["spec"]["replicas"] == 0) {
        let group = store.get(Kind::POD_GROUP, &group_name(owner.uid()));
        writes.extend(group.map(|group| Write::delete(group)));
    }
    writes
}

fn group_name(owner: &str) -> String {
    format!("podgroup-{owner}")
}

/// Only the owner's annotation counts, not the pod's. There is none until the store has the owner.
fn min_member(store: &Store, pod: &Object) -> Option<usize> {
    let Some(owner) = pod.controller() else { return Some(1) };
    let Some(kind) = OWNERS.into_iter().find(|kind| owner["kind"] == kind.1) else {
        return Some(1);
    };
    let min = store.get(kind, text(&owner["name"]))?.annotation(MIN_MEMBER);
    Some(min.and_then(|min| min.parse().ok()).unwrap_or(1))
}

fn group(name: &str, pod: &Object, min: usize) -> Value {
    let spec = json!({
        "minMember": min,
        "minResources": min_resources(std::iter::repeat_n(&pod["spec"], min)),
    });
    let mut group = Kind::POD_GROUP.manifest(name, spec);
    if let Some(queue) = pod.annotation(QUEUE_NAME) {
        group["spec"]["queue"] = queue.into();
    }
    if let Some(class) = pod["spec"].get("priorityClassName") {
        group["spec"]["priorityClassName"] = class.clone();
    }
    group["metadata"]["ownerReferences"] = match pod.controller() {
        Some(_) => pod["metadata"]["ownerReferences"].clone(),
        None => pod.as_controller(),
    };
    group["status"] = json!({"phase": "Pending"});
    group
}
