//! The Configuration of Kueue's controller, and its feature gates.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::manifest::document::Document;
use crate::manifest::{Dialect, ManifestError, Manifests};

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
        _ => !document.get("fairSharing").is_null(),
    };
    let strategies = match fair {
        true if strategies.is_empty() => both,
        true => strategies,
        false => Vec::new(),
    };
    for (gate, on) in document.read::<BTreeMap<String, bool>>("featureGates")? {
        let origin = document.origin(&format!("featureGates.{gate}"));
        manifests.kueue.gates.insert(gate, origin.of(on));
    }
    manifests.skip_any(Dialect::Kueue, document, &["resources"]);
    let admission_fair_sharing = !document.get("admissionFairSharing").is_null();
    manifests.kueue.config =
        Some(document.origin("").of(Config { strategies, admission_fair_sharing }));
    Ok(())
}

/// Reads `--feature-gates` if this is the Deployment of Kueue's controller.
pub(in crate::manifest) fn add_gates(document: &Document, manifests: &mut Manifests) {
    if !document.name().contains("kueue") {
        return;
    }
    let containers = document.items("spec.template.spec.containers").unwrap_or_default();
    for path in containers.iter().flat_map(|it| [format!("{it}.command"), format!("{it}.args")]) {
        let words = document.get(&path).as_array().into_iter().flatten().filter_map(Value::as_str);
        let gates = flag(words, "feature-gates").unwrap_or_default().split(',');
        for (gate, on) in gates.filter_map(|gate| gate.split_once('=')) {
            let on = ["1", "t", "true"].contains(&on.trim().to_lowercase().as_str());
            manifests.kueue.gates.insert(gate.trim().to_owned(), document.origin(&path).of(on));
        }
    }
}

/// A flag as Go reads it: with one dash or two, its value after `=` or in the next word, and the
/// last mention counting.
fn flag<'a>(mut words: impl Iterator<Item = &'a str>, name: &str) -> Option<&'a str> {
    let mut value = None;
    while let Some(word) = words.next() {
        match word.strip_prefix('-').and_then(|it| it.trim_start_matches('-').strip_prefix(name)) {
            Some("") => value = words.next(),
            Some(rest) => value = rest.strip_prefix('=').or(value),
            None => {}
        }
    }
    value
}
