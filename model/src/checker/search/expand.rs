//! Finding the successors of a batch of states, on several threads.
//!
//! The threads only read what the search knows. Their results are put back in the order of the
//! batch, so states get the same numbers, and counterexamples are the same, on any number of cores.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::fast::FixedState;
use rayon::ThreadPool;

use super::cycles::NOWHERE;
use super::limits::Limits;
use super::reduction::Reduction;
use crate::checker::judged::JudgedId;
use crate::checker::system::{State, System};
use crate::environment::{Origin, PackedWorld, Step, WorldInterner};
use crate::scenario::Situation;
use crate::spec::property::Violation;
use crate::subject::fingerprint;

/// The fewest and the most states that a thread takes at a time.
pub(super) const MIN_CHUNK: usize = 16;
const MAX_CHUNK: usize = 256;

/// The number of each state, by its fingerprint.
pub(super) type Ids = HashMap<u64, u32, FixedState>;

/// A [`State`] that is still to be expanded.
pub(super) struct FrontierState {
    world: PackedWorld,
    judged: JudgedId,
    broken: Option<Arc<Violation>>,
}

impl FrontierState {
    pub fn new(world: PackedWorld, state: &State) -> Self {
        Self { world, judged: state.judged, broken: state.broken.clone() }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    Numbered(u32),
    /// A state with this fingerprint that had no number when the batch began.
    New(u64),
}

/// A step of the system's own.
pub(super) struct PendingEdge {
    pub to: Target,
    /// See [`obligation`].
    pub obligation: u64,
    pub evicts: bool,
}

/// What one state added to a [`Chunk`].
pub(super) struct StateCounts {
    pub edges: usize,
    pub found: usize,
    pub deferred: usize,
    pub transitions: usize,
}

/// The successors of some consecutive states.
#[derive(Default)]
pub(super) struct Chunk {
    pub counts: Vec<StateCounts>,
    pub edges: Vec<PendingEdge>,
    /// New states with their fingerprints. Another thread may have found them too.
    pub found: Vec<(u64, FrontierState)>,
    /// The same, of those that the [`Reduction`] defers.
    pub deferred: Vec<(u64, FrontierState)>,
    pub reached: Vec<Situation>,
    /// Why the state after the last that is counted was not expanded.
    pub stop: Option<Stop>,
}

pub(super) enum Stop {
    Violated(Violation),
    AtLimit,
}

/// What fairness knows a step by. To decide is one obligation, whichever decision is taken.
pub(super) fn obligation(step: &Step) -> u64 {
    fingerprint(if matches!(step, Step::Decide(_)) { &Step::Decide(0) } else { step })
}

/// What a state with an open decision owes: see [`CATCH_UP`](super::cycles::CATCH_UP).
pub(super) const BEHIND: PendingEdge =
    PendingEdge { to: Target::Numbered(NOWHERE), obligation: 0, evicts: false };

pub(super) struct Expansion<'a> {
    pub system: &'a System,
    pub first: &'a State,
    pub interner: &'a WorldInterner,
    pub ids: &'a Ids,
    pub unreached: &'a [Situation],
    pub limits: &'a Limits,
    pub reduction: Reduction,
}

impl Expansion<'_> {
    /// The chunks in order, at least up to the first that stopped.
    pub fn of(&self, batch: Vec<FrontierState>, pool: Option<&ThreadPool>) -> Vec<Chunk> {
        let Some(pool) = pool else { return vec![self.chunk(batch, &mut HashSet::default())] };
        let size = (batch.len() / (8 * pool.current_num_threads())).clamp(MIN_CHUNK, MAX_CHUNK);
        let rest = Mutex::new(batch.into_iter());
        let rest = || rest.lock().unwrap_or_else(PoisonError::into_inner);
        let by_thread = pool.broadcast(|_| {
            // A thread takes chunks in order, so what it has seen is numbered before it is needed.
            let (mut chunks, mut seen) = (Vec::new(), HashSet::default());
            loop {
                let (left, states) = {
                    let mut rest = rest();
                    (rest.len(), Vec::from_iter(rest.by_ref().take(size)))
                };
                if states.is_empty() {
                    return chunks;
                }
                let chunk = self.chunk(states, &mut seen);
                if chunk.stop.is_some() {
                    *rest() = Vec::new().into_iter();
                }
                chunks.push((left, chunk));
            }
        });
        let mut chunks = Vec::from_iter(by_thread.into_iter().flatten());
        chunks.sort_by_key(|(left, _)| Reverse(*left));
        chunks.into_iter().map(|(_, chunk)| chunk).collect()
    }

    fn chunk(&self, states: Vec<FrontierState>, seen: &mut HashSet<u64, FixedState>) -> Chunk {
        let (system, mut chunk, mut steps) = (self.system, Chunk::default(), Vec::new());
        // Most successors are known already, so each is built in the same buffers.
        let (mut state, mut next) = (self.first.clone(), self.first.clone());
        for FrontierState { world, judged, broken } in states {
            self.interner.unpack(&world, &mut state.world);
            (state.judged, state.broken) = (judged, broken);
            if !self.limits.allow_another() {
                return Chunk { stop: Some(Stop::AtLimit), ..chunk };
            }
            let takeable = system.enabled(&state, &mut steps);
            if let Err(violation) = system.verdict(&state, &steps) {
                return Chunk { stop: Some(Stop::Violated(violation)), ..chunk };
            }
            for situation in self.unreached {
                if !chunk.reached.contains(situation) && system.shows(&state, *situation) {
                    chunk.reached.push(*situation);
                }
            }
            let (edges, found, deferred) =
                (chunk.edges.len(), chunk.found.len(), chunk.deferred.len());
            for (at, step) in steps.iter().enumerate() {
                let (mut to, mut evicts) = (Target::Numbered(NOWHERE), false);
                if at < takeable && !self.reduction.skips(&state, step) {
                    next.clone_from(&state);
                    evicts = system.advance(&mut next, step, None);
                    let key = self.reduction.key(&next);
                    to = Target::New(key);
                    if !seen.contains(&key) {
                        if let Some(id) = self.ids.get(&key) {
                            to = Target::Numbered(*id);
                        } else {
                            let world =
                                self.interner.pack(&next.world, Some((&state.world, &world)));
                            let new = (key, FrontierState::new(world, &next));
                            if self.reduction.defers(step) {
                                chunk.deferred.push(new);
                            } else {
                                seen.insert(key);
                                chunk.found.push(new);
                            }
                        }
                    }
                }
                // Every other step draws on a budget, so it is on no cycle and nothing forces it.
                if step.origin() == Origin::System {
                    chunk.edges.push(PendingEdge { to, obligation: obligation(step), evicts });
                }
            }
            if matches!(steps.first(), Some(Step::Decide(_))) {
                chunk.edges.push(BEHIND);
            }
            chunk.counts.push(StateCounts {
                edges: chunk.edges.len() - edges,
                found: chunk.found.len() - found,
                deferred: chunk.deferred.len() - deferred,
                transitions: takeable,
            });
        }
        chunk
    }
}
