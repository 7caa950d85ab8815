//! The production engine as a subject of the checker.

use quiesce_api::{Action, Event, Ledger, Scheduler};
use quiesce_model::Subject;
use quiesce_scheduler::Engine;

/// The very engine that `quiesce run` drives. Checking it is refinement: in every interleaving,
/// each of its actions must be one that the model's machines allow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Production(Engine);

impl Production {
    /// The engine with its default settings.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Subject for Production {
    fn handle(&mut self, event: &Event) {
        self.0.handle(event);
    }

    /// A poll that yields nothing is a decision too: the engine will not look again unless it is
    /// woken, and the checker has to see that.
    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        let poll = || {
            let mut next = self.clone();
            let actions = next.0.poll();
            (next, actions)
        };
        Vec::from_iter(self.0.has_work().then(poll))
    }

    fn ledger(&self) -> Option<Ledger> {
        Some(self.0.ledger())
    }
}
