//! The status of Queues of both kinds.

use quiesce_api::Kind;
use serde_json::json;

use super::patch::{merge_patch, status_patch};
use crate::QueueStatus;
use crate::cluster::watch::{Cache, Resource};
use crate::cluster::write::StatusPatch;
use crate::cluster::{Scope, crd};

pub fn queue_patch(queue: &QueueStatus, cache: &Cache, scope: &Scope) -> Option<StatusPatch> {
    let found = cache.find(Kind::Queue, queue.name.as_str())?;
    let desired = match found.0.resource {
        Resource::Queues => json!(crd::QueueStatus {
            used: queue.used.clone(),
            borrowed: queue.borrowed.clone(),
            waiting: queue.waiting.clone(),
            running_gangs: queue.running_gangs.try_into().unwrap_or(u32::MAX),
            waiting_gangs: queue.waiting_gangs.try_into().unwrap_or(u32::MAX),
        }),
        // The rest of its status belongs to Volcano's controller, which knows no pools.
        _ if scope.owns(&queue.name) => json!({"allocated": queue.used.without_pools()}),
        _ => return None,
    };
    let status = merge_patch(&found.1.status, desired)?;
    Some(status_patch(found, status))
}
