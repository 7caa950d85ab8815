//! Compares the engine's status with what the cluster shows, and patches only the difference.

mod group;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quiesce_api::{Kind, PodRef, Text};
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::report::Patch;
use super::source::{Address, Record, Source};
use super::{Scope, crd};
use crate::{Explanation, GangStatus, QueueStatus};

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
    /// The message without its counts and holders.
    pub gist: String,
}

impl Why {
    pub fn of(explanation: &Explanation) -> Self {
        Self {
            reason: explanation.reason(),
            message: explanation.to_string(),
            gist: explanation.gist(),
        }
    }

    /// The patch that makes a pod say this, unless it does, and whether its reason is a new one.
    pub fn patch(&self, pod: &PodRef, catalog: &Catalog) -> Option<(Patch, bool)> {
        let found = unexplained(pod, self, catalog)?;
        let is_new = shown(&found.1.status, "PodScheduled")["reason"] != self.reason;
        let wanted = ["PodScheduled", "False", self.reason, &self.message];
        let status = json!({"conditions": [condition(&found.1.status, wanted)]});
        Some((patch(found, status), is_new))
    }
}

impl Due {
    /// The object that it is about.
    pub fn subject(&self) -> (Source, Text) {
        match self {
            Self::Patch(patch) => (patch.object.source, patch.object.name.clone()),
            Self::Waiting(pod, _) => (Source::Pods, pod.name.as_str().into()),
        }
    }
}

/// Every status that is due.
pub fn due(
    gangs: &[GangStatus],
    queues: &[QueueStatus],
    catalog: &Catalog,
    scope: &Scope,
) -> Vec<Due> {
    let mut due = Vec::new();
    for gang in gangs.iter().filter(|gang| !catalog.is_gathering(&gang.gang)) {
        // Many pods share few explanations, each of which is put into words once.
        let mut worded = HashMap::new();
        let mut why = |it: &Explanation| {
            Arc::clone(
                worded.entry(std::ptr::from_ref(it)).or_insert_with(|| Arc::new(Why::of(it))),
            )
        };
        for (pod, explanation) in gang.waiting() {
            let why = why(explanation);
            if unexplained(pod, &why, catalog).is_some() {
                due.push(Due::Waiting(pod.clone(), why));
            }
        }
        let why = gang.explanation.as_ref().map(why);
        due.extend(group::due(gang, why.as_deref(), catalog, scope).map(Due::Patch));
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
}
