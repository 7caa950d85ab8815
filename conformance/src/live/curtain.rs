//! Shows a running scheduler a trace's first gangs all at once.
//!
//! They have to be created one by one, and the first could start before the second exists. So a
//! pod whose anti-affinity covers every node of the test bed stands there until all are created,
//! and its deletion is a single event.

use std::time::Duration;

use quiesce_api::{Pod, PodName};
use serde_json::{Value, json};

use super::objects::{NAME, RUN};
use super::{Error, Profile, TestBed, probe};

/// The label that only a curtain has.
const MARK: &str = "conform.quiesce.dev/curtain";
const PRIORITY: i32 = 1_000_000_000;

fn name() -> PodName {
    PodName::within(probe::NAME, "curtain")
}

/// The `affinity` with which a pod avoids the curtain of its own accord. When a pod is deleted,
/// kube-scheduler 1.34 tries again only the pods whose own terms it matched, and not those that its
/// terms kept out.
pub(super) fn avoidance(run: &str) -> Value {
    repelling(json!({"matchLabels": {MARK: run}}))
}

fn repelling(pods: Value) -> Value {
    let term = json!({"topologyKey": RUN, "namespaceSelector": {}, "labelSelector": pods});
    json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
}

impl TestBed {
    /// Volcano would evict for a pod that the curtain stops, and Kueue does not look at nodes.
    fn has_curtain(&self) -> bool {
        matches!(self.objects.profile, Profile::Quiesce | Profile::KubeScheduler)
    }

    pub(super) async fn lower_curtain(&mut self) -> Result<(), Error> {
        if !self.has_curtain() {
            return Ok(());
        }
        self.ensure_priority(PRIORITY, false).await?;
        let pod = Pod { node: Some(probe::NAME.into()), priority: PRIORITY, ..Pod::default() };
        let mut body = self.objects.pod(&pod, Duration::ZERO);
        body["metadata"]["annotations"].as_object_mut().map(|notes| notes.remove(NAME));
        let not_a_probe = json!({"key": probe::MARK, "operator": "DoesNotExist"});
        body["metadata"]["labels"][MARK] = self.objects.run.as_str().into();
        body["spec"]["affinity"] = repelling(json!({"matchExpressions": [not_a_probe]}));
        self.put(&self.objects.pod_address(&name()), body).await
    }

    pub(super) async fn raise_curtain(&mut self) -> Result<(), Error> {
        if self.has_curtain() {
            self.probe().await?;
            self.remove(&self.objects.pod_address(&name())).await?;
        }
        Ok(())
    }
}
