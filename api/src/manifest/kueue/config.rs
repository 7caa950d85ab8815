//! The Configuration of Kueue's controller.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::gates;
use crate::manifest::document::Document;
use crate::manifest::{Dialect, ManifestError, Manifests};

/// The fields that are read, here or with the workloads, or that bear on no decision to evict.
/// `waitForPodsReady` only delays an admission as long as admitted pods start.
const FIELDS: [(&str, &[&str]); 6] = [
    (
        "",
        &[
            "apiVersion",
            "kind",
            "metadata",
            "namespace",
            "fairSharing",
            "admissionFairSharing",
            "featureGates",
            "integrations",
            "manageJobsWithoutQueueName",
            "managedJobsNamespaceSelector",
            "resources",
            "waitForPodsReady",
            "clientConnection",
            "controller",
            "health",
            "internalCertManagement",
            "leaderElection",
            "metrics",
            "multiKueue",
            "objectRetentionPolicies",
            "pprofBindAddress",
            "queueVisibility",
            "tls",
            "visibilityServer",
            "webhook",
        ],
    ),
    ("fairSharing", &["enable", "preemptionStrategies"]),
    ("admissionFairSharing", &["usageHalfLifeTime", "usageSamplingInterval", "resourceWeights"]),
    ("integrations", &["frameworks", "externalFrameworks", "labelKeysToCopy", "podOptions"]),
    (
        "resources",
        &[
            "quotaCheckStrategy",
            "excludeResourcePrefixes",
            "transformations",
            "deviceClassMappings",
        ],
    ),
    (
        "waitForPodsReady",
        &["enable", "timeout", "blockAdmission", "requeuingStrategy", "recoveryTimeout"],
    ),
];

/// The controller's Configuration.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// The preemption strategies of fair sharing; none if that is off.
    pub strategies: Vec<Strategy>,
    /// It has `admissionFairSharing`.
    pub admission_fair_sharing: bool,
}

/// When a share justifies a preemption.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Strategy {
    /// The claimant's share with its workload is at most the victim's without its own.
    LessThanOrEqualToFinalShare,
    /// The claimant's share with its workload is below the victim's with its own.
    LessThanInitialShare,
}

pub(super) fn add_config(
    document: &Document,
    manifests: &mut Manifests,
) -> Result<(), ManifestError> {
    use Strategy::{LessThanInitialShare, LessThanOrEqualToFinalShare};

    if let Some(earlier) = &manifests.kueue.config {
        return Err(
            document.error("", format!("Kueue is already configured at {}", earlier.origin))
        );
    }
    let both = vec![LessThanOrEqualToFinalShare, LessThanInitialShare];
    let strategies: Vec<Strategy> = document.read("fairSharing.preemptionStrategies")?;
    if strategies.len() > 1 && strategies != both {
        let cause = "two strategies must be LessThanOrEqualToFinalShare, then LessThanInitialShare";
        return Err(document.error("fairSharing.preemptionStrategies", cause));
    }
    let fair = match document.api().1 {
        "v1beta1" => document.read("fairSharing.enable")?,
        _ if document.has("fairSharing.enable") => {
            let cause = "only v1beta1 has this field: in v1beta2, fairSharing is on if it is there";
            return Err(document.error("fairSharing.enable", cause));
        }
        _ => !document.get("fairSharing").is_null(),
    };
    let strategies = match fair {
        true if strategies.is_empty() => both,
        true => strategies,
        false => Vec::new(),
    };
    for (gate, on) in document.read::<BTreeMap<String, bool>>("featureGates")? {
        let origin = document.origin(&format!("featureGates.{gate}"));
        gates::set(&gate, origin.of(on), manifests);
    }
    for (path, fields) in FIELDS {
        manifests.note_unread_fields(
            Dialect::Kueue,
            document,
            &document.other_fields(path, fields),
        );
    }
    let admission_fair_sharing = !document.get("admissionFairSharing").is_null();
    manifests.kueue.config =
        Some(document.origin("").of(Config { strategies, admission_fair_sharing }));
    Ok(())
}
