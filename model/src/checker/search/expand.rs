//! Finding the successors of a batch of states, on several threads.
//!
//! The threads only read what the search knows. Their results are put back in the order of the
//! batch, so states get the same numbers, and counterexamples are the same, on any number of cores.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::fast::FixedState;

use super::cycles::NOWHERE;
use super::limits::Limits;
use crate::checker::judged::JudgedId;
use crate::checker::system::{State, System};
use crate::environment::{Origin, Packed, Pantry, Step};
use crate::scenario::Situation;
use crate::spec::property::Violation;
use crate::subject::fingerprint;

/// The fewest and the most states that a thread takes at a time.
const PIECE: (usize, usize) = (16, 256);

/// The number of each state, by its fingerprint.
pub(super) type Ids = HashMap<u64, u32, FixedState>;

/// A [`State`] that is still to be expanded.
pub(super) struct Waiting {
    world: Packed,
    judged: JudgedId,
    broken: Option<Arc<Violation>>,
}

impl Waiting {
    pub fn new(world: Packed, state: &State) -> Self {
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
pub(super) struct Arrow {
    pub to: Target,
    /// See [`duty`].
    pub duty: u64,
    pub evicts: bool,
}

/// What one state added to a [`Piece`].
pub(super) struct Share {
    pub arrows: usize,
    pub found: usize,
    pub transitions: usize,
}

/// The successors of some consecutive states.
#[derive(Default)]
pub(super) struct Piece {
    pub shares: Vec<Share>,
    pub arrows: Vec<Arrow>,
    /// New states with their fingerprints. Another thread may have found them too.
    pub found: Vec<(u64, Waiting)>,
    pub reached: Vec<Situation>,
    /// Why the state after the last share was not expanded.
    pub stop: Option<Stop>,
}

pub(super) enum Stop {
    Violated(Violation),
    AtLimit,
}

/// What fairness knows a step by. To decide is one duty, whichever decision is taken.
pub(super) fn duty(step: &Step) -> u64 {
    fingerprint(if matches!(step, Step::Decide(_)) { &Step::Decide(0) } else { step })
}

pub(super) struct Expansion<'a> {
    pub system: &'a System,
    pub first: &'a State,
    pub pantry: &'a Pantry,
    pub ids: &'a Ids,
    pub unreached: &'a BTreeSet<Situation>,
    pub limits: &'a Limits,
}

impl Expansion<'_> {
    /// The pieces in order, at least up to the first that stopped.
    pub fn of(&self, batch: Vec<Waiting>, threads: usize) -> Vec<Piece> {
        let size = (batch.len() / (8 * threads)).clamp(PIECE.0, PIECE.1);
        let threads = threads.min(batch.len() / size);
        let rest = Mutex::new((0.., batch.into_iter()));
        let rest = || rest.lock().unwrap_or_else(PoisonError::into_inner);
        let next = || {
            let (numbers, states) = &mut *rest();
            Some((numbers.next()?, Vec::from_iter(states.take(size))))
                .filter(|(_, states): &(u32, _)| !states.is_empty())
        };
        let work = || {
            // A thread takes pieces in order, so what it has seen is numbered before it is needed.
            let (mut pieces, mut seen) = (Vec::new(), HashSet::default());
            while let Some((number, states)) = next() {
                let piece = self.piece(states, &mut seen);
                if piece.stop.is_some() {
                    rest().1 = Vec::new().into_iter();
                }
                pieces.push((number, piece));
            }
            pieces
        };
        let mut pieces = std::thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            let mut pieces = work();
            for other in others {
                pieces
                    .extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            pieces
        });
        pieces.sort_by_key(|(number, _)| *number);
        pieces.into_iter().map(|(_, piece)| piece).collect()
    }

    fn piece(&self, states: Vec<Waiting>, seen: &mut HashSet<u64, FixedState>) -> Piece {
        let (system, mut piece, mut steps) = (self.system, Piece::default(), Vec::new());
        // Most successors are known already, so each is built in the same buffers.
        let (mut state, mut next) = (self.first.clone(), self.first.clone());
        for Waiting { world, judged, broken } in states {
            self.pantry.unpack(&world, &mut state.world);
            (state.judged, state.broken) = (judged, broken);
            if !self.limits.allow_another() {
                return Piece { stop: Some(Stop::AtLimit), ..piece };
            }
            let takeable = system.enabled(&state, &mut steps);
            if let Err(violation) = system.verdict(&state, &steps) {
                return Piece { stop: Some(Stop::Violated(violation)), ..piece };
            }
            for situation in self.unreached {
                if !piece.reached.contains(situation) && system.shows(&state, *situation) {
                    piece.reached.push(*situation);
                }
            }
            let (arrows, found) = (piece.arrows.len(), piece.found.len());
            for (at, step) in steps.iter().enumerate() {
                let (mut to, mut evicts) = (Target::Numbered(NOWHERE), false);
                if at < takeable {
                    next.clone_from(&state);
                    evicts = system.advance(&mut next, step, None);
                    let print = fingerprint(&next);
                    to = Target::New(print);
                    if !seen.contains(&print) {
                        if let Some(id) = self.ids.get(&print) {
                            to = Target::Numbered(*id);
                        } else {
                            seen.insert(print);
                            let world = self.pantry.pack(&next.world, Some((&state.world, &world)));
                            piece.found.push((print, Waiting::new(world, &next)));
                        }
                    }
                }
                // Every other step draws on a budget, so it is on no cycle and nothing forces it.
                if step.origin() == Origin::System {
                    piece.arrows.push(Arrow { to, duty: duty(step), evicts });
                }
            }
            piece.shares.push(Share {
                arrows: piece.arrows.len() - arrows,
                found: piece.found.len() - found,
                transitions: takeable,
            });
        }
        piece
    }
}
