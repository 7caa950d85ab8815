//! Patches of status and of volumes, and Events.

use quiesce_api::Outcome;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{WriteResult, Writer};
use crate::cluster::client::Request;
use crate::cluster::watch::{PartialObject, Resource};
use crate::cluster::write::event::PodEvent;
use crate::cluster::write::job::{Report, StatusPatch, VolumePatch};

impl Writer {
    pub async fn report(&self, report: &Report) -> Outcome {
        let outcome = self.patch_and_post(report).await.err().unwrap_or(Outcome::Done);
        self.metrics.reported(outcome);
        outcome
    }

    async fn patch_and_post(&self, report: &Report) -> WriteResult<()> {
        if let Some(patch) = &report.patch {
            self.patch_status(patch).await?;
        }
        if let Some(event) = &report.event {
            self.post_event(event).await?;
        }
        Ok(())
    }

    /// A conflict counts as gone: the watch is about to bring the version that replaced this one.
    pub async fn patch_status(
        &self,
        StatusPatch { object, version, status }: &StatusPatch,
    ) -> WriteResult<()> {
        // The version keeps a late "not scheduled" from overwriting what a bind wrote.
        let body = json!({"metadata": {"resourceVersion": version}, "status": status});
        let (path, request) = match object.resource {
            Resource::Pods => (format!("{}/status", object.path()), Request::Strategic(&body)),
            // Volcano's PodGroup has no status subresource.
            Resource::VolcanoGroups => (object.path(), Request::Merge(&body)),
            _ => (format!("{}/status", object.path()), Request::Merge(&body)),
        };
        self.permit((object.resource == Resource::Pods).then_some(&object.uid))?;
        let reply: PartialObject = self.send(&path, request).await?.ok_or(Outcome::Gone)?;
        // The next bind should not have to wait for the watch to learn of this.
        self.gate.refresh(&object.uid, reply.metadata.resource_version);
        Ok(())
    }

    async fn post_event(&self, event: &PodEvent) -> WriteResult<()> {
        let body = event.to_json(&self.identity);
        self.permit(None)?;
        self.send::<IgnoredAny>(&event.path(), Request::Post(&body)).await.map(drop)
    }

    /// A conflict is no failure: the watch is about to bring the newer version.
    pub async fn patch_volume(
        &self,
        VolumePatch { pod, path, patch }: &VolumePatch,
    ) -> WriteResult<()> {
        self.permit(Some(&pod.uid))?;
        self.send::<IgnoredAny>(path, Request::Merge(patch)).await.map(drop)
    }
}
