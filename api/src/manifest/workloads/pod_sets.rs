//! The pod templates of each kind of workload, and how many pods run from each at once.

use serde_json::{Value, json};

use super::{Form, app_wrapper, ray};
use crate::manifest::ManifestError;
use crate::manifest::document::{Document, join};
use crate::{RoleName, kubernetes};

/// The most resources that a pod may name.
const MOST_RESOURCES: usize = 256;

/// Kubeflow's kinds: where their roles are, and the order in which Kueue takes those.
const KUBEFLOW: [(&str, &str, &[&str]); 6] = [
    ("JAXJob", "jaxReplicaSpecs", &["Worker"]),
    ("MPIJob", "mpiReplicaSpecs", &["Launcher", "Worker"]),
    ("PaddleJob", "paddleReplicaSpecs", &["Master", "Worker"]),
    ("PyTorchJob", "pytorchReplicaSpecs", &["Master", "Worker"]),
    ("TFJob", "tfReplicaSpecs", &["Chief", "Master", "PS", "Worker", "Evaluator"]),
    ("XGBoostJob", "xgbReplicaSpecs", &["Master", "Worker"]),
];

/// Pods of one template.
#[derive(Clone)]
pub(crate) struct PodSet {
    pub name: RoleName,
    /// Where the template is written.
    pub path: String,
    /// The template, with whatever a controller adds to it.
    pub template: Value,
    /// How many pods one controller keeps.
    pub count: u32,
    /// How many such controllers there are: a JobSet makes several Jobs of one template.
    pub controllers: u32,
    /// Where the metadata of those controllers is written.
    pub owner: String,
}

impl PodSet {
    pub fn read(
        document: &Document,
        name: &str,
        path: &str,
        count: u32,
    ) -> Result<Self, ManifestError> {
        // What follows relies on the shapes that this confirms.
        document.read::<kubernetes::Pod>(path)?;
        let template = document.get(path);
        let lists = ["containers", "initContainers"].map(|list| &template["spec"][list]);
        let containers = lists.into_iter().filter_map(Value::as_array).flatten();
        let amounts = containers.chain([&template["spec"]]).flat_map(|it| {
            [&it["resources"]["requests"], &it["resources"]["limits"], &it["overhead"]]
        });
        let names = amounts.filter_map(Value::as_object).flat_map(|it| it.keys());
        if names.collect::<std::collections::BTreeSet<_>>().len() > MOST_RESOURCES {
            return Err(
                document.error(path, format!("more than {MOST_RESOURCES} resources are named"))
            );
        }
        let (name, path, owner) = (name.into(), path.into(), "metadata".into());
        Ok(Self { name, path, template: template.clone(), count, controllers: 1, owner })
    }

    pub fn size(&self) -> u32 {
        self.count.saturating_mul(self.controllers)
    }

    /// A text of the template's `spec`; empty if there is none.
    pub fn spec(&self, field: &str) -> &str {
        self.template["spec"][field].as_str().unwrap_or_default()
    }

    /// One of the template's `labels` or `annotations`, unless it is empty.
    pub fn mark(&self, part: &str, key: &str) -> Option<&str> {
        mark(&self.template["metadata"], part, key)
    }

    /// Sets a value of the template, unless something other than maps is in the way.
    pub fn set(&mut self, steps: &[&str], value: Value) {
        if let Some(place) = place(&mut self.template, steps) {
            *place = value;
        }
    }
}

pub(crate) fn mark<'a>(metadata: &'a Value, part: &str, key: &str) -> Option<&'a str> {
    metadata[part][key].as_str().filter(|value| !value.is_empty())
}

/// The value below these keys, with maps made on the way.
pub(crate) fn place<'a>(value: &'a mut Value, steps: &[&str]) -> Option<&'a mut Value> {
    steps.iter().try_fold(value, |value, step| {
        (value.is_object() || value.is_null()).then(|| &mut value[*step])
    })
}

pub(crate) fn count(document: &Document, path: &str, default: u32) -> Result<u32, ManifestError> {
    Ok(document.read::<Option<u32>>(path)?.unwrap_or(default))
}

/// The pod sets of an object, or of one that stands at `root` within it, in Kueue's order.
pub(crate) fn of(
    form: Form,
    document: &Document,
    root: &str,
) -> Result<Vec<PodSet>, ManifestError> {
    let spec = join(root, "spec");
    let at = |path: &str| join(&spec, path);
    let single = |count| Ok(vec![PodSet::read(document, "main", &at("template"), count)?]);
    let each = |list: &str, read: &dyn Fn(&str, &str) -> Result<PodSet, ManifestError>| {
        let items = document.items(&at(list))?;
        items.iter().map(|item| read(item, document.text(&join(item, "name")))).collect()
    };
    match form {
        Form::Pod => Ok(vec![PodSet::read(document, "main", root, 1)?]),
        Form::Deployment | Form::ReplicaSet | Form::StatefulSet | Form::DaemonSet => {
            single(count(document, &at("replicas"), 1)?)
        }
        Form::Job => single(parallelism(document, &spec)?),
        Form::JobSet => each("replicatedJobs", &|item, name| {
            let job = join(item, "template.spec");
            Ok(PodSet {
                controllers: count(document, &join(item, "replicas"), 1)?,
                owner: join(item, "template.metadata"),
                ..PodSet::read(
                    document,
                    name,
                    &join(&job, "template"),
                    parallelism(document, &job)?,
                )?
            })
        }),
        Form::Workload => each("podSets", &|item, name| {
            let name = if name.is_empty() { "main" } else { name };
            PodSet::read(
                document,
                name,
                &join(item, "template"),
                count(document, &join(item, "count"), 1)?,
            )
        }),
        Form::VolcanoJob => each("tasks", &|item, name| {
            PodSet::read(
                document,
                name,
                &join(item, "template"),
                count(document, &join(item, "replicas"), 0)?,
            )
        }),
        Form::Kubeflow => {
            let (field, roles) = kubeflow_roles(document.text(&join(root, "kind")));
            let paths = roles.iter().map(|role| (role, at(&format!("{field}.{role}"))));
            let read = |(role, path): (&&str, String)| {
                let replicas = count(document, &join(&path, "replicas"), 1)?;
                PodSet::read(document, &role.to_lowercase(), &join(&path, "template"), replicas)
            };
            paths.filter(|(_, path)| document.has(path)).map(read).collect()
        }
        Form::LeaderWorkerSet => {
            let at = |field: &str| at(&format!("leaderWorkerTemplate.{field}"));
            let size = count(document, &at("size"), 1)?;
            let read = |name, field, count| PodSet::read(document, name, &at(field), count);
            if !document.has(&at("leaderTemplate")) {
                return Ok(vec![read("main", "workerTemplate", size)?]);
            }
            Ok(vec![
                read("leader", "leaderTemplate", 1)?,
                read("worker", "workerTemplate", size.saturating_sub(1))?,
            ])
        }
        Form::RayCluster => ray::cluster(document, "spec"),
        Form::RayService => ray::cluster(document, "spec.rayClusterConfig"),
        Form::RayJob => ray::job(document),
        Form::AppWrapper => app_wrapper::pod_sets(document),
        // These have no template of their own.
        Form::CronJob | Form::TrainJob | Form::VolcanoGroup | Form::Coscheduling | Form::Scaler => {
            Ok(Vec::new())
        }
    }
}

/// The field that holds the roles of one of Kubeflow's kinds, and those roles.
pub(crate) fn kubeflow_roles(kind: &str) -> (&'static str, &'static [&'static str]) {
    let found = KUBEFLOW.iter().find(|(name, ..)| *name == kind);
    found.map(|(_, field, roles)| (*field, *roles)).unwrap_or_default()
}

fn parallelism(document: &Document, job: &str) -> Result<u32, ManifestError> {
    let completions = count(document, &join(job, "completions"), u32::MAX)?;
    Ok(count(document, &join(job, "parallelism"), 1)?.min(completions))
}

/// The Job that a CronJob makes, under the CronJob's name.
pub(crate) fn scheduled_job(cron: &Document) -> (Form, Document) {
    let template = cron.get("spec.jobTemplate");
    let metadata = json!({
        "name": cron.name(),
        "namespace": cron.namespace(),
        "labels": template["metadata"]["labels"],
        "annotations": template["metadata"]["annotations"],
    });
    let job = json!({"kind": "Job", "metadata": metadata, "spec": template["spec"]});
    let form = if cron.api().0 == "batch" { Form::Job } else { Form::VolcanoJob };
    (form, cron.nested("spec.jobTemplate", job))
}

/// The API server gives a Job that has no labels those of its pod template.
pub(crate) fn with_default_labels(form: Form, job: &Document) -> Option<Document> {
    let labels = job.get("spec.template.metadata.labels");
    if form != Form::Job || job.has("metadata.labels") || !labels.is_object() {
        return None;
    }
    let mut job = job.clone();
    *place(&mut job.value, &["metadata", "labels"])? = labels.clone();
    Some(job)
}
