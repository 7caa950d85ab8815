//! What is right in Kubernetes batch scheduling, and a checker that holds a scheduler to it.
//!
//! A [`Scenario`] describes a cluster and what happens to it, and a [`Subject`] is a scheduler.
//! [`check`] explores every interleaving of the two, with lagging watches, slow victims and faults,
//! and judges each [`Property`]. [`Machines`] is the specification itself as a subject.
//!
//! Each folder imports only those below it:
//!
//! | Folder | Holds |
//! |---|---|
//! | `analysis` | checks of a user's manifests |
//! | `schedulers` | models of Volcano and Kueue, and how to add another |
//! | `checker` | the search, fair cycles, sweeps and counterexamples |
//! | `reference` | the specification run as a scheduler, and its seeded defects |
//! | `environment` | the store, watches, writes, controllers and faults |
//! | `indexed` | a judge for long histories of large clusters |
//! | `scenario` | the file format |
//! | `spec` | the specification: what a scheduler may do |

pub mod analysis;
mod checker;
mod deadline;
mod environment;
mod indexed;
mod reference;
pub mod scenario;
mod schedulers;
mod spec;
mod subject;

pub use checker::check::{Report, check, explore};
pub use checker::counterexample::Counterexample;
pub use checker::options::Options;
pub use checker::verdict::Verdict;
pub use environment::{PodId, Step};
pub use reference::Machines;
pub use scenario::suite::suite;
pub use scenario::{Scenario, ScenarioError};
pub use spec::property::{Property, Violation};
pub use subject::Subject;
// What the other crates of this workspace and the tests build on.
#[doc(hidden)]
pub use {
    checker::run::Run,
    checker::sweep::{Sweep, SweepReport},
    checker::system::Exchange,
    deadline::before_deadline,
    environment::{Origin, World, describe_action},
    indexed::IndexedJudge,
    reference::Defect,
    spec::property::judge::Judge,
};
