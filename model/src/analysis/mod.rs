//! Checks of a user's own manifests, under Quiesce's rules or another scheduler's.
//!
//! [`review`] takes the manifests apart into independent sets of queues, makes a
//! [`Scenario`](crate::Scenario) of each, and checks it with the [`Rules`] as the subject.

// In the order of reading: `review` asks about the `input_workloads` and about made-up
// `workload_sets`. Each set is a `problem` for the checker, a loop is given a `timing`, `verdict`
// says what that comes to, and `fix` seeks a way out. Nothing here knows one foreign scheduler from
// another: they are in `crate::schedulers`.
mod analyzer;
mod audit;
mod fix;
mod guided_run;
mod input_workloads;
mod lints;
mod outcome;
mod problem;
mod report;
mod review;
mod scenario;
#[cfg(test)]
mod tests;
mod timing;
mod verdict;
mod workload_sets;

#[doc(hidden)]
pub use audit::{Observation, ObservedPod, audit};
pub use report::timeline::{Holding, TimelineEntry};
pub use report::{Finding, Fix, InventoryEntry, QueueSummary, Review, WorkloadSummary};
#[doc(hidden)]
pub use review::search_without_lag;
pub use review::{Request, explore, review};
pub use timing::{Delays, ExternalEvent, Timing};

pub use crate::schedulers::Rules;
#[doc(hidden)]
pub use crate::schedulers::drivers::search::Evictions;
pub use crate::schedulers::unmodelled::Unmodelled;
pub use crate::schedulers::unusable::Unusable;
