//! The model checker: searches, fair cycles, sweeps and counterexamples.

pub(crate) mod check;
pub(crate) mod counterexample;
pub(crate) mod judged;
pub(crate) mod run;
mod search;
pub(crate) mod sweep;
pub(crate) mod system;
pub(crate) mod verdict;
