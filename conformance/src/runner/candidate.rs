//! A scheduler under test, whether in this process or behind a pipe.

use std::time::Duration;

use quiesce_api::{Action, Event, Ledger, Resources, Scheduler};
use quiesce_scheduler::{Engine, Settings};

use crate::trace::Declaration;

/// Why a candidate gave no answer. There is no verdict on the trace that it was running.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Broken(pub String);

/// A scheduler that traces can be played to.
pub trait Candidate: Send + 'static {
    /// What it says of itself.
    fn declaration(&self) -> &Declaration;

    /// Tells it which trace is about to be played, for its logs.
    fn begin(&mut self, _trace: &str) {}

    /// How much real time a long run may take.
    fn time_limit(&self) -> Option<Duration> {
        None
    }

    /// Makes it forget everything, as a new process would have.
    fn start(&mut self) -> Result<(), Broken>;

    /// Tells it the events, at `now_ms` of virtual time, and takes its decisions.
    fn step(&mut self, now_ms: u64, events: &[Event]) -> Result<Vec<Action>, Broken>;

    /// Its accounting, if it shows that.
    fn ledger(&mut self) -> Result<Option<Ledger>, Broken>;

    /// A name for its present state, if it gives one. States of one name must react alike.
    fn state(&mut self) -> Result<Option<String>, Broken> {
        Ok(None)
    }

    /// Takes it back to a state that it has named, and says whether it can do that.
    fn restore(&mut self, _state: &str) -> Result<bool, Broken> {
        Ok(false)
    }
}

/// The candidate's ledger. One that subtracts as pods go is left with amounts of zero, which a
/// recount never has, so those are dropped.
pub(crate) fn audit(candidate: &mut dyn Candidate) -> Result<Option<Ledger>, Broken> {
    let Some(mut ledger) = candidate.ledger()? else { return Ok(None) };
    let has_any = |taken: &mut Resources| {
        *taken = taken.positive().map(|(name, amount)| (name.clone(), amount)).collect();
        !taken.is_empty()
    };
    ledger.nodes.retain(|_, taken| has_any(taken));
    ledger.queues.retain(|_, taken| has_any(taken));
    Ok(Some(ledger))
}

/// A [`Scheduler`] in this process, as a [`Candidate`].
#[derive(Clone, Debug)]
pub struct InProcess<S> {
    declaration: Declaration,
    fresh: S,
    running: S,
    read_ledger: fn(&S) -> Option<Ledger>,
}

impl<S: Scheduler + Clone> InProcess<S> {
    /// Takes a scheduler that has seen nothing yet. Every start runs a clone of it.
    pub fn new(declaration: Declaration, scheduler: S) -> Self {
        Self { declaration, running: scheduler.clone(), fresh: scheduler, read_ledger: |_| None }
    }

    /// Shows the scheduler's accounting, so that `cache-converges` is judged.
    #[must_use]
    pub fn with_ledger(self, read_ledger: fn(&S) -> Option<Ledger>) -> Self {
        Self { read_ledger, ..self }
    }
}

impl InProcess<Engine> {
    /// Quiesce's own engine.
    pub fn quiesce() -> Self {
        Self::new(Declaration::complete("quiesce"), Engine::new(Settings::default()))
            .with_ledger(|engine| Some(engine.ledger()))
    }
}

impl<S: Scheduler + Clone + Send + 'static> Candidate for InProcess<S> {
    fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    fn start(&mut self) -> Result<(), Broken> {
        self.running = self.fresh.clone();
        Ok(())
    }

    fn step(&mut self, _: u64, events: &[Event]) -> Result<Vec<Action>, Broken> {
        for event in events {
            self.running.handle(event);
        }
        Ok(self.running.poll())
    }

    fn ledger(&mut self) -> Result<Option<Ledger>, Broken> {
        Ok((self.read_ledger)(&self.running))
    }
}
