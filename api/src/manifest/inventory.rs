//! The inventory of the input: what was read, what was passed over, and what was not understood.

use serde::Serialize;

use super::document::Document;
use super::{Dialect, Manifests};
use crate::{GangId, QueueName};

/// A setting that can change who is evicted, but that the reader does not represent.
#[derive(Clone, Debug, PartialEq)]
pub struct Unread {
    /// The scheduler that acts on it; every one if absent.
    pub dialect: Option<Dialect>,
    /// The object and the field.
    pub setting: String,
    /// What it bears on.
    pub scope: Scope,
}

/// What an unread setting bears on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Any workload in any queue.
    Cluster,
    /// Any workload in this ClusterQueue or Volcano queue.
    Queue(QueueName),
    /// This workload of the input.
    Workload(GangId),
    /// All workloads of the input, and no others.
    Workloads,
    /// It may be a workload, and is left out. A loop among the others is one all the same.
    LeftOut,
}

/// An object of the input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Listed {
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Why it was passed over, if it was. Objects that are passed over alike have the same words.
    pub passed_over: Option<&'static str>,
}

/// What became of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Disposition {
    Read,
    PassedOver(&'static str),
}

impl Disposition {
    pub const IRRELEVANT: Self = Self::PassedOver("no bearing on who is evicted");
    /// An [`Unread`] says more.
    pub const NOT_UNDERSTOOD: Self = Self::PassedOver("not understood");
    pub const REPEATED: Self = Self::PassedOver("given twice");
}

impl Listed {
    pub(super) fn new(document: &Document, disposition: Disposition) -> Self {
        let kind = match document.kind() {
            "" if document.value.is_string() => "template",
            "" => "document",
            kind => kind,
        };
        let passed_over = match disposition {
            Disposition::Read => None,
            Disposition::PassedOver(why) => Some(why),
        };
        Self { kind: kind.into(), name: document.name().into(), passed_over }
    }
}

impl Manifests {
    /// Whether something unread, such as a patch or a template, may add queues for this scheduler
    /// or change the settings that were read. Then those do not even show that nothing is evicted.
    #[doc(hidden)]
    pub fn may_be_rewritten(&self, dialect: Dialect) -> bool {
        self.rewritable.contains(&None) || self.rewritable.contains(&Some(dialect))
    }

    /// Lists something as unread that may add queues or change settings.
    pub(super) fn note_possible_rewrite(
        &mut self,
        dialect: Option<Dialect>,
        document: &Document,
        path: &str,
        remark: &str,
    ) {
        self.rewritable.insert(dialect);
        self.note_unread(dialect, Scope::Cluster, document, path, remark);
    }

    /// Lists a setting as unread, with a few words on what is unknown about it.
    pub(super) fn note_unread(
        &mut self,
        dialect: Option<Dialect>,
        scope: Scope,
        document: &Document,
        path: &str,
        remark: &str,
    ) {
        let setting = document.remark(path, remark);
        self.unread.push(document.origin(path).of(Unread { dialect, setting, scope }));
    }

    /// Lists a setting as unread.
    pub(super) fn note_unread_field(
        &mut self,
        dialect: Option<Dialect>,
        document: &Document,
        path: &str,
    ) {
        self.note_unread(dialect, Scope::Cluster, document, path, "");
    }

    /// Lists those of a queue's settings as unread that are there.
    pub(super) fn note_unread_queue_fields(
        &mut self,
        dialect: Dialect,
        queue: &Document,
        paths: &[impl AsRef<str>],
    ) {
        for path in paths.iter().map(AsRef::as_ref).filter(|path| queue.has(path)) {
            self.note_unread(Some(dialect), Scope::Queue(queue.name().into()), queue, path, "");
        }
    }

    /// Lists those of the settings as unread that are there.
    pub(super) fn note_unread_fields(
        &mut self,
        dialect: Dialect,
        document: &Document,
        paths: &[impl AsRef<str>],
    ) {
        for path in paths.iter().map(AsRef::as_ref).filter(|path| document.has(path)) {
            self.note_unread_field(Some(dialect), document, path);
        }
    }
}
