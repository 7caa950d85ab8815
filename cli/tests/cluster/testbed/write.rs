//! Writes as values, so that a stand-in is a function from the store to what it would write.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use http::Method;
use kube::Client;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::Store;
use super::object::{Object, collection, text};

/// How often a stand-in looks at the store.
const TICK: Duration = Duration::from_millis(25);
/// How long it waits for the store to show a write before it sends that again.
const RETRY: Duration = Duration::from_millis(500);

/// One request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Write {
    method: Method,
    path: String,
    content_type: &'static str,
    body: Value,
}

impl Write {
    fn new(method: Method, path: String, body: Value) -> Self {
        let patches = method == Method::PATCH;
        let content_type =
            if patches { "application/merge-patch+json" } else { "application/json" };
        Self { method, path, content_type, body }
    }

    pub fn create(manifest: Value) -> Self {
        Self::new(Method::POST, collection(&manifest), manifest)
    }

    /// A merge patch. Like every write about an object with a UID, it spares a namesake.
    pub fn patch(object: &Value, mut patch: Value) -> Self {
        if let Some(uid) = object["metadata"].get("uid") {
            patch["metadata"]["uid"] = uid.clone();
        }
        Self::new(Method::PATCH, path(object), patch)
    }

    /// Changes the status. A pod keeps the conditions that the patch does not name.
    pub fn status(object: &Object, status: Value) -> Self {
        let mut write = Self::patch(object, json!({"status": status}));
        write.path += "/status";
        if object["kind"] == "Pod" {
            write.content_type = "application/strategic-merge-patch+json";
        }
        write
    }

    /// Makes a patch conflict if the object has changed since this version.
    pub fn unless_changed(mut self, object: &Object) -> Self {
        self.body["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        self
    }

    pub fn delete(object: &Value) -> Self {
        let uid = &object["metadata"]["uid"];
        let options = json!({"preconditions": {"uid": uid}, "propagationPolicy": "Background"});
        Self::new(Method::DELETE, path(object), options)
    }

    /// The deletion with which a kubelet says that a pod has stopped.
    pub fn remove(pod: &Object) -> Self {
        let mut write = Self::delete(pod);
        write.body["gracePeriodSeconds"] = 0.into();
        write
    }

    pub fn evict(pod: &Object) -> Self {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name()},
            "deleteOptions": {"preconditions": {"uid": pod.uid()}},
        });
        Self::new(Method::POST, format!("{}/eviction", path(pod)), eviction)
    }

    pub async fn send(&self, client: &Client) -> kube::Result<Value> {
        let request = http::Request::builder().method(&self.method).uri(&self.path);
        let request = request.header(http::header::CONTENT_TYPE, self.content_type);
        client.request(request.body(self.body.to_string().into_bytes()).unwrap()).await
    }
}

fn path(object: &Value) -> String {
    format!("{}/{}", collection(object), text(&object["metadata"]["name"]))
}

/// Sends what `plan` asks for, in order and for as long as it asks.
pub async fn reconcile(
    client: Client,
    store: watch::Receiver<Store>,
    mut plan: impl FnMut(&Store) -> Vec<Write>,
) {
    let mut sent = HashMap::<Write, Instant>::new();
    loop {
        sent.retain(|_, at| at.elapsed() < RETRY);
        let writes = plan(&store.borrow());
        for write in writes {
            if sent.contains_key(&write) {
                continue;
            }
            match write.send(&client).await {
                // The store was behind, or a ResourceQuota is full.
                Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404 | 409) => {}
                Err(error) => eprintln!("a stand-in cannot write {}: {error}", write.path),
                Ok(_) => {}
            }
            sent.insert(write, Instant::now());
        }
        tokio::time::sleep(TICK).await;
    }
}
