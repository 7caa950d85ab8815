//! One run through a scenario, stepped by the caller.

use std::collections::BTreeSet;

use quiesce_api::Ledger;

use crate::checker::judged::{InPlace, InPlaceState};
use crate::checker::system::{Exchange, State, System};
use crate::environment::{Step, World};
use crate::scenario::{Scenario, ScenarioError, Situation};
use crate::spec::property::judge::Judge;
use crate::spec::property::{Property, Violation};
use crate::subject::{Subject, fingerprint};

/// The checker's world and judge along a single path: for traces, property tests and fuzzing.
///
/// The subject is asked for its decisions once for each state that it is in, and is handed each
/// event once. A scheduler behind a pipe can therefore take part as a subject.
pub struct Run {
    system: System<InPlace>,
    state: State<InPlaceState>,
    evictions: u64,
}

impl Run {
    /// Starts the scheduler, which is told the first lists at once.
    pub fn new<S: Subject>(
        scenario: &Scenario,
        subject: &S,
        promised: &BTreeSet<Property>,
    ) -> Result<Self, ScenarioError> {
        let in_place = |judged, _: &_| InPlace::new(judged);
        let (system, state) = System::start(scenario, subject, promised, in_place)?;
        Ok(Self { system, state, evictions: 0 })
    }

    /// What passed while the scheduler started.
    pub fn prelude(&self) -> &[Exchange] {
        &self.system.prelude
    }

    /// The steps that can be taken now: decisions, then the system's other steps with timers
    /// last, then arrivals and the script, then faults. None once a property is broken.
    pub fn steps(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        let takeable = self.system.enabled(&self.state, &mut steps);
        steps.truncate(takeable);
        steps
    }

    /// Takes one of [`Run::steps`], and returns what passed between the world and the scheduler.
    ///
    /// # Panics
    ///
    /// It may, if the step is not one of those.
    pub fn take(&mut self, step: &Step) -> Vec<Exchange> {
        let mut exchanges = Vec::new();
        self.evictions +=
            u64::from(self.system.advance(&mut self.state, step, Some(&mut exchanges)));
        exchanges
    }

    /// The property that a step so far has broken.
    pub fn violation(&self) -> Option<&Violation> {
        self.state.broken.as_deref()
    }

    /// Judges the run as at rest: no step of the system is left, or they only repeat.
    pub fn at_rest(&self) -> Result<(), Violation> {
        self.violation()
            .map_or_else(|| self.system.at_rest(&self.state), |violation| Err(violation.clone()))
    }

    /// The promised properties that could not be judged so far.
    pub fn not_judged(&self) -> BTreeSet<Property> {
        self.system.not_judged(&self.state)
    }

    /// How many evictions have landed.
    pub fn evictions(&self) -> u64 {
        self.evictions
    }

    /// Whether the run is in this situation now.
    pub fn shows(&self, situation: Situation) -> bool {
        self.system.shows(&self.state, situation)
    }

    /// A hash of the world and of all that the scheduler has reason to know, but not of the
    /// scheduler itself. When it recurs, the run has gone round a cycle.
    pub fn fingerprint(&self) -> u64 {
        fingerprint(&(&self.state.world, self.judge()))
    }

    /// The world.
    pub fn world(&self) -> &World {
        &self.state.world
    }

    /// The judge.
    pub fn judge(&self) -> &Judge {
        &self.state.judged.judge
    }

    /// The scheduler's own ledger, if it shows one.
    pub fn ledger(&self) -> Option<&Ledger> {
        self.state.judged.ledger.as_ref()
    }
}
