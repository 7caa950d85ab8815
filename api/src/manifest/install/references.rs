//! Settings that an object names but does not hold. They matter unless they are in the input too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Installation;
use crate::manifest::document::Document;
use crate::manifest::unknown_kinds::named_schedulers;
use crate::manifest::{Dialect, Located, Manifests, Scope, Source, Unread};

#[derive(Default)]
pub(super) struct References {
    all: Vec<(Dialect, Wanted, Located<String>)>,
    /// The names of the objects, and the paths of the files, that were searched for values.
    objects: BTreeSet<String>,
    files: BTreeSet<PathBuf>,
    /// The schedulers whose configuration was found outside a chart's values. No further values
    /// change that one.
    pub rendered: BTreeSet<Dialect>,
}

pub(super) enum Wanted {
    Configuration,
    /// What a release installs from this folder of its repository, or from none.
    Contents(Option<String>),
    /// The values in a file or object of this name.
    Values(String),
}

impl References {
    pub fn add(&mut self, dialect: Dialect, wanted: Wanted, document: &Document, path: &str) {
        let remark = match &wanted {
            Wanted::Configuration => "the configuration that it refers to is not in the input",
            Wanted::Contents(_) => "what it installs, or the configuration, is not in the input",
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
            "" if !document.has("sops") => {
                self.files.insert(document.origin("").file.as_ref().into());
                return;
            }
            "ConfigMap" if !document.has("binaryData") => document.name(),
            "Secret" if !document.has("data") && !document.has("sops") => document.name(),
            _ => return,
        };
        self.objects.insert(name.into());
    }
}

/// A path in a repository, without what leads to its root: `$ref/`, `./` or `../`.
fn from_root(path: &str) -> PathBuf {
    path.split('/').skip_while(|it| it.starts_with('$') || ["", ".", ".."].contains(it)).collect()
}

/// Many charts have a `values.yaml`, so a file's name alone counts only beside the release, or in
/// a path that names the scheduler.
fn is_meant(file: &Path, name: &str, release: &Path, dialect: Dialect) -> bool {
    let wanted = from_root(name);
    let is_near = file.parent() == release.parent()
        || named_schedulers(&file.to_string_lossy().into()).contains(&dialect);
    file.file_name() == wanted.file_name()
        && (is_near || (wanted.iter().count() > 1 && file.ends_with(wanted)))
}

impl Installation {
    /// Lists the references that lead out of the input as unread.
    pub(super) fn resolve_references(&mut self, sources: &[Source], manifests: &mut Manifests) {
        let References { all, objects, files, rendered } = std::mem::take(&mut self.references);
        for (dialect, wanted, Located { origin, value: setting }) in all {
            let is_there = match wanted {
                Wanted::Configuration => self.configured.contains_key(&dialect),
                Wanted::Contents(folder) => folder.is_some_and(|folder| {
                    let folder = from_root(&folder);
                    let holds =
                        |file: &str| Path::new(file).ancestors().any(|it| it.ends_with(&folder));
                    self.configured.contains_key(&dialect)
                        && sources.iter().any(|it| holds(&it.name))
                }),
                Wanted::Values(name) => {
                    let release = Path::new(&*origin.file);
                    rendered.contains(&dialect)
                        || objects.contains(&name)
                        || files.iter().any(|file| is_meant(file, &name, release, dialect))
                }
            };
            if !is_there {
                let unread = Unread { dialect: Some(dialect), setting, scope: Scope::Cluster };
                manifests.unread.push(origin.of(unread));
                manifests.rewritable.insert(Some(dialect));
            }
        }
    }
}
