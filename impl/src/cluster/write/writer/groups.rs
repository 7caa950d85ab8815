//! Admitting a PodGroup, and confirming its minimum.

use quiesce_api::{Outcome, Text};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Current, MAX_ATTEMPTS, WriteResult, Writer};
use crate::cluster::client::Request;
use crate::cluster::watch::ObjectRef;

impl Writer {
    /// The group is read only if no version of it is known to be pending, or that one is stale.
    pub(super) async fn admit(
        &self,
        group: &ObjectRef,
        mut pending: Option<Text>,
    ) -> WriteResult<()> {
        for _ in 0..MAX_ATTEMPTS {
            let version = match pending.take() {
                Some(version) => version,
                None => {
                    let current = self.read_group(group).await?;
                    if !matches!(current.status.phase.as_str(), "" | "Pending") {
                        return Ok(());
                    }
                    current.metadata.resource_version
                }
            };
            // The version keeps a late write from moving the phase back.
            let patch =
                json!({"metadata": {"resourceVersion": version}, "status": {"phase": "Inqueue"}});
            self.permit(None)?;
            if self.send::<IgnoredAny>(&group.path(), Request::Merge(&patch)).await?.is_some() {
                return Ok(());
            }
        }
        Err(Outcome::Failed)
    }

    pub(super) async fn confirm(&self, group: &ObjectRef, min: u32) -> WriteResult<()> {
        let current = self.read_group(group).await?;
        if current.spec.min_member.max(1) == min.max(1) { Ok(()) } else { Err(Outcome::Refused) }
    }

    async fn read_group(&self, group: &ObjectRef) -> WriteResult<Current> {
        let current = self.read(&group.path(), Outcome::Failed).await?;
        // The engine knows groups by name, so "gone" would be taken to be about the namesake.
        if current.metadata.uid == group.uid { Ok(current) } else { Err(Outcome::Failed) }
    }
}
