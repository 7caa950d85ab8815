//! The properties, applied to what a scheduler is told and what it does.

use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::{Action, Event, Ledger};

use super::actions::Scope;
use super::{Property, Violation};
use crate::spec::cache::Cache;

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
    pub fn observe_event(&mut self, event: &Event) {
        self.cache.handle(event);
    }

    /// The scheduler does something. The action is noted even if it breaks a property.
    pub fn observe_action(&mut self, action: &Action) -> Result<(), Violation> {
        let is_policy =
            |property: &Property| !property.is_universal() && *property != Property::Progress;
        let scope = if self.promised.iter().any(is_policy) { Scope::All } else { Scope::Universal };
        let mut breaches = self.cache.breaches(action, scope);
        if self.promised.contains(&Property::RankingImproves) {
            breaches.extend(self.cache.judge_lemma(action));
        }
        self.cache.apply(action);
        self.first(breaches.iter().map(|breach| breach.violation()))
    }

    /// Nothing more will happen: every event has been delivered and every write answered.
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
            self.cache.violations_at_rest(self.promised.contains(&Property::EvictionJustified)),
        )
    }

    /// The ledger that follows from every event and action so far, counted from scratch.
    pub fn recount(&self) -> Ledger {
        self.cache.ledger()
    }

    /// The first violation of a promised property.
    fn first(&self, found: impl IntoIterator<Item = Violation>) -> Result<(), Violation> {
        found
            .into_iter()
            .find(|violation| self.promised.contains(&violation.property))
            .map_or(Ok(()), Err)
    }
}
