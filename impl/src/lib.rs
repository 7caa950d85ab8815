//! The Quiesce scheduler.

#[cfg(feature = "cluster")]
pub mod cluster;
mod engine;

pub use engine::{Engine, Settings};
