//! Tests against a real API server. `scripts/cluster-tests` runs them.

mod harness;
mod stage;
mod scheduling;
