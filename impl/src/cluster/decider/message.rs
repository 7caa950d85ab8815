//! What goes into the core, and what comes out.

use std::time::{Duration, Instant, SystemTime};

use crate::cluster::leader::Revision;
use crate::cluster::telemetry::Measurement;
use crate::cluster::watch::{Resource, Update};
use crate::cluster::write::{Job, Reply, WritePriority};
use crate::engine::{Engine, Explanations};

/// One moment, on both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Now {
    /// For every delay of our own.
    pub monotonic: Instant,
    /// For comparing with the times that objects carry.
    pub wall: SystemTime,
}

/// What the core is told.
pub enum Input {
    Watched(Resource, Update),
    Replied(Reply),
    /// The write of the record of demand with this number ended, well or not.
    Recorded {
        number: u64,
        is_kept: bool,
    },
    /// The answer to [`Output::Explain`], and how long it took.
    Explained(Explanations, Duration),
    /// Decide nothing more, and end once all that was sent is answered.
    Stop,
}

/// What the core asks for.
#[allow(clippy::large_enum_variant, reason = "most outputs are jobs")]
pub enum Output {
    Job(WritePriority, Job),
    /// Keep this record of demand for a successor, in place of any earlier one.
    Record(Revision),
    /// The engine was polled, and so many of its writes are without an answer.
    Decided(usize),
    /// Work out why the gangs of this copy wait, without holding up the next round.
    Explain(Box<Engine>),
    Measured(Measurement),
}
