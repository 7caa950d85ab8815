//! The priority that Kueue gives a Workload.

use crate::kubernetes::PodSpec;
use crate::manifest::ManifestError;
use crate::manifest::document::join;
use crate::manifest::kueue::gates::is_on;
use crate::manifest::workloads::Form;
use crate::manifest::workloads::pod_sets::{PodSet, mark};
use crate::manifest::workloads::reading::Reading;

const PRIORITY: &str = "kueue.x-k8s.io/priority-class";

/// A WorkloadPriorityClass, and the path of the metadata that names it.
pub(crate) struct Class {
    name: String,
    metadata: String,
}

impl Reading<'_> {
    /// The WorkloadPriorityClass that the metadata at a path names.
    pub fn priority_class(&self, metadata: &str) -> Option<Class> {
        let name = mark(self.document.get(metadata), "labels", PRIORITY)?;
        Some(Class { name: name.into(), metadata: metadata.into() })
    }

    /// A WorkloadPriorityClass counts before the first PriorityClass, and that before the default.
    pub fn priority(&self, class: Option<Class>, sets: &[PodSet]) -> Result<i32, ManifestError> {
        let (document, classes) = (self.document, &self.manifests.kueue.priorities);
        if self.form == Form::Workload {
            return self.written_priority();
        }
        if let Some(Class { name, metadata }) = class {
            let missing =
                || self.missing_class("WorkloadPriorityClass", &name, &join(&metadata, "labels"));
            return classes.get(name.as_str()).copied().ok_or_else(missing);
        }
        if let Some(default) = self.default_priority() {
            return Ok(default);
        }
        let of_the_job = "spec.runPolicy.schedulingPolicy.priorityClass";
        let of_pods = sets
            .iter()
            .map(|set| (set.spec("priorityClassName"), join(&set.path, "spec.priorityClassName")));
        let mut named = [(document.text(of_the_job), of_the_job.into())].into_iter().chain(of_pods);
        let (name, path) = named.find(|(name, _)| !name.is_empty()).unwrap_or_default();
        let mut spec = PodSpec::default();
        spec.priority_class_name = name.into();
        if self.form == Form::Pod {
            spec.priority = document.read("spec.priority")?;
        }
        match self.pod_policies.priorities.resolve(&mut spec) {
            true => Ok(spec.priority.unwrap_or(0)),
            false => Err(self.missing_class("PriorityClass", name, &path)),
        }
    }

    /// That of the WorkloadPriorityClass `default`, if Kueue gives it to those that name none.
    pub fn default_priority(&self) -> Option<i32> {
        let default = self.manifests.kueue.priorities.get("default").copied();
        default.filter(|_| is_on("WorkloadPriorityClassDefaulting", self.manifests))
    }

    /// A Workload's own priority. Its pods' classes play no part.
    fn written_priority(&self) -> Result<i32, ManifestError> {
        let named = ["spec.priorityClassRef.name", "spec.priorityClassName"]
            .into_iter()
            .find(|path| self.document.has(path));
        match (self.document.read("spec.priority")?, named) {
            (Some(priority), _) => Ok(priority),
            (None, None) => Ok(0),
            (None, Some(path)) => {
                let name = self.document.text(path);
                let value = self.manifests.kueue.priorities.get(name).copied();
                value
                    .or(self.pod_policies.priorities.value(name))
                    .ok_or_else(|| self.missing_class("WorkloadPriorityClass", name, path))
            }
        }
    }
}
