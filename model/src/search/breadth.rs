//! Breadth-first search that keeps the graph, so that it finds shortest traces and fair cycles.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::atomic::Ordering;
use std::time::Instant;

use foldhash::fast::FixedState;

use super::cycles::{Edge, Graph, NOWHERE};
use crate::check::Options;
use crate::property::{Property, Violation};
use crate::scenario::Situation;
use crate::subject::fingerprint;
use crate::system::{State, System, is_restless};
use crate::world::{Origin, Step};

/// How often, in states, progress is reported.
const PACE: u32 = 256;
/// Cycles are first looked for after this many states, and again each time they have doubled.
const FIRST_CYCLE_SEARCH: u32 = 1024;

pub(crate) enum Ending {
    Exhausted,
    Found { violation: Violation, steps: Vec<Step>, cycle: Vec<Step> },
    CutShort(String),
}

pub(crate) struct Search<'a> {
    system: &'a System,
    ids: HashMap<u64, u32, FixedState>,
    parents: Vec<u32>,
    duties: HashMap<Step, u32, FixedState>,
    graph: Graph,
    pub transitions: u64,
    pub unreached: BTreeSet<Situation>,
}

impl<'a> Search<'a> {
    pub fn new(system: &'a System) -> Self {
        Self {
            system,
            ids: HashMap::from_iter([(fingerprint(&system.first), 0)]),
            parents: vec![0],
            duties: HashMap::default(),
            graph: Graph::default(),
            transitions: 0,
            unreached: system.first.world.scenario().expect.reaches.iter().copied().collect(),
        }
    }

    pub fn states(&self) -> usize {
        self.parents.len()
    }

    pub fn run(&mut self, options: &Options) -> Ending {
        let began = Instant::now();
        let mut frontier = VecDeque::from([self.system.first.clone()]);
        let (mut steps, mut edges, mut next_cycle_search) =
            (Vec::new(), Vec::new(), FIRST_CYCLE_SEARCH);
        for id in 0.. {
            let Some(state) = frontier.pop_front() else { break };
            let takeable = self.system.enabled(&state, &mut steps);
            let verdict = match &state.broken {
                Some(violation) => Err((**violation).clone()),
                None if is_restless(&steps) => Ok(()),
                None => state.at_rest(),
            };
            if let Err(violation) = verdict {
                return Ending::Found { violation, steps: self.replay(id).1, cycle: Vec::new() };
            }
            self.unreached.retain(|situation| !state.shows(*situation));

            for (at, step) in steps.iter().enumerate() {
                let (mut to, mut evicts) = (NOWHERE, false);
                if at < takeable {
                    let mut next = state.clone();
                    evicts = self.system.advance(&mut next, step, None);
                    self.transitions += 1;
                    to = match self.ids.entry(fingerprint(&next)) {
                        Entry::Occupied(known) => *known.get(),
                        Entry::Vacant(new) => {
                            self.parents.push(id);
                            frontier.push_back(next);
                            *new.insert(self.parents.len() as u32 - 1)
                        }
                    };
                }
                // Every other step draws on a budget, so it is on no cycle and nothing forces it.
                if step.origin() == Origin::System {
                    edges.push(Edge::new(to, self.duty(step), evicts));
                }
            }
            self.graph.add_state(edges.drain(..));

            if id == next_cycle_search {
                next_cycle_search = next_cycle_search.saturating_mul(2);
                if let Some(found) = self.bad_cycle() {
                    return found;
                }
            }
            if id % PACE == 0 {
                options.progress.store(self.states() as u64, Ordering::Relaxed);
            }
            let limit = match options.most_time {
                _ if self.states() > options.most_states.min(NOWHERE as usize / 2) => {
                    format!("{} states", options.most_states)
                }
                Some(most) if began.elapsed() >= most => format!("{most:?}"),
                _ => continue,
            };
            return self.bad_cycle().unwrap_or(Ending::CutShort(format!(
                "the search stopped at its limit of {limit}"
            )));
        }
        self.bad_cycle().unwrap_or(Ending::Exhausted)
    }

    /// To decide is one duty, whichever decision is taken.
    fn duty(&mut self, step: &Step) -> u32 {
        let step = if matches!(step, Step::Decide(_)) { &Step::Decide(0) } else { step };
        if let Some(duty) = self.duties.get(step) {
            return *duty;
        }
        let duty = self.duties.len() as u32;
        self.duties.insert(step.clone(), duty);
        duty
    }

    /// A fair cycle that evicts, or in which a property of rest fails. A cycle among the states
    /// expanded so far is a cycle of the whole graph.
    fn bad_cycle(&self) -> Option<Ending> {
        let judges_livelock =
            self.system.first.mind.judge.promised().contains(&Property::NoLivelock);
        self.graph.fair_components().iter().find_map(|component| {
            if component.is_trap {
                let because = "the scheduler never stops deciding, so the world cannot move on";
                return Some(Ending::CutShort(because.into()));
            }
            let (start, violation) = match component.evicts() {
                true if judges_livelock => (
                    component.states[0],
                    Property::NoLivelock
                        .broken("pods are evicted for ever, with nothing changing outside"),
                ),
                true => return None,
                false => component
                    .states
                    .iter()
                    .find_map(|id| Some((*id, self.replay(*id).0.at_rest().err()?)))?,
            };
            let (mut state, steps) = self.replay(start);
            let cycle = component
                .cycle(start)
                .iter()
                .map(|edge| self.follow(&mut state, edge.to, Some(edge.duty())))
                .collect();
            Some(Ending::Found { violation, steps, cycle })
        })
    }

    /// A state, and a shortest way to it.
    fn replay(&self, id: u32) -> (State, Vec<Step>) {
        let ids: Vec<u32> = std::iter::successors(Some(id), |id| Some(self.parents[*id as usize]))
            .take_while(|id| *id != 0)
            .collect();
        let mut state = self.system.first.clone();
        let steps = ids.iter().rev().map(|id| self.follow(&mut state, *id, None)).collect();
        (state, steps)
    }

    fn follow(&self, state: &mut State, to: u32, duty: Option<u32>) -> Step {
        let mut steps = Vec::new();
        let takeable = self.system.enabled(state, &mut steps);
        steps.truncate(takeable);
        steps.retain(|step| {
            matches!(step, Step::Decide(_))
                || duty.is_none_or(|duty| self.duties.get(step) == Some(&duty))
        });
        let arrives = |step: Step| {
            let mut next = state.clone();
            self.system.advance(&mut next, &step, None);
            (self.ids.get(&fingerprint(&next)) == Some(&to)).then_some((next, step))
        };
        let (next, step) = steps
            .into_iter()
            .find_map(arrives)
            .expect("equal views of a scheduler give equal actions");
        *state = next;
        step
    }
}
