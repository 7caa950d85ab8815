//! Playing traces to a candidate, and keeping the history of each.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use quiesce_api::{Action, Event, Ledger};
use quiesce_model::Subject;

use crate::history::Turn;
use crate::play::Clock;
use crate::shrink::{Shrinker, Steps};
use crate::{Broken, Candidate, Declaration, History, Judgement, Observed, Trace, Verdict, play};

/// A candidate that has broken this often is not asked again: each hang costs real time.
const MOST_BREAKS: u32 = 3;
/// A candidate that acts more often than this in one trace is taken to be running wild.
const MOST_ACTIONS: usize = 20_000;
/// The most runs that are spent on cutting one failure down.
const MOST_RERUNS: usize = 300;

/// Holds one scheduler to traces.
pub struct Runner {
    declaration: Declaration,
    link: Link,
    breaks: u32,
}

impl Runner {
    /// A runner for this scheduler.
    pub fn new(candidate: impl Candidate) -> Self {
        let declaration = candidate.declaration().clone();
        let line = Line { candidate: Box::new(candidate), call: Call::default() };
        Self { declaration, link: Link(Arc::new(Mutex::new(line))), breaks: 0 }
    }

    /// What the scheduler says of itself.
    pub fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    /// Plays a trace, and cuts it down if it fails. The history is that of the whole trace.
    pub fn run(&mut self, trace: &Trace) -> (Judgement, History) {
        let (mut judgement, history) = self.record(trace);
        if let Verdict::Fail(failure) = &mut judgement.verdict {
            let mut shrinker = Shrinker::new(trace, failure, Steps::Each, MOST_RERUNS);
            while let Some(smaller) = shrinker.propose() {
                let (judgement, _) = self.record(&smaller);
                shrinker.tell(smaller, judgement);
            }
        }
        (judgement, history)
    }

    /// Plays a trace once.
    pub fn record(&mut self, trace: &Trace) -> (Judgement, History) {
        let given_up = || Broken(format!("not run: the scheduler has broken {MOST_BREAKS} times"));
        let broken = (self.breaks >= MOST_BREAKS).then(given_up);
        self.link.line().call = Call { broken, ..Call::default() };

        // A candidate's decision cannot be taken back, so the world cannot put it off.
        let mut unbatched = trace.clone();
        unbatched.scenario.bounds.batching = false;
        let proxy = Proxy { link: self.link.clone(), actions: Vec::new(), ledger: None };
        let mut judgement = play(&unbatched, &proxy, &self.declaration);

        let Call { turns, broken, .. } = mem::take(&mut self.link.line().call);
        let mut history =
            History::new(self.declaration.clone(), trace.clone(), Observed::Pipe(turns));
        if let Some(broken) = broken.filter(|_| trace.lacks(&self.declaration).is_empty()) {
            self.breaks += 1;
            judgement = Judgement::inconclusive(trace, &broken);
            history.cut_short = Some(broken.0);
        }
        (judgement, history)
    }
}

#[derive(Clone)]
struct Link(Arc<Mutex<Line>>);

impl Link {
    fn line(&self) -> MutexGuard<'_, Line> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Line {
    candidate: Box<dyn Candidate>,
    call: Call,
}

/// The conversation about one trace.
#[derive(Default)]
struct Call {
    started: bool,
    /// The candidate keeps its books to itself, so it is not asked for them again.
    closed_books: bool,
    clock: Clock,
    actions: usize,
    turns: Vec<Turn>,
    /// Once this is set the candidate counts as silent, and the run soon ends.
    broken: Option<Broken>,
}

impl Line {
    fn tell(&mut self, event: &Event) -> Result<Turn, Broken> {
        let Self { candidate, call } = self;
        let start = !mem::replace(&mut call.started, true);
        if start {
            candidate.start()?;
        }
        call.clock.hear(event);
        let actions = candidate.step(call.clock.now_ms, std::slice::from_ref(event))?;
        call.actions += actions.iter().map(|action| action.writes().len().max(1)).sum::<usize>();
        if call.actions > MOST_ACTIONS {
            return Err(Broken(format!("the scheduler acted more than {MOST_ACTIONS} times")));
        }
        actions.iter().for_each(|action| call.clock.watch(action));
        let ledger = if call.closed_books { None } else { candidate.ledger()? };
        call.closed_books = ledger.is_none();
        Ok(Turn { start, now_ms: call.clock.now_ms, event: event.clone(), actions, ledger })
    }
}

/// A candidate as the model's subject. A `Run` follows one path and hands over each event once,
/// so all clones can share the one candidate.
#[derive(Clone)]
struct Proxy {
    link: Link,
    /// Decided by the candidate, and not yet taken by the world.
    actions: Vec<Action>,
    ledger: Option<Ledger>,
}

impl Proxy {
    fn next(&self, ledger: Option<Ledger>) -> Self {
        Self { link: self.link.clone(), actions: Vec::new(), ledger }
    }
}

impl Subject for Proxy {
    fn handle(&mut self, event: &Event) {
        let mut line = self.link.line();
        if line.call.broken.is_some() {
            return;
        }
        match line.tell(event) {
            Ok(turn) => {
                self.actions.extend_from_slice(&turn.actions);
                self.ledger.clone_from(&turn.ledger);
                line.call.turns.push(turn);
            }
            Err(broken) => line.call.broken = Some(broken),
        }
    }

    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        if self.actions.is_empty() {
            return Vec::new();
        }
        vec![(self.next(self.ledger.clone()), self.actions.clone())]
    }

    fn ledger(&self) -> Option<Ledger> {
        self.ledger.clone()
    }

    fn successor(&self, _: &Self) -> Self {
        self.link.line().call.started = false;
        self.next(self.ledger.as_ref().map(|_| Ledger::default()))
    }
}

/// The candidate's state cannot be seen, and a `Run` never asks for it.
impl Hash for Proxy {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").finish_non_exhaustive()
    }
}
