//! The system as a Stateright model: its checker judges safety and reachability a second time,
//! and its Explorer shows the states.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use stateright::{Checker, Model, Property};

use crate::scenario::Situation;
use crate::story::narrate;
use crate::system::{State, System, is_restless};
use crate::world::Step;

const SAFE: &str = "every property holds, at rest too";

pub(crate) struct Checked {
    pub system: System,
    /// Stateright has no other way to be stopped than to find nothing within bounds.
    pub abandoned: Arc<AtomicBool>,
}

/// What Stateright found in a complete search.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Opinion {
    pub states: usize,
    pub safe: bool,
    pub reaches_all: bool,
}

impl Checked {
    pub fn opinion(self) -> Opinion {
        let wanted = self.system.first.world.scenario().expect.reaches.clone();
        let checker = self.checker().spawn_bfs().join();
        let found = checker.discoveries();
        Opinion {
            states: checker.unique_state_count(),
            safe: !found.contains_key(SAFE),
            reaches_all: wanted.iter().all(|situation| found.contains_key(situation.words())),
        }
    }
}

/// Stateright's conditions cannot capture, so each situation gets a function of its own.
fn shows<const AT: usize>(_: &Checked, state: &State) -> bool {
    state.shows(Situation::ALL[AT])
}

type Condition = fn(&Checked, &State) -> bool;

const SHOWS: [Condition; Situation::ALL.len()] = [
    shows::<0>,
    shows::<1>,
    shows::<2>,
    shows::<3>,
    shows::<4>,
    shows::<5>,
    shows::<6>,
    shows::<7>,
    shows::<8>,
    shows::<9>,
    shows::<10>,
];

impl Model for Checked {
    type State = State;
    type Action = Step;

    fn init_states(&self) -> Vec<State> {
        vec![self.system.first.clone()]
    }

    fn actions(&self, state: &State, steps: &mut Vec<Step>) {
        let takeable = self.system.enabled(state, steps);
        steps.truncate(takeable);
    }

    fn next_state(&self, state: &State, step: Step) -> Option<State> {
        let mut next = state.clone();
        self.system.advance(&mut next, &step, None);
        Some(next)
    }

    fn within_boundary(&self, _: &State) -> bool {
        !self.abandoned.load(Ordering::Relaxed)
    }

    fn format_step(&self, state: &State, step: Step) -> Option<String> {
        Some(narrate(&self.system, &mut state.clone(), &[step], true).join("\n"))
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let safe: Condition = |model, state| {
            let mut steps = Vec::new();
            model.system.enabled(state, &mut steps);
            state.broken.is_none() && (is_restless(&steps) || state.at_rest().is_ok())
        };
        let wanted = &self.system.first.world.scenario().expect.reaches;
        let situations = Situation::ALL
            .into_iter()
            .zip(SHOWS)
            .filter(|(situation, _)| wanted.contains(situation));
        let reached =
            situations.map(|(situation, shows)| Property::sometimes(situation.words(), shows));
        [Property::always(SAFE, safe)].into_iter().chain(reached).collect()
    }
}
