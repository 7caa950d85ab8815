//! Binds, fences and evictions.

use std::sync::atomic::Ordering;

use quiesce_api::{Outcome, Place, PodRef, Uid, kubernetes};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Current, MAX_ATTEMPTS, WriteResult, Writer};
use crate::cluster::client::Request;
use crate::cluster::watch::pod_path;
use crate::cluster::write::job::ClaimPatch;

/// The annotation whose change makes every earlier bind of a pod conflict.
pub(super) const FENCE_ANNOTATION: &str = "quiesce.dev/fence";

impl Writer {
    pub(super) async fn bind(
        &self,
        Place { pod, node }: &Place,
        with: Option<&Uid>,
        dry_run: bool,
    ) -> WriteResult<()> {
        let path = format!("{}/binding{}", pod_path(&pod.name), dry_run_query(dry_run));
        for _ in 0..MAX_ATTEMPTS {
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

    /// A gang that cannot have its claims written must not evict for them again.
    pub(super) async fn try_bind(
        &self,
        place: &Place,
        refused: Option<&ClaimPatch>,
    ) -> WriteResult<()> {
        if let Some(patch) = refused {
            self.patch_claim(patch, true).await?;
        }
        self.bind(place, None, true).await
    }

    pub(super) async fn settle(&self, pod: &PodRef) -> WriteResult<()> {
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
    pub async fn fence(&self, pod: &PodRef) -> WriteResult<bool> {
        self.permit(None)?;
        let token = self.fence_token();
        let patch = json!({"metadata": {"uid": pod.uid, "annotations": {FENCE_ANNOTATION: token}}});
        // Annotations can be changed through the status, which needs no right to change the spec.
        let path = format!("{}/status", pod_path(&pod.name));
        match self.send::<Current>(&path, Request::Merge(&patch)).await {
            Ok(Some(current)) => {
                let bound = current.is_bound();
                self.gate.refresh(&pod.uid, current.metadata.resource_version);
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

    pub(super) fn fence_token(&self) -> String {
        format!("{}/{}", self.identity, self.fences.fetch_add(1, Ordering::Relaxed))
    }

    pub(super) async fn evict(&self, pod: &PodRef, dry_run: bool) -> WriteResult<()> {
        let path = format!("{}/eviction{}", pod_path(&pod.name), dry_run_query(dry_run));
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

    async fn read_pod(&self, pod: &PodRef, unreadable: Outcome) -> WriteResult<Current> {
        let current = self.read(&pod_path(&pod.name), unreadable).await?;
        if current.metadata.uid != pod.uid {
            return Err(Outcome::Gone);
        }
        self.gate.refresh(&pod.uid, current.metadata.resource_version.clone());
        Ok(current)
    }
}

pub(super) fn dry_run_query(dry_run: bool) -> &'static str {
    if dry_run { "?dryRun=All" } else { "" }
}
