//! Holds any scheduler to the model.
//!
//! A [`Runner`] plays a [`Trace`] to a [`Candidate`]: a scheduler [in this process](InProcess) or
//! [behind a pipe](pipe::Child). It returns a [`Judgement`], and a [`History`] that can be judged
//! again later. [`suite`] has the built-in traces.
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

mod candidate;
#[cfg(feature = "cluster")]
pub mod cluster;
mod format;
mod history;
pub mod pipe;
mod play;
mod production;
mod report;
mod runner;
mod shrink;
pub mod simulate;
mod trace;
mod verdict;

pub use candidate::{Broken, Candidate, Declaration, InProcess};
pub use format::FormatError;
pub use history::{Entry, History, Observed, Sighting, Turn};
pub use play::play;
pub use production::Production;
pub use report::{Report, Totals};
pub use runner::Runner;
pub use trace::{Feature, Generated, KueueJob, Staging, Trace, generate, suite};
pub use verdict::{Cycle, Failure, Judgement, Verdict};
