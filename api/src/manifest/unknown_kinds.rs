//! Objects of kinds that are neither read nor known to be irrelevant.

use serde_json::Value;

use super::document::Document;
use super::inventory::Disposition;
use super::reader::Reader;
use super::{Dialect, Manifests, Scope, keywords};

/// Groups whose objects run pods, or make objects that do.
const WORKLOAD_GROUPS: &[&str] = &[
    "apps",
    "batch",
    "flow.volcano.sh",
    "kubeflow.org",
    "ray.io",
    "serving.kserve.io",
    "serving.knative.dev",
    "sparkoperator.k8s.io",
    "tekton.dev",
    "trainer.kubeflow.org",
    "workload.codeflare.dev",
];

/// Lists the object as unread, with the narrowest scope that its fields allow.
pub(super) fn add(document: &Document, manifests: &mut Manifests) -> Disposition {
    let group = document.api().0;
    let named = named_schedulers(&document.value);
    let is_workload = WORKLOAD_GROUPS.contains(&group)
        || document.get("metadata.labels")["kueue.x-k8s.io/queue-name"].is_string()
        || has_key(
            &document.value,
            &["containers", "container", "schedulerName", "batchScheduler"],
        );
    // One that wraps other objects may have queues beside its workloads.
    let configured = if is_workload { keywords::settings(&content(document)) } else { named };
    if is_workload {
        manifests.note_unread(
            None,
            Scope::LeftOut,
            document,
            "",
            "a workload of a kind that is not read",
        );
    } else if configured.is_empty() {
        manifests.note_unread(None, Scope::LeftOut, document, "", "a kind that is not known");
    }
    for dialect in configured {
        let remark = "a kind that is not known, and may configure the scheduler";
        manifests.note_possible_rewrite(Some(dialect), document, "", remark);
    }
    Disposition::NOT_UNDERSTOOD
}

/// An object as text, without the parts that tell what it is and what became of it.
fn content(document: &Document) -> String {
    let fields = document.value.as_object().into_iter().flatten();
    let own =
        fields.filter(|(key, _)| !["apiVersion", "metadata", "status"].contains(&key.as_str()));
    own.map(|(_, value)| value.to_string()).collect()
}

/// The schedulers that any key or text speaks of.
pub(super) fn named_schedulers(value: &Value) -> Vec<Dialect> {
    let text = value.to_string().to_lowercase();
    Reader::matching(|keywords| keywords.names.iter().any(|name| text.contains(name))).collect()
}

/// Whether a map at any depth has one of the keys.
pub(super) fn has_key(value: &Value, keys: &[&str]) -> bool {
    match value {
        Value::Object(fields) => {
            fields.iter().any(|(key, value)| keys.contains(&key.as_str()) || has_key(value, keys))
        }
        Value::Array(items) => items.iter().any(|item| has_key(item, keys)),
        _ => false,
    }
}
