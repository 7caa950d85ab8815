//! What makes a gang start.
//!
//! [`CycleContext::try_members`] is the decision: members are
//! bound if quota and free room take them all; else a minimum claims room, evicting if it may; else
//! room is held for it, if it is at the head of the line.

use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{Place, Pod};

use super::CycleContext;
use crate::engine::cache::{EquivalenceClass, Horizon, Member, MemberSet, WakeUp};
use crate::engine::placement::{KeepOff, Room};
use crate::engine::preemption::{self, Accounting, Contender, Hold, NoClaim, NoHold, Pass};
use crate::engine::queue::Rank;

/// How a contender fared.
pub(super) enum Attempt {
    /// It is bound, or has claimed room.
    GotRoom,
    /// It has to wait, and so have all that are like it.
    Waits(Option<Setback>),
    /// Other pods' anti-affinity selects it, and may not select its like.
    Repelled,
    /// Its search for victims goes on in a later poll.
    PutOff,
}

/// How the only members with which a contender could start have fared.
pub(super) struct Setback {
    /// They, if all that they lack is nodes.
    pub unplaceable: Option<Vec<Arc<Pod>>>,
    pub no_hold: NoHold,
}

/// What some members would be to their gang.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// All that its minimum lacks, so they may claim and hold room.
    Minimum,
    /// A surplus member, or one replacement of several.
    OneMore,
}

/// Room that is free now, and that quota and the line leave to the contender.
pub(super) fn free_room(
    accounting: &mut Accounting,
    hold: &Hold,
    contender: &Contender,
) -> Option<Vec<Place>> {
    let members = &contender.members;
    let is_admitted = Horizon::BOTH.iter().all(|horizon| accounting.admits(contender, *horizon));
    if !is_admitted || !accounting.quota().spares_vacated(members) {
        return None;
    }
    let beside_hold =
        accounting.pack(members, Room::Free, KeepOff { hold: hold.places(), vacated: true });
    if beside_hold.is_some() || hold.places().is_empty() {
        return beside_hold;
    }
    let places = accounting.pack(members, Room::Free, KeepOff { hold: &[], vacated: true })?;
    hold.against(accounting, &contender.rank).is_empty().then_some(places)
}

impl CycleContext<'_> {
    fn try_members(
        &mut self,
        pass: &mut Pass,
        rank: &Rank,
        mut pods: Vec<Arc<Pod>>,
        purpose: Purpose,
    ) -> Attempt {
        let cache = self.accounting.cache();
        let Ok(rest) = cache.rest_of_subgroups(cache.gang(&rank.gang), &pods) else {
            return Attempt::Waits(None);
        };
        // Nobody is evicted for more than a minimum.
        let purpose = if rest.is_empty() { purpose } else { Purpose::OneMore };
        pods.extend(rest);
        let members = cache.confine(MemberSet::new(&rank.gang, pods), rank.pool);
        let contender = self.accounting.contender(&mut pass.lines, rank, members);
        self.accounting.take_repulsion();
        if let Some(places) = free_room(&mut self.accounting, self.hold, &contender) {
            let places = self.free_room_at_home(pass, &contender).unwrap_or(places);
            pass.note_start(&rank.gang, &places);
            self.bind(places, WakeUp::Changed);
            return Attempt::GotRoom;
        }
        let (cache, mut setback) = (self.accounting.cache(), None);
        if purpose == Purpose::Minimum
            && !cache.run_is_ending(cache.gang(&rank.gang))
            && !self.needs_no_victims_elsewhere(pass, &contender)
        {
            let claim =
                self.budget.search(&mut self.cycle.long_searches, &contender.members, |work| {
                    preemption::claim(&mut self.accounting, self.hold, pass, &contender, work)
                });
            let no_claim = match claim {
                Ok(claim) => {
                    pass.note_start(&rank.gang, &claim.places);
                    self.make_claim(claim);
                    return Attempt::GotRoom;
                }
                Err(no_claim) => no_claim,
            };
            let found = self.hold.find_for(&mut self.accounting, &contender);
            let no_hold = found.map(|places| self.set_hold(places)).err().unwrap_or(NoHold::Behind);
            if no_claim == NoClaim::TooHard {
                return Attempt::PutOff;
            }
            let unplaceable = (no_claim == NoClaim::Nodes).then(|| contender.members.pods.clone());
            setback = Some(Setback { unplaceable, no_hold });
        }
        let was_repelled = self.accounting.take_repulsion();
        let filters = Horizon::BOTH.map(|horizon| self.accounting.filters(horizon));
        let is_repelled = |pod: &Arc<Pod>| filters.iter().any(|it| it.repels_pod(pod));
        if was_repelled && contender.members.pods.iter().any(is_repelled) {
            Attempt::Repelled
        } else {
            Attempt::Waits(setback)
        }
    }

    pub(super) fn try_contender(&mut self, pass: &mut Pass, rank: &Rank) -> Attempt {
        if let Some(class) = rank.class {
            let purpose = if rank.surplus { Purpose::OneMore } else { Purpose::Minimum };
            return self.try_one_of(pass, rank, class, purpose);
        }
        let cache = self.accounting.cache();
        let attempt = match cache.missing_members(cache.gang(&rank.gang)) {
            Some(pods) => self.try_members(pass, rank, pods, Purpose::Minimum),
            None => Attempt::Waits(None),
        };
        let gang = self.accounting.cache().gang(&rank.gang);
        if matches!(attempt, Attempt::Waits(_) | Attempt::Repelled) && gang.is_degraded() {
            for class in gang.replacements() {
                if let Attempt::GotRoom = self.try_one_of(pass, rank, class, Purpose::OneMore) {
                    return Attempt::GotRoom;
                }
            }
        }
        attempt
    }

    /// Tries single members of a class: one of each equivalence class, and further ones only if they
    /// are repelled otherwise.
    fn try_one_of(
        &mut self,
        pass: &mut Pass,
        rank: &Rank,
        class: usize,
        purpose: Purpose,
    ) -> Attempt {
        let (mut tried, mut setback) = (Tried::default(), None);
        while let Some(pod) = tried.next(&self.accounting, rank, class) {
            match self.try_members(pass, rank, vec![pod.clone()], purpose) {
                attempt @ (Attempt::GotRoom | Attempt::PutOff) => return attempt,
                Attempt::Waits(own) => {
                    setback = own.filter(|_| tried.waiting.is_empty());
                    tried.waiting.insert(EquivalenceClass::of(&pod));
                }
                Attempt::Repelled => tried.repelled.push(pod),
            }
        }
        if tried.repelled.is_empty() { Attempt::Waits(setback) } else { Attempt::Repelled }
    }
}

/// The single members of a class that have been tried.
#[derive(Default)]
struct Tried {
    last: Option<Member>,
    waiting: foldhash::HashSet<EquivalenceClass>,
    repelled: Vec<Arc<Pod>>,
}

impl Tried {
    /// The next member that could fare otherwise.
    fn next(&mut self, accounting: &Accounting, rank: &Rank, class: usize) -> Option<Arc<Pod>> {
        let (cache, filters) = (accounting.cache(), Horizon::BOTH.map(|it| accounting.filters(it)));
        let gang = cache.gang(&rank.gang);
        if self.waiting.len() >= gang.classes[class].equivalence_classes.len() {
            return None;
        }
        let is_new = |pod: &&Arc<Pod>| {
            let own = EquivalenceClass::of(pod);
            let is_alike = |old: &Arc<Pod>| {
                EquivalenceClass::of(old) == own
                    && filters.iter().all(|it| it.repels_alike(old, pod))
            };
            !self.waiting.contains(&own) && !self.repelled.iter().any(is_alike)
        };
        let after = self.last.as_ref().map_or(Bound::Unbounded, Bound::Excluded);
        let pod = cache.ready(gang, class, after).find(is_new)?.clone();
        self.last = Some(Member::of(&pod));
        Some(pod)
    }
}
