//! Drives an unmodified scheduler through a real API server.
//!
//! A [`Stage`] creates fake nodes and the scheduler's own objects, plays kubelet and job
//! controller, and keeps a [`Record`] of what happens.

mod api;
mod controller;
mod curtain;
mod job;
mod kubelet;
mod kueue;
mod objects;
mod own;
mod play;
mod probe;
mod profile;
mod record;
mod stage;

use std::time::Duration;

pub use job::Job;
pub use kubelet::play_kubelet;
pub use profile::Profile;
pub use record::{Cause, Change, Record};
pub use stage::Stage;

/// Why a run on a cluster could not go on. None of these is a verdict.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A request to the API server failed.
    #[error("cannot {attempt}")]
    Api {
        /// What was tried.
        attempt: String,
        /// How it failed.
        source: Box<kube::Error>,
    },
    /// Something that was waited for did not happen.
    #[error("{what} within {} s", .patience.as_secs())]
    Timeout {
        /// What did not happen.
        what: String,
        /// How long it was waited for.
        patience: Duration,
    },
    /// A step names something that is not on the stage.
    #[error("there is no {0}")]
    Missing(String),
}
