//! What makes a gang start.
//!
//! Waiting gangs are tried in order of standing. [`CycleContext::try_members`] is the decision: members are
//! bound if quota and free room take them all; else a minimum claims room, evicting if it may; else
//! room is held for it, if it is at the head of the line.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{Place, Pod};

use super::CycleContext;
use crate::engine::cache::{EquivalenceClass, Horizon, Member, MemberSet, WakeUp};
use crate::engine::placement::{KeepOff, Room};
use crate::engine::preemption::{self, Accounting, Contender, Hold, Pass};
use crate::engine::queue::{Lane, Rank, Ranking, Round, Units};

/// How a contender fared.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    /// It is bound, or has claimed room.
    GotRoom,
    /// It has to wait, and so have all that are like it.
    Waits,
    /// Other pods' anti-affinity selects it, and may not select its like.
    Repelled,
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
    pass: &mut Pass,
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
    hold.against(accounting, pass, &contender.rank).is_empty().then_some(places)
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
            return Attempt::Waits;
        };
        // Nobody is evicted for more than a minimum.
        let purpose = if rest.is_empty() { purpose } else { Purpose::OneMore };
        pods.extend(rest);
        let members = cache.confine(MemberSet::new(&rank.gang, pods), rank.pool);
        let contender = self.accounting.contender(&mut pass.standings, rank, members);
        if let Some(places) = free_room(&mut self.accounting, self.hold, pass, &contender) {
            let places = self.free_room_at_home(pass, &contender).unwrap_or(places);
            self.bind(places, WakeUp::Changed);
            return Attempt::GotRoom;
        }
        let cache = self.accounting.cache();
        if purpose == Purpose::Minimum
            && !cache.run_is_ending(cache.gang(&rank.gang))
            && !self.needs_no_victims_elsewhere(pass, &contender)
        {
            if let Some(claim) =
                preemption::claim(&mut self.accounting, self.hold, pass, &contender)
            {
                self.make_claim(claim);
                return Attempt::GotRoom;
            }
            if let Some(places) = self.hold.find_for(&mut self.accounting, &contender) {
                self.set_hold(places);
            }
        }
        let filters = Horizon::BOTH.map(|horizon| self.accounting.filters(horizon));
        let is_repelled = |pod: &Arc<Pod>| filters.iter().any(|it| it.repels_pod(pod));
        if contender.members.pods.iter().any(is_repelled) {
            Attempt::Repelled
        } else {
            Attempt::Waits
        }
    }

    /// One pass over the first contender of each lane. Whatever starts wakes the engine for another,
    /// since it can change what the others may do.
    pub(super) fn start_waiting(&mut self) {
        self.accounting.catch_up();
        let mut pass = self.pass();
        let mut queue = ActiveQueue::of(&mut self.accounting.ranking(&mut pass.standings));
        while let Some((rank, lane)) = queue.pop(&mut self.accounting.ranking(&mut pass.standings))
        {
            let attempt = self.try_contender(&mut pass, &rank);
            if attempt == Attempt::GotRoom {
                pass.note_decision();
            }
            let mut ranking = self.accounting.ranking(&mut pass.standings);
            for id in ranking.take_changed() {
                for (rank, lane) in ranking.contenders(&id) {
                    queue.push(&mut ranking, rank, lane);
                }
            }
            if attempt != Attempt::Waits {
                queue.push_next(&mut ranking, &rank, &lane);
            }
        }
    }

    fn try_contender(&mut self, pass: &mut Pass, rank: &Rank) -> Attempt {
        if let Some(class) = rank.class {
            let purpose = if rank.surplus { Purpose::OneMore } else { Purpose::Minimum };
            return self.try_one_of(pass, rank, class, purpose);
        }
        let cache = self.accounting.cache();
        let attempt = match cache.missing_members(cache.gang(&rank.gang)) {
            Some(pods) => self.try_members(pass, rank, pods, Purpose::Minimum),
            None => Attempt::Waits,
        };
        let gang = self.accounting.cache().gang(&rank.gang);
        if attempt != Attempt::GotRoom && gang.is_degraded() {
            for class in gang.replacements() {
                if self.try_one_of(pass, rank, class, Purpose::OneMore) == Attempt::GotRoom {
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
        let mut tried = Tried::default();
        while let Some(pod) = tried.next(&self.accounting, rank, class) {
            match self.try_members(pass, rank, vec![pod.clone()], purpose) {
                Attempt::GotRoom => return Attempt::GotRoom,
                Attempt::Waits => _ = tried.waiting.insert(EquivalenceClass::of(&pod)),
                Attempt::Repelled => tried.repelled.push(pod),
            }
        }
        if tried.repelled.is_empty() { Attempt::Waits } else { Attempt::Repelled }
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

/// The contenders that are still to be tried in one pass, like kube-scheduler's active queue.
struct ActiveQueue {
    order: BTreeMap<(Round, Rank), Arc<Lane>>,
    /// Within one queue the ranks are order enough, and standings wait for an eviction.
    has_several_queues: bool,
}

impl ActiveQueue {
    fn of(ranking: &mut Ranking) -> Self {
        let leaves = || ranking.lane_heads().map(|(_, lane)| lane.leaf);
        let has_several_queues = leaves().min() != leaves().max();
        let mut queue = Self { order: BTreeMap::new(), has_several_queues };
        // The heads stand for all that has changed so far.
        ranking.take_changed();
        for (rank, lane) in ranking.lane_heads() {
            queue.push(ranking, rank, lane);
        }
        queue
    }

    fn standing(&self, ranking: &mut Ranking, rank: &Rank, lane: &Lane) -> Round {
        if !self.has_several_queues {
            return Round::Spare;
        }
        let cache = ranking.quota().cache();
        ranking.standing(&Units::one(cache, rank, cache.gang(&rank.gang), lane.leaf))
    }

    fn push(&mut self, ranking: &mut Ranking, rank: &Rank, lane: &Arc<Lane>) {
        self.order.insert((self.standing(ranking, rank, lane), rank.clone()), lane.clone());
    }

    fn push_next(&mut self, ranking: &mut Ranking, rank: &Rank, lane: &Arc<Lane>) {
        if let Some(next) = ranking.next_in_lane(rank, lane) {
            self.push(ranking, next, lane);
        }
    }

    /// The best contender. An earlier start of this pass may have evicted one, or spent its budget.
    fn pop(&mut self, ranking: &mut Ranking) -> Option<(Rank, Arc<Lane>)> {
        loop {
            let ((standing, rank), lane) = self.order.pop_first()?;
            if !ranking.contenders(&rank.gang).iter().any(|(other, _)| *other == rank) {
                self.push_next(ranking, &rank, &lane);
            } else if self.standing(ranking, &rank, &lane) > standing {
                self.push(ranking, &rank, &lane);
            } else {
                return Some((rank, lane));
            }
        }
    }
}
