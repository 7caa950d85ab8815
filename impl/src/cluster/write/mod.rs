//! Everything that is written to the API server, but for the Lease.
//!
//! Five types without I/O keep a decision's writes until they are due: [`Nominations`], the
//! [`Reserver`], the [`Prebinder`], the [`EvictionQueue`] and the [`EvictionTracker`]. A write that
//! is due becomes a [`Job`] and waits in the [`Gate`]. From there [`dispatch`] gives it to the
//! [`Writer`], and hands back a [`Reply`].

/// Marks a check in the gate that its loom tests remove to show that they can fail.
macro_rules! guard {
    ($name:ident, $guard:expr) => {
        $guard
    };
}

mod dispatch;
mod event;
mod eviction_queue;
mod eviction_tracker;
mod fair_queue;
mod gate;
mod job;
mod nominations;
mod prebind;
mod reserve;
mod writer;

use std::sync;

pub use self::dispatch::dispatch;
pub use self::event::PodEvent;
pub use self::eviction_queue::{DryRun, EvictionQueue, Ready};
pub use self::eviction_tracker::{Eviction, EvictionCause, EvictionTracker};
pub use self::fair_queue::{Tenant, WritePriority};
pub use self::gate::Gate;
pub use self::job::{Job, Reply, Report, StatusPatch, WriteContext};
pub use self::nominations::{Claims, Nominations};
pub use self::prebind::{PrebindStep, Prebinder};
pub use self::reserve::{ReserveStep, Reserver};
pub use self::writer::Writer;
