//! The Job controller, for Jobs without policies, plugins or dependencies between tasks.
//!
//! It creates pods only while the PodGroup is admitted. It replaces a pod once that is gone, and so
//! never one that has failed. Unlike the real one, it does not give up on pods that are refused.

use serde_json::{Map, Value, json};

use super::min_resources;
use crate::testbed::object::{GROUP_NAME, Kind, NAMESPACE, Object, count, items, text};
use crate::testbed::{Store, Write};

pub fn plan(store: &Store, job: &Object) -> Vec<Write> {
    let group = store.get(Kind::POD_GROUP, &group_name(job));
    let is_its_own = |pod: &&Object| pod.controller().is_some_and(|it| it["uid"] == job.uid());
    let staying = store.all(Kind::POD).filter(is_its_own).filter(|pod| !pod.is_terminating());
    let pods: Vec<_> = staying.collect();
    let enter = |phase| Write::status(job, json!({"state": {"phase": phase}})).unless_changed(job);
    match (job.phase(), group) {
        ("", _) => vec![enter("Pending")],
        ("Completed" | "Failed", _) => {
            let left = pods.into_iter().filter(|pod| !pod.has_ended()).chain(group);
            left.map(|object| Write::delete(object)).collect()
        }
        _ if store.get(Kind::QUEUE, text(&job["spec"]["queue"])).is_none() => Vec::new(),
        (_, None) => vec![Write::create(pod_group(job))],
        (_, Some(group)) if !group.is_admitted() => Vec::new(),
        _ => {
            let all = slots(job).map(|(task, index)| pod(job, task, index));
            let missing =
                all.filter(|pod| store.get(Kind::POD, text(&pod["metadata"]["name"])).is_none());
            missing.map(Write::create).chain(next_phase(job, &pods).map(enter)).collect()
        }
    }
}

fn next_phase(job: &Object, pods: &[&Object]) -> Option<&'static str> {
    let [pending, succeeded, failed] = ["Pending", "Succeeded", "Failed"]
        .map(|phase| pods.iter().filter(|pod| pod.phase() == phase).count());
    let (min, replicas) = (count(&job["spec"]["minAvailable"]), slots(job).count());
    let min_success = job["spec"].get("minSuccess").map(count);
    if job.phase() == "Pending" {
        (pods.len() - pending >= min).then_some("Running")
    } else if min_success.is_some_and(|enough| succeeded >= enough) {
        Some("Completed")
    } else if succeeded + failed == replicas {
        Some(if min_success.is_none() && succeeded >= min { "Completed" } else { "Failed" })
    } else {
        (pending > replicas - min).then_some("Pending")
    }
}

/// Each pod's task, and its index in that task.
fn slots(job: &Object) -> impl Iterator<Item = (&Value, usize)> {
    items(&job["spec"]["tasks"])
        .flat_map(|task| (0..count(&task["replicas"])).map(move |index| (task, index)))
}

fn group_name(job: &Object) -> String {
    format!("{}-{}", job.name(), job.uid())
}

fn pod_group(job: &Object) -> Value {
    let min = count(&job["spec"]["minAvailable"]);
    let task_min = |task: &Value| (text(&task["name"]).to_owned(), task["minAvailable"].clone());
    let first = slots(job).take(min).map(|(task, _)| &task["template"]["spec"]);
    let spec = json!({
        "queue": job["spec"]["queue"],
        "minMember": min,
        "minTaskMember": Map::from_iter(items(&job["spec"]["tasks"]).map(task_min)),
        "minResources": min_resources(first),
    });
    let mut group = Kind::POD_GROUP.manifest(&group_name(job), spec);
    if let Some(class) = job["spec"].get("priorityClassName") {
        group["spec"]["priorityClassName"] = class.clone();
    }
    group["metadata"]["ownerReferences"] = job.as_controller();
    group
}

fn pod(job: &Object, task: &Value, index: usize) -> Value {
    let (role, template) = (text(&task["name"]), &task["template"]);
    let mut pod = Kind::POD.manifest("", template["spec"].clone());
    let mut metadata = template["metadata"].clone();
    metadata["name"] = format!("{}-{role}-{index}", job.name()).into();
    metadata["ownerReferences"] = job.as_controller();
    for marks in ["labels", "annotations"] {
        metadata[marks]["volcano.sh/job-name"] = job.name().into();
        metadata[marks]["volcano.sh/queue-name"] = job["spec"]["queue"].clone();
        metadata[marks]["volcano.sh/task-spec"] = role.into();
        metadata[marks]["volcano.sh/task-index"] = index.to_string().into();
    }
    metadata["labels"]["volcano.sh/job-namespace"] = NAMESPACE.into();
    metadata["annotations"][GROUP_NAME] = group_name(job).into();
    pod["metadata"] = metadata;
    pod
}
