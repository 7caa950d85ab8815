//! Carrying out one write, and finding out how it ended.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use quiesce_api::{Outcome, Place, PodRef, Text, Uid, Write, kubernetes};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use tracing::warn;

use super::dispatch::Particulars;
use super::feed::Metadata;
use super::gate::Withdrawn;
use super::server::{Request, Server};
use super::source::{Address, pod_path};
use super::{Shared, outcome};

/// How often a write follows a conflict with a fresher version, or one of the shell's own is sent,
/// before it is answered.
const ATTEMPTS: usize = 4;

/// The pause before a write of the shell's own that got no verdict is sent again.
const INSISTING_PAUSE: Duration = Duration::from_millis(500);

/// The annotation whose change makes every earlier bind of a pod conflict.
const FENCE: &str = "quiesce.dev/fence";

/// Sends writes, each past the gate.
pub struct Sender {
    pub server: Server,
    pub shared: Arc<Shared>,
    /// Tells this process from every other.
    pub identity: String,
    pub fences: AtomicU64,
}

/// A write's steps go on while they are `Ok`, and the first `Err` is its outcome.
pub type Step<T> = Result<T, Outcome>;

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

impl Sender {
    /// Carries out a write.
    pub async fn write(&self, write: &Write, particulars: &Particulars) -> Outcome {
        let ended = match (write, &particulars.group) {
            (Write::Bind(place), _) => {
                self.bind(place, particulars.bound_with.as_ref(), false).await
            }
            (Write::TryBind(place), _) => self.bind(place, None, true).await,
            (Write::Settle { pod }, _) => self.settle(pod).await,
            (Write::Evict { pod }, _) => self.evict(pod, false).await,
            (Write::TryEvict { pod }, _) => self.evict(pod, true).await,
            (Write::Admit { .. }, Some(group)) => self.admit(group).await,
            (Write::Confirm { min, .. }, Some(group)) => self.confirm(group, *min).await,
            (Write::Admit { .. } | Write::Confirm { .. }, None) => Err(Outcome::Gone),
            _ => Err(Outcome::Refused),
        };
        ended.err().unwrap_or(Outcome::Done)
    }

    async fn bind(
        &self,
        Place { pod, node }: &Place,
        with: Option<&Uid>,
        dry_run: bool,
    ) -> Step<()> {
        let path = format!("{}/binding{}", pod_path(&pod.name), query(dry_run));
        for _ in 0..ATTEMPTS {
            let version = self.permit(Some(&pod.uid))?;
            let mut binding = json!({
                "apiVersion": "v1",
                "kind": "Binding",
                "metadata": {"name": pod.name.name(), "uid": pod.uid, "resourceVersion": version},
                "target": {"kind": "Node", "name": node},
            });
            if let Some(uid) = with {
                // The API server copies these to the pod.
                binding["metadata"]["annotations"] = json!({ kubernetes::Pod::BOUND_WITH: uid });
            }
            if self.send::<IgnoredAny>(&path, Request::Post(&binding)).await?.is_some() {
                return Ok(());
            }
            let current = self.read_pod(pod, Outcome::Unknown).await?;
            if current.is_bound() {
                return Ok(());
            }
            if version == Some(current.metadata.resource_version) {
                // Not stale, so it is terminating or gated.
                return Err(Outcome::Refused);
            }
        }
        Err(Outcome::Failed)
    }

    async fn settle(&self, pod: &PodRef) -> Step<()> {
        self.permit(Some(&pod.uid))?;
        match self.fence(pod).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(Outcome::Refused),
            // Without the fence, "not bound" is no answer.
            Err(Outcome::Refused) => Err(Outcome::Failed),
            Err(outcome) => Err(outcome),
        }
    }

    /// Makes sure that no bind sent so far can still land, and tells whether the pod is bound.
    pub async fn fence(&self, pod: &PodRef) -> Step<bool> {
        self.permit(None)?;
        let token = format!("{}/{}", self.identity, self.fences.fetch_add(1, Ordering::Relaxed));
        let patch = json!({"metadata": {"uid": pod.uid, "annotations": {FENCE: token}}});
        // Annotations can be changed through the status, which needs no right to change the spec.
        let path = format!("{}/status", pod_path(&pod.name));
        match self.send::<Current>(&path, Request::Merge(&patch)).await {
            Ok(Some(current)) => {
                let bound = current.is_bound();
                self.shared.gate.refresh(&pod.uid, current.metadata.resource_version);
                Ok(bound)
            }
            // Perhaps a namesake.
            Ok(None) | Err(Outcome::Refused) => {
                let current = self.read_pod(pod, Outcome::Unknown).await?;
                if current.is_bound() { Ok(true) } else { Err(Outcome::Refused) }
            }
            Err(outcome) => Err(outcome),
        }
    }

    /// Carries out a write that the engine does not know of, and so would not repeat.
    pub async fn insist(&self, write: Write) -> Outcome {
        let mut attempts = 0;
        loop {
            let started = Instant::now();
            let outcome = self.write(&write, &Particulars::default()).await;
            self.shared.metrics.wrote(&write, outcome, started.elapsed());
            attempts += 1;
            if attempts == ATTEMPTS || !matches!(outcome, Outcome::Failed | Outcome::Unknown) {
                return outcome;
            }
            tokio::time::sleep(INSISTING_PAUSE).await;
        }
    }

    async fn evict(&self, pod: &PodRef, dry_run: bool) -> Step<()> {
        let path = format!("{}/eviction{}", pod_path(&pod.name), query(dry_run));
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name.name()},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        });
        self.permit(Some(&pod.uid))?;
        if self.send::<IgnoredAny>(&path, Request::Post(&eviction)).await?.is_some() {
            return Ok(());
        }
        self.read_pod(pod, Outcome::Failed).await?;
        Err(Outcome::Failed)
    }

    async fn admit(&self, group: &Address) -> Step<()> {
        for _ in 0..ATTEMPTS {
            let current = self.read_group(group).await?;
            if !matches!(current.status.phase.as_str(), "" | "Pending") {
                return Ok(());
            }
            // The version keeps a late write from moving the phase back.
            let patch = json!({
                "metadata": {"resourceVersion": current.metadata.resource_version},
                "status": {"phase": "Inqueue"},
            });
            self.permit(None)?;
            if self.send::<IgnoredAny>(&group.path(), Request::Merge(&patch)).await?.is_some() {
                return Ok(());
            }
        }
        Err(Outcome::Failed)
    }

    async fn confirm(&self, group: &Address, min: u32) -> Step<()> {
        let current = self.read_group(group).await?;
        if current.spec.min_member.max(1) == min.max(1) { Ok(()) } else { Err(Outcome::Refused) }
    }

    async fn read_group(&self, group: &Address) -> Step<Current> {
        let current = self.read(&group.path(), Outcome::Failed).await?;
        // The engine knows groups by name, so "gone" would be taken to be about the namesake.
        if current.metadata.uid == group.uid { Ok(current) } else { Err(Outcome::Failed) }
    }

    async fn read_pod(&self, pod: &PodRef, unreadable: Outcome) -> Step<Current> {
        let current = self.read(&pod_path(&pod.name), unreadable).await?;
        if current.metadata.uid != pod.uid {
            return Err(Outcome::Gone);
        }
        self.shared.gate.refresh(&pod.uid, current.metadata.resource_version.clone());
        Ok(current)
    }

    async fn read(&self, path: &str, unreadable: Outcome) -> Step<Current> {
        match self.send(path, Request::Get).await {
            Ok(Some(current)) => Ok(current),
            Err(Outcome::Gone) => Err(Outcome::Gone),
            Ok(None) | Err(_) => Err(unreadable),
        }
    }

    /// Asks the gate. Nothing may be awaited between this and the request.
    pub fn permit(&self, pod: Option<&Uid>) -> Step<Option<Text>> {
        self.shared.gate.permit(pod, Instant::now).map_err(|withdrawn| match withdrawn {
            Withdrawn::Deleted => Outcome::Gone,
            Withdrawn::NotLeading => Outcome::Failed,
        })
    }

    /// Sends one request. The reply is `None` after a conflict.
    pub async fn send<T: DeserializeOwned>(
        &self,
        path: &str,
        request: Request<'_>,
    ) -> Step<Option<T>> {
        let failure = match self.server.send(path, request).await {
            Ok(reply) => return Ok(Some(reply)),
            Err(failure) => failure,
        };
        let Some(outcome) = outcome::of(path, &failure) else { return Ok(None) };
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

fn query(dry_run: bool) -> &'static str {
    if dry_run { "?dryRun=All" } else { "" }
}
