//! Breadth-first search that keeps the graph, so that it finds shortest traces and fair cycles.

use std::cell::LazyCell;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use foldhash::fast::FixedState;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::cycles::{CATCH_UP, Component, Edge, Graph, NOWHERE};
use super::expand::{
    BEHIND, Chunk, Expansion, FrontierState, Ids, MIN_CHUNK, Stop, Target, obligation,
};
use super::limits::Limits;
use super::reduction::Reduction;
use crate::checker::options::Options;
use crate::checker::system::{State, System};
use crate::environment::{Step, WorldInterner};
use crate::scenario::Situation;
use crate::spec::property::{Property, Violation};

/// The most states that are expanded before the results are merged.
const BATCH: usize = 4096;
/// Cycles are first looked for after this many states, and again each time they have doubled.
const FIRST_CYCLE_SEARCH: u32 = 1024;

pub(crate) enum SearchOutcome {
    Exhausted,
    Found { violation: Violation, steps: Vec<Step>, cycle: Vec<Step> },
    Inconclusive(String),
}

impl SearchOutcome {
    pub fn at_limit(limit: String) -> Self {
        Self::Inconclusive(format!("the search stopped at its limit of {limit}"))
    }
}

pub(crate) struct Search<'a> {
    system: &'a System,
    first: &'a State,
    options: &'a Options,
    ids: Ids,
    parents: Vec<u32>,
    /// The states that have a number and are not in the graph yet, in order.
    frontier: VecDeque<FrontierState>,
    reduction: Reduction,
    /// The states that it defers, each once and with its parent.
    deferred: Vec<(u64, FrontierState, u32)>,
    deferred_keys: HashSet<u64, FixedState>,
    interner: WorldInterner,
    obligations: HashMap<u64, u32, FixedState>,
    graph: Graph,
    /// States on fair cycles that have been judged as at rest.
    resting: HashSet<u32, FixedState>,
    pub transitions: u64,
    pub unreached: Vec<Situation>,
    /// The time spent on cycles.
    pub cycle_time: Duration,
}

impl<'a> Search<'a> {
    pub fn new(system: &'a System, first: &'a State, options: &'a Options) -> Self {
        let (interner, reduction) = (WorldInterner::default(), Reduction::new(first, options));
        Self {
            system,
            first,
            options,
            ids: HashMap::from_iter([(reduction.key(first), 0)]),
            parents: vec![0],
            frontier: [FrontierState::new(interner.pack(&first.world, None), first)].into(),
            reduction,
            deferred: Vec::new(),
            deferred_keys: HashSet::default(),
            interner,
            obligations: HashMap::from_iter([(BEHIND.obligation, CATCH_UP)]),
            graph: Graph::default(),
            resting: HashSet::default(),
            transitions: 0,
            unreached: first.world.scenario().expect.reaches.clone(),
            cycle_time: Duration::ZERO,
        }
    }

    pub fn states(&self) -> usize {
        self.parents.len()
    }

    pub fn run(&mut self, limits: &Limits) -> SearchOutcome {
        let threads = self.options.threads.get();
        let pool = LazyCell::new(|| thread_pool(threads));
        while !self.frontier.is_empty() {
            let batch: Vec<_> = self.frontier.drain(..self.frontier.len().min(BATCH)).collect();
            // Most searches are small, and never start a thread.
            let pool = if batch.len() >= 2 * MIN_CHUNK { pool.as_ref() } else { None };
            let Self { system, first, interner, ids, unreached, .. } = &*self;
            let reduction = self.reduction;
            let expansion =
                Expansion { system, first, interner, ids, unreached, limits, reduction };
            for chunk in expansion.of(batch, pool) {
                if let Break(outcome) = self.merge(chunk, limits) {
                    return outcome;
                }
            }
            if self.frontier.is_empty() {
                self.deferred_keys.clear();
                for (key, state, parent) in std::mem::take(&mut self.deferred) {
                    self.number(key, state, parent);
                }
            }
            self.options.progress.store(self.states() as u64, Ordering::Relaxed);
        }
        self.bad_cycle().unwrap_or(SearchOutcome::Exhausted)
    }

    fn number(&mut self, key: u64, state: FrontierState, parent: u32) {
        if let Entry::Vacant(new) = self.ids.entry(key) {
            new.insert(self.parents.len() as u32);
            self.parents.push(parent);
            self.frontier.push_back(state);
        }
    }

    /// Numbers what a chunk found, and adds its states to the graph.
    fn merge(&mut self, chunk: Chunk, limits: &Limits) -> ControlFlow<SearchOutcome> {
        self.unreached.retain(|situation| !chunk.reached.contains(situation));
        let (mut found, mut edges) = (chunk.found.into_iter(), chunk.edges.into_iter());
        let mut deferred = chunk.deferred.into_iter();
        for counts in chunk.counts {
            let id = self.graph.len();
            self.transitions += counts.transitions as u64;
            for (key, state) in found.by_ref().take(counts.found) {
                self.number(key, state, id);
            }
            for (key, state) in deferred.by_ref().take(counts.deferred) {
                if self.deferred_keys.insert(key) {
                    self.deferred.push((key, state, id));
                }
            }
            self.graph.add_state(edges.by_ref().take(counts.edges).map(|edge| {
                let to = match edge.to {
                    Target::Numbered(to) => to,
                    Target::New(key) => self.ids[&key],
                };
                let unused = self.obligations.len() as u32;
                Edge::new(
                    to,
                    *self.obligations.entry(edge.obligation).or_insert(unused),
                    edge.evicts,
                )
            }));
            if self.states() > self.options.most_states.min(NOWHERE as usize / 2) {
                return Break(self.cut_short(format!("{} states", self.options.most_states)));
            }
            if id >= FIRST_CYCLE_SEARCH
                && id.is_power_of_two()
                && let Some(outcome) = self.bad_cycle()
            {
                return Break(outcome);
            }
        }
        match chunk.stop {
            None => Continue(()),
            Some(Stop::AtLimit) => {
                Break(self.cut_short(limits.reached().unwrap_or_default().into()))
            }
            Some(Stop::Violated(violation)) => {
                let steps = self.replay(self.graph.len()).1;
                Break(SearchOutcome::Found { violation, steps, cycle: Vec::new() })
            }
        }
    }

    fn cut_short(&mut self, limit: String) -> SearchOutcome {
        self.bad_cycle().unwrap_or(SearchOutcome::at_limit(limit))
    }

    /// A fair cycle that evicts, or in which a property of rest fails. A cycle among the states
    /// expanded so far is a cycle of the whole graph.
    fn bad_cycle(&mut self) -> Option<SearchOutcome> {
        let (began, mut resting) = (Instant::now(), std::mem::take(&mut self.resting));
        let outcome = self.graph.fair_components().iter().find_map(|c| self.judge(c, &mut resting));
        self.resting = resting;
        self.cycle_time += began.elapsed();
        outcome
    }

    fn judge(
        &self,
        component: &Component,
        resting: &mut HashSet<u32, FixedState>,
    ) -> Option<SearchOutcome> {
        if component.is_trap {
            let because = "the scheduler never stops deciding, so the world cannot move on";
            return Some(SearchOutcome::Inconclusive(because.into()));
        }
        let (start, violation) = match component.evicts() {
            true if self.system.promised.contains(&Property::NoLivelock) => (
                component.states[0],
                Property::NoLivelock
                    .broken("pods are evicted for ever, with nothing changing outside"),
            ),
            true => return None,
            false => {
                let mut unjudged = component.states.iter().filter(|id| resting.insert(**id));
                unjudged
                    .find_map(|id| Some((*id, self.system.at_rest(&self.replay(*id).0).err()?)))?
            }
        };
        let (mut state, steps) = self.replay(start);
        let edges = component.cycle(start).into_iter();
        let cycle =
            edges.map(|edge| self.follow(&mut state, edge.to, Some(edge.obligation()))).collect();
        Some(SearchOutcome::Found { violation, steps, cycle })
    }

    /// A state, and a shortest way to it.
    fn replay(&self, id: u32) -> (State, Vec<Step>) {
        let ids: Vec<u32> = std::iter::successors(Some(id), |id| Some(self.parents[*id as usize]))
            .take_while(|id| *id != 0)
            .collect();
        let mut state = self.first.clone();
        let steps = ids.iter().rev().map(|id| self.follow(&mut state, *id, None)).collect();
        (state, steps)
    }

    /// Takes the step that leads to a state, and that discharges an obligation if one is given.
    fn follow(&self, state: &mut State, to: u32, due: Option<u32>) -> Step {
        let (mut steps, mut next) = (Vec::new(), state.clone());
        let takeable = self.system.enabled(state, &mut steps);
        let discharges =
            |step: &Step| due.is_none_or(|d| self.obligations.get(&obligation(step)) == Some(&d));
        let arrives = |step: &Step| {
            next.clone_from(state);
            self.system.advance(&mut next, step, None);
            self.ids.get(&self.reduction.key(&next)) == Some(&to)
        };
        let step = steps.into_iter().take(takeable).filter(discharges).find(arrives);
        *state = next;
        step.expect("equal views of a scheduler give equal actions")
    }
}

/// Without a pool the calling thread does all the work, with the same result.
fn thread_pool(threads: usize) -> Option<ThreadPool> {
    (threads > 1).then(|| ThreadPoolBuilder::new().num_threads(threads).build().ok()).flatten()
}
