//! Volcano's scheduler, written from the behaviour of releases 1.10.2 and 1.15.1.
//!
//! Volcano works in sessions. Each takes a snapshot and runs the configured actions on it, which
//! ask the plugins. Whatever Go's map order or the scoring of nodes leaves open is a choice here.

mod allocate;
mod changes;
mod config;
mod controller;
mod drf_tree;
mod enqueue;
mod input;
mod node_groups;
mod order;
mod peace;
mod preempt;
mod probes;
mod queues;
mod reclaim;
mod session;
mod setup;
mod shares;
mod sketch;
mod subject;
mod symmetry;
mod victims;
mod votes;
mod walk;

pub(super) use changes::changes;
pub(super) use config::Version;
pub(super) use input::part;
pub(super) use probes::probes;
pub(super) use sketch::{Sessions, saving_scores};
pub(super) use subject::Volcano;
pub(super) use walk::walk;
