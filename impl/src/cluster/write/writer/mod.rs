//! Carrying out one write, and finding out how it ended.

mod claims;
mod groups;
mod guards;
mod patches;
mod pods;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use quiesce_api::{Outcome, Text, Uid, Write};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tracing::warn;

use super::gate::{Gate, Withdrawn};
use super::job::{Job, WriteContext};
use crate::cluster::client::{ApiServer, Request};
use crate::cluster::telemetry::Metrics;
use crate::cluster::watch::Metadata;

/// How often a write follows a conflict with a fresher version, or one of the shell's own is sent,
/// before it is answered.
const MAX_ATTEMPTS: usize = 4;

/// The pause before a write of the shell's own that failed or got no answer is sent again.
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// Sends writes, each past the gate.
pub struct Writer {
    server: ApiServer,
    gate: Arc<Gate<Job>>,
    metrics: Arc<Metrics>,
    /// Tells this process from every other.
    identity: String,
    /// How many fences it has sent, which makes each one's value new.
    fences: AtomicU64,
}

/// A write's steps go on while they are `Ok`, and the first `Err` is its outcome.
type WriteResult<T> = Result<T, Outcome>;

/// What a reply shows of a pod or a group.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Current {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: Text,
    min_member: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: Text,
}

impl Current {
    fn is_bound(&self) -> bool {
        !self.spec.node_name.is_empty()
    }
}

impl Writer {
    pub fn new(
        server: ApiServer,
        gate: Arc<Gate<Job>>,
        metrics: Arc<Metrics>,
        identity: String,
    ) -> Self {
        Self { server, gate, metrics, identity, fences: AtomicU64::new(0) }
    }

    pub fn server(&self) -> &ApiServer {
        &self.server
    }

    pub fn gate(&self) -> &Gate<Job> {
        &self.gate
    }

    /// Carries out a write.
    pub async fn write(&self, write: &Write, context: &WriteContext) -> Outcome {
        let started = Instant::now();
        let ended = match (write, &context.group) {
            (Write::Bind(place), _) => self.bind(place, context.bound_with.as_ref(), false).await,
            (Write::TryBind(place), _) => self.try_bind(place, context.refused.as_ref()).await,
            (Write::Settle { pod }, _) => self.settle(pod).await,
            (Write::Evict { pod }, _) => self.evict(pod, false).await,
            (Write::TryEvict { pod }, _) => self.evict(pod, true).await,
            (Write::Admit { .. }, Some(group)) => {
                self.admit(group, context.pending_version.clone()).await
            }
            (Write::Confirm { min, .. }, Some(group)) => self.confirm(group, *min).await,
            (Write::Admit { .. } | Write::Confirm { .. }, None) => Err(Outcome::Gone),
            _ => Err(Outcome::Refused),
        };
        let outcome = ended.err().unwrap_or(Outcome::Done);
        self.metrics.wrote(write, outcome, started.elapsed());
        outcome
    }

    /// Carries out a write that the engine does not know of, and so would not repeat.
    pub async fn write_with_retries(&self, write: Write) -> Outcome {
        let mut attempts = 0;
        loop {
            let outcome = self.write(&write, &WriteContext::default()).await;
            attempts += 1;
            if attempts == MAX_ATTEMPTS || !matches!(outcome, Outcome::Failed | Outcome::Unknown) {
                return outcome;
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn read(&self, path: &str, unreadable: Outcome) -> WriteResult<Current> {
        match self.send(path, Request::Get).await {
            Ok(Some(current)) => Ok(current),
            Err(Outcome::Gone) => Err(Outcome::Gone),
            Ok(None) | Err(_) => Err(unreadable),
        }
    }

    /// Asks the gate. Nothing may be awaited between this and the request.
    fn permit(&self, pod: Option<&Uid>) -> WriteResult<Option<Text>> {
        self.gate.permit(pod, Instant::now).map_err(|withdrawn| match withdrawn {
            Withdrawn::Deleted => Outcome::Gone,
            Withdrawn::NotLeading => Outcome::Failed,
        })
    }

    /// Sends one request. The reply is `None` after a conflict.
    async fn send<T: DeserializeOwned>(
        &self,
        path: &str,
        request: Request<'_>,
    ) -> WriteResult<Option<T>> {
        let failure = match self.server.send(path, request).await {
            Ok(reply) => return Ok(Some(reply)),
            Err(failure) => failure,
        };
        let Some(outcome) = failure.outcome(path) else { return Ok(None) };
        if outcome != Outcome::Gone {
            warn!(path, %failure, "request failed");
        }
        // After a refusal the engine has a pause of its own, and other victims to turn to.
        if outcome != Outcome::Refused && !failure.retry_after().is_zero() {
            // Waiting here keeps the slot, which slows all writes as the server asks.
            tokio::time::sleep(failure.retry_after()).await;
        }
        Err(outcome)
    }
}
