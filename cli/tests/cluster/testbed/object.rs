//! Objects of any kind, as JSON.

use std::ops::Deref;
use std::sync::Arc;

use kube::api::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

/// The namespace of everything on a test bed.
pub const NAMESPACE: &str = "default";

/// The annotation that ties a pod to its Volcano PodGroup.
pub const GROUP_NAME: &str = "scheduling.k8s.io/group-name";

/// An `apiVersion` and a `kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind(pub &'static str, pub &'static str);

impl Kind {
    pub const NODE: Self = Self("v1", "Node");
    pub const POD: Self = Self("v1", "Pod");
    pub const QUOTA: Self = Self("v1", "ResourceQuota");
    pub const DEPLOYMENT: Self = Self("apps/v1", "Deployment");
    pub const REPLICA_SET: Self = Self("apps/v1", "ReplicaSet");
    pub const STATEFUL_SET: Self = Self("apps/v1", "StatefulSet");
    pub const JOB: Self = Self("batch/v1", "Job");
    pub const BUDGET: Self = Self("policy/v1", "PodDisruptionBudget");
    pub const PRIORITY_CLASS: Self = Self("scheduling.k8s.io/v1", "PriorityClass");
    pub const VOLCANO_JOB: Self = Self("batch.volcano.sh/v1alpha1", "Job");
    pub const POD_GROUP: Self = Self("scheduling.volcano.sh/v1beta1", "PodGroup");
    pub const QUEUE: Self = Self("scheduling.volcano.sh/v1beta1", "Queue");

    /// A manifest of this kind.
    pub fn manifest(self, name: &str, spec: Value) -> Value {
        json!({"apiVersion": self.0, "kind": self.1, "metadata": {"name": name}, "spec": spec})
    }

    pub fn resource(self) -> ApiResource {
        resource(self.0, self.1)
    }
}

fn resource(api_version: &str, kind: &str) -> ApiResource {
    let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

/// The path at which objects of this one's kind are created.
pub fn collection(object: &Value) -> String {
    let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let root = if version.contains('/') { "apis" } else { "api" };
    let plural = resource(version, kind).plural;
    if [Kind::NODE, Kind::QUEUE, Kind::PRIORITY_CLASS].iter().any(|global| global.1 == kind) {
        format!("/{root}/{version}/{plural}")
    } else {
        format!("/{root}/{version}/namespaces/{NAMESPACE}/{plural}")
    }
}

/// A string, or the empty one where the field is absent.
pub fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

/// The items of a list, or none where the field is absent.
pub fn items(field: &Value) -> impl Iterator<Item = &Value> {
    field.as_array().into_iter().flatten()
}

/// A count, or zero where the field is absent.
pub fn count(field: &Value) -> usize {
    field.as_u64().unwrap_or_default() as usize
}

/// One version of an object in the store.
#[derive(Clone, Debug)]
pub struct Object(pub Arc<Value>);

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Object {
    pub fn name(&self) -> &str {
        text(&self["metadata"]["name"])
    }

    pub fn uid(&self) -> &str {
        text(&self["metadata"]["uid"])
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    /// The reference to its controller.
    pub fn controller(&self) -> Option<&Value> {
        items(&self["metadata"]["ownerReferences"]).find(|owner| owner["controller"] == true)
    }

    /// The `ownerReferences` of an object that this one controls.
    pub fn as_controller(&self) -> Value {
        json!([{
            "apiVersion": self["apiVersion"],
            "kind": self["kind"],
            "name": self.name(),
            "uid": self.uid(),
            "controller": true,
            "blockOwnerDeletion": true,
        }])
    }

    /// The phase of a pod, a PodGroup or a Volcano Job.
    pub fn phase(&self) -> &str {
        let status = &self["status"];
        status["phase"].as_str().unwrap_or(text(&status["state"]["phase"]))
    }

    pub fn condition(&self, kind: &str) -> Option<&Value> {
        items(&self["status"]["conditions"]).find(|condition| condition["type"] == kind)
    }

    /// Whether a condition is true.
    pub fn is(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition["status"] == "True")
    }

    pub fn is_terminating(&self) -> bool {
        !self["metadata"]["deletionTimestamp"].is_null()
    }

    /// Whether the scheduler has let a PodGroup have pods.
    pub fn is_admitted(&self) -> bool {
        !matches!(self.phase(), "" | "Pending")
    }

    /// The name of a pod's [`Workload`](super::Workload).
    pub fn workload(&self) -> &str {
        text(&self["metadata"]["labels"]["app"])
    }

    pub fn node(&self) -> Option<&str> {
        self["spec"]["nodeName"].as_str()
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase(), "Succeeded" | "Failed")
    }

    /// Whether a Service would send requests to this pod.
    pub fn is_serving(&self) -> bool {
        self.is("Ready") && !self.is_terminating()
    }

    /// The reason that its scheduler gives for leaving a pod unbound.
    pub fn waits_because(&self) -> Option<&str> {
        let waits = self.node().is_none() && !self.is_terminating();
        self.condition("PodScheduled").filter(|_| waits)?["reason"].as_str()
    }
}
