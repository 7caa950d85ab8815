//! A waiting pod's `PodScheduled` condition.

use quiesce_api::{Kind, PodRef};
use serde_json::json;

use super::patch::{condition, current_condition, status_patch};
use crate::Explanation;
use crate::cluster::watch::{Cache, Entry, ObjectRef};
use crate::cluster::write::StatusPatch;

/// Why a gang waits.
pub struct WaitReason {
    pub reason: &'static str,
    pub message: String,
    /// The message without its counts and holders.
    pub gist: String,
}

impl WaitReason {
    pub fn of(explanation: &Explanation) -> Self {
        Self {
            reason: explanation.reason(),
            message: explanation.to_string(),
            gist: explanation.gist(),
        }
    }

    /// Whether a pod waits and does not say this.
    pub fn is_missing_from(&self, pod: &PodRef, cache: &Cache) -> bool {
        outdated(pod, self, cache).is_some()
    }

    /// The patch that makes a pod say this, unless it does, and whether its reason is a new one.
    pub fn patch(&self, pod: &PodRef, cache: &Cache) -> Option<(StatusPatch, bool)> {
        let found = outdated(pod, self, cache)?;
        let is_new = current_condition(&found.1.status, "PodScheduled")["reason"] != self.reason;
        let desired = ["PodScheduled", "False", self.reason, &self.message];
        let status = json!({"conditions": [condition(&found.1.status, desired)]});
        Some((status_patch(found, status), is_new))
    }
}

/// A pod's entry, if it waits and does not say this.
fn outdated<'a>(
    pod: &PodRef,
    wait_reason: &WaitReason,
    cache: &'a Cache,
) -> Option<(ObjectRef, &'a Entry)> {
    // The API server explains a gated pod itself.
    cache.pod(pod).filter(|pod| pod.node.is_none() && !pod.gated)?;
    cache.find(Kind::Pod, pod.name.as_str()).filter(|(_, entry)| {
        let current = current_condition(&entry.status, "PodScheduled");
        current["status"] != "False"
            || current["reason"] != wait_reason.reason
            || current["message"] != wait_reason.message
    })
}
