//! Compares the engine's status with what the cluster shows.

use std::collections::HashMap;
use std::sync::Arc;

use quiesce_api::{PodRef, Text};

use super::pod::WaitReason;
use super::pod_group::group_patch;
use super::queue::queue_patch;
use crate::cluster::Scope;
use crate::cluster::watch::{Cache, Resource};
use crate::cluster::write::StatusPatch;
use crate::{Explanation, GangStatus, QueueStatus};

/// A status that differs from what the cluster shows.
pub enum StatusUpdate {
    Patch(StatusPatch),
    /// There can be very many of these, so each becomes a patch only when its turn comes.
    Waiting(PodRef, Arc<WaitReason>),
}

impl StatusUpdate {
    /// The object that it is about.
    pub fn key(&self) -> (Resource, Text) {
        match self {
            Self::Patch(patch) => (patch.object.resource, patch.object.name.clone()),
            Self::Waiting(pod, _) => (Resource::Pods, pod.name.as_str().into()),
        }
    }
}

/// Every status that has to be written.
pub fn updates(
    gangs: &[GangStatus],
    queues: &[QueueStatus],
    cache: &Cache,
    scope: &Scope,
) -> Vec<StatusUpdate> {
    let mut updates = Vec::new();
    for gang in gangs.iter().filter(|gang| !cache.awaits_members(&gang.gang)) {
        // Many pods share few explanations, each of which is put into words once.
        let mut worded = HashMap::new();
        let mut reason_for = |explanation: &Explanation| {
            let known = worded.entry(std::ptr::from_ref(explanation));
            Arc::clone(known.or_insert_with(|| Arc::new(WaitReason::of(explanation))))
        };
        for (pod, explanation) in gang.waiting() {
            let reason = reason_for(explanation);
            if reason.is_missing_from(pod, cache) {
                updates.push(StatusUpdate::Waiting(pod.clone(), reason));
            }
        }
        let reason = gang.explanation.as_ref().map(reason_for);
        if let Some(patch) = group_patch(gang, reason.as_deref(), cache, scope) {
            updates.push(StatusUpdate::Patch(patch));
        }
    }
    let patches = queues.iter().filter_map(|queue| queue_patch(queue, cache, scope));
    updates.extend(patches.map(StatusUpdate::Patch));
    updates
}
