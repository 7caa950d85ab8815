//! Fences a predecessor's binds.
//!
//! A Lease does not stop a request that a paused or crashed leader has already sent. But each bind
//! carries the resourceVersion of its pod, so once every unbound pod has changed, none can land.

use std::time::Duration;

use futures::{StreamExt, stream};
use quiesce_api::{Object, Outcome, PodRef};
use tracing::{info, warn};

use super::Scope;
use super::send::Sender;
use super::source::{Content, Source};
use super::watch::list;

const PAUSE: Duration = Duration::from_secs(1);

/// How often a pod is tried. One that a webhook shields, by refusing or by being down, must not
/// stop all scheduling.
const ATTEMPTS: usize = 3;

/// Returns once a fresh list will show every bind of every earlier leader.
pub async fn fence(sender: &Sender, scope: &Scope, concurrency: usize) {
    let pods = unbound(sender, scope).await;
    info!(pods = pods.len(), "fencing earlier binds");
    let mut pods = Vec::from_iter(pods.into_iter().map(|pod| (pod, 0)));
    loop {
        let unfenced = stream::iter(pods).map(|(pod, attempts)| attempt(sender, pod, attempts));
        pods =
            unfenced.buffer_unordered(concurrency).filter_map(std::future::ready).collect().await;
        if pods.is_empty() {
            return;
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// Gives the pod back, with the attempts that count, if it is to be tried again.
async fn attempt(sender: &Sender, pod: PodRef, attempts: usize) -> Option<(PodRef, usize)> {
    match sender.fence(&pod).await {
        Ok(_) | Err(Outcome::Gone) => None,
        // Throttling and an outage say nothing about a pod, and are when binds are most delayed.
        Err(outcome) if outcome == Outcome::Failed || !sender.shared.leads() => {
            Some((pod, attempts))
        }
        Err(_) if attempts + 1 < ATTEMPTS => Some((pod, attempts + 1)),
        Err(_) => {
            warn!(pod = %pod.name, "cannot fence; a predecessor's bind could still land");
            None
        }
    }
}

async fn unbound(sender: &Sender, scope: &Scope) -> Vec<PodRef> {
    let records = loop {
        match list(&sender.server, Source::Pods, scope).await {
            Ok((records, _)) => break records,
            Err(failure) => {
                warn!(%failure, "cannot list pods");
                tokio::time::sleep(PAUSE.max(failure.retry_after())).await;
            }
        }
    };
    let unbound = records.values().filter_map(|record| match &record.content {
        Content::Object(Object::Pod(pod)) if record.is_ours() && pod.node.is_none() => {
            Some(pod.reference())
        }
        _ => None,
    });
    unbound.collect()
}
