//! The Quiesce scheduler.

#[cfg(feature = "cluster")]
pub mod cluster;
