//! Tests against a real API server. `scripts/cluster-tests` runs them.

mod checking;
mod harness;
mod placement;
mod scheduling;
mod stage;
