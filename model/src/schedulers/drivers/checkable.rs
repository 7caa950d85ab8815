//! The checker for a subject whose type is known only at run time.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use crate::checker::judged::Memo;
use crate::checker::system::{State, System};
use crate::{Options, Property, Report, Run, Scenario, ScenarioError, Subject};

/// The checker's entry points for a [`Subject`] of any type.
pub(crate) trait Checkable: Send + Sync {
    fn check(&self, scenario: &Scenario, options: &Options) -> Result<Report, ScenarioError>;

    fn explore(&self, _: &Scenario, _: &Promises, _: SocketAddr) -> Result<(), ScenarioError>;

    fn run(&self, _: &Scenario, _: &Promises) -> Result<Run, ScenarioError>;

    fn system(&self, _: &Scenario, _: &Promises) -> Result<(System, State), ScenarioError>;
}

type Promises = BTreeSet<Property>;

impl<S: Subject> Checkable for S {
    fn check(&self, scenario: &Scenario, options: &Options) -> Result<Report, ScenarioError> {
        crate::check(scenario, self, options)
    }

    fn explore(
        &self,
        scenario: &Scenario,
        promises: &Promises,
        address: SocketAddr,
    ) -> Result<(), ScenarioError> {
        crate::explore(scenario, self, promises, address)
    }

    fn run(&self, scenario: &Scenario, promises: &Promises) -> Result<Run, ScenarioError> {
        Run::new(scenario, self, promises)
    }

    fn system(
        &self,
        scenario: &Scenario,
        promises: &Promises,
    ) -> Result<(System, State), ScenarioError> {
        System::start(scenario, self, promises, Memo::new)
    }
}
