//! Lists and watches one resource, and lists again when its watch cannot be resumed.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tracing::{info, warn};

use super::entry::{Entries, Entry, Update};
use super::list_watch::{ListWatch, Metadata, WatchEvent};
use super::resource::{Resource, object_key};
use crate::cluster::Scope;
use crate::cluster::client::{ApiServer, Failure};
use crate::cluster::telemetry::Metrics;

/// How often to look for a CRD that is not installed.
const DISCOVERY_PERIOD: Duration = Duration::from_secs(3);

const MIN_BACKOFF: Duration = Duration::from_millis(200);
const MAX_BACKOFF: Duration = Duration::from_secs(5);

/// How many watches in a row may fail before the position itself is in doubt.
const RESUMPTIONS: u32 = 3;

/// Lists a resource. There is no watch if its CRD is not installed.
pub async fn list<'a>(
    server: &'a ApiServer,
    resource: Resource,
    scope: &Scope,
) -> Result<(Entries, Option<ListWatch<'a>>), Failure> {
    let mut entries = Entries::new();
    let keep = |metadata: Metadata, text: &str| {
        entries.insert(object_key(&metadata), Entry::read(resource, metadata, text, scope));
    };
    match ListWatch::list(server, &resource.path(), keep).await {
        Ok(list_watch) => Ok((entries, Some(list_watch))),
        Err(Failure::Rejected(status)) if status.code == 404 && resource.is_optional() => {
            Ok((Entries::new(), None))
        }
        Err(failure) => Err(failure),
    }
}

/// The task that watches one resource, and gives every update to a handler.
pub struct Reflector<Handler> {
    server: ApiServer,
    resource: Resource,
    /// The resource's name in logs and metrics.
    name: String,
    scope: Arc<Scope>,
    metrics: Arc<Metrics>,
    handler: Handler,
}

impl<Handler: Fn(Update)> Reflector<Handler> {
    pub fn new(
        server: ApiServer,
        resource: Resource,
        scope: Arc<Scope>,
        metrics: Arc<Metrics>,
        handler: Handler,
    ) -> Self {
        Self { server, resource, name: resource.name(), scope, metrics, handler }
    }

    /// Runs until it is dropped.
    pub async fn run(self) {
        let (mut backoff, mut known_absent) = (MIN_BACKOFF, false);
        loop {
            match list(&self.server, self.resource, &self.scope).await {
                Ok((entries, Some(list_watch))) => {
                    info!(resource = self.name, objects = entries.len(), "listed");
                    self.listed(entries);
                    known_absent = false;
                    self.watch(list_watch, &mut backoff).await;
                }
                Ok((_, None)) => {
                    if !known_absent {
                        known_absent = true;
                        info!(resource = self.name, "not installed");
                        self.metrics.listed(&self.name);
                        (self.handler)(Update::Uninstalled);
                    }
                    self.metrics.watching(&self.name, true);
                    sleep(DISCOVERY_PERIOD).await;
                }
                Err(failure) => self.back_off(&failure, &mut backoff).await,
            }
        }
    }

    /// Returns when a new list is needed.
    async fn watch(&self, mut list_watch: ListWatch<'_>, backoff: &mut Duration) {
        let mut failures = 0;
        while failures < RESUMPTIONS {
            let opened = || self.metrics.watching(&self.name, true);
            let changed = |event, metadata, text: &str| {
                *backoff = MIN_BACKOFF;
                self.changed(event, metadata, text);
            };
            let Err(failure) = list_watch.watch(opened, changed).await else {
                (failures, *backoff) = (0, MIN_BACKOFF);
                sleep(MIN_BACKOFF).await;
                continue;
            };
            self.back_off(&failure, backoff).await;
            match failure.code() {
                Some(404 | 410) => return,
                _ => failures += 1,
            }
        }
    }

    async fn back_off(&self, failure: &Failure, backoff: &mut Duration) {
        warn!(resource = self.name, %failure, "watch interrupted");
        self.metrics.watching(&self.name, false);
        sleep(failure.retry_after().max(*backoff)).await;
        *backoff = MAX_BACKOFF.min(*backoff * 2);
    }

    fn listed(&self, entries: Entries) {
        self.metrics.listed(&self.name);
        for entry in entries.values() {
            self.count_if_undecodable(entry);
        }
        (self.handler)(Update::Listed(entries));
    }

    fn changed(&self, event: WatchEvent, metadata: Metadata, text: &str) {
        let key = object_key(&metadata);
        (self.handler)(match event {
            WatchEvent::Applied => {
                let entry = Entry::read(self.resource, metadata, text, &self.scope);
                self.count_if_undecodable(&entry);
                Update::Applied(key, entry)
            }
            WatchEvent::Deleted => Update::Deleted(key, metadata.uid),
        });
    }

    fn count_if_undecodable(&self, entry: &Entry) {
        if entry.decode_failed {
            self.metrics.undecodable(&self.name);
        }
    }
}
