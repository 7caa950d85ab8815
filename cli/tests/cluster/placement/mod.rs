//! Hard constraints, against the real API server and the real kube-scheduler.

mod case;
mod differential;
mod storage;
mod volumes;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::harness::Cluster;

/// The path of the objects of a kind.
fn collection(version: &str, kind: &str, namespace: Option<&str>) -> String {
    let (group, bare) = version.rsplit_once('/').unwrap_or(("", version));
    let kind = kube::api::GroupVersionKind::gvk(group, bare, kind);
    let resource = kube::api::ApiResource::from_gvk(&kind);
    <kube::api::DynamicObject as kube::Resource>::url_path(&resource, namespace)
}

/// Sends a request that must succeed.
pub async fn send(cluster: &Cluster, method: &str, path: &str, body: &Value) -> Value {
    let format =
        if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
    let request = http::Request::builder().method(method).uri(path).header("content-type", format);
    let bytes = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
    let answer = cluster.client.request(request.body(bytes).unwrap()).await;
    answer.unwrap_or_else(|error| panic!("{method} {path} {body}: {error}"))
}

pub async fn list<T: DeserializeOwned>(cluster: &Cluster, version: &str, kind: &str) -> Vec<T> {
    let mut list = send(cluster, "GET", &collection(version, kind, None), &Value::Null).await;
    serde_json::from_value(list["items"].take()).unwrap()
}

/// Creates an object with its status, and begins its deletion if it has a grace period.
pub async fn create(cluster: &Cluster, object: &Value) {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let kind = text("/kind").unwrap();
    let all = collection(text("/apiVersion").unwrap(), kind, text("/metadata/namespace"));
    send(cluster, "POST", &all, object).await;
    let path = format!("{all}/{}", text("/metadata/name").unwrap());
    if let Some(status) = object.get("status").filter(|_| kind != "Node") {
        send(cluster, "PATCH", &format!("{path}/status"), &json!({"status": status})).await;
    }
    if let Some(grace) = object.pointer("/metadata/deletionGracePeriodSeconds") {
        send(cluster, "DELETE", &path, &json!({"gracePeriodSeconds": grace})).await;
    }
}
