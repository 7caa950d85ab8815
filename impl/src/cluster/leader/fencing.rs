//! Fences a predecessor's binds and allocations.
//!
//! A Lease does not stop a request that a paused or crashed leader has already sent. But each bind
//! carries the resourceVersion of its pod, so once every unbound pod has changed, none can land.
//! The same goes for the allocation of a resource claim.

use std::time::Duration;

use futures::{StreamExt, stream};
use quiesce_api::{Object, Outcome, PodRef, Text};
use tracing::{info, warn};

use crate::cluster::Scope;
use crate::cluster::watch::{Content, Entries, Entry, Resource, list};
use crate::cluster::write::Writer;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// How often a pod is tried. One that a webhook shields, by refusing or by being down, must not
/// stop all scheduling.
const MAX_ATTEMPTS: usize = 3;

/// What a predecessor may still have a write to.
enum Target {
    Pod(PodRef),
    Claim(Text),
}

/// Returns once a fresh list will show every bind and allocation of every earlier leader.
pub async fn fence_earlier_writes(writer: &Writer, scope: &Scope, concurrency: usize) {
    let mut targets = Vec::new();
    for resource in [Resource::Pods, Resource::DeviceClaims] {
        let entries = list_until_answered(writer, resource, scope).await;
        targets.extend(entries.iter().filter_map(|(name, entry)| Target::of(name, entry)));
    }
    info!(objects = targets.len(), "fencing earlier binds");
    let mut targets: Vec<_> = targets.into_iter().map(|target| (target, 0)).collect();
    loop {
        let unfenced = stream::iter(targets).map(|(it, attempts)| try_fence(writer, it, attempts));
        targets =
            unfenced.buffer_unordered(concurrency).filter_map(std::future::ready).collect().await;
        if targets.is_empty() {
            return;
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

impl Target {
    fn of(name: &Text, entry: &Entry) -> Option<Self> {
        match &entry.content {
            Content::Object(Object::Pod(pod)) if entry.is_ours() && pod.node.is_none() => {
                Some(Self::Pod(pod.reference()))
            }
            // An allocation is sent only once the finalizer is there.
            Content::Claim(claim) if claim.is_protected() && claim.allocation.is_none() => {
                Some(Self::Claim(name.clone()))
            }
            _ => None,
        }
    }
}

/// Gives the target back, with the attempts that count, if it is to be tried again.
async fn try_fence(writer: &Writer, target: Target, attempts: usize) -> Option<(Target, usize)> {
    let (name, fenced) = match &target {
        Target::Pod(pod) => (pod.name.as_str(), writer.fence(pod).await.map(drop)),
        Target::Claim(name) => (name.as_str(), writer.fence_claim(name).await),
    };
    match fenced {
        Ok(()) | Err(Outcome::Gone) => None,
        // Throttling and an outage say nothing about a pod, and are when binds are most delayed.
        Err(outcome) if outcome == Outcome::Failed || !writer.gate().is_leading() => {
            Some((target, attempts))
        }
        Err(_) if attempts + 1 < MAX_ATTEMPTS => Some((target, attempts + 1)),
        Err(_) => {
            warn!(object = name, "cannot fence; a predecessor's write could still land");
            None
        }
    }
}

async fn list_until_answered(writer: &Writer, resource: Resource, scope: &Scope) -> Entries {
    loop {
        match list(writer.server(), resource, scope).await {
            Ok((entries, _)) => return entries,
            Err(failure) => {
                warn!(resource = resource.name(), %failure, "cannot list");
                tokio::time::sleep(RETRY_PAUSE.max(failure.retry_after())).await;
            }
        }
    }
}
