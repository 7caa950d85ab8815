//! `WaitForFirstConsumer`, with the test as volume controller and provisioner.

use std::collections::BTreeSet;

use quiesce_api::kubernetes::SELECTED_NODE;
use serde_json::{Value, json};

use super::{collection, create, list, send};
use crate::harness::{Cluster, eventually};

const HOST: &str = "kubernetes.io/hostname";
const MEMBERS: [&str; 2] = ["first", "second"];

/// Two nodes, and a gang of two whose members each mount a claim of their own name.
async fn set_up(cluster: &Cluster, provisioner: &str) {
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "late"},
        "provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer",
    });
    create(cluster, &class).await;
    for (node, name) in ["a", "b"].into_iter().zip(MEMBERS) {
        let node = json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": node, "labels": {HOST: node}},
            "status": {"allocatable": {"pods": 10}},
        });
        let claim = json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim",
            "metadata": {"name": name, "namespace": "default"},
            "spec": {
                "storageClassName": "late", "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": "1Gi"}},
            },
        });
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {
                "name": name, "namespace": "default",
                "labels": {"kueue.x-k8s.io/pod-group-name": "pair"},
                "annotations": {"kueue.x-k8s.io/pod-group-total-count": "2"},
            },
            "spec": {
                "schedulerName": "quiesce", "containers": [{"name": "main", "image": "none"}],
                "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}],
            },
        });
        for object in [node, claim, pod] {
            create(cluster, &object).await;
        }
    }
}

/// A `provisioned` volume is made for the claim of its name, so no other claim can take it.
async fn make_volume(cluster: &Cluster, name: &str, node: &str, provisioned: bool) {
    let claim = provisioned.then(|| json!({"namespace": "default", "name": name}));
    let near = json!({"matchExpressions": [{"key": HOST, "operator": "In", "values": [node]}]});
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
        "spec": {
            "storageClassName": "late", "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"}, "local": {"path": "/data"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [near]}}, "claimRef": claim,
        },
        "status": {"phase": "Available"},
    });
    create(cluster, &volume).await;
}

async fn change_claim(cluster: &Cluster, claim: &str, patch: Value) {
    let claims = collection("v1", "PersistentVolumeClaim", Some("default"));
    send(cluster, "PATCH", &format!("{claims}/{claim}"), &patch).await;
}

async fn complete(cluster: &Cluster, claim: &str, volume: &str) {
    let done = json!({"annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
    change_claim(cluster, claim, json!({"metadata": done, "spec": {"volumeName": volume}})).await;
}

/// One text of each object of a kind, in order of name, once all of them have it.
async fn each(cluster: &Cluster, kind: &str, text: impl Fn(&Value) -> &Value) -> Vec<String> {
    eventually(&format!("Quiesce has written to each {kind}"), async || {
        let objects = list::<Value>(cluster, "v1", kind).await;
        objects.iter().map(|object| text(object).as_str().map(Into::into)).collect()
    })
    .await
}

async fn nothing_is_bound(cluster: &Cluster) -> bool {
    list::<Value>(cluster, "v1", "Pod").await.iter().all(|pod| pod["spec"]["nodeName"].is_null())
}

#[tokio::test]
async fn each_member_gets_a_local_volume_of_its_own_and_follows_it() {
    let cluster = Cluster::take().await;
    set_up(&cluster, "kubernetes.io/no-provisioner").await;
    for node in ["a", "b"] {
        make_volume(&cluster, node, node, false).await;
    }
    let _quiesce = cluster.quiesce(&[]);

    let claims = each(&cluster, "PersistentVolume", |it| &it["spec"]["claimRef"]["name"]).await;
    assert_eq!(claims.iter().map(String::as_str).collect::<BTreeSet<_>>(), MEMBERS.into());
    assert!(nothing_is_bound(&cluster).await);
    for (claim, volume) in claims.iter().zip(["a", "b"]) {
        complete(&cluster, claim, volume).await;
    }
    let nodes = each(&cluster, "Pod", |pod| &pod["spec"]["nodeName"]).await;
    assert_eq!(nodes, if claims == MEMBERS { ["a", "b"] } else { ["b", "a"] });
}

#[tokio::test]
async fn a_gang_waits_whole_for_its_provisioner_and_asks_again_when_turned_down() {
    let cluster = Cluster::take().await;
    set_up(&cluster, "example.com/disks").await;
    let quiesce = cluster.quiesce(&[]);
    let selected = async || {
        each(&cluster, "PersistentVolumeClaim", |it| &it["metadata"]["annotations"][SELECTED_NODE])
            .await
    };

    let nodes = selected().await;
    make_volume(&cluster, "first", &nodes[0], true).await;
    complete(&cluster, "first", "first").await;
    change_claim(&cluster, "second", json!({"metadata": {"annotations": {SELECTED_NODE: null}}}))
        .await;
    let nodes = selected().await;
    assert!(nothing_is_bound(&cluster).await, "{}", quiesce.log());

    make_volume(&cluster, "second", &nodes[1], true).await;
    complete(&cluster, "second", "second").await;
    assert_eq!(each(&cluster, "Pod", |pod| &pod["spec"]["nodeName"]).await, nodes);
}
