//! What the reader must be told about each scheduler.

use super::document::Document;
use super::inventory::Disposition;
use super::workloads::pod_sets::PodSet;
use super::workloads::reading::Reading;
use super::{Dialect, ManifestError, Manifests, READERS};

/// One scheduler's objects, and the words that give them away where they cannot be read.
pub(super) struct Reader {
    pub dialect: Dialect,
    /// What messages call it.
    pub name: &'static str,
    /// The group, kind and versions of its queues and other settings. Any other version is refused.
    pub kinds: &'static [(&'static str, &'static str, &'static [&'static str])],
    /// Reads an object of one of those kinds. It must list every field that it does not understand
    /// with [`Manifests::note_unread_fields`], so that no pass rests on it.
    pub read: fn(&Document, &mut Manifests) -> Result<Disposition, ManifestError>,
    /// How its pods are read, if it is a scheduler that pods name.
    pub pods: Option<PodReader>,
    pub keywords: Keywords,
}

pub(super) struct PodReader {
    /// Their `schedulerName`.
    pub scheduler_name: &'static str,
    /// Adds the gang of some pods.
    pub read: fn(&mut Reading<'_>, &PodSet) -> Result<(), ManifestError>,
}

/// What suggests that a template, a chart's values or an unknown kind bears on the scheduler.
pub(super) struct Keywords {
    /// Any of these, in lower case, shows that an object is about it.
    pub names: &'static [&'static str],
    /// All words of one entry together suggest its queues or its configuration.
    pub settings: &'static [&'static [&'static str]],
    /// The same for its workloads.
    pub workloads: &'static [&'static [&'static str]],
    /// Keys of its objects. Among a chart's values, a template makes such an object of them.
    pub keys: &'static [&'static str],
    /// Whether an API group is its own.
    pub is_own_group: fn(&str) -> bool,
}

impl Keywords {
    pub const NONE: Self =
        Self { names: &[], settings: &[], workloads: &[], keys: &[], is_own_group: |_| false };
}

impl Reader {
    pub fn of(dialect: Dialect) -> &'static Self {
        let reader = READERS.iter().find(|reader| reader.dialect == dialect);
        reader.expect("every dialect is in READERS")
    }

    /// The schedulers whose keywords pass a test.
    pub fn matching(test: impl Fn(&Keywords) -> bool) -> impl Iterator<Item = Dialect> {
        READERS.iter().filter(move |reader| test(&reader.keywords)).map(|reader| reader.dialect)
    }

    /// The schedulers that pods name.
    pub fn of_pods() -> impl Iterator<Item = (Dialect, &'static PodReader)> {
        READERS.iter().filter_map(|reader| Some((reader.dialect, reader.pods.as_ref()?)))
    }
}
