//! Why a run on a cluster could not go on.

use std::path::PathBuf;
use std::time::Duration;

use crate::trace::History;

/// Why a run on a cluster could not go on. None of these is a verdict.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A request to the API server failed.
    #[error("cannot {attempt}: {}", brief(.source))]
    Api {
        /// What was tried.
        attempt: String,
        /// How it failed.
        source: Box<kube::Error>,
    },
    /// The kubeconfig cannot be used.
    #[error("cannot use the kubeconfig {}", .path.display())]
    Kubeconfig {
        /// Its path.
        path: PathBuf,
        /// Why not.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The cluster is not an empty one.
    #[error("the cluster has real nodes, such as {0}")]
    RealNode(String),
    /// Something that was waited for did not happen.
    #[error("{what} within {} s", .patience.as_secs())]
    Timeout {
        /// What did not happen.
        what: String,
        /// How long it was waited for.
        patience: Duration,
    },
    /// The scheduler would not get into the state that a trace starts from.
    #[error("cannot stage {0}")]
    Unsupported(&'static str),
    /// A trace was played to its end, but what it created could not all be removed.
    #[error("{source}")]
    LeftBehind {
        /// What happened in the trace, which can still be judged.
        history: Box<History>,
        /// What went wrong in cleaning up.
        source: Box<Error>,
    },
    /// A template of the profile cannot be filled in, or does not suit the cluster.
    #[error("the profile's {0}")]
    Template(String),
    /// A step names something that is not on the test bed.
    #[error("there is no {0}")]
    Missing(String),
}

fn brief(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => other.to_string(),
    }
}

impl Error {
    pub(super) fn api(attempt: impl Into<String>, source: kube::Error) -> Self {
        Self::Api { attempt: attempt.into(), source: Box::new(source) }
    }

    /// The HTTP status, if the API server answered.
    pub(super) fn code(&self) -> Option<u16> {
        match self {
            Self::Api { source, .. } => match &**source {
                kube::Error::Api(status) => Some(status.code),
                _ => None,
            },
            _ => None,
        }
    }
}
