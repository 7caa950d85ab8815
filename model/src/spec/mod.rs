//! The specification: what a scheduler knows, and what it is allowed to do with that.
//!
//! The machines are a relation, not an algorithm. They recompute everything from the cache, and
//! say nothing about which node or which permitted victim is best.

mod admission;
pub(crate) mod allowed;
pub(crate) mod cache;
mod capacity;
pub(crate) mod clause;
pub(crate) mod eviction;
pub(crate) mod gang;
pub(crate) mod held;
pub(crate) mod judge;
mod line;
pub(crate) mod memory;
pub(crate) mod options;
mod preemption;
pub(crate) mod property;
mod quota;
mod reclaim;
mod release;
pub(crate) mod rest;
mod share;
pub(crate) mod standing;
mod topology;
mod tree;
