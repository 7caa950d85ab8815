//! Finds configurations inside ConfigMaps, charts' values, and the objects that install charts.

use std::fmt::Write;

use serde_json::{Map, Value};

use super::{ConfigLocation, Installation};
use crate::manifest::document::Document;
use crate::manifest::inventory::Disposition;
use crate::manifest::reader::{InstallReader, Reader};
use crate::manifest::volcano::AGENT_CONF;
use crate::manifest::{Dialect, ManifestError, Manifests, READERS, keywords};

/// How often YAML may hold YAML as text: values in an Application hold a Configuration.
const MOST_LAYERS: usize = 3;

/// A walk through one object in search of settings.
pub(crate) struct Search<'a> {
    pub installation: &'a mut Installation,
    pub manifests: &'a mut Manifests,
    /// Something was read.
    pub found: bool,
    layers: usize,
    /// Where a configuration would stand that was found now.
    location: ConfigLocation,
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
        let location = if document.kind() == "ConfigMap" {
            ConfigLocation::Rendered
        } else {
            ConfigLocation::Values
        };
        let mut search =
            Search { installation: self, manifests, found: false, layers: 0, location };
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
                let outer = self.location;
                if InstallReader::any(|it| it.overrides.contains(&key)) {
                    self.location = ConfigLocation::Values;
                }
                self.visit_text(document, path, key, text)?;
                self.location = outer;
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
                        self.note_settings(dialect, document, path);
                    } else if names_workload(field, value) {
                        keywords::note_workload(document, path, self.manifests);
                    } else if field == "featureGates" && !value.is_string() {
                        self.read_kueue_gates(document, path, key, value);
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
        let is_config = InstallReader::any(|it| it.config_group == Some(group));
        if is_config || tiers && fields.get("actions").is_some_and(Value::is_string) {
            self.configure(&document.nested(path, fields.clone().into()))?;
        } else if group == "batch.volcano.sh" {
            keywords::note_workload(document, path, self.manifests);
        } else if let Some(dialect) = Reader::matching(|it| (it.is_own_group)(group)).next() {
            self.note_settings(dialect, document, path);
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
        // Kueue's reader goes by the text and not only by its key, so it is asked last.
        for reader in READERS.iter().rev() {
            if (reader.install.read_text)(self, document, path, key, text)? {
                return Ok(());
            }
        }
        let has_word = |it: &InstallReader| it.words.iter().any(|word| text.contains(word));
        if text.contains(':') && (InstallReader::any(has_word) || keywords::any(text)) {
            self.visit_layer(document, path, key, text)?;
        } else {
            for it in keywords::settings(text) {
                self.note_settings(it, document, path);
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
            Err(error) if InstallReader::any(|it| it.config_keys.contains(&key)) => {
                return Err(error);
            }
            // It is a template or a script, which may well write a configuration.
            _ => keywords::note(text, document, path, self.manifests),
        }
        Ok(())
    }

    pub fn configure(&mut self, config: &Document) -> Result<(), ManifestError> {
        self.found = true;
        self.installation.configure(config, self.location, self.manifests)
    }

    fn note_settings(&mut self, dialect: Dialect, document: &Document, path: &str) {
        keywords::note_settings(dialect, document, path, self.manifests);
    }
}

/// Whether a field gives pods to a batch scheduler.
fn names_workload(field: &str, value: &Value) -> bool {
    match field {
        "schedulerName" => Reader::of_pods().any(|(_, pods)| value == pods.scheduler_name),
        _ => Reader::matching(|it| it.queue_marks.contains(&field)).next().is_some(),
    }
}
