//! Fences a predecessor's binds.
//!
//! A Lease does not stop a request that a paused or crashed leader has already sent. But each bind
//! carries the resourceVersion of its pod, so once every unbound pod has changed, none can land.

use std::time::Duration;

use futures::{StreamExt, stream};
use quiesce_api::{Object, Outcome, PodRef};
use tracing::{info, warn};

use crate::cluster::Scope;
use crate::cluster::watch::{Content, Resource, list};
use crate::cluster::write::Writer;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// How often a pod is tried. One that a webhook shields, by refusing or by being down, must not
/// stop all scheduling.
const MAX_ATTEMPTS: usize = 3;

/// Returns once a fresh list will show every bind of every earlier leader.
pub async fn fence_unbound_pods(writer: &Writer, scope: &Scope, concurrency: usize) {
    let pods = unbound(writer, scope).await;
    info!(pods = pods.len(), "fencing earlier binds");
    let mut pods: Vec<_> = pods.into_iter().map(|pod| (pod, 0)).collect();
    loop {
        let unfenced = stream::iter(pods).map(|(pod, attempts)| try_fence(writer, pod, attempts));
        pods =
            unfenced.buffer_unordered(concurrency).filter_map(std::future::ready).collect().await;
        if pods.is_empty() {
            return;
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

/// Gives the pod back, with the attempts that count, if it is to be tried again.
async fn try_fence(writer: &Writer, pod: PodRef, attempts: usize) -> Option<(PodRef, usize)> {
    match writer.fence(&pod).await {
        Ok(_) | Err(Outcome::Gone) => None,
        // Throttling and an outage say nothing about a pod, and are when binds are most delayed.
        Err(outcome) if outcome == Outcome::Failed || !writer.gate().is_leading() => {
            Some((pod, attempts))
        }
        Err(_) if attempts + 1 < MAX_ATTEMPTS => Some((pod, attempts + 1)),
        Err(_) => {
            warn!(pod = %pod.name, "cannot fence; a predecessor's bind could still land");
            None
        }
    }
}

async fn unbound(writer: &Writer, scope: &Scope) -> Vec<PodRef> {
    let entries = loop {
        match list(writer.server(), Resource::Pods, scope).await {
            Ok((entries, _)) => break entries,
            Err(failure) => {
                warn!(%failure, "cannot list pods");
                tokio::time::sleep(RETRY_PAUSE.max(failure.retry_after())).await;
            }
        }
    };
    let unbound = entries.values().filter_map(|entry| match &entry.content {
        Content::Object(Object::Pod(pod)) if entry.is_ours() && pod.node.is_none() => {
            Some(pod.reference())
        }
        _ => None,
    });
    unbound.collect()
}
