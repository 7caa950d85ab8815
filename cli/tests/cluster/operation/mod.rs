//! Quiesce as a platform team meets it: beside other controllers, at the command line, and
//! installed from the chart. There is no kubelet here, so a victim stays until a test ends it.

mod chart;
mod commands;
mod ecosystem;
mod gangs;
mod network;
mod pools;
mod preferences;
mod queues;
mod run_time;
mod status;

use assert_cmd::Command;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::harness::{Cluster, Process, QUIESCE, eventually};

const CRDS: &str = include_str!("../../../../deploy/chart/crds/queues.yaml");
const PODS: &str = "/api/v1/namespaces/default/pods";
const GROUPS: &str = "/apis/scheduling.volcano.sh/v1beta1/namespaces/default/podgroups";
const VOLCANO: &str = "scheduling.volcano.sh/v1beta1";
const OURS: &str = "quiesce.dev/v1alpha1";

fn object(api: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn node(name: &str, cpu: u32) -> Value {
    let mut node = object("v1", "Node", name, json!({}));
    node["status"] = json!({"allocatable": {"cpu": cpu, "pods": 110}});
    node
}

/// A pod of one cpu, with these annotations.
fn pod(name: &str, annotations: Value) -> Value {
    let container = json!({"name": "c", "image": "none", "resources": {"requests": {"cpu": 1}}});
    let mut pod =
        object("v1", "Pod", name, json!({"schedulerName": "quiesce", "containers": [container]}));
    pod["metadata"]["annotations"] = annotations;
    pod
}

fn in_queue(name: &str, queue: &str) -> Value {
    pod(name, json!({"quiesce.dev/queue": queue}))
}

fn in_group(name: &str, group: &str) -> Value {
    pod(name, json!({"scheduling.k8s.io/group-name": group}))
}

fn under(scheduler: &str, mut pod: Value) -> Value {
    pod["spec"]["schedulerName"] = scheduler.into();
    pod
}

fn on(node: &str, mut pod: Value) -> Value {
    pod["spec"]["nodeName"] = node.into();
    pod
}

fn command(cluster: &Cluster, arguments: &[&str], status: i32) -> String {
    let mut command = Command::new(QUIESCE);
    let ended = command.args(arguments).arg("--kubeconfig").arg(cluster.kubeconfig()).assert();
    let output = ended.code(status).get_output().clone();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn set_phase(cluster: &Cluster, pod: &str, phase: &str) {
    let patch = format!("--patch={}", json!({"status": {"phase": phase}}));
    cluster.kubectl(&["patch", "pod", pod, "--subresource=status", "--type=merge", &patch], "");
}

fn create(cluster: &Cluster, objects: &[Value]) {
    cluster.apply(&json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
}

/// Does what the kubelet does once a pod has exited.
fn end(cluster: &Cluster, pod: &str) {
    cluster.kubectl(&["delete", "pod", pod, "--grace-period=0", "--force"], "");
}

async fn get(cluster: &Cluster, path: &str) -> Value {
    cluster.client.request(http::Request::get(path).body(Vec::new()).unwrap()).await.unwrap()
}

/// Waits until an object has something at a JSON pointer, and returns that.
async fn field(cluster: &Cluster, path: &str, pointer: &str) -> Value {
    let look = async || get(cluster, path).await.pointer(pointer).cloned();
    eventually(&format!("{path} has {pointer}"), look).await
}

async fn expect(cluster: &Cluster, path: &str, pointer: &str, value: impl Into<Value>) {
    let value = value.into();
    let look = async || (get(cluster, path).await.pointer(pointer) == Some(&value)).then_some(());
    eventually(&format!("{path} has {value} at {pointer}"), look).await;
}

async fn bound(cluster: &Cluster, pod: &str) -> Value {
    field(cluster, &format!("{PODS}/{pod}"), "/spec/nodeName").await
}

/// Waits until a pod is said to wait, and returns its condition.
async fn waiting(cluster: &Cluster, pod: &str) -> Value {
    let condition = field(cluster, &format!("{PODS}/{pod}"), "/status/conditions/0").await;
    assert_eq!(
        (&condition["type"], &condition["status"]),
        (&json!("PodScheduled"), &json!("False"))
    );
    condition
}

/// Waits until a pod is said to wait for this reason, and returns the message.
async fn waits_as(cluster: &Cluster, pod: &str, reason: &str) -> String {
    expect(cluster, &format!("{PODS}/{pod}"), "/status/conditions/0/reason", reason).await;
    waiting(cluster, pod).await["message"].as_str().unwrap().into()
}

/// Waits for an Event about a pod, and returns its message.
async fn event(cluster: &Cluster, pod: &str, reason: &str) -> String {
    let selector = format!("fieldSelector=involvedObject.name={pod},reason={reason}");
    let path = format!("/api/v1/namespaces/default/events?{selector}");
    field(cluster, &path, "/items/0/message").await.as_str().unwrap().into()
}

/// Waits for a line of the log, all of which must be JSON.
async fn logged(scheduler: &Process, message: &str) -> Value {
    eventually(&format!("{message:?} is logged"), async || {
        let log = scheduler.log();
        let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let mut lines = whole.map(|line| serde_json::from_str::<Value>(line).expect(line));
        lines.find(|line| line["message"] == message)
    })
    .await
}

/// Waits until one of the scheduler's own endpoints says this, and returns the whole response.
async fn served(scheduler: &Process, path: &str, words: &str) -> String {
    let listening = logged(scheduler, "listening").await;
    eventually(&format!("{path} says {words:?}"), async || {
        let address = listening["address"].as_str().unwrap();
        let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).await.unwrap();
        (response.contains(" 200 OK") && response.contains(words)).then_some(response)
    })
    .await
}

/// Queue `borrower` fills the only node, and then `owner` wants its guarantee back.
async fn reclaim(cluster: &Cluster) {
    let owner = object(OURS, "Queue", "owner", json!({"guaranteed": {"cpu": 1}}));
    let borrower = object(VOLCANO, "Queue", "borrower", json!({}));
    create(cluster, &[node("n", 1), owner, borrower, in_queue("victim", "borrower")]);
    bound(cluster, "victim").await;
    create(cluster, &[in_queue("claimant", "owner")]);
    field(cluster, &format!("{PODS}/victim"), "/metadata/deletionTimestamp").await;
    expect(cluster, &format!("{PODS}/claimant"), "/status/nominatedNodeName", "n").await;
}
