//! The Quiesce scheduler.

#[cfg(feature = "cluster")]
pub mod cluster;
mod engine;

pub use engine::{
    Blocker, Cause, Deferred, Engine, Explanation, GangStatus, Holder, Misfit, Obstacle,
    QueueProblem, QueueStatus, QueueTree, Settings, Strategy,
};
