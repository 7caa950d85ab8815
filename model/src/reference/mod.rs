//! The machines as a scheduler that may take any decision the specification allows.

mod chores;
mod defect;
mod lapses;

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Action, Demand, Event, GangId, Ledger, Outcome, PodRef, Timer, Uid, Write};

pub use self::defect::Defect;
use crate::spec::cache::Cache;
use crate::spec::clause::Clause;
use crate::spec::gang::Want;
use crate::spec::judge::Judge;
use crate::subject::Subject;

/// The specification, run as a scheduler. Exploring it covers every scheduler that it allows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Machines {
    defect: Option<Defect>,
    cache: Cache,
    timers: BTreeSet<Timer>,
    /// Timers that keep a write from being tried again at once.
    pauses: BTreeSet<Timer>,
    /// Single writes that are in flight, and admissions that have not been echoed.
    asked: BTreeSet<Write>,
    /// Failed starts whose grace period is over.
    overdue: BTreeSet<GangId>,
    /// Running gangs with new surplus members, whose minimum may have been raised unseen. The value
    /// says that a read was sent after the last of them was seen.
    grown: BTreeMap<GangId, bool>,
    copies: lapses::Copies,
    /// Pods that a defect has given up on.
    parked: BTreeSet<Uid>,
}

/// The timer that paces a write.
fn pace_of(write: &Write) -> Option<Timer> {
    match write {
        Write::Admit { gang } | Write::Confirm { gang, .. } => Some(Timer::Backoff(gang.clone())),
        _ => write.pod().map(|pod| Timer::Retry(pod.uid.clone())),
    }
}

impl Machines {
    /// The machines as specified.
    pub fn new() -> Self {
        Self::default()
    }

    /// The machines with a seeded defect.
    pub fn with(defect: Defect) -> Self {
        Self { defect: Some(defect), ..Self::default() }
    }

    fn has(&self, defect: Defect) -> bool {
        self.defect == Some(defect)
    }

    fn waived(&self) -> &'static [Clause] {
        self.defect.map_or(&[], Defect::waives)
    }

    fn declared(&self, gang: &GangId) -> usize {
        self.cache
            .memories
            .get(gang)
            .map_or(0, |memory| memory.slots.values().map(|slots| slots.declared).sum())
    }

    fn note_answer(&mut self, write: &Write, outcome: Outcome) {
        if !matches!((write, outcome), (Write::Admit { .. }, Outcome::Done)) {
            self.asked.remove(write);
        }
        match (write, outcome) {
            (Write::Confirm { gang, .. }, Outcome::Done) => {
                self.grown.retain(|other, read| other != gang || !*read)
            }
            (_, Outcome::Done)
            | (Write::Bind(_), Outcome::Unknown)
            | (Write::Settle { .. }, Outcome::Refused) => {}
            _ => self.pauses.extend(pace_of(write)),
        }
    }

    fn is_ready(&self, pod: &PodRef) -> bool {
        !self.pauses.contains(&Timer::Retry(pod.uid.clone())) && !self.parked.contains(&pod.uid)
    }

    fn wants(&self) -> Vec<Want> {
        let gang = |want: &Want| self.cache.pods[&want.pods[0].uid].pod.gang();
        let mut wants = self.cache.wants();
        wants.retain(|want| {
            want.starving || gang(want).is_some_and(|gang| !self.grown.contains_key(gang))
        });
        wants.retain(|want| want.pods.iter().all(|pod| self.is_ready(pod)));
        // Single members of one shape are interchangeable, so the first stands for the rest.
        let kind = |want: &Want| {
            (gang(want), want.pods.len(), &self.cache.pods[&want.pods[0].uid].pod.role)
        };
        wants.dedup_by(|a, b| kind(a) == kind(b));
        if self.has(Defect::BindsOneByOne) {
            wants.iter_mut().for_each(|want| want.pods.truncate(1));
        }
        wants
    }

    /// Every way to move a claim away from a stuck pod.
    fn reclaims(&self) -> Vec<Vec<Action>> {
        let mut found = Vec::new();
        for claim in self.cache.gangs().iter().flat_map(|gang| gang.claims()) {
            let pods: Vec<PodRef> = claim.iter().map(|known| known.pod.reference()).collect();
            if self.cache.may_move(&pods) {
                let unclaim = Action::Unclaim { pods: pods.clone() };
                let cache = self.cache.after(&unclaim);
                let claims = cache.claims(&pods, &[], usize::MAX).into_iter();
                let allowed = claims.filter(|claim| cache.breaches(claim, true).is_empty());
                found.extend(allowed.map(|claim| vec![unclaim.clone(), claim]));
            }
        }
        found
    }

    /// Every bind, claim and hold that is allowed now.
    fn moves(&self) -> Vec<Action> {
        let cache = &self.cache;
        let allowed = |action: &Action| {
            cache.breaches(action, true).iter().all(|b| self.waived().contains(&b.clause))
        };
        let mut moves = Vec::new();
        for claim in cache.gangs().iter().flat_map(|gang| gang.claims()) {
            let pods: Vec<PodRef> = claim.iter().map(|known| known.pod.reference()).collect();
            if pods.iter().all(|pod| self.is_ready(pod)) {
                moves.extend(cache.binds(&pods, usize::MAX).into_iter().filter(allowed));
            }
        }
        let holds = !self.has(Defect::NoHoldForWaiting) && !self.has(Defect::StarvingOnly);
        let mut line = Vec::new();
        for want in self.wants() {
            let before = moves.len();
            moves.extend(cache.binds(&want.pods, usize::MAX).into_iter().filter(allowed));
            if moves.len() == before && (want.starving || self.has(Defect::AnyPendingPodReclaims)) {
                let claims = cache.claims(&want.pods, self.waived(), usize::MAX).into_iter();
                moves.extend(claims.filter(|claim| self.would_make(claim) && allowed(claim)));
            }
            if moves.len() == before && want.starving && holds {
                line.push(want);
            }
        }
        if moves.is_empty() {
            let seatings = line.iter().flat_map(|want| {
                cache.placements(&want.pods, cache.lasting_load(&want.pods), usize::MAX)
            });
            moves.extend(seatings.map(|places| Action::Hold { places }).filter(allowed));
        }
        moves
    }

    fn would_make(&self, claim: &Action) -> bool {
        let Action::Claim { victims, displaced, .. } = claim else { return true };
        match self.defect {
            Some(Defect::NeverEvicts) => victims.is_empty(),
            Some(Defect::KeepsStrandedGangs) => victims
                .iter()
                .all(|it| self.cache.gang_of(&it.pod).is_none_or(|it| !it.is_degraded())),
            Some(Defect::RoomNotHeld) => !victims.is_empty(),
            // Without the order, claimants would only displace each other.
            Some(Defect::StarvingOnly) => displaced.is_empty(),
            Some(Defect::AnyPendingPodReclaims) => displaced.is_empty() && !victims.is_empty(),
            _ => true,
        }
    }

    /// Takes the actions and the chores that follow from them.
    fn after(&self, mut actions: Vec<Action>) -> (Self, Vec<Action>) {
        let mut next = self.clone();
        actions.iter().for_each(|action| next.cache.apply(action));
        self.defect.into_iter().for_each(|defect| next.erode(defect));
        actions.extend(next.do_chores());
        (next, actions)
    }
}

impl Subject for Machines {
    fn handle(&mut self, event: &Event) {
        if let Event::Fired { timer } = event {
            self.timers.remove(timer);
            self.pauses.remove(timer);
            if let Timer::Grace(gang) = timer {
                self.overdue.insert(gang.clone());
            }
        }
        let running = |id: &&GangId| {
            self.cache.pods_of(id).any(|known| known.pod.node.is_some() || known.binding.is_some())
        };
        let sizes: Vec<_> = self
            .cache
            .groups
            .keys()
            .filter(running)
            .map(|id| (id.clone(), self.declared(id)))
            .collect();
        let distorted =
            self.defect.map_or_else(|| Some(event.clone()), |defect| self.distort(defect, event));
        distorted.iter().for_each(|event| self.cache.handle(event));
        if let Event::Answered { write, outcome } = event {
            self.note_answer(write, *outcome);
        }
        for (gang, size) in sizes {
            let min = self.cache.groups.get(&gang).map_or(0, |group| group.min as usize);
            if self.declared(&gang) > size.max(min) {
                self.grown.insert(gang, false);
            }
        }
        self.defect.into_iter().for_each(|defect| self.erode(defect));
        self.tidy();
    }

    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        if !self.cache.is_listed() {
            return Vec::new();
        }
        let chores = self.after(Vec::new());
        match chores.1.is_empty() {
            true => {
                let moves = self.moves().into_iter().map(|action| vec![action]);
                moves.chain(self.reclaims()).map(|actions| self.after(actions)).collect()
            }
            false => vec![chores],
        }
    }

    fn ledger(&self) -> Option<Ledger> {
        let mut judge = Judge::new(BTreeSet::new());
        judge.cache = self.cache.clone();
        Some(judge.recount())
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
