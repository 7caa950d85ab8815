//! Kueue's scheduler, written from the behaviour of release 0.19.2.
//!
//! Kueue admits whole workloads against quota. In each cycle it takes the head of every
//! ClusterQueue, finds flavors for it, and admits it, preempts for it or sets it aside.

mod changes;
mod classic;
mod crowd;
mod cycle;
mod describe;
mod eligibility;
mod fair;
mod input;
mod nomination;
mod preemption;
mod probes;
mod queues;
mod quota;
mod setup;
mod sketch;
mod subject;
mod tree;
mod unknowns;

pub(super) use changes::changes;
pub(super) use crowd::is_truce;
pub(super) use describe::{ground, quotas, size};
pub(super) use input::parts;
pub(super) use probes::probes;
pub(super) use sketch::Cycles;
pub(super) use subject::Kueue;
pub(super) use unknowns::{unknown, without_unknowns};
