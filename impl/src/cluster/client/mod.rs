//! Requests to the API server: each is sent once, and has a deadline.

mod config;
mod failure;

use std::path::Path;
use std::time::Duration;

use futures::{AsyncBufReadExt, Stream, TryStreamExt};
use http::Method;
use http::header::CONTENT_TYPE;
use http_body_util::BodyExt;
use kube::Client;
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::failure::Failure;
use super::Error;

/// A connection to the API server.
#[derive(Clone)]
pub struct ApiServer {
    client: Client,
    timeout: Duration,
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

impl ApiServer {
    /// Uses the given kubeconfig, else `KUBECONFIG`, `~/.kube/config` or the pod's own account.
    pub async fn connect(kubeconfig: Option<&Path>, timeout: Duration) -> Result<Self, Error> {
        match config::client(kubeconfig).await {
            Ok(client) => Ok(Self { client, timeout }),
            Err(cause) => {
                let place = kubeconfig.map(|path| format!("{}: ", path.display()));
                Err(Error::Configuration(format!("{}{cause}", place.unwrap_or_default())))
            }
        }
    }

    /// The same connection with another deadline.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { client: self.client.clone(), timeout }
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
        match tokio::time::timeout(self.timeout, reply).await {
            Ok(reply) => reply,
            Err(_) => Err(Failure::Unanswered(format!("timed out after {:?}", self.timeout))),
        }
    }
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
