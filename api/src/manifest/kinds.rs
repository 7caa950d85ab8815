//! Which objects are read.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::document::Document;
use super::inventory::Disposition;
use super::volcano::{AGENT_CONF, API_GROUP as VOLCANO};
use super::workloads::Form;
use super::{Dialect, ManifestError, READERS, ignored_kinds};

const TRAINER: &str = "trainer.kubeflow.org";

/// What an object is to the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Category {
    Node,
    Namespace,
    /// It changes the pods that refer to it, or those of its namespace.
    PodPolicy,
    Workload(Form),
    /// A queue or another object that this scheduler's [reader](super::reader::Reader) takes.
    Setting(Dialect),
    /// A scheduler's configuration.
    Configuration,
    /// It may hold a configuration, as a ConfigMap or a chart's values do.
    MayEmbedSettings,
    /// The object of OpenShift's Kueue operator.
    Operator,
    Kustomization,
    /// A file from which another program makes objects.
    Template,
    /// Nothing is known about its kind.
    Unknown,
    /// It is passed over without a look.
    Ignored(Disposition),
}

/// An API group, a kind, its versions, and what such an object is.
pub(super) type Kind = (&'static str, &'static str, &'static [&'static str], Category);

/// The kinds that belong to no scheduler's reader. Another version of one of these is a mistake.
const KINDS: &[Kind] = &[
    ("", "Node", &["v1"], Category::Node),
    ("", "Namespace", &["v1"], Category::Namespace),
    ("", "ConfigMap", &["v1"], Category::MayEmbedSettings),
    ("", "LimitRange", &["v1"], Category::PodPolicy),
    ("", "Pod", &["v1"], Category::Workload(Form::Pod)),
    ("apps", "Deployment", &["v1"], Category::Workload(Form::Deployment)),
    ("apps", "ReplicaSet", &["v1"], Category::Workload(Form::ReplicaSet)),
    ("apps", "StatefulSet", &["v1"], Category::Workload(Form::StatefulSet)),
    ("batch", "Job", &["v1"], Category::Workload(Form::Job)),
    ("policy", "PodDisruptionBudget", &["v1", "v1beta1"], Category::PodPolicy),
    ("scheduling.k8s.io", "PriorityClass", &["v1", "v1beta1"], Category::PodPolicy),
    ("jobset.x-k8s.io", "JobSet", &["v1alpha2"], Category::Workload(Form::JobSet)),
    ("scheduling.x-k8s.io", "PodGroup", &["v1alpha1"], Category::Workload(Form::Coscheduling)),
];

/// The same for kinds of which other versions are in use. If none is listed, any is read.
const FURTHER_KINDS: &[Kind] = &[
    ("", "ResourceQuota", &[], Category::PodPolicy),
    ("node.k8s.io", "RuntimeClass", &[], Category::PodPolicy),
    ("apps", "DaemonSet", &["v1"], Category::Workload(Form::DaemonSet)),
    ("batch", "CronJob", &["v1", "v1beta1"], Category::Workload(Form::CronJob)),
    ("kubeflow.org", "JAXJob", &["v1"], Category::Workload(Form::Kubeflow)),
    ("kubeflow.org", "MPIJob", &["v2beta1"], Category::Workload(Form::Kubeflow)),
    ("kubeflow.org", "PaddleJob", &["v1"], Category::Workload(Form::Kubeflow)),
    ("kubeflow.org", "PyTorchJob", &["v1"], Category::Workload(Form::Kubeflow)),
    ("kubeflow.org", "TFJob", &["v1"], Category::Workload(Form::Kubeflow)),
    ("kubeflow.org", "XGBoostJob", &["v1"], Category::Workload(Form::Kubeflow)),
    (TRAINER, "TrainJob", &["v1alpha1"], Category::Workload(Form::TrainJob)),
    (TRAINER, "TrainingRuntime", &["v1alpha1"], Category::PodPolicy),
    (TRAINER, "ClusterTrainingRuntime", &["v1alpha1"], Category::PodPolicy),
    ("ray.io", "RayCluster", &["v1"], Category::Workload(Form::RayCluster)),
    ("ray.io", "RayJob", &["v1"], Category::Workload(Form::RayJob)),
    ("ray.io", "RayService", &["v1"], Category::Workload(Form::RayService)),
    (
        "leaderworkerset.x-k8s.io",
        "LeaderWorkerSet",
        &["v1"],
        Category::Workload(Form::LeaderWorkerSet),
    ),
    ("workload.codeflare.dev", "AppWrapper", &["v1beta2"], Category::Workload(Form::AppWrapper)),
    ("autoscaling", "HorizontalPodAutoscaler", &[], Category::Workload(Form::Scaler)),
    ("autoscaling.k8s.io", "VerticalPodAutoscaler", &[], Category::Workload(Form::Scaler)),
    ("keda.sh", "ScaledObject", &[], Category::Workload(Form::Scaler)),
    ("", "Secret", &[], Category::MayEmbedSettings),
    ("argoproj.io", "Application", &[], Category::MayEmbedSettings),
    ("argoproj.io", "ApplicationSet", &[], Category::MayEmbedSettings),
    ("helm.cattle.io", "HelmChart", &[], Category::MayEmbedSettings),
    ("helm.cattle.io", "HelmChartConfig", &[], Category::MayEmbedSettings),
    ("helm.toolkit.fluxcd.io", "HelmRelease", &[], Category::MayEmbedSettings),
    ("kustomize.toolkit.fluxcd.io", "Kustomization", &[], Category::MayEmbedSettings),
];

/// The kinds that are read and belong to no namespace, besides those of each scheduler's reader.
const CLUSTER_SCOPED: [&str; 5] =
    ["ClusterTrainingRuntime", "Namespace", "Node", "PriorityClass", "RuntimeClass"];

/// Groups under which Volcano's predecessors served queues and PodGroups.
const OBSOLETE: [&str; 2] = ["scheduling.incubator.k8s.io", "scheduling.sigs.dev"];

/// What each object is. One that only just misses a kind is refused, since passing over it would
/// give a verdict on the wrong cluster.
pub(super) fn recognise(documents: &[Document]) -> Result<Vec<Category>, ManifestError> {
    let mut kinds = documents.iter().map(classify).collect::<Result<Vec<_>, _>>()?;
    mark_repeats(&mut kinds, documents)?;
    Ok(kinds)
}

fn classify(document: &Document) -> Result<Category, ManifestError> {
    let ((group, version), kind) = (document.api(), document.kind());
    if document.value.is_string() {
        return Ok(Category::Template);
    }
    if OBSOLETE.contains(&group) {
        let cause =
            format!("{group}/{version} is obsolete and no longer served: write {VOLCANO}/v1beta1");
        return Err(document.error("apiVersion", cause));
    }
    let is_conf = document.has("tiers") || document.file_name().ends_with(".conf");
    if kind.is_empty() && document.has("actions") && is_conf {
        return Ok(match document.file_name().starts_with(AGENT_CONF) {
            true => Category::Ignored(Disposition::IRRELEVANT),
            false => Category::Configuration,
        });
    }
    let settings = READERS.iter().flat_map(|reader| {
        let category = Category::Setting(reader.dialect);
        reader.kinds.iter().map(move |&(group, kind, versions)| (group, kind, versions, category))
    });
    let mut namesakes = KINDS
        .iter()
        .chain(READERS.iter().flat_map(|reader| reader.other_kinds))
        .copied()
        .chain(settings)
        .filter(|(_, name, ..)| name.eq_ignore_ascii_case(kind));
    if version.is_empty() && namesakes.clone().next().is_some() {
        return Err(document.error("apiVersion", "is missing"));
    }
    if kind.is_empty() && document.has("apiVersion") && document.has("metadata") {
        return Err(document.error("kind", "is missing"));
    }
    let Some((wanted_group, name, versions, category)) =
        namesakes.find(|(g, ..)| g.eq_ignore_ascii_case(group))
    else {
        return Ok(classify_further(document));
    };
    if kind != name {
        return Err(document.error("kind", format!("write {name}")));
    }
    if group != wanted_group || !versions.contains(&version) {
        let wanted = format!("{wanted_group}/{}", versions[0]);
        let cause = format!(
            "{} is not read: write {}",
            document.text("apiVersion"),
            wanted.trim_start_matches('/')
        );
        return Err(document.error("apiVersion", cause));
    }
    if document.name().is_empty() && category != Category::Configuration {
        document.read::<String>("metadata.name")?;
        return Err(document.error("metadata.name", "is missing"));
    }
    Ok(category)
}

fn classify_further(document: &Document) -> Category {
    let ((group, version), kind) = (document.api(), document.kind());
    if group == "kustomize.config.k8s.io"
        || kind.is_empty() && document.file_name().to_lowercase().starts_with("kustomization.")
    {
        return Category::Kustomization;
    }
    if kind.is_empty() {
        return Category::MayEmbedSettings;
    }
    let of_readers = READERS.iter().flat_map(|reader| reader.further_kinds);
    let further = FURTHER_KINDS.iter().chain(of_readers).find(|(its_group, name, versions, _)| {
        (*its_group, *name) == (group, kind) && (versions.is_empty() || versions.contains(&version))
    });
    let ignored = || ignored_kinds::disposition(group, kind).map(Category::Ignored);
    further.map(|(.., category)| *category).or_else(ignored).unwrap_or(Category::Unknown)
}

/// An object that is given twice counts once, unless the two differ and are read.
fn mark_repeats(kinds: &mut [Category], documents: &[Document]) -> Result<(), ManifestError> {
    let mut first = BTreeMap::new();
    for (category, document) in kinds.iter_mut().zip(documents) {
        let name = document.text("metadata.name");
        // The API server drops the namespace of an object that belongs to none.
        let namespace = Some(document.namespace()).filter(|_| !is_cluster_scoped(document.kind()));
        match first.entry((document.api().0, document.kind(), namespace, name)) {
            Entry::Vacant(entry) => _ = entry.insert(document),
            Entry::Occupied(_) if name.is_empty() => {}
            Entry::Occupied(earlier) if earlier.get().value == document.value => {
                *category = Category::Ignored(Disposition::REPEATED);
            }
            // Two configurations that differ are refused where they are found.
            Entry::Occupied(_)
                if matches!(
                    category,
                    Category::Ignored(_)
                        | Category::Unknown
                        | Category::MayEmbedSettings
                        | Category::Kustomization
                ) => {}
            Entry::Occupied(earlier) => {
                let cause = format!("is defined differently at {}", earlier.get().origin(""));
                return Err(document.error("", cause));
            }
        }
    }
    Ok(())
}

fn is_cluster_scoped(kind: &str) -> bool {
    CLUSTER_SCOPED.contains(&kind)
        || READERS.iter().any(|reader| reader.cluster_scoped.contains(&kind))
}
