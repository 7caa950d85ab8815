//! What a text that cannot be read as objects may turn into, going by its words.

use super::document::Document;
use super::reader::Reader;
use super::{Dialect, Manifests, READERS, Scope};

/// Whether the text has all words of some entry.
fn has_any(text: &str, entries: &[&[&str]]) -> bool {
    entries.iter().any(|words| words.iter().all(|word| text.contains(word)))
}

/// The schedulers whose queues or configuration the text may hold.
pub(super) fn settings(text: &str) -> Vec<Dialect> {
    Reader::matching(|keywords| has_any(text, keywords.settings)).collect()
}

/// Whether the text may hold a workload of a batch scheduler.
fn has_workload(text: &str) -> bool {
    Reader::matching(|keywords| has_any(text, keywords.workloads)).next().is_some()
}

/// Whether the text may hold either.
pub(super) fn any(text: &str) -> bool {
    has_workload(text) || !settings(text).is_empty()
}

/// Lists whatever the text at a path may turn into as unread.
pub(super) fn note(text: &str, document: &Document, path: &str, manifests: &mut Manifests) {
    for dialect in settings(text) {
        note_settings(dialect, document, path, manifests);
    }
    if has_workload(text) {
        note_workload(document, path, manifests);
    }
}

/// A Job that runs `kubectl`, as a chart's hook does, may create or patch queues.
pub(super) fn note_hook(document: &Document, manifests: &mut Manifests) {
    if !["Job", "CronJob"].contains(&document.kind()) {
        return;
    }
    let text = document.get("spec").to_string();
    if text.contains("kubectl") {
        for dialect in settings(&text) {
            let remark = "its script may create or change queues";
            manifests.note_possible_rewrite(Some(dialect), document, "spec", remark);
        }
    }
}

/// A queue with a placeholder in a name may stand for many, or join any cohort.
pub(super) fn note_placeholders(document: &Document, manifests: &mut Manifests) {
    let kind = (document.api().0, document.kind());
    let mut all = READERS.iter().map(|reader| &reader.queue_names);
    let Some(names) = all.find(|names| names.kinds.contains(&kind)) else { return };
    let has_placeholder = |path: &&&str| document.text(path).contains(['$', '{', '<', '%']);
    if let Some(path) = names.paths.iter().find(has_placeholder) {
        let remark = "a placeholder: check what it is turned into";
        manifests.note_possible_rewrite(names.concerns, document, path, remark);
    }
}

pub(super) fn note_settings(
    dialect: Dialect,
    document: &Document,
    path: &str,
    manifests: &mut Manifests,
) {
    let remark = "settings that a template turns into objects: check its output";
    manifests.note_possible_rewrite(Some(dialect), document, path, remark);
}

pub(super) fn note_workload(document: &Document, path: &str, manifests: &mut Manifests) {
    let remark = "a template may turn it into a workload: check its output";
    manifests.note_unread(None, Scope::LeftOut, document, path, remark);
}
