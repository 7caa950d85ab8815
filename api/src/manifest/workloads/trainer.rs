//! The pods of Kubeflow Trainer's TrainJob, whose templates are in the runtime that it names.

use serde_json::Value;

use super::Form;
use super::pod_sets::{self, PodSet, count, mark, place};
use super::reading::Reading;
use crate::manifest::document::{Document, join};
use crate::manifest::{Dialect, ManifestError};

/// More than Kueue takes in one Workload.
const MOST_SETS: usize = 32;

/// A TrainingRuntime or ClusterTrainingRuntime.
pub(crate) struct TrainingRuntime {
    /// Each with whether it is the trainer, which a TrainJob can resize.
    sets: Vec<(PodSet, bool)>,
}

impl TrainingRuntime {
    /// There is none if its policy adds pods or containers, as those for MPI and Flux do.
    pub fn read(document: &Document) -> Result<Option<Self>, ManifestError> {
        let policies =
            document.other_fields("spec.mlPolicy", &["numNodes", "torch", "jax", "xgboost"]);
        let mut sets = Vec::new();
        for mut set in pod_sets::of(Form::JobSet, document, "spec.template")? {
            let step = mark(
                document.get(&set.owner),
                "labels",
                "trainer.kubeflow.org/trainjob-ancestor-step",
            );
            let is_trainer = step == Some("trainer");
            let job = set.path.trim_end_matches(".template");
            set.count = match is_trainer && !document.get("spec.mlPolicy").is_null() {
                true => count(document, "spec.mlPolicy.numNodes", 1)?,
                false => count(document, &join(job, "parallelism"), 1)?,
            };
            if is_trainer || matches!(step, Some("dataset-initializer" | "model-initializer")) {
                set.controllers = 1;
            }
            (set.path, set.owner) = ("spec.runtimeRef".into(), "metadata".into());
            sets.push((set, is_trainer));
        }
        Ok((policies.is_empty() && sets.len() <= MOST_SETS).then_some(Self { sets }))
    }
}

impl Reading<'_> {
    /// There are none if they cannot be told, and then the job is left out.
    pub fn trainers_sets(&mut self) -> Result<Vec<PodSet>, ManifestError> {
        let document = self.document;
        let is_local = document.text("spec.runtimeRef.kind") == "TrainingRuntime";
        let key = (
            is_local.then(|| document.namespace().into()),
            document.text("spec.runtimeRef.name").into(),
        );
        let Some(runtime) = self.pod_policies.trainers.get(&key) else {
            let remark = "its runtime is not in the input, or has a policy that is not read";
            self.leave_out(Dialect::Kueue, "spec.runtimeRef", remark);
            return Ok(Vec::new());
        };
        let resize = |(set, is_trainer): &(PodSet, bool)| {
            let mut set = set.clone();
            if *is_trainer {
                set.count = count(document, "spec.trainer.numNodes", set.count)?;
                let resources = document.get("spec.trainer.resourcesPerNode");
                if !(resources["requests"].is_null() && resources["limits"].is_null()) {
                    set_resources(&mut set, resources);
                }
            }
            Ok(set)
        };
        runtime.sets.iter().map(resize).collect()
    }
}

fn set_resources(set: &mut PodSet, resources: &Value) {
    let containers =
        place(&mut set.template, &["spec", "containers"]).and_then(Value::as_array_mut);
    if let Some(node) = containers.into_iter().flatten().find(|it| it["name"] == "node") {
        node["resources"] = resources.clone();
    }
}
