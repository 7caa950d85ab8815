//! Settings that an object names but does not hold. They matter unless they are in the input too.

use std::collections::BTreeSet;

use super::Installation;
use crate::manifest::document::Document;
use crate::manifest::{Dialect, Located, Manifests, Scope, Unread};

#[derive(Default)]
pub(super) struct References {
    all: Vec<(Dialect, Wanted, Located<String>)>,
    /// The names of the files and objects that were searched for values.
    searched: BTreeSet<String>,
    /// The schedulers whose configuration was found outside a chart's values. No further values
    /// change that one.
    pub rendered: BTreeSet<Dialect>,
}

pub(super) enum Wanted {
    Configuration,
    /// The values in a file or object of this name.
    Values(String),
}

impl References {
    pub fn add(&mut self, dialect: Dialect, wanted: Wanted, document: &Document, path: &str) {
        let remark = match &wanted {
            Wanted::Configuration => "the configuration that it refers to is not in the input",
            Wanted::Values(name) => &format!("the values in {name} are not in the input"),
        };
        let setting = document.origin(path).of(document.remark(path, remark));
        self.all.push((dialect, wanted, setting));
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// Only what is in plain text can be searched.
    pub fn note_searched(&mut self, document: &Document) {
        let name = match document.kind() {
            "" if !document.has("sops") => document.file_name(),
            "ConfigMap" if !document.has("binaryData") => document.name(),
            "Secret" if !document.has("data") && !document.has("sops") => document.name(),
            _ => return,
        };
        self.searched.insert(name.into());
    }
}

impl Installation {
    /// Lists the references that lead out of the input as unread.
    pub(super) fn resolve_references(&mut self, manifests: &mut Manifests) {
        let References { all, searched, rendered } = std::mem::take(&mut self.references);
        for (dialect, wanted, Located { origin, value: setting }) in all {
            let is_there = match wanted {
                Wanted::Configuration => self.configured.contains_key(&dialect),
                Wanted::Values(name) => {
                    rendered.contains(&dialect)
                        || name.rsplit('/').next().is_some_and(|name| searched.contains(name))
                }
            };
            if !is_there {
                let unread = Unread { dialect: Some(dialect), setting, scope: Scope::Cluster };
                manifests.unread.push(origin.of(unread));
                manifests.distrusted.insert(Some(dialect));
            }
        }
    }
}
