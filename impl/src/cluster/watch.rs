//! Keeps the engine's thread, and the gate before it, informed about one source.

use std::sync::Arc;
use std::time::Duration;

use quiesce_api::Text;
use tokio::time::sleep;
use tracing::{info, warn};

use super::catalog::{Records, Update};
use super::decide::Input;
use super::feed::{Change, Feed, Metadata};
use super::server::{Failure, Server};
use super::source::{Record, Source, filed};
use super::{Scope, Shared};

/// How often to look for a CRD that is not installed.
const DISCOVERY_PERIOD: Duration = Duration::from_secs(3);

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// How many watches in a row may fail before the position itself is in doubt.
const RESUMPTIONS: u32 = 3;

/// Lists a source. There is no feed if its CRD is not installed.
pub async fn list<'a>(
    server: &'a Server,
    source: Source,
    scope: &Scope,
) -> Result<(Records, Option<Feed<'a>>), Failure> {
    let mut records = Records::new();
    let keep = |metadata: Metadata, text: &str| {
        records.insert(filed(&metadata), Record::read(source, metadata, text, scope));
    };
    match Feed::list(server, &source.path(), keep).await {
        Ok(feed) => Ok((records, Some(feed))),
        Err(Failure::Rejected(status)) if status.code == 404 && source.is_custom() => {
            Ok((Records::new(), None))
        }
        Err(failure) => Err(failure),
    }
}

/// The task that watches one source.
pub struct Watch {
    pub server: Server,
    pub source: Source,
    pub scope: Arc<Scope>,
    pub shared: Arc<Shared>,
}

impl Watch {
    /// Runs until it is dropped.
    pub async fn run(self) {
        let resource = self.source.name();
        let (mut pause, mut absent) = (SHORTEST_PAUSE, false);
        loop {
            match list(&self.server, self.source, &self.scope).await {
                Ok((records, Some(feed))) => {
                    info!(resource, objects = records.len(), "listed");
                    self.listed(records);
                    absent = false;
                    self.follow(feed, &mut pause).await;
                }
                Ok((_, None)) => {
                    if !std::mem::replace(&mut absent, true) {
                        info!(resource, "not installed");
                        self.shared.metrics.listed(self.source);
                        self.tell(Update::Uninstalled);
                    }
                    self.shared.metrics.watching(self.source, true);
                    sleep(DISCOVERY_PERIOD).await;
                }
                Err(failure) => self.rest(&failure, &mut pause).await,
            }
        }
    }

    /// Returns when a new list is needed.
    async fn follow(&self, mut feed: Feed<'_>, pause: &mut Duration) {
        let mut failures = 0;
        while failures < RESUMPTIONS {
            let opened = || self.shared.metrics.watching(self.source, true);
            let changed = |change, metadata, text: &str| {
                *pause = SHORTEST_PAUSE;
                self.changed(change, metadata, text);
            };
            let Err(failure) = feed.follow(opened, changed).await else {
                (failures, *pause) = (0, SHORTEST_PAUSE);
                sleep(SHORTEST_PAUSE).await;
                continue;
            };
            self.rest(&failure, pause).await;
            match failure.code() {
                Some(404 | 410) => return,
                _ => failures += 1,
            }
        }
    }

    async fn rest(&self, failure: &Failure, pause: &mut Duration) {
        warn!(resource = self.source.name(), %failure, "watch interrupted");
        self.shared.metrics.watching(self.source, false);
        sleep(failure.retry_after().max(*pause)).await;
        *pause = LONGEST_PAUSE.min(*pause * 2);
    }

    fn listed(&self, records: Records) {
        if self.source == Source::Pods {
            let ours = records.values().filter(|record| record.is_ours());
            self.shared
                .gate
                .listed(ours.map(|pod| (pod.uid.clone(), pod.version.clone())).collect());
        }
        self.shared.metrics.listed(self.source);
        records.values().for_each(|record| self.count(record));
        self.tell(Update::Listed(records));
    }

    fn changed(&self, change: Change, metadata: Metadata, text: &str) {
        let name: Text = filed(&metadata);
        let is_pod = self.source == Source::Pods;
        match change {
            Change::Seen => {
                let record = Record::read(self.source, metadata, text, &self.scope);
                if is_pod && record.is_ours() {
                    self.shared.gate.seen(record.uid.clone(), record.version.clone());
                }
                self.count(&record);
                self.tell(Update::Changed(name, Some(record)));
            }
            Change::Gone => {
                if is_pod {
                    self.shared.gate.deleted(&metadata.uid);
                }
                self.tell(Update::Changed(name, None));
            }
        }
    }

    fn count(&self, record: &Record) {
        if record.damaged {
            self.shared.metrics.undecodable(self.source);
        }
    }

    fn tell(&self, update: Update) {
        self.shared.tell(Input::Watched(self.source, update));
    }
}
