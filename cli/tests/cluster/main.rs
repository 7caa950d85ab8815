//! Tests against a real API server. `scripts/cluster-tests` runs them.

mod harness;
mod scheduling;
mod stage;
