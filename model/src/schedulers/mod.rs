//! Models of other schedulers, one folder each.
//!
//! A folder implements [`SchedulerRelease`], which says what a user's manifests mean to that
//! scheduler. Its rules are a [`Model`](model::Model): a state, how the cluster's changes reach it,
//! and what one scheduling cycle does. They are written once. [`drivers`] makes of them the
//! checker's subject, a search without lag, a simulation against a clock, and an audit of real
//! histories.
//!
//! # Adding a scheduler
//!
//! 1. Have its objects read, as [`quiesce_api::manifest`] describes.
//! 2. Add a folder here, and its `mod` line below. `toy.rs` is a whole scheduler with only the
//!    required methods, and `kueue/` and `volcano/` use the optional ones.
//! 3. Give it a line in `RELEASES`, in `registry.rs`.
//! 4. Test a configuration that loops and one that does not, in `cli/tests/check/`.
//!
//! Only a replay of its loops on the real scheduler needs more: traces in
//! `conformance/src/trace/finding/`, and a profile in `conformance/src/live/`.

mod choices;
pub(crate) mod drivers;
mod kueue;
pub(crate) mod model;
pub(crate) mod node_filter;
pub(crate) mod partition;
mod quiesce;
mod ratio;
mod registry;
mod release;
#[cfg(test)]
pub(crate) mod toy;
pub(crate) mod unmodelled;
pub(crate) mod unusable;
mod volcano;
pub(crate) mod workload_sets;

pub use registry::Rules;
pub(crate) use release::{CandidateFix, SchedulerRelease};
