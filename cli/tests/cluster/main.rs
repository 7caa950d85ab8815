//! Tests against a real API server. `scripts/cluster-tests` runs them.

mod checking;
mod conform;
mod faults;
mod harness;
mod operation;
mod placement;
mod scheduling;
mod soak;
mod stage;
