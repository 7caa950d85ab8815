//! Tests against a real API server. `scripts/cluster-tests` runs them.

mod checking;
mod conform;
mod controllers;
mod devices;
mod faults;
#[allow(dead_code, reason = "the benchmark uses the rest of it")]
mod harness;
mod live;
mod operation;
mod placement;
mod scheduling;
mod soak;
mod testbed;
