//! Compares the engine's status with what the cluster shows, and patches only the difference.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quiesce_api::{GangId, Kind, Phase, PodRef, Text};
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::notice::Notice;
use super::report::{Patch, Report};
use super::source::{Address, Content, Record, Source};
use super::{Scope, crd};
use crate::{GangStatus, QueueStatus};

/// A status that differs from what the cluster shows.
pub enum Due {
    Patch(Patch),
    /// There can be very many of these, so each becomes a patch only when its turn comes.
    Waiting(PodRef, Arc<Why>),
}

/// Why a gang waits.
pub struct Why {
    pub reason: &'static str,
    pub message: String,
}

impl Due {
    /// The object that it is about.
    pub fn subject(&self) -> (Source, Text) {
        match self {
            Self::Patch(patch) => (patch.object.source, patch.object.name.clone()),
            Self::Waiting(pod, _) => (Source::Pods, pod.name.as_str().into()),
        }
    }

    /// What is to be sent, if it is still due.
    pub fn report(self, catalog: &Catalog) -> Option<Report> {
        Some(match self {
            Self::Patch(patch) => Report { patch: Some(patch), notice: None },
            Self::Waiting(pod, why) => {
                let found = unexplained(&pod, &why, catalog)?;
                let wanted = ["PodScheduled", "False", why.reason, &why.message];
                let status = json!({"conditions": [condition(&found.1.status, wanted)]});
                let notice = Notice::waiting(&pod, &why.message);
                Report { patch: Some(patch(found, status)), notice: Some(notice) }
            }
        })
    }
}

/// Every status that is due.
pub fn due(
    gangs: &[GangStatus],
    queues: &[QueueStatus],
    catalog: &Catalog,
    scope: &Scope,
) -> Vec<Due> {
    let members = members(catalog);
    let mut due = Vec::new();
    for gang in gangs {
        let why = (gang.explanation.as_ref())
            .map(|it| Arc::new(Why { reason: it.cause.reason(), message: it.to_string() }));
        if let Some(why) = &why {
            let pods = gang.pending.iter().filter(|pod| unexplained(pod, why, catalog).is_some());
            due.extend(pods.map(|pod| Due::Waiting(pod.clone(), why.clone())));
        }
        let members = members.get(&gang.gang).copied().unwrap_or_default();
        due.extend(group(&gang.gang, members, why.as_deref(), catalog, scope).map(Due::Patch));
    }
    due.extend(queues.iter().filter_map(|it| queue(it, catalog, scope)).map(Due::Patch));
    due
}

fn patch((object, record): (Address, &Record), status: Value) -> Patch {
    Patch { object, version: record.version.clone(), status }
}

/// A pod's record, if it waits and does not say this.
fn unexplained<'a>(pod: &PodRef, why: &Why, catalog: &'a Catalog) -> Option<(Address, &'a Record)> {
    // The API server explains a gated pod itself.
    catalog.pod(pod).filter(|pod| pod.node.is_none() && !pod.gated)?;
    catalog.find(Kind::Pod, pod.name.as_str()).filter(|(_, record)| {
        let shown = shown(&record.status, "PodScheduled");
        shown["status"] != "False"
            || shown["reason"] != why.reason
            || shown["message"] != why.message
    })
}

/// Only Volcano's PodGroups: scheduler-plugins' controller writes the status of its own.
fn group(
    name: &GangId,
    members: Members,
    why: Option<&Why>,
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
    let conditions = match (phase, why) {
        ("Running" | "Completed", _) => {
            vec![condition(
                status,
                ["Scheduled", "True", "MinimumPlaced", "Its minimum is placed."],
            )]
        }
        (_, Some(Why { reason, message })) => {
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
