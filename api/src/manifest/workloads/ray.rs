//! The pods of KubeRay's kinds, with those containers that KubeRay adds and Kueue counts.

use serde_json::{Value, json};

use super::pod_sets::{PodSet, count, mark, place};
use crate::manifest::ManifestError;
use crate::manifest::document::{Document, join};
use crate::{Quantity, ResourceName, Resources};

pub(crate) fn cluster(document: &Document, spec: &str) -> Result<Vec<PodSet>, ManifestError> {
    let at = |path: &str| join(spec, path);
    let mut head = PodSet::read(document, "head", &at("headGroupSpec.template"), 1)?;
    let tolerant = mark(document.get("metadata"), "annotations", "ray.io/ft-enabled");
    if tolerant.is_some_and(|it| it.eq_ignore_ascii_case("true"))
        || !document.get(&at("gcsFaultToleranceOptions")).is_null()
    {
        make_room_for_cleanup(document, &mut head)?;
    }
    if document.read(&at("enableInTreeAutoscaling"))? {
        let resources = match document.get(&at("autoscalerOptions.resources")) {
            Value::Null => json!({"requests": {"cpu": "500m", "memory": "512Mi"}}),
            written => written.clone(),
        };
        add_container(&mut head, json!({"resources": resources}));
    }
    let mut sets = vec![head];
    for group in document.items(&at("workerGroupSpecs"))? {
        let hosts = count(document, &join(&group, "numOfHosts"), 1)?.max(1);
        let pods = count(document, &join(&group, "replicas"), 0)?.saturating_mul(hosts);
        let name = document.text(&join(&group, "groupName"));
        sets.push(PodSet::read(document, name, &join(&group, "template"), pods)?);
    }
    Ok(sets)
}

pub(crate) fn job(document: &Document) -> Result<Vec<PodSet>, ManifestError> {
    // Such a job runs in a cluster that is there already.
    if document.has("spec.clusterSelector") {
        return Ok(Vec::new());
    }
    let mut sets = cluster(document, "spec.rayClusterSpec")?;
    let submitter = json!({"resources": {
        "requests": {"cpu": "500m", "memory": "200Mi"},
        "limits": {"cpu": "1", "memory": "1Gi"},
    }});
    match document.text("spec.submissionMode") {
        "" | "K8sJobMode" => {
            let mut set = PodSet::read(document, "submitter", "spec.submitterPodTemplate", 1)?;
            if set.template.is_null() {
                set.template = json!({"spec": {"containers": [submitter]}});
            }
            sets.push(set);
        }
        "SidecarMode" => add_container(&mut sets[0], submitter),
        _ => {}
    }
    Ok(sets)
}

fn add_container(set: &mut PodSet, container: Value) {
    if let Some(Value::Array(containers)) = place(&mut set.template, &["spec", "containers"]) {
        containers.push(container);
    }
}

/// The Job that empties Redis runs on the head's quota, which must be large enough for it.
fn make_room_for_cleanup(document: &Document, head: &mut PodSet) -> Result<(), ManifestError> {
    let mut requests: Resources =
        document.read(&join(&head.path, "spec.containers[0].resources.requests"))?;
    let needed = [(ResourceName::CPU, Quantity(200)), (ResourceName::MEMORY, Quantity(256 << 20))];
    requests.raise_to(&needed.into_iter().collect());
    let ray = head.template.pointer_mut("/spec/containers/0");
    if let Some(written) = ray.and_then(|ray| place(ray, &["resources", "requests"])) {
        *written = json!(requests);
    }
    Ok(())
}
