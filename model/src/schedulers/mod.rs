//! Models of other schedulers, one folder each.
//!
//! A folder implements [`Scheduler`], which says what a user's manifests mean to that scheduler.
//! Its rules are a [`Model`](model::Model): a state, how the cluster's changes reach it, and what
//! one round of scheduling does. They are written once. [`derived`] makes of them the checker's
//! subject, a search without lag, a simulation against a clock, and an audit of real histories.
//!
//! # Adding a scheduler
//!
//! 1. Have its objects read, as [`quiesce_api::manifest`] describes.
//! 2. Add a folder here. `toy.rs` is a whole scheduler with only the required methods, and
//!    `kueue/` and `volcano/` use the optional ones.
//! 3. Give it a line in `RELEASES`, in `registry.rs`.

mod choices;
pub(crate) mod derived;
mod kueue;
pub(crate) mod model;
pub(crate) mod node_filter;
pub(crate) mod partition;
mod quiesce;
mod ratio;
mod registry;
mod scheduler;
#[cfg(test)]
pub(crate) mod toy;
pub(crate) mod unmodelled;
pub(crate) mod unusable;
mod volcano;
pub(crate) mod workload_sets;

pub use registry::Rules;
pub(crate) use scheduler::{CandidateFix, Scheduler};
