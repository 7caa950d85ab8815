//! Where Kueue's Configuration, flags and feature gates are found.

use serde_json::Value;

use super::gates;
use super::managed_jobs::ManagedJobs;
use crate::manifest::document::Document;
use crate::manifest::install::Installation;
use crate::manifest::install::embedded::Search;
use crate::manifest::install::flags::{CommandLine, gate_list};
use crate::manifest::reader::InstallReader;
use crate::manifest::{Dialect, ManifestError, Manifests};

pub(super) const CONFIG_GROUP: &str = "config.kueue.x-k8s.io";
const CONFIG_KEYS: &[&str] = &["controller_manager_config.yaml", "controllerManagerConfigYaml"];

pub(super) const READER: InstallReader = InstallReader {
    charts: &["kueue"],
    addresses: &[
        ["/kubernetes-sigs/kueue/", "/manifests.yaml"],
        ["/kubernetes-sigs/kueue/", "/config/default"],
    ],
    parameters: &["featureGates", "managerConfig"],
    words: &["controllerManager", "featureGates", "feature-gates", "clusterQueues"],
    overrides: &["controllerManagerConfigYaml"],
    config_keys: CONFIG_KEYS,
    config_group: Some(CONFIG_GROUP),
    read_config,
    read_flags,
    read_text,
};

fn read_config(
    installation: &mut Installation,
    document: &Document,
    manifests: &mut Manifests,
) -> Result<(), ManifestError> {
    super::add(document, manifests)?;
    installation.kueue = ManagedJobs::read(document, manifests)?;
    Ok(())
}

fn read_flags(
    installation: &mut Installation,
    line: &CommandLine<'_>,
    manifests: &mut Manifests,
) -> bool {
    let CommandLine { deployment, path, image, flags } = line;
    if *image != "kueue" && !deployment.name().contains("kueue") {
        return false;
    }
    // Of a flag that is given twice, the last mention counts.
    let last = |name: &str| flags.iter().rfind(|(flag, _)| flag == name).map(|(_, value)| *value);
    for (gate, on) in gate_list(last("feature-gates").unwrap_or_default()) {
        gates::set(gate, deployment.origin(path).of(on), manifests);
    }
    if last("config").is_some() && deployment.name().ends_with("controller-manager") {
        installation.expect_config(Dialect::Kueue, deployment, path);
    }
    true
}

fn read_text(
    search: &mut Search<'_>,
    document: &Document,
    path: &str,
    key: &str,
    text: &str,
) -> Result<bool, ManifestError> {
    if CONFIG_KEYS.contains(&key) && !text.is_empty() && !text.contains(CONFIG_GROUP) {
        let remark = "it is encoded, or lacks its apiVersion";
        search.manifests.note_possible_rewrite(Some(Dialect::Kueue), document, path, remark);
    } else if let Some(gates) = gates_in_flag(text) {
        for (gate, on) in gates {
            search.found = true;
            gates::set(gate, document.origin(path).of(on), search.manifests);
        }
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// The gates of a text such as `--feature-gates=A=true,B=false`, if any of them is Kueue's.
fn gates_in_flag(text: &str) -> Option<Vec<(&str, bool)>> {
    let list = text.trim_start_matches('-').trim_start_matches("feature-gates=");
    let gates: Vec<_> = gate_list(list).collect();
    (!text.contains('\n') && gates.iter().any(|(gate, _)| gates::default(gate).is_some()))
        .then_some(gates)
}

impl Search<'_> {
    /// Other charts have `featureGates` too, with other names in them.
    pub fn read_kueue_gates(&mut self, document: &Document, path: &str, above: &str, list: &Value) {
        let listed = list.as_array().into_iter().flatten().enumerate().map(|(at, gate)| {
            (at.to_string(), gate["name"].as_str().unwrap_or_default(), &gate["enabled"])
        });
        let mapped = list.as_object().into_iter().flatten();
        let gates: Vec<_> =
            listed.chain(mapped.map(|(name, on)| (name.clone(), name.as_str(), on))).collect();
        let names_kueue =
            [document.file_name(), path, document.name()].iter().any(|it| it.contains("kueue"));
        let is_kueues = above == "controllerManager" && names_kueue
            || gates.iter().any(|(_, name, _)| gates::default(name).is_some());
        for (step, name, on) in gates.into_iter().filter(|_| is_kueues) {
            self.found = true;
            let path = format!("{path}.{step}");
            match on.as_bool() {
                Some(on) => gates::set(name, document.origin(&path).of(on), self.manifests),
                None => self.manifests.note_unread_field(Some(Dialect::Kueue), document, &path),
            }
        }
    }
}
