//! For unit tests: an API server's store of pods, with the preconditions that the real one checks.

use std::collections::BTreeMap;

use quiesce_api::{Outcome, Place, PodRef, Text};
use serde_json::{Value, json};

use super::Scope;
use super::watch::{Entries, Entry, Resource, Update};
use super::write::StatusPatch;

/// Each takes one pod.
pub const NODES: usize = 6;

#[derive(Default)]
pub struct Store {
    pub pods: BTreeMap<Text, Value>,
    /// The record of demand.
    pub record: String,
    /// What the watch has yet to be given.
    pub changes: Vec<Update>,
    version: u64,
}

fn entry(resource: Resource, object: &Value) -> Entry {
    let metadata = serde_json::from_str(&object["metadata"].to_string()).unwrap();
    Entry::read(resource, metadata, &object.to_string(), &Scope::default())
}

/// A pod that fills a node, in a gang of two that a StatefulSet of the same name owns.
pub fn member(gang: &str, index: usize, priority: i32) -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": gang, "uid": gang, "controller": true});
    json!({
        "metadata": {
            "namespace": "default",
            "name": format!("{gang}-{index}"),
            "labels": {"kueue.x-k8s.io/pod-group-name": gang},
            "annotations": {"kueue.x-k8s.io/pod-group-total-count": "2"},
            "ownerReferences": [owner],
        },
        "spec": {
            "schedulerName": "quiesce",
            "priority": priority,
            "containers": [{"name": "c", "resources": {"requests": {"cpu": "1"}}}],
        },
    })
}

pub fn gang(pod: &Value) -> &str {
    pod["metadata"]["ownerReferences"][0]["name"].as_str().unwrap()
}

pub fn node(pod: &Value) -> Option<&str> {
    pod["spec"]["nodeName"].as_str()
}

pub fn is_terminating(pod: &Value) -> bool {
    !pod["metadata"]["deletionTimestamp"].is_null()
}

impl Store {
    pub fn list(&self, resource: Resource) -> Update {
        let node = |at| {
            let (name, room) = (format!("n{at}"), json!({"cpu": "1", "pods": "9"}));
            let node = json!({"metadata": {"name": name}, "status": {"allocatable": room}});
            (name.into(), entry(resource, &node))
        };
        Update::Listed(match resource {
            Resource::Nodes => (0..NODES).map(node).collect(),
            Resource::Pods => {
                self.pods.iter().map(|(name, pod)| (name.clone(), entry(resource, pod))).collect()
            }
            _ => Entries::new(),
        })
    }

    pub fn create(&mut self, mut pod: Value, seconds: u64) -> PodRef {
        let name = Text::from(format!("default/{}", pod["metadata"]["name"].as_str().unwrap()));
        let uid = format!("uid-{:04}", self.version);
        pod["metadata"]["uid"] = uid.as_str().into();
        let created = jiff::Timestamp::from_second(seconds.try_into().unwrap()).unwrap();
        pod["metadata"]["creationTimestamp"] = created.to_string().into();
        self.pods.insert(name.clone(), pod);
        self.edit(&name, |_| {});
        PodRef { name: name.as_str().into(), uid: uid.as_str().into() }
    }

    pub fn edit(&mut self, name: &str, edit: impl FnOnce(&mut Value)) {
        let Some(pod) = self.pods.get_mut(name) else { return };
        edit(pod);
        self.version += 1;
        pod["metadata"]["resourceVersion"] = self.version.to_string().into();
        self.changes.push(Update::Applied(name.into(), entry(Resource::Pods, pod)));
    }

    pub fn delete(&mut self, name: &str) {
        let pod = self.pods.remove(name).unwrap_or_default();
        let uid = pod["metadata"]["uid"].as_str().unwrap_or_default();
        self.changes.push(Update::Deleted(name.into(), uid.into()));
    }

    pub fn get(&self, pod: &PodRef) -> Option<&Value> {
        self.pods.get(pod.name.as_str()).filter(|it| it["metadata"]["uid"] == pod.uid.as_str())
    }

    pub fn version(&self, pod: &PodRef) -> Option<Value> {
        self.get(pod).map(|pod| pod["metadata"]["resourceVersion"].clone())
    }

    pub fn bind(&mut self, Place { pod, node: target }: &Place) -> Outcome {
        match self.get(pod) {
            None => return Outcome::Gone,
            Some(found) if node(found).is_some() => {}
            Some(found) if is_terminating(found) => return Outcome::Refused,
            Some(_) => self.edit(pod.name.as_str(), |pod| pod["spec"]["nodeName"] = json!(target)),
        }
        Outcome::Done
    }

    /// The grace period is long, so that no victim counts as stuck.
    pub fn terminate(&mut self, pod: &PodRef) {
        let never = "2100-01-01T00:00:00Z";
        self.edit(pod.name.as_str(), |pod| pod["metadata"]["deletionTimestamp"] = never.into());
    }

    /// Does nothing if the patch conflicts.
    pub fn patch(&mut self, StatusPatch { object, version, status }: &StatusPatch) {
        let pod = self.pods.get(&object.name).filter(|_| object.resource == Resource::Pods);
        if pod.is_some_and(|pod| pod["metadata"]["resourceVersion"] == version.as_str()) {
            self.edit(&object.name, |pod| {
                for (field, value) in status.as_object().unwrap() {
                    pod["status"][field] = value.clone();
                }
            });
        }
    }
}
