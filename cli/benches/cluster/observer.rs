//! One watch on the bound pods, which times the run and stands in for the kubelets.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::pin::pin;
use std::time::Instant;

use futures::{AsyncBufReadExt, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ListParams};
use kube::{Api, Client};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::audit::Change;
use crate::objects::PODS;
use crate::probes;

/// The API server encodes an event once for all watches of one format. No contender asks for this
/// one, so none has its own watch paid for.
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

#[derive(Deserialize)]
struct WatchEvent {
    r#type: String,
    object: PartialObject,
}

#[derive(Deserialize)]
struct PartialObject {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    resource_version: String,
    deletion_timestamp: Option<IgnoredAny>,
}

/// The present position in the history of pods.
pub async fn position(client: &Client) -> String {
    let pods = Api::<Pod>::default_namespaced(client.clone());
    let list = pods.list_metadata(&ListParams::default().limit(1)).await.unwrap();
    list.metadata.resource_version.unwrap()
}

/// Tells of each change after a position once, in the store's order.
pub async fn follow(
    client: &Client,
    mut position: String,
    mut tell: impl FnMut(String, Change),
) -> Infallible {
    let mut evicted = HashSet::new();
    loop {
        let path =
            format!("{PODS}?watch=true&fieldSelector=spec.nodeName!%3D&resourceVersion={position}");
        let request = http::Request::get(path).header(http::header::ACCEPT, METADATA_ONLY);
        let events = client.request_stream(request.body(Vec::new()).unwrap()).await.unwrap();
        let mut lines = pin!(events.lines());
        while let Some(Ok(line)) = lines.next().await {
            let WatchEvent { r#type, object: PartialObject { metadata } } =
                serde_json::from_str(&line).unwrap();
            assert_ne!(r#type, "ERROR", "the watch has lost events: {line}");
            position = metadata.resource_version;
            if metadata.deletion_timestamp.is_some() && evicted.insert(metadata.name.clone()) {
                tell(metadata.name.clone(), Change::Evicted);
            }
            match r#type.as_str() {
                "ADDED" => tell(metadata.name, Change::Bound),
                "DELETED" => tell(metadata.name, Change::Gone),
                _ => {}
            }
        }
    }
}

/// All that was seen.
#[derive(Clone, Default)]
pub struct Record {
    pub changes: Vec<(Instant, String, Change)>,
    pub bound: usize,
    pub evicted: usize,
    /// The kubelets' requests that were answered, which are not the contender's.
    pub removed: u64,
    /// When each probe was seen bound. Nothing else here counts them.
    pub probes: HashMap<String, Instant>,
}

/// Keeps the record until it is dropped. An evicted pod exits at once.
pub struct Observer {
    pub record: watch::Receiver<Record>,
    _task: JoinSet<Infallible>,
}

impl Observer {
    pub async fn start(client: Client) -> Self {
        let position = position(&client).await;
        let (sender, record) = watch::channel(Record::default());
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut kubelets = JoinSet::new();
            let note = |name: String, change| {
                if name.starts_with(probes::NAME) {
                    return sender.send_modify(|it| _ = it.probes.insert(name, Instant::now()));
                }
                if change == Change::Evicted {
                    kubelets.spawn(remove(client.clone(), name.clone(), sender.clone()));
                }
                sender.send_modify(|record| {
                    record.bound += usize::from(change == Change::Bound);
                    record.evicted += usize::from(change == Change::Evicted);
                    record.changes.push((Instant::now(), name, change));
                });
            };
            follow(&client, position, note).await
        });
        Self { record, _task: task }
    }
}

async fn remove(client: Client, name: String, record: watch::Sender<Record>) {
    let request = kube::core::Request::new(PODS);
    let request = request.delete(&name, &DeleteParams::default().grace_period(0)).unwrap();
    match client.request_text(request).await {
        Err(kube::Error::Api(status)) if status.code == 404 => {}
        answer => drop(answer.unwrap()),
    }
    record.send_modify(|record| record.removed += 1);
}
