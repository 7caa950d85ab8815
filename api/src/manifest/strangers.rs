//! Objects of kinds that are neither read nor known to be harmless.

use serde_json::Value;

use super::account::Fate;
use super::document::Document;
use super::{Dialect, Manifests, Scope};

/// Words that tell which scheduler an object is about.
const NAMES: [(Dialect, &[&str]); 3] = [
    (Dialect::Kueue, &["kueue", "fairsharing", "clusterqueue", "nominalquota"]),
    (Dialect::Volcano, &["volcano"]),
    (Dialect::Quiesce, &["quiesce"]),
];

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

/// The fields of a Kustomization that change nothing about the objects that it lists.
const KUSTOMIZE_LISTS: &[&str] = &[
    "apiVersion",
    "kind",
    "metadata",
    "resources",
    "bases",
    "components",
    "crds",
    "images",
    "buildMetadata",
    "generatorOptions",
    "secretGenerator",
    "sortOptions",
];

/// Lists the object as unread, with the narrowest scope that its looks allow.
pub(super) fn add(document: &Document, manifests: &mut Manifests) -> Fate {
    let group = document.api().0;
    if group == "kustomize.config.k8s.io" || document.kind().is_empty() {
        return kustomization(document, manifests);
    }
    let named = named_schedulers(&document.value);
    let is_workload = WORKLOAD_GROUPS.contains(&group)
        || document.get("metadata.labels")["kueue.x-k8s.io/queue-name"].is_string()
        || has_key(
            &document.value,
            &["containers", "container", "schedulerName", "batchScheduler"],
        );
    if is_workload || named.is_empty() {
        let remark = if is_workload {
            "a workload of a kind that is not read"
        } else {
            "a kind that is not known"
        };
        manifests.doubt(None, Scope::LeftOut, document, "", remark);
    } else {
        for dialect in named {
            let remark = "a kind that is not known, and may configure the scheduler";
            manifests.doubt(Some(dialect), Scope::Cluster, document, "", remark);
        }
    }
    Fate::NOT_UNDERSTOOD
}

fn kustomization(document: &Document, manifests: &mut Manifests) -> Fate {
    let mut changes = document.other_fields("", KUSTOMIZE_LISTS);
    changes.retain(|path| document.has(path));
    for path in &changes {
        let is_mark =
            ["namespace", "labels", "commonLabels", "commonAnnotations"].contains(&path.as_str());
        let scope = if is_mark { Scope::Workloads } else { Scope::Cluster };
        manifests.doubt(
            None,
            scope,
            document,
            path,
            "not applied: check the output of `kustomize build`",
        );
    }
    if changes.is_empty() { Fate::HARMLESS } else { Fate::NOT_UNDERSTOOD }
}

/// The schedulers that any key or text speaks of.
pub(super) fn named_schedulers(value: &Value) -> Vec<Dialect> {
    let text = value.to_string().to_lowercase();
    let named = NAMES.iter().filter(|(_, words)| words.iter().any(|word| text.contains(word)));
    named.map(|(dialect, _)| *dialect).collect()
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
