//! Finds configurations inside ConfigMaps, charts' values, and the objects that install charts.

use std::fmt::Write;

use serde_json::{Map, Value};

use super::{Installation, Place, flags};
use crate::manifest::document::Document;
use crate::manifest::inventory::Disposition;
use crate::manifest::kinds::{AGENT_CONF, KUEUE_CONFIG};
use crate::manifest::kueue::gates;
use crate::manifest::reader::Reader;
use crate::manifest::{Dialect, ManifestError, Manifests, Scope, keywords};

/// How often YAML may hold YAML as text: values in an Application hold a Configuration.
const MOST_LAYERS: usize = 3;

/// A text with one of these words, or with [`keywords`], is parsed and searched in turn.
const KEYS: [&str; 10] = [
    "controllerManager",
    "featureGates",
    "feature-gates",
    "clusterQueues",
    "reclaimable",
    "deserved",
    "scheduler_",
    "enabled_admissions",
    "resourceGroups",
    "tiers",
];

/// The keys under which Kueue's Configuration is kept as text.
const KUEUE_TEXTS: [&str; 2] = ["controller_manager_config.yaml", "controllerManagerConfigYaml"];

/// The values of the schedulers' charts that hold a configuration.
const OVERRIDES: [&str; 2] = ["controllerManagerConfigYaml", "scheduler_config_override"];

/// The values of Volcano's chart that become flags.
const VOLCANO_VALUES: [(&str, &str); 7] = [
    ("controller_enabled_controllers", "controllers"),
    ("enabled_admissions", "enabled-admission"),
    ("scheduler_feature_gates", "feature-gates"),
    ("scheduler_name", "scheduler-name"),
    ("scheduler_plugins_dir", "plugins-dir"),
    ("scheduler_sharding_mode", "scheduler-sharding-mode"),
    ("scheduler_config_file", "scheduler-conf"),
];

struct Search<'a> {
    installation: &'a mut Installation,
    manifests: &'a mut Manifests,
    /// Something was read.
    found: bool,
    layers: usize,
    /// Where a configuration would stand that was found now.
    place: Place,
}

impl Installation {
    /// Reads whatever settings of the schedulers an object holds, at any depth.
    pub fn search(
        &mut self,
        document: &Document,
        manifests: &mut Manifests,
    ) -> Result<Disposition, ManifestError> {
        self.references.note_searched(document);
        let unread_before = manifests.unread.len() + self.references.count();
        let place = if document.kind() == "ConfigMap" { Place::Rendered } else { Place::Values };
        let mut search = Search { installation: self, manifests, found: false, layers: 0, place };
        search.visit(document, &mut String::new(), "", &document.value)?;
        let found = search.found;
        self.follow_release(document, found, manifests);
        Ok(match found {
            true => Disposition::Read,
            false if manifests.unread.len() + self.references.count() > unread_before => {
                Disposition::NOT_UNDERSTOOD
            }
            false => Disposition::PassedOver("holds no setting of a scheduler"),
        })
    }
}

impl Search<'_> {
    fn visit(
        &mut self,
        document: &Document,
        path: &mut String,
        key: &str,
        value: &Value,
    ) -> Result<(), ManifestError> {
        let length = path.len();
        match value {
            Value::String(text) => {
                let outer = self.place;
                if OVERRIDES.contains(&key) {
                    self.place = Place::Values;
                }
                self.visit_text(document, path, key, text)?;
                self.place = outer;
            }
            Value::Array(items) => {
                for (at, item) in items.iter().enumerate() {
                    _ = write!(path, "[{at}]");
                    self.visit(document, path, "", item)?;
                    path.truncate(length);
                }
            }
            Value::Object(fields) if !self.takes(document, path, fields)? => {
                // An object's annotations may hold an earlier state of it.
                let is_bookkeeping =
                    |key: &str| length == 0 && ["metadata", "status"].contains(&key);
                for (field, value) in fields.iter().filter(|(field, _)| !is_bookkeeping(field)) {
                    if length > 0 {
                        path.push('.');
                    }
                    path.push_str(field);
                    let owner = Reader::matching(|it| it.keys.contains(&field.as_str())).next();
                    if let Some(dialect) = owner {
                        self.note_unread(dialect, document, path);
                    } else if names_workload(field, value) {
                        keywords::note_workload(document, path, self.manifests);
                    } else if field == "featureGates" && !value.is_string() {
                        self.read_gates(document, path, key, value);
                    } else if !field.starts_with(AGENT_CONF) {
                        self.visit(document, path, field, value)?;
                    }
                    path.truncate(length);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether a map is a configuration, or another object of a scheduler, and is dealt with.
    fn takes(
        &mut self,
        document: &Document,
        path: &str,
        fields: &Map<String, Value>,
    ) -> Result<bool, ManifestError> {
        let api = fields.get("apiVersion").and_then(Value::as_str).unwrap_or_default();
        let group = api.split('/').next().unwrap_or_default();
        let tiers = fields.get("tiers").is_some_and(Value::is_array);
        if group == KUEUE_CONFIG || tiers && fields.get("actions").is_some_and(Value::is_string) {
            self.configure(&document.nested(path, fields.clone().into()))?;
        } else if group == "batch.volcano.sh" {
            keywords::note_workload(document, path, self.manifests);
        } else if let Some(dialect) = Reader::matching(|it| (it.is_own_group)(group)).next() {
            self.note_unread(dialect, document, path);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn visit_text(
        &mut self,
        document: &Document,
        path: &str,
        key: &str,
        text: &str,
    ) -> Result<(), ManifestError> {
        if let Some((_, flag)) = VOLCANO_VALUES.iter().find(|(value, _)| *value == key) {
            self.found = true;
            self.installation.read_volcano_flag(flag, text, document, path, self.manifests);
        } else if key == "scheduler_config_override"
            || key.starts_with("volcano-scheduler") && key.ends_with(".conf")
        {
            for config in &document.embedded(path, text)? {
                self.configure(config)?;
            }
        } else if ["volcano-admission.conf", "admission_config_override"].contains(&key) {
            if document.embedded(path, text)?.iter().any(|it| it.has("resourceGroups")) {
                let remark = "it moves pods to other nodes and schedulers";
                self.manifests.note_unread(
                    Some(Dialect::Volcano),
                    Scope::Workloads,
                    document,
                    path,
                    remark,
                );
            }
        } else if KUEUE_TEXTS.contains(&key) && !text.is_empty() && !text.contains(KUEUE_CONFIG) {
            let remark = "it is encoded, or lacks its apiVersion";
            self.manifests.note_possible_rewrite(Some(Dialect::Kueue), document, path, remark);
        } else if let Some(gates) = gates_in_flag(text) {
            for (gate, on) in gates {
                self.found = true;
                gates::set(gate, document.origin(path).of(on), self.manifests);
            }
        } else if text.contains(':')
            && (KEYS.iter().any(|it| text.contains(it)) || keywords::any(text))
        {
            self.visit_layer(document, path, key, text)?;
        } else {
            for it in keywords::settings(text) {
                self.note_unread(it, document, path);
            }
        }
        Ok(())
    }

    fn visit_layer(
        &mut self,
        document: &Document,
        path: &str,
        key: &str,
        text: &str,
    ) -> Result<(), ManifestError> {
        match document.embedded(path, text) {
            Ok(inner)
                if self.layers < MOST_LAYERS && !inner.iter().any(|it| it.value.is_string()) =>
            {
                self.layers += 1;
                for inner in &inner {
                    self.visit(inner, &mut String::new(), "", &inner.value)?;
                }
                self.layers -= 1;
            }
            Err(error) if KUEUE_TEXTS.contains(&key) => return Err(error),
            // It is a template or a script, which may well write a configuration.
            _ => keywords::note(text, document, path, self.manifests),
        }
        Ok(())
    }

    /// Other charts have `featureGates` too, with other names in them.
    fn read_gates(&mut self, document: &Document, path: &str, above: &str, list: &Value) {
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

    fn configure(&mut self, config: &Document) -> Result<(), ManifestError> {
        self.found = true;
        self.installation.configure(config, self.place, self.manifests)
    }

    fn note_unread(&mut self, dialect: Dialect, document: &Document, path: &str) {
        keywords::note_settings(dialect, document, path, self.manifests);
    }
}

/// Whether a field gives pods to a batch scheduler.
fn names_workload(field: &str, value: &Value) -> bool {
    match field {
        "kueue.x-k8s.io/queue-name" | "scheduling.volcano.sh/queue-name" => true,
        "schedulerName" => Reader::of_pods().any(|(_, pods)| value == pods.scheduler_name),
        _ => false,
    }
}

/// The gates of a text such as `--feature-gates=A=true,B=false`, if any of them is Kueue's.
fn gates_in_flag(text: &str) -> Option<Vec<(&str, bool)>> {
    let list = text.trim_start_matches('-').trim_start_matches("feature-gates=");
    let gates: Vec<_> = flags::gate_list(list).collect();
    (!text.contains('\n') && gates.iter().any(|(gate, _)| gates::default(gate).is_some()))
        .then_some(gates)
}
