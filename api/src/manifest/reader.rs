//! What the reader must be told about each scheduler.

use serde_json::Value;

use super::document::Document;
use super::install::Installation;
use super::install::embedded::Search;
use super::install::flags::CommandLine;
use super::inventory::Disposition;
use super::kinds::Kind;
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
    /// The kinds of its own workloads, groups and configuration. Any other version is refused.
    pub other_kinds: &'static [Kind],
    /// The same for kinds of which other versions are in use, and count as unknown kinds.
    pub further_kinds: &'static [Kind],
    /// Those of all its kinds that belong to no namespace.
    pub cluster_scoped: &'static [&'static str],
    /// Refuses queues that are their own ancestors, with [`refuse`](super::parents::refuse).
    pub refuse_cycles: fn(&Manifests) -> Result<(), ManifestError>,
    pub queue_names: QueueNames,
    /// Whether a label or annotation on one of its workloads, given as key and value, is read or
    /// changes none of its decisions. Any other puts the workload in doubt.
    pub understands_mark: fn(&str, &Value, &Manifests) -> bool,
    /// How its pods are read, if it is a scheduler that pods name.
    pub pods: Option<PodReader>,
    pub keywords: Keywords,
    pub install: InstallReader,
}

/// Where its queues and their parents are named. A placeholder there may stand for any tree.
pub(super) struct QueueNames {
    /// The group and kind of each sort of queue.
    pub kinds: &'static [(&'static str, &'static str)],
    pub paths: &'static [&'static str],
    /// The scheduler whose verdict a placeholder puts in doubt. `None` stands for all.
    pub concerns: Option<Dialect>,
}

/// How the scheduler is installed, and where its flags and its configuration are found.
pub(super) struct InstallReader {
    /// The names of its own charts. Without values they install the default configuration.
    pub charts: &'static [&'static str],
    /// All words of one entry are in an address from which it is installed with its defaults.
    pub addresses: &'static [[&'static str; 2]],
    /// Parts of the names of values that bear on eviction, as Argo CD's `parameters` spell them.
    pub parameters: &'static [&'static str],
    /// A text with one of these words may hold its settings, so it is parsed and searched in turn.
    pub words: &'static [&'static str],
    /// The values of its charts that hold a configuration.
    pub overrides: &'static [&'static str],
    /// The keys under which its configuration is kept as text, which must then be valid YAML.
    pub config_keys: &'static [&'static str],
    /// The API group of its configuration, if that has one.
    pub config_group: Option<&'static str>,
    /// Reads its configuration.
    pub read_config: fn(&mut Installation, &Document, &mut Manifests) -> Result<(), ManifestError>,
    /// Reads a container's flags, and returns whether the container is one of its programs.
    pub read_flags: fn(&mut Installation, &CommandLine<'_>, &mut Manifests) -> bool,
    pub read_text: ReadText,
}

/// Reads a text in a ConfigMap or among a chart's values, given its path, its key and the text.
/// It returns whether the text is the scheduler's own.
type ReadText = fn(&mut Search<'_>, &Document, &str, &str, &str) -> Result<bool, ManifestError>;

impl InstallReader {
    /// For a scheduler of which no flag or configuration is read.
    pub const NONE: Self = Self {
        charts: &[],
        addresses: &[],
        parameters: &[],
        words: &[],
        overrides: &[],
        config_keys: &[],
        config_group: None,
        read_config: |_, document, _| Err(document.error("", "this configuration is not read")),
        read_flags: |_, _, _| false,
        read_text: |_, _, _, _, _| Ok(false),
    };

    /// Whether that of any scheduler passes a test.
    pub fn any(test: impl Fn(&Self) -> bool) -> bool {
        READERS.iter().any(|reader| test(&reader.install))
    }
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
    /// The labels and annotations that name a workload's queue.
    pub queue_marks: &'static [&'static str],
    /// Keys of its objects. Among a chart's values, a template makes such an object of them.
    pub keys: &'static [&'static str],
    /// Whether an API group is its own.
    pub is_own_group: fn(&str) -> bool,
}

impl Keywords {
    pub const NONE: Self = Self {
        names: &[],
        settings: &[],
        workloads: &[],
        queue_marks: &[],
        keys: &[],
        is_own_group: |_| false,
    };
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
