//! Listing and watching one resource.
//!
//! kube's watcher is not used because it fails a whole page on one undecodable object, gives a
//! list no deadline, and retries an expired or uninstalled watch forever.

use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use futures::future::OptionFuture;
use kube::api::{ListParams, WatchParams};
use kube::core::Status;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::cluster::client::{ApiServer, Failure, Request};

const PAGE_SIZE: u32 = 500;

/// So many objects of a list are decoded before other tasks get a turn.
const ITEMS_PER_TURN: usize = 25;

/// How long the server keeps a watch open. A dead connection hides for little longer than this.
const WATCH_SECONDS: u32 = 60;

/// The part of an object that is read even if the rest cannot be.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PartialObject {
    pub metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: quiesce_api::Text,
    pub name: quiesce_api::Text,
    pub uid: quiesce_api::Uid,
    pub resource_version: quiesce_api::Text,
    /// Read later, so that a bad one does not fail a whole list.
    pub owner_references: Option<Box<RawValue>>,
    #[serde(rename = "continue")]
    next_page: String,
}

/// What a watch reports.
pub enum WatchEvent {
    Applied,
    Deleted,
}

/// A position in the history of one resource.
pub struct ListWatch<'a> {
    server: &'a ApiServer,
    requests: kube::core::Request,
    version: String,
}

#[derive(Deserialize)]
struct Page {
    metadata: Metadata,
    items: Option<Vec<Box<RawValue>>>,
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl<'a> ListWatch<'a> {
    /// Reads a consistent list, a page at a time, so that only what `each` keeps stays in memory.
    pub async fn list(
        server: &'a ApiServer,
        path: &str,
        mut each: impl FnMut(Metadata, &str),
    ) -> Result<Self, Failure> {
        let requests = kube::core::Request::new(path);
        let fetch = |continue_token| {
            let parameters =
                ListParams { continue_token, ..ListParams::default().limit(PAGE_SIZE) };
            let uri = requests.list(&parameters).map(|it| it.uri().to_string()).map_err(unsent);
            async move { server.send::<Page>(&uri?, Request::Get).await }
        };
        let mut page = fetch(None).await?;
        loop {
            let Page { metadata, items } = page;
            // The server prepares the next page while this one is decoded.
            let next = Some(metadata.next_page).filter(|token| !token.is_empty());
            let next = OptionFuture::from(next.map(|token| fetch(Some(token))));
            let read = async {
                for items in items.unwrap_or_default().chunks(ITEMS_PER_TURN) {
                    tokio::task::yield_now().await;
                    for item in items {
                        each(decode::<PartialObject>(item.get())?.metadata, item.get());
                    }
                }
                Ok::<_, Failure>(())
            };
            let (next, read) = tokio::join!(next, read);
            read?;
            match next {
                Some(next) => page = next?,
                None => {
                    let version = metadata.resource_version.into();
                    return Ok(Self { server, requests, version });
                }
            }
        }
    }

    /// Follows one watch to its end. Calling it again goes on from there.
    pub async fn watch(
        &mut self,
        opened: impl FnOnce(),
        mut each: impl FnMut(WatchEvent, Metadata, &str),
    ) -> Result<(), Failure> {
        let parameters = WatchParams::default().timeout(WATCH_SECONDS);
        let request = self.requests.watch(&parameters, &self.version).map_err(unsent)?;
        let mut lines = pin!(self.server.lines(&request.uri().to_string()).await?);
        opened();
        let silence = Duration::from_secs(u64::from(WATCH_SECONDS) + 5);
        while let Some(line) = tokio::time::timeout(silence, lines.next()).await.map_err(broken)? {
            let line = line.map_err(broken)?;
            let Line { r#type, object } = decode(&line)?;
            if r#type == "ERROR" {
                return Err(Failure::Rejected(decode::<Box<Status>>(object.get())?));
            }
            let PartialObject { metadata } = decode(object.get())?;
            self.version = metadata.resource_version.to_string();
            match r#type {
                "ADDED" | "MODIFIED" => each(WatchEvent::Applied, metadata, object.get()),
                "DELETED" => each(WatchEvent::Deleted, metadata, object.get()),
                _ => {}
            }
        }
        Ok(())
    }
}

fn decode<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Failure> {
    serde_json::from_str(text).map_err(broken)
}

fn broken(cause: impl ToString) -> Failure {
    Failure::Unanswered(cause.to_string())
}

fn unsent(cause: impl ToString) -> Failure {
    Failure::Unsent(cause.to_string())
}
