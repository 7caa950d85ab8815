//! A candidate as a subject that a search can clone and go back to.
//!
//! There is only one candidate, so a subject is just the number of one of its states. Each reply is
//! asked for once and kept. To ask, the candidate is first brought to that state: by `restore` if it
//! can, and else by a start and the events that first led there.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, iter, slice};

use quiesce_api::{Action, Event, Ledger};
use quiesce_model::Subject;

use crate::runner::{Broken, Candidate, Clock, audit};

/// A position in [`Replies::states`].
type StateId = usize;

struct State {
    /// The first way to it, unless it is that of a start.
    origin: Option<Origin>,
    /// What the candidate calls it.
    name: Option<String>,
    clock: Clock,
    ledger: Option<Ledger>,
}

struct Origin {
    from: StateId,
    event: Event,
    actions: Vec<Action>,
}

struct Replies {
    candidate: Box<dyn Candidate>,
    states: Vec<State>,
    named: HashMap<String, StateId>,
    /// The state of a start, by its time.
    starts: HashMap<u64, StateId>,
    known: HashMap<(StateId, Event), (StateId, Vec<Action>)>,
    /// The state that the candidate is in.
    at: StateId,
    /// It gave no ledger when asked, so it is not asked again.
    hides_ledger: bool,
    /// Once it is set, the candidate is asked nothing more.
    broken: Option<Broken>,
}

/// What tells one state of the candidate from another in a search.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Identity {
    /// Its name or, without one, every event since the start. No state is missed.
    Exact,
    /// Only what the judge knows of it. Loops close, but a run that is found may not be real.
    Observed,
}

#[derive(Clone)]
pub(super) struct Recalled {
    replies: Arc<Mutex<Replies>>,
    identity: Identity,
    state: StateId,
    /// Decided by the candidate, and not yet taken by the world.
    actions: Vec<Action>,
}

impl Recalled {
    pub fn new(mut candidate: Box<dyn Candidate>) -> Result<Self, Broken> {
        candidate.start()?;
        let name = candidate.state()?;
        let replies = Replies {
            candidate,
            states: vec![State { origin: None, name, clock: Clock::default(), ledger: None }],
            named: HashMap::new(),
            starts: [(0, 0)].into(),
            known: HashMap::new(),
            at: 0,
            hides_ledger: false,
            broken: None,
        };
        let replies = Arc::new(Mutex::new(replies));
        Ok(Self { replies, identity: Identity::Exact, state: 0, actions: Vec::new() })
    }

    pub fn with(&self, identity: Identity) -> Self {
        Self { identity, ..self.clone() }
    }

    pub fn names_states(&self) -> bool {
        self.lock().states[0].name.is_some()
    }

    pub fn broken(&self) -> Option<Broken> {
        self.lock().broken.clone()
    }

    fn lock(&self) -> MutexGuard<'_, Replies> {
        self.replies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Replies {
    /// A candidate that has broken stays where it is, and is silent.
    fn reply(&mut self, from: StateId, event: &Event) -> (StateId, Vec<Action>) {
        let key = (from, event.clone());
        if let Some(reply) = self.known.get(&key) {
            return reply.clone();
        }
        let asked = self.broken.clone().map_or_else(|| self.ask(from, event), Err);
        let reply = asked.unwrap_or_else(|broken| {
            self.broken = Some(broken);
            (from, Vec::new())
        });
        self.known.insert(key, reply.clone());
        reply
    }

    fn ask(&mut self, from: StateId, event: &Event) -> Result<(StateId, Vec<Action>), Broken> {
        self.go_to(from)?;
        let mut clock = self.states[from].clock.clone();
        clock.handle_event(event);
        let actions = self.candidate.step(clock.now_ms, slice::from_ref(event))?;
        actions.iter().for_each(|action| clock.handle_action(action));
        let name = self.candidate.state()?;
        let ledger = if self.hides_ledger { None } else { audit(self.candidate.as_mut())? };
        self.hides_ledger = ledger.is_none();

        let new = self.states.len();
        let to = name.clone().map_or(new, |name| *self.named.entry(name).or_insert(new));
        if to == new {
            let origin = Origin { from, event: event.clone(), actions: actions.clone() };
            self.states.push(State { origin: Some(origin), name, clock, ledger });
        } else if self.states[to].ledger != ledger {
            return Err(Broken("the scheduler gave one `state` for two different ledgers".into()));
        }
        self.at = to;
        Ok((to, actions))
    }

    fn go_to(&mut self, goal: StateId) -> Result<(), Broken> {
        let Self { candidate, states, at, .. } = self;
        let name = states[goal].name.as_deref();
        if *at == goal || name.map_or(Ok(false), |name| candidate.restore(name))? {
            return Ok(());
        }
        let parent = |id: &StateId| Some(states[*id].origin.as_ref()?.from);
        let way: Vec<_> = iter::successors(Some(goal), parent).take_while(|id| id != at).collect();
        for State { origin, clock, .. } in way.iter().rev().map(|id| &states[*id]) {
            let Some(Origin { event, actions, .. }) = origin else {
                candidate.start()?;
                continue;
            };
            if candidate.step(clock.now_ms, slice::from_ref(event))? != *actions {
                let because = "the scheduler replied in two ways to the same events since `start`; \
                               a search needs it to be deterministic";
                return Err(Broken(because.into()));
            }
        }
        Ok(())
    }

    /// The state after a restart. Time goes on, and matters unless states have names.
    fn restarted(&mut self, from: StateId) -> StateId {
        let Self { states, starts, .. } = self;
        if states[0].name.is_some() {
            return 0;
        }
        let mut clock = Clock::default();
        clock.now_ms = states[from].clock.now_ms;
        *starts.entry(clock.now_ms).or_insert_with(|| {
            states.push(State { origin: None, name: None, clock, ledger: None });
            states.len() - 1
        })
    }
}

impl Subject for Recalled {
    fn handle(&mut self, event: &Event) {
        let (state, actions) = self.lock().reply(self.state, event);
        self.state = state;
        self.actions.extend(actions);
    }

    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        let after = || (Self { actions: Vec::new(), ..self.clone() }, self.actions.clone());
        (!self.actions.is_empty()).then(after).into_iter().collect()
    }

    fn ledger(&self) -> Option<Ledger> {
        self.lock().states[self.state].ledger.clone()
    }

    fn successor(&self, fresh: &Self) -> Self {
        Self { state: self.lock().restarted(self.state), ..fresh.clone() }
    }
}

impl Hash for Recalled {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.actions.hash(hasher);
        match self.identity {
            Identity::Exact => self.state.hash(hasher),
            Identity::Observed => self.ledger().hash(hasher),
        }
    }
}

impl fmt::Debug for Recalled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recalled").field("state", &self.state).finish_non_exhaustive()
    }
}
