//! What is right in Kubernetes batch scheduling, and a checker that holds a scheduler to it.
//!
//! A [`Scenario`] describes a cluster and what happens to it. The [`World`] plays it with lagging
//! watches, slow victims and faults. A [`Subject`] is the scheduler, and the [`Judge`] holds it to
//! each [`Property`]. [`check`] explores every interleaving, fair cycles included; a [`Run`]
//! follows a single one. [`Machines`] is the specification itself as a subject.

pub mod analysis;
mod checker;
mod environment;
mod reference;
pub mod scenario;
mod schedulers;
mod spec;
mod subject;

pub use checker::check::{Report, check, explore};
pub use checker::counterexample::Counterexample;
pub use checker::options::Options;
pub use checker::run::Run;
pub use checker::sweep::{Sweep, SweepReport};
pub use checker::system::Exchange;
pub use checker::verdict::Verdict;
pub use environment::{Origin, PodId, Step, World, tell_action};
pub use reference::{Defect, Machines};
pub use scenario::suite::suite;
pub use scenario::{Scenario, ScenarioError};
pub use spec::property::judge::Judge;
pub use spec::property::{Property, Violation};
pub use subject::Subject;
