//! The system as a Stateright model: its checker judges safety and reachability a second time,
//! and its Explorer shows the states.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::net::SocketAddr;
use std::sync::Arc;

use stateright::{Checker, Model, Property};

use super::limits::Limits;
use crate::checker::counterexample::narrate;
use crate::checker::system::{State, System};
use crate::environment::Step;
use crate::scenario::Situation;

const SAFE: &str = "every property holds, at rest too";

pub(crate) struct StaterightModel {
    pub system: Arc<System>,
    pub first: State,
    /// Past these nothing is within bounds, which ends the search.
    pub limits: Arc<Limits>,
}

/// A state that can be printed without its model, as the Explorer does.
#[derive(Clone)]
pub(crate) struct ExplorerState {
    state: State,
    system: Arc<System>,
}

impl PartialEq for ExplorerState {
    fn eq(&self, other: &Self) -> bool {
        self.state == other.state
    }
}

impl Hash for ExplorerState {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.state.hash(hasher);
    }
}

impl fmt::Debug for ExplorerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let judge = self.system.stepper.judge(self.state.judged);
        let cache = &judge.cache;
        let claims = cache.pods.values().filter_map(|cached| {
            Some(format!("{} on {}", cached.pod.name, cached.claimed.as_ref()?))
        });
        let hold = cache.hold.iter().map(|place| format!("{} on {}", place.pod.name, place.node));
        f.debug_struct("State")
            .field("world", &self.state.world)
            .field("room held for claimants", &claims.collect::<Vec<_>>())
            .field("room held for the head of the line", &hold.collect::<Vec<_>>())
            .field("broken", &self.state.broken.as_ref().map(ToString::to_string))
            .finish()
    }
}

/// What Stateright found in a complete search.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Summary {
    pub states: usize,
    pub safe: bool,
    pub reaches_all: bool,
}

impl StaterightModel {
    /// Serves the Explorer until the process ends.
    pub fn serve(self, address: SocketAddr) {
        self.checker().serve(address);
    }

    pub fn search(self, threads: usize) -> Summary {
        let wanted = self.first.world.scenario().expect.reaches.clone();
        let checker = self.checker().threads(threads).spawn_bfs().join();
        let found = checker.discoveries();
        Summary {
            states: checker.unique_state_count(),
            safe: !found.contains_key(SAFE),
            reaches_all: wanted.iter().all(|situation| found.contains_key(situation.words())),
        }
    }
}

/// Stateright's conditions cannot capture, so each situation gets a function of its own.
fn shows<const AT: usize>(model: &StaterightModel, explored: &ExplorerState) -> bool {
    model.system.shows(&explored.state, Situation::ALL[AT])
}

type Condition = fn(&StaterightModel, &ExplorerState) -> bool;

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
    shows::<11>,
    shows::<12>,
];

impl Model for StaterightModel {
    type State = ExplorerState;
    type Action = Step;

    fn init_states(&self) -> Vec<ExplorerState> {
        vec![ExplorerState { state: self.first.clone(), system: self.system.clone() }]
    }

    fn actions(&self, explored: &ExplorerState, steps: &mut Vec<Step>) {
        let takeable = self.system.enabled(&explored.state, steps);
        steps.truncate(takeable);
    }

    fn next_state(&self, explored: &ExplorerState, step: Step) -> Option<ExplorerState> {
        let mut next = explored.clone();
        self.system.advance(&mut next.state, &step, None);
        Some(next)
    }

    fn within_boundary(&self, _: &ExplorerState) -> bool {
        self.limits.allow_another()
    }

    fn format_step(&self, explored: &ExplorerState, step: Step) -> Option<String> {
        Some(narrate(&self.system, &mut explored.state.clone(), &[step], true).join("\n"))
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let safe: Condition = |model, explored| {
            let mut steps = Vec::new();
            model.system.enabled(&explored.state, &mut steps);
            model.system.verdict(&explored.state, &steps).is_ok()
        };
        let wanted = &self.first.world.scenario().expect.reaches;
        let situations = Situation::ALL
            .into_iter()
            .zip(SHOWS)
            .filter(|(situation, _)| wanted.contains(situation));
        let reached =
            situations.map(|(situation, shows)| Property::sometimes(situation.words(), shows));
        [Property::always(SAFE, safe)].into_iter().chain(reached).collect()
    }
}
