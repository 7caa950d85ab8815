//! Holds any scheduler to the model.
//!
//! A [`Runner`] plays a [`Trace`] to a [`Candidate`]: a scheduler [in this process](InProcess) or
//! [behind a pipe](pipe::Child). It returns a [`Judgement`], and a [`History`] that can be judged
//! again later. [`suite`] has the built-in traces. An [`Exploration`] adds seeded orders and
//! generated clusters, and [`check`] tries every order of one scenario. The module `live` plays them to a scheduler on a
//! cluster, and [`simulate`] replays a job trace through Quiesce's engine.
//!
//! ```
//! use quiesce_api::{Action, Event, Scheduler};
//! use quiesce_conformance::{Declaration, InProcess, Runner, suite};
//! use quiesce_model::Property;
//!
//! #[derive(Clone)]
//! struct Idle;
//!
//! impl Scheduler for Idle {
//!     fn handle(&mut self, _: &Event) {}
//!
//!     fn poll(&mut self) -> Vec<Action> {
//!         Vec::new()
//!     }
//! }
//!
//! let declaration = Declaration { name: "idle".into(), features: [].into(), promises: [].into() };
//! let mut runner = Runner::new(InProcess::new(declaration, Idle));
//! let trace = suite().into_iter().find(|trace| trace.name() == "pods-fill-nodes").unwrap();
//!
//! let (judgement, history) = runner.run(&trace);
//! assert_eq!(judgement.failure().unwrap().rule, Property::Progress);
//! assert_eq!(history.judge().failure().unwrap().cause, "a should run 4 pods, and runs 0");
//! ```

mod explore;
#[cfg(feature = "cluster")]
pub mod live;
mod production;
mod runner;
pub mod simulate;
mod trace;

pub use explore::{Case, CheckError, Exploration, check};
pub use production::Production;
#[doc(hidden)]
pub use runner::play;
pub use runner::{
    Broken, Candidate, Cycle, Explored, Failure, InProcess, Judgement, Report, Requirement, Runner,
    Totals, UnknownRequirement, Unmet, Unsupported, Verdict, pipe,
};
pub use trace::{
    ClusterEntry, ClusterEvent, Declaration, Feature, FormatError, Generated, History, KueueJob,
    Observed, RoundTrip, Staging, Trace, generate, generate_cluster, generate_clusters, suite,
};
