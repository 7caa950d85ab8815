//! The reference scheduler: the specification, run as a scheduler that leaves its choices open.
//! `moves.rs` lists those, and `defect.rs` the ways to make it wrong.

mod cache_defects;
mod defect;
mod follow_ups;
mod misreading;
mod moves;

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Action, Demand, Event, GangId, Ledger, Outcome, Timer, Uid, Write};

use self::cache_defects::StaleCopy;
pub use self::defect::Defect;
use crate::spec::cache::Cache;
use crate::subject::Subject;

/// The specification, run as a scheduler.
///
/// It explores every order of starts and claims, every placement, and every set of victims among up
/// to ten candidates. That is not all that the specification allows:
///
/// - A gang binds what its minimum lacks or one member more, never both at once. Of equal members
///   the first stands for the rest.
/// - It binds no member to a node if one that it likes better would do.
/// - A gang claims only if it cannot bind, and room is held only when nobody can do either.
/// - Of more than ten candidates, one set of victims is taken.
/// - Giving up useless room, releases and repeated writes come before any choice.
///
/// The proof in Lean covers every allowed move.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Machines {
    defect: Option<Defect>,
    cache: Cache,
    timers: BTreeSet<Timer>,
    /// Timers that keep a write from being tried again at once.
    backoffs: BTreeSet<Timer>,
    /// Single writes that are in flight, and admissions that have not been echoed.
    in_flight: BTreeSet<Write>,
    /// Failed starts whose grace period is over.
    overdue: BTreeSet<GangId>,
    /// Running gangs with new surplus members, whose minimum may have been raised unseen.
    grown: BTreeMap<GangId, GroupRead>,
    /// Pods that a defect keeps on a timer.
    stale_copies: BTreeMap<Uid, StaleCopy>,
    /// Pods that a defect has given up on.
    given_up: BTreeSet<Uid>,
}

/// The fresh read of a group that has grown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum GroupRead {
    Due,
    /// It was sent after the last new member was seen.
    Sent,
}

/// The timer that delays the next try of a write.
fn backoff_timer(write: &Write) -> Option<Timer> {
    match write {
        Write::Admit { gang } | Write::Confirm { gang, .. } => Some(Timer::Backoff(gang.clone())),
        _ => write.pod().map(|pod| Timer::Retry(pod.uid.clone())),
    }
}

impl Machines {
    /// The reference scheduler as specified.
    pub fn new() -> Self {
        Self::default()
    }

    /// The reference scheduler with a seeded defect.
    pub fn with(defect: Defect) -> Self {
        Self { defect: Some(defect), ..Self::default() }
    }

    fn has(&self, defect: Defect) -> bool {
        self.defect == Some(defect)
    }

    fn declared(&self, gang: &GangId) -> usize {
        self.cache
            .histories
            .get(gang)
            .map_or(0, |history| history.slots.values().map(|slots| slots.declared).sum())
    }

    fn handle_answer(&mut self, write: &Write, outcome: Outcome) {
        if !matches!((write, outcome), (Write::Admit { .. }, Outcome::Done)) {
            self.in_flight.remove(write);
        }
        match (write, outcome) {
            (Write::Confirm { gang, .. }, Outcome::Done) => {
                self.grown.retain(|other, read| other != gang || *read == GroupRead::Due)
            }
            (_, Outcome::Done)
            | (Write::Bind(_), Outcome::Unknown)
            | (Write::Settle { .. }, Outcome::Refused) => {}
            _ => self.backoffs.extend(backoff_timer(write)),
        }
    }

    /// Takes the actions and their follow-ups.
    fn after(&self, mut actions: Vec<Action>) -> (Self, Vec<Action>) {
        let mut next = self.clone();
        for action in &actions {
            next.cache.apply(action);
        }
        next.corrupt_cache();
        actions.extend(next.take_follow_ups());
        (next, actions)
    }
}

impl Subject for Machines {
    fn handle(&mut self, event: &Event) {
        if let Event::Fired { timer } = event {
            self.timers.remove(timer);
            self.backoffs.remove(timer);
            if let Timer::Grace(gang) = timer {
                self.overdue.insert(gang.clone());
            }
        }
        let running = |id: &&GangId| {
            self.cache
                .pods_of(id)
                .any(|cached| cached.pod.node.is_some() || cached.binding.is_some())
        };
        let sizes: Vec<_> = self
            .cache
            .groups
            .keys()
            .filter(running)
            .map(|id| (id.clone(), self.declared(id)))
            .collect();
        if let Some(event) = self.corrupt_event(event) {
            self.cache.handle(&event);
        }
        if let Event::Answered { write, outcome } = event {
            self.handle_answer(write, *outcome);
        }
        for (gang, size) in sizes {
            let min = self.cache.groups.get(&gang).map_or(0, |group| group.min as usize);
            if self.declared(&gang) > size.max(min) {
                self.grown.insert(gang, GroupRead::Due);
            }
        }
        self.corrupt_cache();
        self.canonicalize();
    }

    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        if !self.cache.is_listed() {
            return Vec::new();
        }
        let (next, follow_ups) = self.after(Vec::new());
        if !follow_ups.is_empty() {
            return vec![(next, follow_ups)];
        }
        let moves = self.moves().into_iter().map(|action| vec![action]);
        moves.chain(self.claim_moves()).map(|actions| self.after(actions)).collect()
    }

    fn ledger(&self) -> Option<Ledger> {
        Some(self.cache.ledger())
    }

    fn pins_writes(&self) -> bool {
        !self.has(Defect::UnpinnedWrites)
    }

    fn fences(&self) -> bool {
        !self.has(Defect::NoFence)
    }

    fn record(&self) -> Option<Vec<Demand>> {
        Some(self.cache.record())
    }

    fn successor(&self, fresh: &Self) -> Self {
        if self.has(Defect::WarmFailover) { self.standby() } else { fresh.clone() }
    }
}
