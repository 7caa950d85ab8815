//! A Kustomization is not built. It is harmless if it only lists what is in the input.

use std::collections::BTreeSet;
use std::path::{self, Component, Path, PathBuf};

use super::document::Document;
use super::inventory::Disposition;
use super::reader::InstallReader;
use super::{Manifests, Scope, Source};

/// The fields that name further files, folders and addresses.
const LISTS: [&str; 3] = ["resources", "bases", "components"];

/// The fields that change nothing that is read.
const IRRELEVANT: [&str; 9] = [
    "apiVersion",
    "kind",
    "metadata",
    "crds",
    "images",
    "buildMetadata",
    "generatorOptions",
    "secretGenerator",
    "sortOptions",
];

/// The fields that matter only to workloads.
const MARKS: [&str; 4] = ["namespace", "labels", "commonLabels", "commonAnnotations"];

/// The files of the input.
pub(super) struct Files(BTreeSet<PathBuf>);

impl Files {
    pub fn of(sources: &[Source]) -> Self {
        Self(sources.iter().map(|source| normal(Path::new(&source.name))).collect())
    }

    /// Whether this is one of them, or a folder with one.
    fn cover(&self, path: &Path) -> bool {
        let path = normal(path);
        self.0.range(path.clone()..).next().is_some_and(|file| file.starts_with(&path))
    }
}

fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for step in path::absolute(path).unwrap_or_else(|_| path.into()).components() {
        match step {
            Component::ParentDir => _ = normal.pop(),
            step => normal.push(step),
        }
    }
    normal
}

pub(super) fn add(document: &Document, files: &Files, manifests: &mut Manifests) -> Disposition {
    let unread_before = manifests.unread.len();
    let changes = document.other_fields("", &[&LISTS[..], &IRRELEVANT].concat());
    for path in changes.iter().filter(|path| document.has(path)) {
        let remark = "not applied: check the output of `kustomize build`";
        if MARKS.contains(&path.as_str()) {
            manifests.note_unread(None, Scope::Workloads, document, path, remark);
        } else {
            manifests.note_possible_rewrite(None, document, path, remark);
        }
    }
    let file = document.origin("").file;
    for path in LISTS.iter().flat_map(|list| document.items(list).unwrap_or_default()) {
        let listed = document.text(&path);
        let is_listed = |words: &[&str; 2]| words.iter().all(|word| listed.contains(word));
        let is_upstream = InstallReader::any(|it| it.addresses.iter().any(is_listed));
        if !is_upstream && !files.cover(&Path::new(&*file).with_file_name("").join(listed)) {
            manifests.note_possible_rewrite(
                None,
                document,
                &path,
                &format!("{listed} is not in the input"),
            );
        }
    }
    if manifests.unread.len() == unread_before {
        Disposition::IRRELEVANT
    } else {
        Disposition::NOT_UNDERSTOOD
    }
}
