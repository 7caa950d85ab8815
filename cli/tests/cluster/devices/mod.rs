//! Dynamic Resource Allocation, with the real API server and kube-controller-manager.

mod claims;
mod differential;
mod faults;
mod manifests;
mod reclaim;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use kube::Api;
use kube::api::DynamicObject;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use self::manifests::*;
use crate::harness::{Cluster, QUIESCE, eventually};
use crate::placement::{create, list, send};
use crate::testbed::{Kind, items, text};

const PODS: &str = "/api/v1/namespaces/default/pods";

async fn create_all(cluster: &Cluster, objects: impl IntoIterator<Item = Value>) {
    for object in objects {
        create(cluster, &object).await;
    }
}

/// A claim's devices, each as `pool/device`.
fn devices(claim: &Value) -> Vec<String> {
    let results = items(&claim["status"]["allocation"]["devices"]["results"]);
    results.map(|it| format!("{}/{}", text(&it["pool"]), text(&it["device"]))).collect()
}

/// The devices that are reserved for each pod.
async fn reserved(cluster: &Cluster) -> BTreeMap<String, Vec<String>> {
    let mut reserved = BTreeMap::<_, Vec<_>>::new();
    for claim in list::<Value>(cluster, DRA, "ResourceClaim").await {
        for user in items(&claim["status"]["reservedFor"]) {
            reserved.entry(text(&user["name"]).to_owned()).or_default().extend(devices(&claim));
        }
    }
    reserved
}

/// Waits until a pod is bound, and returns its node.
async fn bound(cluster: &Cluster, pod: &str) -> String {
    eventually(&format!("{pod} is bound"), async || {
        let pod = send(cluster, "GET", &format!("{PODS}/{pod}"), &Value::Null).await;
        pod["spec"]["nodeName"].as_str().map(str::to_owned)
    })
    .await
}

/// Waits until a pod's condition has this reason, and these words in its message.
async fn waits(cluster: &Cluster, pod: &str, reason: &str, words: &str) {
    eventually(&format!("{pod} waits as {reason}: {words}"), async || {
        let found = send(cluster, "GET", &format!("{PODS}/{pod}"), &Value::Null).await;
        assert!(found["spec"]["nodeName"].is_null(), "{pod} is bound");
        let says = |it: &Value| it["reason"] == reason && text(&it["message"]).contains(words);
        items(&found["status"]["conditions"]).any(says).then_some(())
    })
    .await;
}

/// What a command that only looks prints.
fn ask(cluster: &Cluster, arguments: &[&str]) -> String {
    let mut command = std::process::Command::new(QUIESCE);
    command.args(arguments).arg("--kubeconfig").arg(cluster.kubeconfig());
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

/// Deletes all pods, and waits until no claim has a device.
async fn nothing_leaks(cluster: &Cluster) {
    send(cluster, "DELETE", PODS, &json!({"gracePeriodSeconds": 0})).await;
    eventually("every device is free", async || {
        let claims = list::<Value>(cluster, DRA, "ResourceClaim").await;
        claims.iter().all(|claim| claim["status"]["allocation"].is_null()).then_some(())
    })
    .await;
}

/// Has the scheduler that runs bind a pod with a claim.
pub async fn bind_a_pod_with_a_claim(cluster: &Cluster) {
    create_all(cluster, classes().into_iter().chain(gpu_node("gpus", json!({}), &["L4"]))).await;
    create_all(cluster, [claim("one", some("gpu", 1)), pod("user", uses(&[], &["one"]))]).await;
    assert_eq!(bound(cluster, "user").await, "gpus");
}

/// Follows every version of every claim, and notes the devices that two ever had at once.
struct Audit {
    twice: Arc<Mutex<BTreeSet<String>>>,
    _task: JoinSet<()>,
}

impl Audit {
    fn start(cluster: &Cluster) -> Self {
        let resource = Kind(DRA, "ResourceClaim").resource();
        let api = Api::<DynamicObject>::all_with(cluster.client.clone(), &resource);
        let (twice, mut task) = (Arc::<Mutex<BTreeSet<_>>>::default(), JoinSet::new());
        let (found, mut given) = (twice.clone(), BTreeMap::new());
        let events = watcher::watcher(api, watcher::Config::default()).default_backoff();
        task.spawn(events.for_each(move |event| {
            match event {
                Ok(Event::Apply(it) | Event::InitApply(it)) => {
                    given.insert(it.metadata.uid, devices(&it.data));
                }
                Ok(Event::Delete(it)) => _ = given.remove(&it.metadata.uid),
                _ => {}
            }
            let mut seen = BTreeSet::new();
            let again = given.values().flatten().filter(|device| !seen.insert(*device));
            found.lock().unwrap().extend(again.cloned());
            std::future::ready(())
        }));
        Self { twice, _task: task }
    }

    #[track_caller]
    fn assert_none_given_twice(&self) {
        assert_eq!(*self.twice.lock().unwrap(), BTreeSet::new(), "these were given twice");
    }
}
