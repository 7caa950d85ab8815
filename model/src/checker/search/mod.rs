//! The searches over a system: Stateright's for safety, and ours for fair cycles.

pub(crate) mod breadth_first;
mod cycles;
mod expand;
pub(crate) mod limits;
mod reduction;
pub(super) mod stateright;
