//! The shell that connects the engine to an API server. It takes no scheduling decision.
//!
//! Data flows one way: `watch` trims objects, `catalog` merges them into events, `decide` feeds
//! the engine on the thread of `drive`, the `gate` holds what it decided, and `dispatch` sends that
//! and passes the answers back.

/// Marks a check in the gate that its loom tests remove to show that they can fail.
macro_rules! guard {
    ($name:ident, $guard:expr) => {
        $guard
    };
}

mod catalog;
mod crd;
mod decide;
mod demand;
mod dispatch;
mod drive;
mod evictions;
mod export;
mod feed;
mod gate;
mod health;
mod intent;
mod lease;
mod metrics;
mod nominations;
mod notice;
mod options;
mod outcome;
mod owner;
mod prebind;
mod report;
mod run;
mod send;
mod server;
mod snapshot;
mod source;
mod status;
mod takeover;
mod timers;
mod vetting;
mod watch;

use std::sync::{self, mpsc};
use std::time::Instant;

pub use crd::definitions;
pub use export::export;
pub use lease::Election;
pub use options::{Options, Scope};
pub use run::run;
pub use snapshot::{LeftOut, Snapshot, snapshot};

/// Why the scheduler could not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The kubeconfig or an option cannot be used.
    #[error("{0}")]
    Configuration(String),
    /// A resource could not be listed.
    #[error("cannot list {resource}: {cause}")]
    List {
        /// Which one.
        resource: String,
        /// Why.
        cause: String,
    },
    /// Another replica has taken over.
    #[error("the Lease is no longer ours")]
    LeaseLost,
    /// The engine or a task panicked. The cluster is the only store, so a restart loses nothing.
    #[error("a part of the scheduler stopped unexpectedly")]
    Crashed,
}

/// What every task can reach. Only the gate bears on what is written.
struct Shared {
    gate: gate::Gate<dispatch::Job>,
    inbox: mpsc::Sender<decide::Input>,
    /// The record of demand that the Lease should carry, once the engine has one.
    record: tokio::sync::watch::Sender<Option<demand::Revision>>,
    metrics: metrics::Metrics,
    health: health::Health,
    dry_run: bool,
}

impl Shared {
    fn tell(&self, input: decide::Input) {
        // Nobody listens only while the process ends.
        _ = self.inbox.send(input);
    }

    fn leads(&self) -> bool {
        self.gate.permit(None, Instant::now).is_ok()
    }
}
