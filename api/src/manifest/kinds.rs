//! Which objects are read.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::account::Fate;
use super::document::Document;
use super::workloads::Form;
use super::{ManifestError, harmless};

pub(super) const KUEUE_CONFIG: &str = "config.kueue.x-k8s.io";
/// How the configuration of Volcano's agent scheduler is named. That scheduler never evicts.
pub(super) const AGENT_CONF: &str = "agent-scheduler";
const KUEUE: &str = "kueue.x-k8s.io";
const TRAINER: &str = "trainer.kubeflow.org";
const VOLCANO: &str = "scheduling.volcano.sh";

/// What an object is to the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Known {
    Node,
    Namespace,
    /// It changes the pods that refer to it, or those of its namespace.
    Surrounding,
    Workload(Form),
    Queue,
    VolcanoQueue,
    KueueObject,
    /// The configuration of Kueue's controller or Volcano's scheduler.
    Configuration,
    /// It may hold a configuration, as a ConfigMap or a chart's values do.
    Carrier,
    /// The object of OpenShift's Kueue operator.
    Operator,
    Kai,
    Kustomization,
    /// A file from which another program makes objects.
    Template,
    /// Nothing is known about its kind.
    Stranger,
    /// It is passed over without a look.
    Idle(Fate),
}

const BETAS: &[&str] = &["v1beta2", "v1beta1"];

/// Group, kind and versions. Another version of one of these is a mistake.
const KINDS: &[(&str, &str, &[&str], Known)] = &[
    ("", "Node", &["v1"], Known::Node),
    ("", "Namespace", &["v1"], Known::Namespace),
    ("", "ConfigMap", &["v1"], Known::Carrier),
    ("", "LimitRange", &["v1"], Known::Surrounding),
    ("", "Pod", &["v1"], Known::Workload(Form::Pod)),
    ("apps", "Deployment", &["v1"], Known::Workload(Form::Deployment)),
    ("apps", "ReplicaSet", &["v1"], Known::Workload(Form::ReplicaSet)),
    ("apps", "StatefulSet", &["v1"], Known::Workload(Form::StatefulSet)),
    ("batch", "Job", &["v1"], Known::Workload(Form::Job)),
    ("policy", "PodDisruptionBudget", &["v1", "v1beta1"], Known::Surrounding),
    ("scheduling.k8s.io", "PriorityClass", &["v1", "v1beta1"], Known::Surrounding),
    ("jobset.x-k8s.io", "JobSet", &["v1alpha2"], Known::Workload(Form::JobSet)),
    ("quiesce.dev", "Queue", &["v1alpha1"], Known::Queue),
    ("scheduling.x-k8s.io", "PodGroup", &["v1alpha1"], Known::Workload(Form::Coscheduling)),
    (VOLCANO, "Queue", &["v1beta1"], Known::VolcanoQueue),
    (VOLCANO, "PodGroup", &["v1beta1"], Known::Workload(Form::VolcanoGroup)),
    ("batch.volcano.sh", "Job", &["v1alpha1"], Known::Workload(Form::VolcanoJob)),
    (KUEUE, "ClusterQueue", BETAS, Known::KueueObject),
    (KUEUE, "Cohort", &["v1beta2", "v1beta1", "v1alpha1"], Known::KueueObject),
    (KUEUE, "LocalQueue", BETAS, Known::KueueObject),
    (KUEUE, "ResourceFlavor", BETAS, Known::KueueObject),
    (KUEUE, "WorkloadPriorityClass", BETAS, Known::KueueObject),
    (KUEUE, "Workload", BETAS, Known::Workload(Form::Workload)),
    (KUEUE_CONFIG, "Configuration", BETAS, Known::Configuration),
    ("scheduling.run.ai", "Queue", &["v2"], Known::Kai),
];

/// The same for kinds of which other versions are in use. If none is listed, any is read.
const FURTHER_KINDS: &[(&str, &str, &[&str], Known)] = &[
    ("", "ResourceQuota", &[], Known::Surrounding),
    ("node.k8s.io", "RuntimeClass", &[], Known::Surrounding),
    ("apps", "DaemonSet", &["v1"], Known::Workload(Form::DaemonSet)),
    ("batch", "CronJob", &["v1", "v1beta1"], Known::Workload(Form::CronJob)),
    ("batch.volcano.sh", "CronJob", &["v1alpha1"], Known::Workload(Form::CronJob)),
    ("kubeflow.org", "JAXJob", &["v1"], Known::Workload(Form::Kubeflow)),
    ("kubeflow.org", "MPIJob", &["v2beta1"], Known::Workload(Form::Kubeflow)),
    ("kubeflow.org", "PaddleJob", &["v1"], Known::Workload(Form::Kubeflow)),
    ("kubeflow.org", "PyTorchJob", &["v1"], Known::Workload(Form::Kubeflow)),
    ("kubeflow.org", "TFJob", &["v1"], Known::Workload(Form::Kubeflow)),
    ("kubeflow.org", "XGBoostJob", &["v1"], Known::Workload(Form::Kubeflow)),
    (TRAINER, "TrainJob", &["v1alpha1"], Known::Workload(Form::TrainJob)),
    (TRAINER, "TrainingRuntime", &["v1alpha1"], Known::Surrounding),
    (TRAINER, "ClusterTrainingRuntime", &["v1alpha1"], Known::Surrounding),
    ("ray.io", "RayCluster", &["v1"], Known::Workload(Form::RayCluster)),
    ("ray.io", "RayJob", &["v1"], Known::Workload(Form::RayJob)),
    ("ray.io", "RayService", &["v1"], Known::Workload(Form::RayService)),
    (
        "leaderworkerset.x-k8s.io",
        "LeaderWorkerSet",
        &["v1"],
        Known::Workload(Form::LeaderWorkerSet),
    ),
    ("workload.codeflare.dev", "AppWrapper", &["v1beta2"], Known::Workload(Form::AppWrapper)),
    ("autoscaling", "HorizontalPodAutoscaler", &[], Known::Workload(Form::Scaler)),
    ("autoscaling.k8s.io", "VerticalPodAutoscaler", &[], Known::Workload(Form::Scaler)),
    ("keda.sh", "ScaledObject", &[], Known::Workload(Form::Scaler)),
    ("", "Secret", &[], Known::Carrier),
    ("argoproj.io", "Application", &[], Known::Carrier),
    ("argoproj.io", "ApplicationSet", &[], Known::Carrier),
    ("helm.cattle.io", "HelmChart", &[], Known::Carrier),
    ("helm.cattle.io", "HelmChartConfig", &[], Known::Carrier),
    ("helm.toolkit.fluxcd.io", "HelmRelease", &[], Known::Carrier),
    ("kustomize.toolkit.fluxcd.io", "Kustomization", &[], Known::Carrier),
    ("kueue.openshift.io", "Kueue", &["v1"], Known::Operator),
];

/// The kinds that are read and belong to no namespace.
const GLOBAL: [&str; 10] = [
    "ClusterQueue",
    "ClusterTrainingRuntime",
    "Cohort",
    "Namespace",
    "Node",
    "PriorityClass",
    "Queue",
    "ResourceFlavor",
    "RuntimeClass",
    "WorkloadPriorityClass",
];

/// Groups under which Volcano's predecessors served queues and PodGroups.
const OBSOLETE: [&str; 2] = ["scheduling.incubator.k8s.io", "scheduling.sigs.dev"];

/// What each object is. One that only just misses a kind is refused, since passing over it would
/// give a verdict on the wrong cluster.
pub(super) fn recognise(documents: &[Document]) -> Result<Vec<Known>, ManifestError> {
    let mut kinds = documents.iter().map(classify).collect::<Result<Vec<_>, _>>()?;
    mark_repeats(&mut kinds, documents)?;
    Ok(kinds)
}

fn classify(document: &Document) -> Result<Known, ManifestError> {
    let ((group, version), kind) = (document.api(), document.kind());
    if document.value.is_string() {
        return Ok(Known::Template);
    }
    if OBSOLETE.contains(&group) {
        let cause =
            format!("{group}/{version} is obsolete and no longer served: write {VOLCANO}/v1beta1");
        return Err(document.error("apiVersion", cause));
    }
    let is_conf = document.has("tiers") || document.file_name().ends_with(".conf");
    if kind.is_empty() && document.has("actions") && is_conf {
        return Ok(match document.file_name().starts_with(AGENT_CONF) {
            true => Known::Idle(Fate::HARMLESS),
            false => Known::Configuration,
        });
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
        return Ok(classify_further(document));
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
    Ok(*known)
}

fn classify_further(document: &Document) -> Known {
    let ((group, version), kind) = (document.api(), document.kind());
    if group == "kustomize.config.k8s.io"
        || kind.is_empty() && document.file_name().to_lowercase().starts_with("kustomization.")
    {
        return Known::Kustomization;
    }
    if kind.is_empty() {
        return Known::Carrier;
    }
    let further = FURTHER_KINDS.iter().find(|(its_group, name, versions, _)| {
        (*its_group, *name) == (group, kind) && (versions.is_empty() || versions.contains(&version))
    });
    let idle = || harmless::fate(group, kind).map(Known::Idle);
    further.map(|(.., known)| *known).or_else(idle).unwrap_or(Known::Stranger)
}

/// An object that is given twice counts once, unless the two differ and are read.
fn mark_repeats(kinds: &mut [Known], documents: &[Document]) -> Result<(), ManifestError> {
    let mut first = BTreeMap::new();
    for (known, document) in kinds.iter_mut().zip(documents) {
        let name = document.text("metadata.name");
        // The API server drops the namespace of an object that belongs to none.
        let namespace = Some(document.namespace()).filter(|_| !GLOBAL.contains(&document.kind()));
        match first.entry((document.api().0, document.kind(), namespace, name)) {
            Entry::Vacant(entry) => _ = entry.insert(document),
            Entry::Occupied(_) if name.is_empty() => {}
            Entry::Occupied(earlier) if earlier.get().value == document.value => {
                *known = Known::Idle(Fate::REPEATED);
            }
            // Two configurations that differ are refused where they are found.
            Entry::Occupied(_)
                if matches!(
                    known,
                    Known::Idle(_) | Known::Stranger | Known::Carrier | Known::Kustomization
                ) => {}
            Entry::Occupied(earlier) => {
                let cause = format!("is defined differently at {}", earlier.get().origin(""));
                return Err(document.error("", cause));
            }
        }
    }
    Ok(())
}
