//! The traces, the runner and the judges: Quiesce passes, and what is wrong fails.

mod cluster_histories;
mod exploration;
mod formats;
mod obligations;
mod released;
mod reports;
mod schedulers;
mod subjects;
