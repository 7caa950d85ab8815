//! Kueue's scheduler, written from the behaviour of release 0.19.2.
//!
//! Kueue admits whole workloads against quota and knows no nodes. In each cycle it takes the head
//! of every ClusterQueue, and admits it, preempts for it or sets it aside.

mod changes;
mod classic;
mod cycle;
mod fair;
mod input;
mod preemption;
mod probes;
mod quota;
mod setup;
mod sketch;
mod subject;

pub(super) use changes::changes;
pub(super) use input::parts;
pub(super) use probes::probes;
pub(super) use sketch::Cycles;
pub(super) use subject::Kueue;
