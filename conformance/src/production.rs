//! The production engine as a subject of the checker.

use quiesce_api::{Action, Demand, Event, Ledger, Scheduler};
use quiesce_model::Subject;
use quiesce_scheduler::{Engine, Settings};

/// The very engine that `quiesce run` drives. Checking it is refinement: in every interleaving,
/// each of its actions must be one that the model's machines allow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Production {
    engine: Engine,
    recounts: bool,
}

impl Production {
    /// The engine with its default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same, whose sums and indexes must also equal a recount after every step. That makes it
    /// slower.
    #[doc(hidden)]
    pub fn recounted() -> Self {
        Self { recounts: true, ..Self::default() }
    }

    /// The same with other settings.
    #[doc(hidden)]
    pub fn recounted_with(settings: Settings) -> Self {
        Self { engine: Engine::new(settings), recounts: true }
    }
}

impl Subject for Production {
    fn handle(&mut self, event: &Event) {
        self.engine.handle(event);
    }

    /// A poll that yields nothing is a decision too: the engine will not look again unless it is
    /// woken, and the checker has to see that.
    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        if !self.engine.has_work() {
            return Vec::new();
        }
        let mut next = self.clone();
        let actions = next.engine.poll_within_budget();
        vec![(next, actions)]
    }

    fn ledger(&self) -> Option<Ledger> {
        Some(self.engine.ledger())
    }

    fn miscount(&self) -> Option<&'static str> {
        self.recounts.then(|| self.engine.miscount())?
    }

    fn record(&self) -> Option<Vec<Demand>> {
        Some(self.engine.record())
    }
}
