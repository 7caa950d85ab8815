//! The searches over a system: Stateright's for safety, and ours for fair cycles.

pub(crate) mod breadth;
mod cycles;
pub(crate) mod stateright;
