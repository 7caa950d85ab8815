//! The model checker. `check.rs` is the entry point: it joins the environment and a judged subject
//! into the transition system of `system.rs`, and hands that to `search/`.

pub(crate) mod check;
pub(crate) mod counterexample;
pub(crate) mod judged;
pub(crate) mod options;
pub(crate) mod run;
mod search;
pub(crate) mod sweep;
pub(crate) mod system;
pub(crate) mod verdict;
