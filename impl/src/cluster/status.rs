//! Compares the engine's status with what the cluster shows, and patches only the difference.

use std::collections::HashMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quiesce_api::{GangId, Kind, Phase, PodRef};
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::notice::Notice;
use super::report::Patch;
use super::source::{Address, Content, Record, Source};
use super::{Scope, crd};
use crate::{GangStatus, QueueStatus};

/// The patches that are due, each with the Event that follows it.
pub fn patches(
    gangs: &[GangStatus],
    queues: &[QueueStatus],
    catalog: &Catalog,
    scope: &Scope,
) -> Vec<(Patch, Option<Notice>)> {
    let members = members(catalog);
    let mut patches = Vec::new();
    for gang in gangs {
        let waits = gang.explanation.as_ref().map(|it| (it.cause.reason(), it.to_string()));
        if let Some((reason, message)) = &waits {
            patches.extend(gang.pending.iter().filter_map(|it| pod(it, reason, message, catalog)));
        }
        let members = members.get(&gang.gang).copied().unwrap_or_default();
        patches.extend(group(&gang.gang, members, waits, catalog, scope).map(|it| (it, None)));
    }
    patches.extend(queues.iter().filter_map(|it| Some((queue(it, catalog, scope)?, None))));
    patches
}

fn patch((object, record): (Address, &Record), status: Value) -> Patch {
    Patch { object, version: record.version.clone(), status }
}

fn pod(
    pod: &PodRef,
    reason: &str,
    message: &str,
    catalog: &Catalog,
) -> Option<(Patch, Option<Notice>)> {
    // The API server explains a gated pod itself.
    catalog.pod(pod).filter(|pod| pod.node.is_none() && !pod.gated)?;
    let found = catalog.find(Kind::Pod, pod.name.as_str())?;
    let status = &found.1.status;
    let wanted = condition(status, ["PodScheduled", "False", reason, message]);
    let notice = || Some(Notice::waiting(pod, message));
    (wanted != *shown(status, "PodScheduled"))
        .then(|| (patch(found, json!({"conditions": [wanted]})), notice()))
}

/// Only Volcano's PodGroups: scheduler-plugins' controller writes the status of its own.
fn group(
    name: &GangId,
    members: Members,
    waits: Option<(&str, String)>,
    catalog: &Catalog,
    scope: &Scope,
) -> Option<Patch> {
    let found = catalog.find(Kind::Group, name.as_str())?;
    let Record { content: Content::Ranked(group, _), status, .. } = found.1 else { return None };
    let shown_phase = status["phase"].as_str().unwrap_or_default();
    // Without pods of ours, a group that has run may be another scheduler's.
    let starting = matches!(shown_phase, "" | "Pending" | "Inqueue");
    if members.known == 0 && !(starting && scope.owns(&group.queue)) {
        return None;
    }
    let phase = phase(shown_phase, members, group.min.max(1));
    let conditions = match (phase, &waits) {
        ("Running" | "Completed", _) => {
            vec![condition(
                status,
                ["Scheduled", "True", "MinimumPlaced", "Its minimum is placed."],
            )]
        }
        (_, Some((reason, message))) => {
            vec![condition(status, ["Unschedulable", "True", reason, message])]
        }
        (_, None) => Vec::new(),
    };
    let Members { running, succeeded, failed, .. } = members;
    let wanted = json!({
        "phase": phase,
        "conditions": (!conditions.is_empty()).then_some(conditions),
        "running": running,
        "succeeded": succeeded,
        "failed": failed,
    });
    Some(patch(found, difference(status, wanted)?))
}

fn queue(queue: &QueueStatus, catalog: &Catalog, scope: &Scope) -> Option<Patch> {
    let found = catalog.find(Kind::Queue, queue.name.as_str())?;
    let wanted = match found.0.source {
        Source::Queues => json!(crd::QueueStatus {
            used: queue.used.clone(),
            borrowed: queue.borrowed.clone(),
            waiting: queue.waiting.clone(),
            running_gangs: queue.running_gangs.try_into().unwrap_or(u32::MAX),
            waiting_gangs: queue.waiting_gangs.try_into().unwrap_or(u32::MAX),
        }),
        // The rest of its status belongs to Volcano's controller.
        _ if scope.owns(&queue.name) => json!({"allocated": queue.used}),
        _ => return None,
    };
    let status = difference(&found.1.status, wanted)?;
    Some(patch(found, status))
}

/// How a gang's pods stand in the cluster, whatever the engine has in flight.
#[derive(Clone, Copy, Default)]
struct Members {
    known: u32,
    running: u32,
    succeeded: u32,
    failed: u32,
}

fn members(catalog: &Catalog) -> HashMap<&GangId, Members> {
    let mut gangs = HashMap::<_, Members>::new();
    for (gang, pod) in catalog.pods().filter_map(|pod| Some((pod.gang()?, pod))) {
        let members = gangs.entry(gang).or_default();
        members.known += 1;
        match pod.phase {
            Phase::Active => members.running += u32::from(pod.node.is_some() && !pod.terminating),
            Phase::Succeeded => members.succeeded += 1,
            Phase::Failed => members.failed += 1,
        }
    }
    gangs
}

/// A PodGroup's next phase. Only the engine's admission moves it past `Pending` while it waits.
fn phase(shown: &str, members: Members, min: u32) -> &str {
    let Members { known, running, succeeded, failed } = members;
    match shown {
        _ if succeeded >= min && succeeded + failed == known => "Completed",
        _ if running + succeeded >= min => "Running",
        // Its pods were cleaned up.
        "Completed" if known == 0 => shown,
        "" | "Pending" => "Pending",
        _ => "Inqueue",
    }
}

/// The shown condition of a type.
fn shown<'a>(status: &'a Value, r#type: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == r#type).unwrap_or(&Value::Null)
}

/// A condition, which keeps its time unless its truth changes.
fn condition(status: &Value, [r#type, truth, reason, message]: [&str; 4]) -> Value {
    let shown = shown(status, r#type);
    let mut condition = if shown["status"] == truth {
        shown.clone()
    } else {
        json!({"type": r#type, "status": truth, "lastTransitionTime": Time(Timestamp::now())})
    };
    condition["reason"] = reason.into();
    condition["message"] = message.into();
    condition
}

/// The merge patch that gives the shown object the wanted fields, unless it has them. An inner
/// object is replaced whole. Absent counts as zero, since Go leaves zeroes out.
fn difference(shown: &Value, wanted: Value) -> Option<Value> {
    let Value::Object(mut patch) = wanted else { return None };
    patch.retain(|field, wanted| {
        *wanted != shown[field] && !(shown[field].is_null() && *wanted == 0)
    });
    for (field, wanted) in &mut patch {
        if let (Some(shown), Some(wanted)) = (shown[field].as_object(), wanted.as_object_mut()) {
            shown.keys().for_each(|key| _ = wanted.entry(key).or_insert(Value::Null));
        }
    }
    (!patch.is_empty()).then_some(patch.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_holds_only_what_differs_and_removes_stale_resources() {
        let shown = json!({"state": "Open", "used": {"cpu": "1", "memory": "1Gi"}, "running": 2});
        assert_eq!(difference(&shown, json!({"running": 2, "failed": 0})), None);
        assert_eq!(
            difference(&shown, json!({"running": 2, "used": {"cpu": "3"}})),
            Some(json!({"used": {"cpu": "3", "memory": null}}))
        );
    }

    #[test]
    fn status_neither_admits_a_group_nor_takes_its_admission_back() {
        let members = |running, succeeded| Members { known: 2, running, succeeded, failed: 0 };
        assert_eq!(phase("", members(0, 0), 2), "Pending");
        assert_eq!(phase("Inqueue", members(1, 0), 2), "Inqueue");
        assert_eq!(phase("Inqueue", members(1, 1), 2), "Running");
        assert_eq!(phase("Running", members(1, 0), 2), "Inqueue");
        assert_eq!(phase("Running", members(0, 2), 2), "Completed");
        assert_eq!(phase("Completed", Members::default(), 2), "Completed");
    }
}
