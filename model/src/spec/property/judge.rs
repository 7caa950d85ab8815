//! The properties, applied to what a scheduler is told and what it does.

use std::collections::BTreeSet;
use std::slice;
use std::sync::Arc;

use quiesce_api::{Action, Event, Kind, Ledger, Object, Uid, Write};

use super::actions::Scope;
use super::clause::{Breach, Clause};
use super::evictions::Eviction;
use super::{Property, Violation};
use crate::spec::cache::{Cache, pod};

/// Follows one scheduler from its start, and holds it to the properties that it promises.
///
/// The checker, the conformance runners and the fuzzer all judge with this. `no-livelock` and
/// `progress` are about whole runs, so they are their callers' to judge.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Judge {
    promised: Arc<BTreeSet<Property>>,
    pub(crate) cache: Cache,
    /// The evictions in flight that were sent after their disruption budget was last seen.
    uncounted: BTreeSet<Uid>,
}

impl Judge {
    /// A judge for a scheduler that has been told nothing yet.
    pub fn new(promised: BTreeSet<Property>) -> Self {
        Self { promised: Arc::new(promised), cache: Cache::default(), uncounted: BTreeSet::new() }
    }

    pub(crate) fn knowing(cache: Cache, promised: BTreeSet<Property>) -> Self {
        Self { cache, ..Self::new(promised) }
    }

    /// The properties that it judges.
    pub fn promised(&self) -> &BTreeSet<Property> {
        &self.promised
    }

    /// The scheduler has been replaced by one that knows nothing.
    pub fn restart(&mut self) {
        let cut_short = self.cache.cut_short.clone();
        (self.cache, self.uncounted) = Default::default();
        self.cache.cut_short = cut_short;
    }

    /// The scheduler is told something.
    pub fn observe_event(&mut self, event: &Event) {
        self.cache.handle(event);
        self.uncounted.retain(|uid| {
            self.cache.pods.get(uid).is_some_and(|cached| match event {
                Event::Listed { kind: Kind::Budget, .. } => false,
                Event::Seen { object: Object::Budget(budget) } if budget.covers(&cached.pod) => {
                    false
                }
                _ => cached.eviction == pod::Eviction::Sent,
            })
        });
    }

    /// The scheduler does something. The action is noted even if it breaks a property.
    pub fn observe_action(&mut self, action: &Action) -> Result<(), Violation> {
        self.observe(action, &[])
    }

    /// The scheduler takes these actions in one step. All are noted, and the first violation is
    /// returned.
    pub fn observe_decision(&mut self, actions: &[Action]) -> Result<(), Violation> {
        let mut verdict = Ok(());
        for (at, action) in actions.iter().enumerate() {
            verdict = verdict.and(self.observe(action, &actions[at + 1..]));
        }
        verdict
    }

    /// Judges a last action, and spares the cost of noting it.
    pub fn observe_last(mut self, action: &Action) -> Result<(), Violation> {
        self.judge(action, &[])
    }

    fn observe(&mut self, action: &Action, later: &[Action]) -> Result<(), Violation> {
        let verdict = self.judge(action, later);
        self.cache.apply(action);
        verdict
    }

    fn judge(&mut self, action: &Action, later: &[Action]) -> Result<(), Violation> {
        let (cache, promises) = (&self.cache, |property| self.promised.contains(&property));
        let mut policies = self.promised.range(Property::GangWhole..=Property::RankingImproves);
        let scope = if policies.next().is_some() { Scope::All } else { Scope::Universal };
        let places = match action {
            Action::Bind { places } => &places[..],
            Action::Send { write: Write::Bind(place) } => slice::from_ref(place),
            _ => &[],
        };
        let eviction = Eviction::of(cache, action, later);

        let mut found = cache.forbidden_starts(places);
        if let Some(eviction) = eviction.as_ref().filter(|_| promises(Property::EvictionPermitted))
        {
            found.extend(cache.forbidden_eviction(eviction, &self.uncounted));
            let budgeted = eviction
                .victims
                .iter()
                .map(|victim| &victim.pod)
                .filter(|pod| cache.budgets.values().any(|budget| budget.covers(pod)));
            self.uncounted.extend(budgeted.map(|pod| pod.uid.clone()));
        }
        let mut breaches = cache.breaches(action, scope);
        // A bind that failed is cached as a claim, but only `room-held` promises to keep one.
        if !promises(Property::RoomHeld) && !places.is_empty() {
            breaches.retain(|it| it.clause != Clause::Domain || cache.leaves_bound_domain(places));
        }
        found.extend(breaches.iter().map(Breach::violation));
        if promises(Property::RankingImproves) {
            found.extend(cache.judge_lemma(action).iter().map(Breach::violation));
        }
        if promises(Property::StartsByPriority) {
            found.extend(cache.start_out_of_turn(places));
        }
        if let Some(eviction) = eviction.filter(|_| promises(Property::LowestVictims)) {
            found.extend(cache.victim_out_of_turn(action, &eviction));
        }
        self.first(found)
    }

    /// Judges only `eviction-permitted`, of an action that is not noted.
    pub(crate) fn permits(&self, action: &Action) -> Result<(), Violation> {
        let eviction = Eviction::of(&self.cache, action, &[]);
        let found = eviction.and_then(|it| self.cache.forbidden_eviction(&it, &self.uncounted));
        found.map_or(Ok(()), Err)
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
        let promises = |property| self.promised.contains(&property);
        let wakes = promises(Property::NoLostWakeup) || promises(Property::GuaranteeHonoured);
        self.first(self.cache.violations_at_rest(wakes, promises(Property::EvictionJustified)))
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
