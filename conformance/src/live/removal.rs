//! Removes what runs have created, with or without a cluster's controllers to help.

use std::collections::{BTreeMap, BTreeSet};

use kube::api::{DeleteParams, DynamicObject, ListParams, PostParams};
use kube::discovery::{Discovery, Scope, verbs};
use kube::{Client, ResourceExt};
use serde_json::json;

use super::Error;
use super::api::{Address, Grace, Kind};
use super::controllers::heartbeat;
use super::labels::{RUN, RUN_PREFIX};

/// What [`clean_up`](super::Cluster::clean_up) did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CleanUp {
    /// The runs whose objects it removed, and how many each had.
    pub removed: BTreeMap<String, usize>,
    /// The runs that it left alone, since they still send heartbeats.
    pub running: BTreeSet<String>,
}

/// Removes the objects of every run that has stopped.
pub(super) async fn clean_up(client: &Client) -> Result<CleanUp, Error> {
    let discovery = Discovery::new(client.clone()).run_aggregated().await;
    let discovery = discovery.map_err(|error| Error::api("list the cluster's kinds", error))?;
    let (mut contents, mut found) = (Vec::new(), Vec::new());
    for (resource, served) in discovery.groups().flat_map(|group| group.resources_by_stability()) {
        if !served.supports_operation(verbs::LIST) || !served.supports_operation(verbs::DELETE) {
            continue;
        }
        let kind = Kind::from(resource);
        for object in kind.list(client, RUN).await? {
            found.extend(run_of(&object).map(|run| (run, Address::of(&kind, &object))));
        }
        if served.scope == Scope::Namespaced && served.supports_operation(verbs::DELETE_COLLECTION)
        {
            contents.push(kind);
        }
    }
    let mut done = CleanUp::default();
    if !found.is_empty() {
        done.running = heartbeat::running(client).await?;
    }
    found.retain(|(run, _)| !done.running.contains(run));
    // Pods go before their nodes, and a namespace takes what is in it.
    found.sort_by_key(|(_, address)| address.kind != Kind::NAMESPACE);
    for (run, address) in found {
        if address.kind == Kind::NAMESPACE {
            remove_namespace(client, &address, &contents).await?;
        } else {
            address.delete(client, None, Grace::None).await?;
            drop_finalizers(client, &address).await?;
        }
        *done.removed.entry(run).or_default() += 1;
    }
    Ok(done)
}

/// The run that created an object. A label alone could have been copied, so the name must agree.
fn run_of(object: &DynamicObject) -> Option<String> {
    let run = object.labels().get(RUN)?;
    let id = run.strip_prefix(RUN_PREFIX)?;
    let is_own = |name: &String| name.strip_prefix(run).is_some_and(|rest| rest.starts_with('-'));
    let is_run = id.len() == 8 && id.chars().all(|digit| digit.is_ascii_hexdigit());
    let mut names = object.metadata.namespace.iter().chain(&object.metadata.name);
    (is_run && names.any(is_own)).then(|| run.clone())
}

/// Does the namespace controller's work for these kinds, which a bare API server lacks and a real
/// one begins only after some seconds. The deletion comes first, so that nobody can add anything.
pub(super) async fn remove_namespace(
    client: &Client,
    namespace: &Address,
    contents: &[Kind],
) -> Result<(), Error> {
    namespace.delete(client, None, Grace::None).await?;
    for kind in contents {
        empty(client, namespace, kind).await?;
    }
    let body = json!({"metadata": {"name": namespace.name}, "spec": {"finalizers": []}});
    let (api, params) = (namespace.api(client), PostParams::default());
    match api.replace_subresource("finalize", &namespace.name, &params, &body).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        finished => finished.map(drop).map_err(|error| namespace.failed("remove", error)),
    }
}

/// Removes a namespace's objects of one kind.
pub(super) async fn empty(client: &Client, namespace: &Address, kind: &Kind) -> Result<(), Error> {
    let (api, at_once) = (kind.api(client, Some(&namespace.name)), DeleteParams::background());
    let emptied = api.delete_collection(&at_once.grace_period(0), &ListParams::default()).await;
    let deleted = emptied.map_err(|error| namespace.failed("empty", error))?.left();
    for object in deleted.iter().flatten().filter(|object| !object.finalizers().is_empty()) {
        drop_finalizers(client, &Address::of(kind, object)).await?;
    }
    Ok(())
}

/// Nothing real stands behind a run's objects, and whoever set a finalizer may be gone.
async fn drop_finalizers(client: &Client, address: &Address) -> Result<(), Error> {
    match address.patch(client, &json!({"metadata": {"finalizers": null}})).await {
        Err(error) if error.code() == Some(404) => Ok(()),
        patched => patched,
    }
}
