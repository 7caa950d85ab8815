//! The engine, with its sums and indexes compared with a recount after every step.

use quiesce_api::{Action, Event, Ledger, Scheduler};
use quiesce_model::Subject;
use quiesce_scheduler::Engine;

#[derive(Clone, Debug, Default, Hash)]
pub struct Recounted(Engine);

impl Subject for Recounted {
    fn handle(&mut self, event: &Event) {
        self.0.handle(event);
        assert_eq!(self.0.miscount(), None, "after {event:?}");
    }

    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        let poll = || {
            let mut next = self.clone();
            let actions = next.0.poll();
            assert_eq!(next.0.miscount(), None, "after {actions:?}");
            (next, actions)
        };
        Vec::from_iter(self.0.has_work().then(poll))
    }

    fn ledger(&self) -> Option<Ledger> {
        Some(self.0.ledger())
    }
}
