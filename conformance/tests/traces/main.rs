//! The traces, the runner and the judges: Quiesce passes, and what is wrong fails.

mod cluster_histories;
mod formats;
mod released;
mod schedulers;
