//! The Quiesce scheduler.
