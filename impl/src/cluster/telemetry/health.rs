//! What the liveness and readiness probes are answered from.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// An engine that is busy for this long is stuck, and must not keep the Lease.
const STUCK_AFTER: Duration = Duration::from_secs(300);

/// How far a replica has come.
#[derive(Clone, Copy, Default)]
pub enum Readiness {
    /// It cannot read the Lease, or has won it and is listing the cluster.
    #[default]
    Starting,
    /// It could take over. That makes it ready, or no rollout would finish.
    StandingBy,
    /// The engine knows the whole cluster.
    Synced,
}

#[derive(Default)]
pub struct Health(Mutex<State>);

#[derive(Default)]
struct State {
    readiness: Readiness,
    busy_since: Option<Instant>,
}

impl Health {
    pub fn set_readiness(&self, readiness: Readiness) {
        self.state().readiness = readiness;
    }

    /// Since when the engine is at work, if it is.
    pub fn set_busy(&self, since: Option<Instant>) {
        self.state().busy_since = since;
    }

    pub(super) fn readiness(&self) -> Readiness {
        self.state().readiness
    }

    pub(super) fn is_stuck(&self) -> bool {
        self.state().busy_since.is_some_and(|since| since.elapsed() > STUCK_AFTER)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
