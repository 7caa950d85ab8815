//! Kubernetes Events about pods, with the reasons that kube-scheduler uses.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use quiesce_api::{Place, PodRef};
use serde_json::{Value, json};

use super::eviction_tracker::EvictionCause;

/// The API server refuses a longer note.
const MAX_NOTE_BYTES: usize = 1024;

/// An Event that is still to be posted.
pub struct PodEvent {
    pod: PodRef,
    r#type: &'static str,
    reason: &'static str,
    action: &'static str,
    note: String,
    time: jiff::Timestamp,
}

impl PodEvent {
    fn new(pod: &PodRef, [r#type, reason, action]: [&'static str; 3], mut note: String) -> Self {
        note.truncate(note.floor_char_boundary(MAX_NOTE_BYTES));
        Self { pod: pod.clone(), r#type, reason, action, note, time: jiff::Timestamp::now() }
    }

    pub fn scheduled(Place { pod, node }: &Place, others: usize) -> Self {
        let mut note = format!("Successfully assigned {} to {node}", pod.name);
        if others > 0 {
            note += &format!(", and placed {others} more of its gang with it");
        }
        Self::new(pod, ["Normal", "Scheduled", "Binding"], note)
    }

    pub fn failed_scheduling(pod: &PodRef, message: &str) -> Self {
        Self::new(pod, ["Warning", "FailedScheduling", "Scheduling"], message.into())
    }

    pub fn preempted(pod: &PodRef, cause: &EvictionCause) -> Self {
        let why = match cause.claimant() {
            Some(claimant) => format!("for gang {claimant}"),
            None => "because its gang stayed below its minimum".into(),
        };
        let note = format!("Evicted {why} (rule: {})", cause.rule());
        Self::new(pod, ["Normal", "Preempted", "Preempting"], note)
    }

    pub fn path(&self) -> String {
        format!("/apis/events.k8s.io/v1/namespaces/{}/events", self.pod.name.namespace())
    }

    pub fn to_json(&self, instance: &str) -> Value {
        let PodRef { name, uid } = &self.pod;
        json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": format!("{uid}.{:x}", self.time.as_nanosecond())},
            "eventTime": MicroTime(self.time),
            "reportingController": "quiesce",
            "reportingInstance": instance,
            "regarding": {
                "apiVersion": "v1",
                "kind": "Pod",
                "namespace": name.namespace(),
                "name": name.name(),
                "uid": uid,
            },
            "type": self.r#type,
            "reason": self.reason,
            "action": self.action,
            "note": self.note,
        })
    }
}
