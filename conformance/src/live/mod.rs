//! Drives an unmodified scheduler through a real API server.
//!
//! A [`TestBed`] creates fake nodes and the scheduler's own objects, plays kubelet and job
//! controller, and keeps a [`Record`] of what happens. A [`Runner`] plays traces on one.

mod api;
mod conductor;
mod controller;
mod curtain;
mod job;
mod kubelet;
mod kueue;
mod objects;
mod obstacle;
mod own;
mod play;
mod probe;
mod profile;
mod record;
mod restart;
mod restraint;
mod runner;
mod test_bed;

use std::path::PathBuf;
use std::time::Duration;

pub use job::Job;
pub use kubelet::play_kubelet;
pub use profile::Profile;
pub use record::Record;
pub use runner::Runner;
pub use test_bed::TestBed;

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
        history: Box<crate::History>,
        /// What went wrong in cleaning up.
        source: Box<Error>,
    },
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
