//! The pod sets of an AppWrapper: those that it declares, else those of the kinds that it knows.

use serde_json::Value;

use super::Form;
use super::pod_sets::{self, PodSet, count, place};
use crate::RoleName;
use crate::manifest::ManifestError;
use crate::manifest::document::{Document, join};

pub(crate) fn pod_sets(document: &Document) -> Result<Vec<PodSet>, ManifestError> {
    let mut sets = Vec::new();
    for component in document.items("spec.components")? {
        let declared = document.items(&join(&component, "podSets"))?;
        if declared.is_empty() {
            sets.extend(inferred(document, &join(&component, "template"))?);
        }
        for set in declared {
            if sets.len() >= MOST_SETS {
                return Err(
                    document.error(&set, format!("there are more than {MOST_SETS} pod sets"))
                );
            }
            let path = join(&component, document.text(&join(&set, "path")));
            sets.push(PodSet::read(
                document,
                "",
                &path,
                count(document, &join(&set, "replicas"), 1)?,
            )?);
        }
    }
    for (at, set) in sets.iter_mut().enumerate() {
        set.name = RoleName::new(format!("{}-{at}", document.name()));
        forget_uncopied(&mut set.template);
    }
    Ok(sets)
}

/// Far more than Kueue takes. Each declared set is a copy of its template.
const MOST_SETS: usize = 64;

fn inferred(document: &Document, object: &str) -> Result<Vec<PodSet>, ManifestError> {
    let text = |field| document.text(&join(object, field));
    let form = match (text("apiVersion"), text("kind")) {
        ("v1", "Pod") => Form::Pod,
        ("apps/v1", "Deployment") => Form::Deployment,
        ("apps/v1", "StatefulSet") => Form::StatefulSet,
        ("batch/v1", "Job") => Form::Job,
        ("jobset.x-k8s.io/v1alpha2", "JobSet") => Form::JobSet,
        ("kubeflow.org/v1", "PyTorchJob") => Form::Kubeflow,
        ("ray.io/v1", "RayCluster") => return ray(document, &join(object, "spec")),
        ("ray.io/v1", "RayJob") => return ray(document, &join(object, "spec.rayClusterSpec")),
        _ => return Ok(Vec::new()),
    };
    pod_sets::of(form, document, object)
}

/// Unlike Kueue, an AppWrapper counts neither hosts nor a submitter.
fn ray(document: &Document, cluster: &str) -> Result<Vec<PodSet>, ManifestError> {
    let mut sets = vec![PodSet::read(document, "", &join(cluster, "headGroupSpec.template"), 1)?];
    for group in document.items(&join(cluster, "workerGroupSpecs"))? {
        let replicas = count(document, &join(&group, "replicas"), 1)?;
        sets.push(PodSet::read(document, "", &join(&group, "template"), replicas)?);
    }
    Ok(sets)
}

/// Kueue gets a copy of some fields only. A sidecar is an ordinary init container in it.
fn forget_uncopied(template: &mut Value) {
    let Some(Value::Object(spec)) = place(template, &["spec"]) else { return };
    for field in ["resources", "runtimeClassName", "priority"] {
        spec.remove(field);
    }
    let inits = spec.get_mut("initContainers").and_then(Value::as_array_mut).into_iter().flatten();
    for init in inits.filter_map(Value::as_object_mut) {
        init.remove("restartPolicy");
    }
}
