//! Whether the owner of an evicted pod will create it again.

use std::collections::{BTreeMap, HashMap};

use quiesce_api::{Text, Uid};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tracing::debug;

use crate::cluster::client::{ApiServer, Failure, Request};

/// Conditions that end a job of any kind while they are true.
const FINAL_CONDITIONS: [&str; 7] = [
    "Complete",
    "Completed",
    "Failed",
    "FailureTarget",
    "Finished",
    "Succeeded",
    "SuccessCriteriaMet",
];

/// Where pods, Volcano's Jobs and Spark's applications keep their phase, and the phases from which
/// none of them creates pods.
const PHASES: [&str; 3] =
    ["/status/phase", "/status/state/phase", "/status/applicationState/state"];
const FINAL_PHASES: [&str; 8] = [
    "Aborted",
    "Aborting",
    "Completed",
    "Completing",
    "Failed",
    "Succeeded",
    "Terminated",
    "Terminating",
];

/// The object that controls a pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnerRef {
    pub api_version: Text,
    pub kind: Text,
    /// That of its pods.
    pub namespace: Text,
    pub name: Text,
    pub uid: Uid,
}

/// What can be expected of an owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnerState {
    /// It no longer exists.
    Gone,
    /// It keeps up to this many pods active; none if it has ended or is suspended.
    Keeps(u64),
    /// It is at work, and its kind does not tell with how many pods.
    Active,
    Unreadable,
}

pub type OwnerStates = BTreeMap<Uid, OwnerState>;

/// The resources of one API group and version.
#[derive(Deserialize)]
struct Discovery {
    resources: Vec<ApiResource>,
}

#[derive(Deserialize)]
struct ApiResource {
    name: String,
    kind: String,
    namespaced: bool,
}

/// Reads owners, one at a time.
pub async fn read_owners(server: &ApiServer, owners: Vec<OwnerRef>) -> OwnerStates {
    let (mut discovered, mut states) = (HashMap::new(), OwnerStates::new());
    for owner in owners {
        let state = match owner.read(server, &mut discovered).await {
            Ok(state) => state,
            Err(failure) => {
                debug!(kind = %owner.kind, name = %owner.name, %failure, "cannot read an owner");
                tokio::time::sleep(failure.retry_after()).await;
                OwnerState::Unreadable
            }
        };
        states.insert(owner.uid, state);
    }
    states
}

impl OwnerRef {
    async fn read(
        &self,
        server: &ApiServer,
        discovered: &mut HashMap<String, Discovery>,
    ) -> Result<OwnerState, Failure> {
        let Some(root) = self.root() else { return Ok(OwnerState::Unreadable) };
        if !discovered.contains_key(&root) {
            discovered.insert(root.clone(), server.send(&root, Request::Get).await?);
        }
        let mut resources = discovered[&root].resources.iter();
        let Some(resource) = resources.find(|it| it.kind == self.kind && !it.name.contains('/'))
        else {
            return Ok(OwnerState::Unreadable);
        };
        let scope = if resource.namespaced {
            format!("/namespaces/{}", self.namespace)
        } else {
            String::new()
        };
        let path = format!("{root}{scope}/{}/{}", resource.name, self.name);
        match server.send(&path, Request::Get).await {
            Ok(object) => Ok(self.state(&object)),
            Err(Failure::Rejected(status)) if status.reason == "NotFound" => Ok(OwnerState::Gone),
            Err(failure) => Err(failure),
        }
    }

    /// The path of its API group and version. Whoever creates a pod can write anything into an
    /// owner reference, so there is none unless every part is a plain name.
    fn root(&self) -> Option<String> {
        let is_plain = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.chars().all(|it| it.is_ascii_alphanumeric() || "-._:".contains(it))
        };
        let mut parts = self.api_version.splitn(2, '/').chain([&*self.namespace, &*self.name]);
        let prefix = if self.api_version.contains('/') { "apis" } else { "api" };
        parts.all(is_plain).then(|| format!("/{prefix}/{}", self.api_version))
    }

    fn state(&self, object: &Value) -> OwnerState {
        let metadata = &object["metadata"];
        if metadata["uid"] != self.uid.as_str() || !metadata["deletionTimestamp"].is_null() {
            OwnerState::Gone
        } else if has_ended(object) || is_suspended(&object["spec"]) {
            OwnerState::Keeps(0)
        } else {
            self.size(&object["spec"], &object["status"])
                .map_or(OwnerState::Active, OwnerState::Keeps)
        }
    }

    /// The most pods that it keeps active.
    fn size(&self, spec: &Value, status: &Value) -> Option<u64> {
        let or = |value: &Value, absent| value.as_u64().unwrap_or(absent);
        let replicas = |spec: &Value| or(&spec["replicas"], 1);
        let succeeded = or(&status["succeeded"], 0);
        let group = self.api_version.split_once('/').map_or("", |(group, _)| group);
        match (group, self.kind.as_str()) {
            ("apps", "ReplicaSet" | "StatefulSet") | ("", "ReplicationController") => {
                Some(replicas(spec))
            }
            ("apps", "DaemonSet") => status["desiredNumberScheduled"].as_u64(),
            ("batch", "Job") => {
                // Without a number of completions, the first success ends all creating.
                let open = if succeeded == 0 { u64::MAX } else { 0 };
                let left = or(&spec["completions"], open).saturating_sub(succeeded);
                Some(left.min(or(&spec["parallelism"], 1)))
            }
            ("batch.volcano.sh", "Job") => {
                let tasks = spec["tasks"].as_array()?.iter().map(|task| or(&task["replicas"], 0));
                Some(
                    total(tasks).saturating_sub(succeeded).saturating_sub(or(&status["failed"], 0)),
                )
            }
            ("kubeflow.org", _) => {
                let mut fields = spec.as_object()?.iter();
                let (_, roles) = fields.find(|(field, _)| field.ends_with("ReplicaSpecs"))?;
                Some(total(roles.as_object()?.values().map(replicas)))
            }
            ("ray.io", "RayCluster") => {
                let groups = spec["workerGroupSpecs"].as_array().into_iter().flatten();
                let workers = groups.map(|group| {
                    let replicas = or(&group["replicas"], 0).max(or(&group["minReplicas"], 0));
                    replicas.saturating_mul(or(&group["numOfHosts"], 1))
                });
                Some(total(workers).saturating_add(1))
            }
            // What a replica is depends on the kind, but none has no pods.
            _ => spec["replicas"].as_u64().filter(|replicas| *replicas == 0),
        }
    }
}

fn total(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

fn has_ended(object: &Value) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    let mut phases = PHASES.iter().filter_map(|at| object.pointer(at)?.as_str());
    conditions
        .any(|it| it["status"] == "True" && FINAL_CONDITIONS.iter().any(|end| it["type"] == *end))
        || phases.any(|phase| FINAL_PHASES.iter().any(|end| end.eq_ignore_ascii_case(phase)))
}

fn is_suspended(spec: &Value) -> bool {
    spec["suspend"] == true || spec["runPolicy"]["suspend"] == true
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::OwnerState::{Active, Gone, Keeps};
    use super::*;

    fn owner(api_version: &str, kind: &str, name: &str) -> OwnerRef {
        let [api_version, kind, namespace, name] =
            [api_version, kind, "team", name].map(Text::from);
        OwnerRef { api_version, kind, namespace, name, uid: "uid".into() }
    }

    #[test]
    fn an_owner_keeps_what_its_spec_and_status_leave() {
        let condition = |name, truth| json!({"conditions": [{"type": name, "status": truth}]});
        let four = || json!({"parallelism": 4, "completions": 6});
        let tasks = || json!({"tasks": [{"replicas": 1}, {"replicas": 3}]});
        let roles = json!({"pytorchReplicaSpecs": {"Master": {}, "Worker": {"replicas": 2}}});
        let ray = json!({"workerGroupSpecs": [{"replicas": 2, "numOfHosts": 2}]});
        let (job, volcano, none) =
            (("batch/v1", "Job"), ("batch.volcano.sh/v1alpha1", "Job"), || json!({}));
        for ((api_version, kind), spec, status, expected) in [
            (
                ("apps/v1", "ReplicaSet"),
                json!({"replicas": 3}),
                condition("ReplicaFailure", "True"),
                Keeps(3),
            ),
            (job, four(), condition("Failed", "False"), Keeps(4)),
            (job, four(), json!({"succeeded": 4}), Keeps(2)),
            (job, json!({"parallelism": 4}), none(), Keeps(4)),
            (job, json!({"parallelism": 4}), json!({"succeeded": 1}), Keeps(0)),
            (job, four(), condition("FailureTarget", "True"), Keeps(0)),
            (job, json!({"suspend": true}), none(), Keeps(0)),
            (volcano, tasks(), json!({"state": {"phase": "Restarting"}}), Keeps(4)),
            (volcano, tasks(), json!({"state": {"phase": "Running"}, "failed": 1}), Keeps(3)),
            (volcano, tasks(), json!({"state": {"phase": "Aborted"}}), Keeps(0)),
            (("kubeflow.org/v1", "PyTorchJob"), roles, none(), Keeps(3)),
            (("ray.io/v1", "RayCluster"), ray, none(), Keeps(5)),
            (("v1", "Pod"), none(), json!({"phase": "Running"}), Active),
            (("v1", "Pod"), none(), json!({"phase": "Succeeded"}), Keeps(0)),
            (("example.com/v1", "Fleet"), json!({"replicas": 2}), none(), Active),
            (("example.com/v1", "Fleet"), json!({"replicas": 0}), none(), Keeps(0)),
        ] {
            let object = json!({"metadata": {"uid": "uid"}, "spec": spec, "status": status});
            assert_eq!(owner(api_version, kind, "o").state(&object), expected, "{kind} {object}");
        }
    }

    #[test]
    fn a_namesake_or_an_owner_that_is_being_deleted_is_gone() {
        for metadata in [json!({"uid": "another"}), json!({"uid": "uid", "deletionTimestamp": "0"})]
        {
            assert_eq!(owner("batch/v1", "Job", "o").state(&json!({"metadata": metadata})), Gone);
        }
    }

    #[test]
    fn a_reference_that_is_no_plain_name_is_not_followed() {
        assert_eq!(owner("v1", "Pod", "driver-1.a").root().unwrap(), "/api/v1");
        assert_eq!(owner("apps/v1", "ReplicaSet", "o").root().unwrap(), "/apis/apps/v1");
        for (api_version, name) in
            [("v1", ".."), ("v1", "p/log"), ("v1", "p?watch"), ("v1", ""), ("a/b/c", "o")]
        {
            assert_eq!(owner(api_version, "Pod", name).root(), None, "{api_version} {name}");
        }
    }
}
