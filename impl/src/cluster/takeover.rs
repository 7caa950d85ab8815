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

/// How often a pod is tried. One that a webhook shields must not stop all scheduling.
const ATTEMPTS: usize = 3;

/// Returns once a fresh list will show every bind of every earlier leader.
pub async fn fence(sender: &Sender, scope: &Scope, concurrency: usize) {
    let mut pods = unbound(sender, scope).await;
    info!(pods = pods.len(), "fencing earlier binds");
    let mut attempts = 0;
    loop {
        let unfenced = stream::iter(pods).map(|pod| async {
            sender.fence(&pod).await.is_err_and(|outcome| outcome != Outcome::Gone).then_some(pod)
        });
        pods =
            unfenced.buffer_unordered(concurrency).filter_map(std::future::ready).collect().await;
        // An outage says nothing about a pod.
        attempts += usize::from(sender.shared.leads());
        if pods.is_empty() || attempts == ATTEMPTS {
            break;
        }
        tokio::time::sleep(PAUSE).await;
    }
    for pod in pods {
        warn!(pod = %pod.name, "cannot fence; a predecessor's bind could still land");
    }
}

async fn unbound(sender: &Sender, scope: &Scope) -> Vec<PodRef> {
    let records = loop {
        match list(&sender.server, Source::Pods, scope).await {
            Ok((records, _)) => break records,
            Err(failure) => warn!(%failure, "cannot list pods"),
        }
        tokio::time::sleep(PAUSE).await;
    };
    let unbound = records.values().filter_map(|record| match &record.content {
        Content::Object(Object::Pod(pod)) if record.is_ours() && pod.node.is_none() => {
            Some(pod.reference())
        }
        _ => None,
    });
    unbound.collect()
}
