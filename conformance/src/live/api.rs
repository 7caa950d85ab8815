//! Requests about objects of any kind.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use futures::{Stream, StreamExt};
use kube::Client;
use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch,
    PatchParams, PostParams, Preconditions,
};
use kube::discovery::{self, Scope};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::Value;

use super::Error;

/// How soon a failed write is tried again.
pub(super) const RETRY: Duration = Duration::from_millis(200);

/// An `apiVersion` and a `kind`.
#[derive(Clone, Debug)]
pub(super) struct Kind {
    pub version: Cow<'static, str>,
    pub name: Cow<'static, str>,
    /// Its name in URLs, if the API server has told it.
    pub plural: Option<Cow<'static, str>>,
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        (&self.version, &self.name) == (&other.version, &other.name)
    }
}

impl From<ApiResource> for Kind {
    fn from(ApiResource { api_version, kind, plural, .. }: ApiResource) -> Self {
        Self { version: api_version.into(), name: kind.into(), plural: Some(plural.into()) }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.version, self.name)
    }
}

impl Kind {
    pub const NAMESPACE: Self = Self::new("v1", "Namespace");
    pub const SERVICE_ACCOUNT: Self = Self::new("v1", "ServiceAccount");
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap");
    pub const NODE: Self = Self::new("v1", "Node");
    pub const POD: Self = Self::new("v1", "Pod");
    pub const EVENT: Self = Self::new("v1", "Event");
    pub const PRIORITY_CLASS: Self = Self::new("scheduling.k8s.io/v1", "PriorityClass");
    pub const LEASE: Self = Self::new("coordination.k8s.io/v1", "Lease");

    pub const fn new(version: &'static str, name: &'static str) -> Self {
        Self { version: Cow::Borrowed(version), name: Cow::Borrowed(name), plural: None }
    }

    /// The object of this kind with that name.
    pub fn named(&self, namespace: Option<String>, name: String) -> Address {
        Address { kind: self.clone(), namespace, name }
    }

    fn gvk(&self) -> GroupVersionKind {
        let (group, version) = self.version.rsplit_once('/').unwrap_or(("", &self.version));
        GroupVersionKind::gvk(group, version, &self.name)
    }

    fn resource(&self) -> ApiResource {
        match &self.plural {
            Some(plural) => ApiResource::from_gvk_with_plural(&self.gvk(), plural),
            None => ApiResource::from_gvk(&self.gvk()),
        }
    }

    /// The kind as the API server has it, and its scope. There is none if it is not served.
    pub async fn discover(&self, client: &Client) -> Result<Option<(Self, Scope)>, Error> {
        match discovery::pinned_kind(client, &self.gvk()).await {
            Ok((resource, served)) => Ok(Some((resource.into(), served.scope))),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            Err(kube::Error::Discovery(_)) => Ok(None),
            Err(error) => Err(Error::api(format!("look up the kind {self}"), error)),
        }
    }

    /// The objects that a label selector picks, in any namespace.
    pub async fn list(&self, client: &Client, selector: &str) -> Result<Vec<DynamicObject>, Error> {
        let listed = self.api(client, None).list(&ListParams::default().labels(selector)).await;
        listed
            .map(|list| list.items)
            .map_err(|error| Error::api(format!("list each {self}"), error))
    }

    pub fn api(&self, client: &Client, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.resource()),
            None => Api::all_with(client.clone(), &self.resource()),
        }
    }

    /// Watches the objects that a label selector picks, through any failure of the API server.
    pub fn watch(
        &self,
        client: &Client,
        selector: &str,
    ) -> impl Stream<Item = watcher::Event<DynamicObject>> + use<> {
        let events = watcher(self.api(client, None), watcher::Config::default().labels(selector));
        events.default_backoff().filter_map(async |event| event.ok())
    }
}

/// Where an object lives.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Address {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: String,
}

impl Address {
    pub fn of(kind: &Kind, object: &DynamicObject) -> Self {
        let name = object.metadata.name.clone().unwrap_or_default();
        kind.named(object.metadata.namespace.clone(), name)
    }

    pub fn api(&self, client: &Client) -> Api<DynamicObject> {
        self.kind.api(client, self.namespace.as_deref())
    }

    pub fn failed(&self, verb: &str, source: kube::Error) -> Error {
        Error::api(format!("{verb} the {} {}", self.kind, self.name), source)
    }

    /// Creates the object from everything but its type and name.
    pub async fn create(&self, client: &Client, mut body: Value) -> Result<DynamicObject, Error> {
        body["apiVersion"] = self.kind.version.as_ref().into();
        body["kind"] = self.kind.name.as_ref().into();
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
