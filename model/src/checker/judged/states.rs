//! Numbered states of something that is stepped, each kept for good only as a small record.
//!
//! A state is large and is needed only for a step that is new, so a cache keeps some. The others are
//! rebuilt on demand, by repeating the steps that first led to them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dashmap::DashMap;
use foldhash::fast::FixedState;
use quiesce_api::{Action, Event};

use super::state_cache::{self, StateCache};

/// A step of a scheduler.
#[derive(Clone)]
pub(super) enum Cause {
    Event(Arc<Event>),
    /// Which of the open decisions, and its actions.
    Decision(u32, Arc<[Action]>),
    Restart,
}

pub(super) trait Replay: Clone {
    /// Takes a step that has been judged before. `first` is the state before any.
    fn replay(&mut self, cause: &Cause, first: &Self);
}

struct Record<Facts> {
    /// The step by which it was first reached.
    origin: Option<(u32, Cause)>,
    /// Where each step leads, by its fingerprint.
    successors: Mutex<Vec<(u64, u32)>>,
    facts: Facts,
}

/// The first state has the number 0.
pub(super) struct States<T, Facts> {
    records: boxcar::Vec<Record<Facts>>,
    /// By the fingerprint of a state's view.
    ids: DashMap<u64, u32, FixedState>,
    pub first: Arc<T>,
    cache: StateCache<T>,
}

impl<T: Replay, Facts> States<T, Facts> {
    /// The cache has room for `capacity` states.
    pub fn new(first: T, view: u64, facts: Facts, capacity: usize) -> Self {
        let states = Self {
            records: boxcar::Vec::new(),
            ids: DashMap::default(),
            first: Arc::new(first),
            cache: state_cache::with_capacity(capacity),
        };
        states.add(view, None, facts);
        states
    }

    pub fn len(&self) -> usize {
        self.records.count()
    }

    pub fn facts(&self, id: u32) -> &Facts {
        &self.records[id as usize].facts
    }

    pub fn find(&self, view: u64) -> Option<u32> {
        self.ids.get(&view).map(|id| *id)
    }

    /// Numbers a state, unless another thread has just done so.
    pub fn add(&self, view: u64, origin: Option<(u32, Cause)>, facts: Facts) -> u32 {
        let record = Record { origin, successors: Mutex::default(), facts };
        let push = || self.records.push(record).try_into().expect("memory runs out first");
        *self.ids.entry(view).or_insert_with(push)
    }

    pub fn keep(&self, id: u32, state: T) {
        self.cache.insert(id, Arc::new(state));
    }

    /// Where the step that `key` stands for leads. It is taken only if it is new.
    pub fn follow(&self, id: u32, key: u64, take: impl FnOnce() -> u32) -> u32 {
        let known = self.successors(id).iter().find(|(other, _)| *other == key).map(|it| it.1);
        known.unwrap_or_else(|| {
            let next = take();
            self.successors(id).push((key, next));
            next
        })
    }

    /// A panic in one thread ends the whole search, so poison has nothing to add.
    fn successors(&self, id: u32) -> MutexGuard<'_, Vec<(u64, u32)>> {
        self.records[id as usize].successors.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The state itself, rebuilt from its nearest cached ancestor if need be.
    pub fn state(&self, id: u32) -> Arc<T> {
        let (mut at, mut path) = (id, Vec::new());
        let ancestor = loop {
            let origin = &self.records[at as usize].origin;
            let Some((parent, cause)) = origin else { break self.first.clone() };
            if let Some(state) = self.cache.get(&at) {
                break state;
            }
            path.push((at, cause));
            at = *parent;
        };
        if path.is_empty() {
            return ancestor;
        }
        let mut state = T::clone(&ancestor);
        while let Some((at, cause)) = path.pop() {
            state.replay(cause, &self.first);
            // Its relatives are likely to be asked for next, and can then start from here.
            if path.len() >= 4 && path.len().is_power_of_two() {
                self.keep(at, state.clone());
            }
        }
        let state = Arc::new(state);
        self.cache.insert(id, state.clone());
        state
    }
}
