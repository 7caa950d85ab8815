//! Which objects are read.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::ManifestError;
use super::document::Document;

pub(super) const KUEUE_CONFIG: &str = "config.kueue.x-k8s.io";
const KUEUE: &str = "kueue.x-k8s.io";
const VOLCANO: &str = "scheduling.volcano.sh";

/// What an object is to the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Known {
    Node,
    Namespace,
    PriorityClass,
    ConfigMap,
    Budget,
    LimitRange,
    Pod,
    /// It keeps a number of pods of one template.
    Controller,
    BatchJob,
    JobSet,
    Queue,
    Coscheduling,
    VolcanoQueue,
    VolcanoGroup,
    VolcanoJob,
    /// The scheduler's configuration as a file of its own.
    VolcanoConfig,
    KueueObject,
    KueueWorkload,
    /// A workload for one of the schedulers, of a kind that is not read.
    OtherWorkload,
    Kai,
}

const BETAS: &[&str] = &["v1beta2", "v1beta1"];

/// Group, kind and versions.
const KINDS: &[(&str, &str, &[&str], Known)] = &[
    ("", "Node", &["v1"], Known::Node),
    ("", "Namespace", &["v1"], Known::Namespace),
    ("", "ConfigMap", &["v1"], Known::ConfigMap),
    ("", "LimitRange", &["v1"], Known::LimitRange),
    ("", "Pod", &["v1"], Known::Pod),
    ("apps", "Deployment", &["v1"], Known::Controller),
    ("apps", "ReplicaSet", &["v1"], Known::Controller),
    ("apps", "StatefulSet", &["v1"], Known::Controller),
    ("batch", "Job", &["v1"], Known::BatchJob),
    ("policy", "PodDisruptionBudget", &["v1", "v1beta1"], Known::Budget),
    ("scheduling.k8s.io", "PriorityClass", &["v1", "v1beta1"], Known::PriorityClass),
    ("jobset.x-k8s.io", "JobSet", &["v1alpha2"], Known::JobSet),
    ("quiesce.dev", "Queue", &["v1alpha1"], Known::Queue),
    ("scheduling.x-k8s.io", "PodGroup", &["v1alpha1"], Known::Coscheduling),
    (VOLCANO, "Queue", &["v1beta1"], Known::VolcanoQueue),
    (VOLCANO, "PodGroup", &["v1beta1"], Known::VolcanoGroup),
    ("batch.volcano.sh", "Job", &["v1alpha1"], Known::VolcanoJob),
    (KUEUE, "ClusterQueue", BETAS, Known::KueueObject),
    (KUEUE, "Cohort", &["v1beta2", "v1beta1", "v1alpha1"], Known::KueueObject),
    (KUEUE, "LocalQueue", BETAS, Known::KueueObject),
    (KUEUE, "ResourceFlavor", BETAS, Known::KueueObject),
    (KUEUE, "WorkloadPriorityClass", BETAS, Known::KueueObject),
    (KUEUE, "Workload", BETAS, Known::KueueWorkload),
    (KUEUE_CONFIG, "Configuration", BETAS, Known::KueueObject),
    ("scheduling.run.ai", "Queue", &["v2"], Known::Kai),
];

/// Groups under which Volcano's predecessors served queues and PodGroups.
const OBSOLETE: [&str; 2] = ["scheduling.incubator.k8s.io", "scheduling.sigs.dev"];

/// Keeps the objects that are read. One that only just misses is refused, since passing over it
/// would give a verdict on the wrong cluster.
pub(super) fn recognise(documents: Vec<Document>) -> Result<Vec<(Known, Document)>, ManifestError> {
    let mut known = Vec::new();
    for document in documents {
        known.extend(classify(&document)?.map(|kind| (kind, document)));
    }
    Ok(known)
}

fn classify(document: &Document) -> Result<Option<Known>, ManifestError> {
    let ((group, version), kind) = (document.api(), document.kind());
    if OBSOLETE.contains(&group) {
        let cause =
            format!("{group}/{version} is obsolete and no longer served: write {VOLCANO}/v1beta1");
        return Err(document.error("apiVersion", cause));
    }
    if kind.is_empty() && document.has("actions") && document.has("tiers") {
        return Ok(Some(Known::VolcanoConfig));
    }
    let mut namesakes = KINDS.iter().filter(|(_, name, ..)| name.eq_ignore_ascii_case(kind));
    if version.is_empty() && namesakes.clone().next().is_some() {
        return Err(document.error("apiVersion", "is missing"));
    }
    if kind.is_empty() && document.has("apiVersion") && document.has("metadata") {
        return Err(document.error("kind", "is missing"));
    }
    let Some((wanted_group, name, versions, known)) =
        namesakes.find(|(g, ..)| g.eq_ignore_ascii_case(group))
    else {
        return Ok(names_a_scheduler(document).then_some(Known::OtherWorkload));
    };
    if kind != *name {
        return Err(document.error("kind", format!("write {name}")));
    }
    if group != *wanted_group || !versions.contains(&version) {
        let wanted = format!("{wanted_group}/{}", versions[0]);
        let cause = format!(
            "{} is not read: write {}",
            document.text("apiVersion"),
            wanted.trim_start_matches('/')
        );
        return Err(document.error("apiVersion", cause));
    }
    if document.name().is_empty() && group != KUEUE_CONFIG {
        document.read::<String>("metadata.name")?;
        return Err(document.error("metadata.name", "is missing"));
    }
    Ok(Some(*known))
}

fn names_a_scheduler(document: &Document) -> bool {
    fn search(value: &serde_json::Value) -> bool {
        let ours = |key| ["volcano", "quiesce"].iter().any(|name| value[key] == *name);
        let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
        ours("schedulerName")
            || ours("batchScheduler")
            || fields.chain(value.as_array().into_iter().flatten()).any(search)
    }
    document.get("metadata.labels")[super::workloads::KUEUE_QUEUE].is_string()
        || search(document.get("spec"))
}

/// An object that is given twice counts once, unless the two differ.
pub(super) fn drop_repeats(documents: &mut Vec<(Known, Document)>) -> Result<(), ManifestError> {
    let mut first = BTreeMap::new();
    let mut fresh = Vec::new();
    for (_, document) in documents.iter() {
        let name = document.text("metadata.name");
        match first.entry((document.api().0, document.kind(), document.namespace(), name)) {
            Entry::Occupied(entry) if !name.is_empty() => {
                let earlier: &&Document = entry.get();
                if earlier.value != document.value {
                    let cause = format!("is defined differently at {}", earlier.origin(""));
                    return Err(document.error("", cause));
                }
                fresh.push(false);
            }
            entry => {
                entry.or_insert(document);
                fresh.push(true);
            }
        }
    }
    let mut fresh = fresh.into_iter();
    documents.retain(|_| fresh.next() == Some(true));
    Ok(())
}
