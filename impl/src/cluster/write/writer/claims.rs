//! Patches of resource claims.

use quiesce_api::{Outcome, Text};
use serde::de::IgnoredAny;
use serde_json::json;

use super::pods::{FENCE_ANNOTATION, dry_run_query};
use super::{WriteResult, Writer};
use crate::cluster::client::Request;
use crate::cluster::watch::{PartialObject, Resource};
use crate::cluster::write::job::ClaimPatch;

impl ClaimPatch {
    /// A change of the same version that means nothing. If it lands, this one never will.
    pub fn fence(&self) -> Self {
        let body = json!({"metadata": {"annotations": {FENCE_ANNOTATION: self.version}}});
        Self { body, ..self.clone() }
    }
}

impl Writer {
    /// A conflict is no failure, and neither is a claim that is gone: the watch is about to say so.
    pub async fn patch_claim(&self, patch: &ClaimPatch, dry_run: bool) -> WriteResult<()> {
        let status = if patch.body.get("status").is_some() { "/status" } else { "" };
        let path = Resource::DeviceClaims.path_of(&patch.name) + status + dry_run_query(dry_run);
        let mut body = patch.body.clone();
        body["metadata"]["resourceVersion"] = patch.version.as_str().into();
        self.permit(None)?;
        match self.send::<PartialObject>(&path, Request::Merge(&body)).await {
            // A webhook has undone the change, so the watch will bring nothing.
            Ok(Some(it)) if !dry_run && it.metadata.resource_version == patch.version => {
                Err(Outcome::Refused)
            }
            Ok(_) | Err(Outcome::Gone) => Ok(()),
            Err(outcome) => Err(outcome),
        }
    }

    /// Makes sure that no allocation of a claim that was sent so far can still land.
    pub async fn fence_claim(&self, name: &Text) -> WriteResult<()> {
        self.permit(None)?;
        let patch = json!({"metadata": {"annotations": {FENCE_ANNOTATION: self.fence_token()}}});
        let path = Resource::DeviceClaims.path_of(name);
        self.send::<IgnoredAny>(&path, Request::Merge(&patch))
            .await?
            .map(drop)
            .ok_or(Outcome::Failed)
    }
}
