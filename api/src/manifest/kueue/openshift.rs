//! The object from which OpenShift's operator writes Kueue's Configuration.

use serde_json::{Value, json};

use super::managed_jobs;
use crate::manifest::document::Document;
use crate::manifest::install::{ConfigLocation, Installation};
use crate::manifest::{Dialect, ManifestError, Manifests};

const FIELDS: [(&str, &[&str]); 5] = [
    ("spec", &["config", "managementState", "logLevel", "operatorLogLevel"]),
    ("spec.config", &["integrations", "workloadManagement", "gangScheduling", "preemption"]),
    ("spec.config.integrations", &["frameworks", "externalFrameworks", "labelKeysToCopy"]),
    ("spec.config.preemption", &["preemptionPolicy"]),
    ("spec.config.workloadManagement", &["labelPolicy"]),
];

impl Installation {
    pub fn add_operator(
        &mut self,
        document: &Document,
        manifests: &mut Manifests,
    ) -> Result<(), ManifestError> {
        for (path, fields) in FIELDS {
            manifests.note_unread_fields(
                Dialect::Kueue,
                document,
                &document.other_fields(path, fields),
            );
        }
        let path = "spec.config.preemption.preemptionPolicy";
        let fair_sharing = match document.read::<String>(path)?.as_str() {
            "" | "Classical" => Value::Null,
            "FairSharing" => json!({}),
            other => {
                return Err(
                    document.error(path, format!("`{other}` is not one of Classical, FairSharing"))
                );
            }
        };
        let kinds: Vec<String> = document.read("spec.config.integrations.frameworks")?;
        let frameworks: Vec<_> = kinds
            .iter()
            .map(|it| managed_jobs::framework(it.trim_start_matches("Batch")))
            .collect();
        let config = json!({
            "apiVersion": "config.kueue.x-k8s.io/v1beta2",
            "kind": "Configuration",
            "fairSharing": fair_sharing,
            "integrations": {"frameworks": frameworks},
            "manageJobsWithoutQueueName": document.text("spec.config.workloadManagement.labelPolicy") == "None",
            "managedJobsNamespaceSelector": {"matchLabels": {"kueue.openshift.io/managed": "true"}},
        });
        match self.operated.replace(document.nested("spec.config", config)) {
            Some(earlier) => Err(document
                .error("", format!("Kueue is already configured at {}", earlier.origin("")))),
            None => Ok(()),
        }
    }

    /// An export has the ConfigMap that the operator wrote as well, which says more.
    pub(crate) fn apply_operator(
        &mut self,
        manifests: &mut Manifests,
    ) -> Result<(), ManifestError> {
        let Some(operated) = self.operated.take() else { return Ok(()) };
        let is_fair = operated.get("fairSharing").is_object();
        match &manifests.kueue.config {
            Some(written) if written.strategies.is_empty() != is_fair => Ok(()),
            _ => self.configure(&operated, ConfigLocation::Rendered, manifests),
        }
    }
}
