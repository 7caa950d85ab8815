//! Shows a running scheduler a trace's first gangs all at once.
//!
//! They have to be created one by one, and the first could start before the second exists. So a
//! pod whose anti-affinity covers every node of the test bed stands there until all are created,
//! and its deletion is a single event.

use std::time::Duration;

use quiesce_api::{Pod, PodName};
use serde_json::json;

use super::TestBed;
use crate::live::Error;
use crate::live::labels::{NAME, PROBE, PROBE_NAME, START_BARRIER};
use crate::live::objects::anti_affinity;

const PRIORITY: i32 = 1_000_000_000;

fn name() -> PodName {
    PodName::within(PROBE_NAME, "curtain")
}

impl TestBed {
    pub(crate) async fn close_start_barrier(&mut self) -> Result<(), Error> {
        if !self.objects.profile.start_barrier {
            return Ok(());
        }
        self.ensure_priority(PRIORITY, false).await?;
        let pod = Pod { node: Some(PROBE_NAME.into()), priority: PRIORITY, ..Pod::default() };
        let mut body = self.objects.pod(&pod, None, Duration::ZERO)?;
        if let Some(annotations) = body["metadata"]["annotations"].as_object_mut() {
            annotations.remove(NAME);
        }
        let not_a_probe = json!({"key": PROBE, "operator": "DoesNotExist"});
        body["metadata"]["labels"][START_BARRIER] = self.objects.run.as_str().into();
        body["spec"]["affinity"] = anti_affinity(json!({"matchExpressions": [not_a_probe]}));
        self.put(&self.objects.pod_address(&name()), body).await
    }

    pub(crate) async fn open_start_barrier(&mut self) -> Result<(), Error> {
        if self.objects.profile.start_barrier {
            self.probe().await?;
            self.remove(&self.objects.pod_address(&name())).await?;
        }
        Ok(())
    }
}
