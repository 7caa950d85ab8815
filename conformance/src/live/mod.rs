//! Drives an unmodified scheduler through a real API server.
//!
//! A [`Runner`] plays each trace on a test bed of its own: fake nodes and the scheduler's own
//! objects, under a kubelet and a job controller that the test bed plays itself.

// Each module uses only those below it.
mod runner;

mod cluster;
mod player;
mod unsupported;

mod test_bed;

mod removal;

mod controllers;

mod kueue;

mod job;
mod objects;
mod record;

mod profile;

mod api;
mod labels;

mod error;

pub use cluster::Cluster;
pub use error::Error;
pub use profile::{Definition, Profile};
pub use removal::CleanUp;
pub use runner::Runner;
// For the tests of Quiesce's own scheduler.
#[doc(hidden)]
pub use {job::Job, record::Record, test_bed::TestBed};
