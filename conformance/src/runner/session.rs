//! A candidate as a subject of the model.
//!
//! A subject can be cloned and cannot fail, and a candidate may be a process, of which neither is
//! true. A `Run` follows one path and hands over each event once, so all clones share the one
//! candidate, and one that breaks counts as silent.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, mem, slice};

use quiesce_api::{Action, Event, Ledger};
use quiesce_model::Subject;

use super::candidate::{Broken, Candidate, audit};
use super::clock::Clock;
use super::restless::Allowance;
use crate::trace::{RoundTrip, Trace};

#[derive(Clone)]
pub(super) struct Session {
    shared: Arc<Mutex<Shared>>,
    /// Decided by the candidate, and not yet taken by the world.
    actions: Vec<Action>,
    ledger: Option<Ledger>,
}

struct Shared {
    candidate: Box<dyn Candidate>,
    run: RunState,
}

/// What is known of the candidate in the trace that is being played.
#[derive(Default)]
struct RunState {
    status: Status,
    /// It gave no ledger when asked, so it is not asked again.
    hides_ledger: bool,
    clock: Clock,
    allowance: Allowance,
    round_trips: Vec<RoundTrip>,
}

#[derive(Default)]
enum Status {
    /// It is started before its next event.
    #[default]
    Stopped,
    Running,
    /// It is told nothing more, so the run soon ends.
    Broken(Broken),
}

impl Status {
    fn crash(&mut self) {
        if let Self::Running = self {
            *self = Self::Stopped;
        }
    }
}

impl Session {
    pub fn new(candidate: impl Candidate) -> Self {
        let shared = Shared { candidate: Box::new(candidate), run: RunState::default() };
        Self { shared: Arc::new(Mutex::new(shared)), actions: Vec::new(), ledger: None }
    }

    /// The subject for a new trace. If it is `broken` already, the candidate is not asked at all.
    pub fn begin(&self, trace: &Trace, broken: Option<Broken>) -> Self {
        let status = broken.map_or(Status::Stopped, Status::Broken);
        let mut shared = self.lock();
        shared.candidate.begin(trace.name());
        let allowance = Allowance::new(trace, shared.candidate.time_limit());
        shared.run = RunState { status, allowance, ..RunState::default() };
        self.with_no_actions(None)
    }

    /// What was exchanged since the trace began, and why that ended early if it did.
    pub fn end(&self) -> (Vec<RoundTrip>, Option<Broken>) {
        let RunState { status, round_trips, .. } = mem::take(&mut self.lock().run);
        match status {
            Status::Broken(broken) => (round_trips, Some(broken)),
            Status::Stopped | Status::Running => (round_trips, None),
        }
    }

    /// How many events the candidate has been told since the trace began.
    pub fn told(&self) -> usize {
        self.lock().run.round_trips.len()
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_no_actions(&self, ledger: Option<Ledger>) -> Self {
        Self { shared: self.shared.clone(), actions: Vec::new(), ledger }
    }
}

impl Shared {
    fn send(&mut self, event: &Event) -> Result<RoundTrip, Broken> {
        let Self { candidate, run } = self;
        let start = match &run.status {
            Status::Stopped => true,
            Status::Running => false,
            Status::Broken(broken) => return Err(broken.clone()),
        };
        if start {
            candidate.start()?;
            run.allowance.restart();
            run.status = Status::Running;
        }
        run.clock.handle_event(event);
        let actions = candidate.step(run.clock.now_ms, slice::from_ref(event))?;
        run.allowance.spend(event, &actions)?;
        for action in &actions {
            run.clock.handle_action(action);
        }
        let ledger = if run.hides_ledger { None } else { audit(candidate.as_mut())? };
        run.hides_ledger = ledger.is_none();
        Ok(RoundTrip { start, now_ms: run.clock.now_ms, event: event.clone(), actions, ledger })
    }
}

impl Subject for Session {
    fn handle(&mut self, event: &Event) {
        let sent = self.lock().send(event);
        match sent {
            Ok(round_trip) => {
                self.actions.extend_from_slice(&round_trip.actions);
                self.ledger.clone_from(&round_trip.ledger);
                self.lock().run.round_trips.push(round_trip);
            }
            Err(broken) => self.lock().run.status = Status::Broken(broken),
        }
    }

    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        if self.actions.is_empty() {
            return Vec::new();
        }
        vec![(self.with_no_actions(self.ledger.clone()), self.actions.clone())]
    }

    fn ledger(&self) -> Option<Ledger> {
        self.ledger.clone()
    }

    fn successor(&self, _: &Self) -> Self {
        self.lock().run.status.crash();
        self.with_no_actions(self.ledger.as_ref().map(|_| Ledger::default()))
    }
}

/// The candidate's state cannot be seen, and a `Run` never asks for it.
impl Hash for Session {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}
