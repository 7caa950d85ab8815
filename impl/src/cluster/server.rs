//! Requests to the API server: each is sent once, and has a deadline.

use std::error::Error as _;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use futures::{AsyncBufReadExt, Stream, TryStreamExt};
use http::Method;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http_body_util::BodyExt;
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::Status;
use kube::core::response::StatusDetails;
use kube::{Client, Config};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Error;

/// A server that asks for a longer pause gets this one.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

/// A connection to the API server.
#[derive(Clone)]
pub struct Server {
    client: Client,
    deadline: Duration,
}

/// One request.
pub enum Request<'a> {
    Get,
    Post(&'a Value),
    Put(&'a Value),
    /// A JSON merge patch: lists are replaced.
    Merge(&'a Value),
    /// A strategic merge patch, for built-in kinds: conditions are merged by type.
    Strategic(&'a Value),
}

/// Why a request did not succeed.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{} ({})", .0.message, .0.code)]
    Rejected(Box<Status>),
    #[error("no connection: {0}")]
    Unsent(String),
    /// It may have landed.
    #[error("no usable reply: {0}")]
    Unanswered(String),
}

impl Failure {
    /// The HTTP status, if the server gave one.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Rejected(status) => Some(status.code),
            Self::Unsent(_) | Self::Unanswered(_) => None,
        }
    }

    /// The pause that the server asked for, which may be none.
    pub fn retry_after(&self) -> Duration {
        let Self::Rejected(status) = self else { return Duration::ZERO };
        let seconds = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
        LONGEST_RETRY_AFTER.min(Duration::from_secs(seconds.into()))
    }

    /// Priority and fairness answers in plain text, with its `Retry-After` only in the header.
    fn rejected(head: &http::response::Parts, body: &[u8]) -> Self {
        let text = || Status::failure(String::from_utf8_lossy(body).trim(), "");
        let mut status: Status = serde_json::from_slice(body).unwrap_or_else(|_| text());
        status.code = head.status.as_u16();
        let header = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        if let Some(seconds) = header.and_then(seconds_until) {
            let details = status.details.get_or_insert_with(|| StatusDetails {
                name: String::new(),
                group: String::new(),
                kind: String::new(),
                uid: String::new(),
                causes: Vec::new(),
                retry_after_seconds: 0,
            });
            details.retry_after_seconds = details.retry_after_seconds.max(seconds);
        }
        Self::Rejected(status.boxed())
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self::Rejected(status);
        }
        let causes = || std::iter::successors(error.source(), |cause| (*cause).source());
        let text = causes().last().map_or_else(|| error.to_string(), ToString::to_string);
        // Only a refused connection shows that nothing was sent.
        let refused = causes()
            .filter_map(|cause| cause.downcast_ref::<std::io::Error>())
            .any(|cause| cause.kind() == ErrorKind::ConnectionRefused);
        if refused { Self::Unsent(text) } else { Self::Unanswered(text) }
    }
}

impl Server {
    /// Uses the given kubeconfig, else `KUBECONFIG`, `~/.kube/config` or the pod's own account.
    pub async fn connect(kubeconfig: Option<&Path>, deadline: Duration) -> Result<Self, Error> {
        let unusable = |cause: &dyn std::error::Error| {
            let place = kubeconfig.map(|path| format!("{}: ", path.display()));
            Error::Configuration(format!("{}{cause}", place.unwrap_or_default()))
        };
        let mut config = match kubeconfig {
            Some(path) => {
                let file = Kubeconfig::read_from(path).map_err(|error| unusable(&error))?;
                let config =
                    Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
                config.map_err(|error| unusable(&error))?
            }
            None => Config::infer().await.map_err(|error| unusable(&error))?,
        };
        // A retry inside the client would pass the gate unchecked, long after its decision.
        config.default_retry = false;
        let exempt = ["NO_PROXY", "no_proxy"].map(|name| std::env::var(name).unwrap_or_default());
        let exempt = exempt.iter().find(|list| !list.is_empty());
        if exempt.zip(config.cluster_url.host()).is_some_and(|(list, host)| is_below(host, list)) {
            config.proxy_url = None;
        }
        let client = Client::try_from(config).map_err(|error| unusable(&error))?;
        Ok(Self { client, deadline })
    }

    /// The same connection with another deadline.
    pub fn within(&self, deadline: Duration) -> Self {
        Self { client: self.client.clone(), deadline }
    }

    /// The namespace of the kubeconfig's context, or the pod's own.
    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Sends a request and decodes its reply.
    pub async fn send<T: DeserializeOwned>(
        &self,
        path: &str,
        request: Request<'_>,
    ) -> Result<T, Failure> {
        let exchange = async { Ok(self.open(path, request).await?.collect_bytes().await?) };
        let body = self.timed(exchange).await?;
        serde_json::from_slice(&body).map_err(|error| Failure::Unanswered(error.to_string()))
    }

    /// Opens a watch.
    pub async fn lines(
        &self,
        path: &str,
    ) -> Result<impl Stream<Item = std::io::Result<String>> + use<>, Failure> {
        let body = self.timed(self.open(path, Request::Get)).await?;
        Ok(body.into_data_stream().map_err(std::io::Error::other).into_async_read().lines())
    }

    /// The client's own decoding would drop the headers, and log the pods' environment.
    async fn open(&self, path: &str, request: Request<'_>) -> Result<Body, Failure> {
        let request = build(path, &request)?.map(Into::into);
        let (head, body) = self.client.send(request).await?.into_parts();
        if head.status.is_client_error() || head.status.is_server_error() {
            return Err(Failure::rejected(&head, &body.collect_bytes().await?));
        }
        Ok(body)
    }

    async fn timed<T>(
        &self,
        reply: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        match tokio::time::timeout(self.deadline, reply).await {
            Ok(reply) => reply,
            Err(_) => Err(Failure::Unanswered(format!("timed out after {:?}", self.deadline))),
        }
    }
}

/// Whether a host is a subdomain of a name in `NO_PROXY`. The client reads every other kind of
/// entry, but unlike kubectl it takes `example.com` to mean that host alone.
fn is_below(host: &str, list: &str) -> bool {
    let mut parents = host.match_indices('.').map(|(dot, _)| &host[dot + 1..]);
    host.parse::<std::net::IpAddr>().is_err()
        && parents.any(|it| list.split(',').any(|entry| entry.trim().eq_ignore_ascii_case(it)))
}

/// A `Retry-After` is a number of seconds or, from some gateways, a date.
fn seconds_until(header: &str) -> Option<u32> {
    header.trim().parse().ok().or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok()?;
        (date.as_second() - jiff::Timestamp::now().as_second()).try_into().ok()
    })
}

fn build(path: &str, request: &Request<'_>) -> Result<http::Request<Vec<u8>>, Failure> {
    const JSON: &str = "application/json";
    let (method, content_type, body) = match request {
        Request::Get => (Method::GET, JSON, None),
        Request::Post(body) => (Method::POST, JSON, Some(body)),
        Request::Put(body) => (Method::PUT, JSON, Some(body)),
        Request::Merge(body) => (Method::PATCH, "application/merge-patch+json", Some(body)),
        Request::Strategic(body) => {
            (Method::PATCH, "application/strategic-merge-patch+json", Some(body))
        }
    };
    http::Request::builder()
        .method(method)
        .uri(path)
        .header(CONTENT_TYPE, content_type)
        .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
        .map_err(|error| Failure::Unsent(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longer_pause_of_header_and_body_is_obeyed_up_to_a_minute() {
        let seconds = |header: &str, body: &str| {
            let response = http::Response::builder().status(429).header(RETRY_AFTER, header);
            let (head, ()) = response.body(()).unwrap().into_parts();
            let failure = Failure::rejected(&head, body.as_bytes());
            assert_eq!(failure.code(), Some(429));
            failure.retry_after().as_secs()
        };
        assert_eq!(seconds("8", "Too many requests, please try again later."), 8);
        assert_eq!(seconds("8", r#"{"message": "not a Status"}"#), 8);
        assert_eq!(seconds("1", r#"{"details": {"retryAfterSeconds": 10}}"#), 10);
        assert_eq!(seconds("86400", ""), 60);
        assert_eq!(seconds("Fri, 01 Jan 2100 00:00:00 GMT", ""), 60);
        assert_eq!(seconds("Thu, 01 Jan 1970 00:00:00 GMT", ""), 0);
        assert_eq!(seconds("soon", ""), 0);
    }

    #[test]
    fn a_name_in_no_proxy_covers_its_subdomains() {
        assert!(is_below("api.eu.example.com", "localhost, Example.com"));
        assert!(!is_below("api.notexample.com", "example.com"));
        assert!(!is_below("10.0.0.1", "0.1"));
    }
}
