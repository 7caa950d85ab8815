//! Requests to the API server: each is sent once, and has a deadline.

use std::error::Error as _;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use futures::{AsyncBufReadExt, Stream};
use http::Method;
use http::header::CONTENT_TYPE;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::Status;
use kube::{Client, Config};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Error;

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
        let text = self.timed(self.client.request_text(build(path, &request)?)).await?;
        // The client's own decoding would log the whole body, with the pods' environment.
        serde_json::from_str(&text).map_err(|error| Failure::Unanswered(error.to_string()))
    }

    /// Opens a watch.
    pub async fn lines(
        &self,
        path: &str,
    ) -> Result<impl Stream<Item = std::io::Result<String>> + use<>, Failure> {
        Ok(self.timed(self.client.request_stream(build(path, &Request::Get)?)).await?.lines())
    }

    async fn timed<T>(&self, reply: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
        match tokio::time::timeout(self.deadline, reply).await {
            Ok(reply) => Ok(reply?),
            Err(_) => Err(Failure::Unanswered(format!("timed out after {:?}", self.deadline))),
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
