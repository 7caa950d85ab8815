//! Requests about objects of any kind.

use std::time::Duration;

use futures::{Stream, StreamExt};
use kube::Client;
use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams,
    PostParams, Preconditions,
};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::Value;

use super::Error;

/// How soon a failed write is tried again.
pub(super) const RETRY: Duration = Duration::from_millis(200);

/// An `apiVersion` and a `kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Kind(pub &'static str, pub &'static str);

impl Kind {
    pub const NAMESPACE: Self = Self("v1", "Namespace");
    pub const SERVICE_ACCOUNT: Self = Self("v1", "ServiceAccount");
    pub const CONFIG_MAP: Self = Self("v1", "ConfigMap");
    pub const NODE: Self = Self("v1", "Node");
    pub const POD: Self = Self("v1", "Pod");
    pub const EVENT: Self = Self("v1", "Event");
    pub const PRIORITY_CLASS: Self = Self("scheduling.k8s.io/v1", "PriorityClass");
    pub const QUEUE: Self = Self("quiesce.dev/v1alpha1", "Queue");
    pub const POD_GROUP: Self = Self("scheduling.volcano.sh/v1beta1", "PodGroup");
    pub const VOLCANO_QUEUE: Self = Self("scheduling.volcano.sh/v1beta1", "Queue");

    /// The object of this kind with that name.
    pub fn named(self, namespace: Option<String>, name: String) -> Address {
        Address { kind: self, namespace, name }
    }

    pub fn resource(self) -> ApiResource {
        let (group, version) = self.0.rsplit_once('/').unwrap_or(("", self.0));
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, self.1))
    }

    pub fn api(self, client: &Client, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.resource()),
            None => Api::all_with(client.clone(), &self.resource()),
        }
    }

    /// Watches the objects that a label selector picks, through any failure of the API server.
    pub fn watch(
        self,
        client: &Client,
        selector: &str,
    ) -> impl Stream<Item = watcher::Event<DynamicObject>> + use<> {
        let events = watcher(self.api(client, None), watcher::Config::default().labels(selector));
        events.default_backoff().filter_map(async |event| event.ok())
    }
}

/// Where an object lives.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: String,
}

impl Address {
    pub fn of(kind: Kind, object: &DynamicObject) -> Self {
        let name = object.metadata.name.clone().unwrap_or_default();
        kind.named(object.metadata.namespace.clone(), name)
    }

    pub fn api(&self, client: &Client) -> Api<DynamicObject> {
        self.kind.api(client, self.namespace.as_deref())
    }

    pub fn failed(&self, verb: &str, source: kube::Error) -> Error {
        let Self { kind: Kind(version, kind), name, .. } = self;
        let attempt = format!("{verb} the {version} {kind} {name}");
        Error::Api { attempt, source: Box::new(source) }
    }

    /// Creates the object from everything but its type and name.
    pub async fn create(&self, client: &Client, mut body: Value) -> Result<DynamicObject, Error> {
        body["apiVersion"] = self.kind.0.into();
        body["kind"] = self.kind.1.into();
        body["metadata"]["name"] = self.name.as_str().into();
        let created = async {
            let object = serde_json::from_value(body).map_err(kube::Error::SerdeError)?;
            self.api(client).create(&PostParams::default(), &object).await
        };
        created.await.map_err(|error| self.failed("create", error))
    }

    pub async fn patch(&self, client: &Client, patch: &Value) -> Result<(), Error> {
        let (api, patch) = (self.api(client), Patch::Merge(patch));
        let patched = api.patch(&self.name, &PatchParams::default(), &patch).await;
        patched.map(drop).map_err(|error| self.failed("change", error))
    }

    pub async fn patch_status(&self, client: &Client, patch: &Value) -> Result<(), Error> {
        let (api, patch) = (self.api(client), Patch::Merge(patch));
        let patched = api.patch_status(&self.name, &PatchParams::default(), &patch).await;
        patched.map(drop).map_err(|error| self.failed("change the status of", error))
    }

    /// Deletes the object, unless it is gone or `uid` shows it to be a namesake.
    pub async fn delete(
        &self,
        client: &Client,
        uid: Option<&str>,
        grace: Grace,
    ) -> Result<(), Error> {
        let params = DeleteParams {
            grace_period_seconds: (grace == Grace::None).then_some(0),
            preconditions: Some(Preconditions { uid: uid.map(Into::into), resource_version: None }),
            ..DeleteParams::background()
        };
        match self.api(client).delete(&self.name, &params).await {
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
            deleted => deleted.map(drop).map_err(|error| self.failed("delete", error)),
        }
    }
}

/// Whether a bound pod is left to its kubelet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Grace {
    Usual,
    None,
}
