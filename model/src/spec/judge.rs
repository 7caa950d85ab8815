//! The properties, applied to what a scheduler is told and what it does.

use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::{Action, Event, Ledger};

use crate::spec::cache::{Cache, When};
use crate::spec::property::{Property, Violation};

/// Follows one scheduler from its start, and holds it to the properties that it promises.
///
/// The checker, the conformance runners and the fuzzer all judge with this. `no-livelock` and
/// `progress` are about whole runs, so they are their callers' to judge.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Judge {
    promised: Arc<BTreeSet<Property>>,
    pub(crate) cache: Cache,
}

impl Judge {
    /// A judge for a scheduler that has been told nothing yet.
    pub fn new(promised: BTreeSet<Property>) -> Self {
        Self { promised: Arc::new(promised), cache: Cache::default() }
    }

    /// The properties that it judges.
    pub fn promised(&self) -> &BTreeSet<Property> {
        &self.promised
    }

    /// The scheduler has been replaced by one that knows nothing.
    pub fn restart(&mut self) {
        self.cache = Cache::default();
    }

    /// The scheduler is told something.
    pub fn hear(&mut self, event: &Event) {
        self.cache.handle(event);
    }

    /// The scheduler does something. The action is noted even if it breaks a property.
    pub fn watch(&mut self, action: &Action) -> Result<(), Violation> {
        let policies = self.promised.iter().any(|p| !p.is_universal() && *p != Property::Progress);
        let breaches = self.cache.breaches(action, policies);
        self.cache.apply(action);
        self.first(breaches.iter().map(|breach| breach.violation()))
    }

    /// Nothing more will happen: every event has been heard and every write answered.
    pub fn at_rest(&self) -> Result<(), Violation> {
        let resting = [
            Property::GangWhole,
            Property::RoomHeld,
            Property::NoLostWakeup,
            Property::GuaranteeHonoured,
        ];
        if !resting.iter().any(|property| self.promised.contains(property)) {
            return Ok(());
        }
        self.first(
            self.cache.unfinished_business(self.promised.contains(&Property::EvictionJustified)),
        )
    }

    /// The books that follow from everything heard and watched, counted from scratch.
    pub fn recount(&self) -> Ledger {
        let mut ledger =
            Ledger { pods: self.cache.pods.keys().cloned().collect(), ..Ledger::default() };
        for known in
            self.cache.pods.values().filter(|known| known.pod.requests.positive().count() > 0)
        {
            let Some(node) = known.seat(When::Now) else { continue };
            *ledger.nodes.entry(node.clone()).or_default() += &known.pod.requests;
            if let Some(queue) = known.pod.gang().and_then(|gang| self.cache.queue_of(gang))
                && !known.is_stuck()
            {
                *ledger.queues.entry(queue.clone()).or_default() += &known.pod.requests;
            }
        }
        ledger
    }

    /// The first violation of a promised property.
    pub(crate) fn first(
        &self,
        found: impl IntoIterator<Item = Violation>,
    ) -> Result<(), Violation> {
        found
            .into_iter()
            .find(|violation| self.promised.contains(&violation.property))
            .map_or(Ok(()), Err)
    }
}
