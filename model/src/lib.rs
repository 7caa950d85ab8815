//! What is right in Kubernetes batch scheduling, and a checker that holds a scheduler to it.
//!
//! A [`Scenario`] describes a cluster and what happens to it. The [`World`] plays it with lagging
//! watches, slow victims and faults. A [`Subject`] is the scheduler, and the [`Judge`] holds it to
//! each [`Property`]. [`check`] explores every interleaving, fair cycles included; a [`Run`]
//! follows a single one. [`Machines`] is the specification itself as a subject.

mod check;
mod judge;
mod machine;
mod machines;
mod mind;
mod property;
pub mod rules;
mod run;
pub mod scenario;
mod search;
mod story;
mod subject;
mod suite;
mod sweep;
mod system;
mod world;

pub use check::{Options, Report, Verdict, check, explore};
pub use judge::Judge;
pub use machines::{Defect, Machines};
pub use property::{Property, Violation};
pub use run::Run;
pub use scenario::{Scenario, ScenarioError};
pub use story::Counterexample;
pub use subject::Subject;
pub use suite::suite;
pub use sweep::{Sweep, SweepReport};
pub use system::Exchange;
pub use world::{Origin, PodId, Step, World, tell_action};
