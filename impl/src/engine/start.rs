//! Starting what waits, in order of standing.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{Action, GangId, NodeName, Place, Pod};

use super::entry::{Entry, Grant, Horizon};
use super::gang::{Class, Member};
use super::pack::{Party, Room};
use super::rank::{Rank, Run};
use super::register::Lane;
use super::sort::Sort;
use super::standing::Standings;
use super::walk::Round;
use super::{Engine, Stir};

/// How a contender fared.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    Started,
    /// So are all that are like it.
    Stuck,
    /// Other pods' anti-affinity selects it, and may not select its like.
    Repelled,
}

/// What a party would be to its gang.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Aim {
    /// All that its minimum lacks, so it may claim and hold room.
    Minimum,
    /// A surplus member, or one replacement of several.
    OneMore,
}

impl Aim {
    fn of(rank: &Rank) -> Self {
        if rank.surplus { Self::OneMore } else { Self::Minimum }
    }
}

/// The contenders that are still to be tried in one pass.
#[derive(Default)]
struct Line {
    order: BTreeMap<(Round, Rank), Arc<Lane>>,
    standings: Standings,
    /// Within one queue the ranks are order enough, and standings wait for an eviction.
    several_queues: bool,
}

impl Line {
    fn standing(&mut self, engine: &Engine, rank: &Rank, lane: &Lane) -> Round {
        let run = || Run::next(rank, &engine.gangs[&rank.gang], lane.leaf);
        if self.several_queues { self.standings.of(engine, &run()) } else { Round::Spare }
    }

    fn join(&mut self, engine: &Engine, rank: &Rank, lane: &Arc<Lane>) {
        let standing = self.standing(engine, rank, lane);
        self.order.insert((standing, rank.clone()), lane.clone());
    }
}

impl Engine {
    /// One pass over the first contender of each lane. Whatever starts stirs the engine for
    /// another, since it can change what the others may do.
    pub(super) fn start_waiting(&mut self) {
        let mut line = Line::default();
        self.nodes.refresh();
        self.refresh(&mut line.standings);
        let leaves = || self.register.index.heads().map(|(_, lane)| lane.leaf);
        line.several_queues = leaves().min() != leaves().max();
        self.register.index.heads().for_each(|(rank, lane)| line.join(self, rank, lane));

        while let Some(((standing, rank), lane)) = line.order.pop_first() {
            // An earlier start of this pass may have evicted the gang, or spent its budget.
            let contends = self.register.index.contenders(&rank.gang).iter().any(|it| it.0 == rank);
            if contends && line.standing(self, &rank, &lane) > standing {
                line.join(self, &rank, &lane);
                continue;
            }
            let attempt = contends.then(|| self.try_start(&mut line.standings, &rank));
            let changed = self.refresh(&mut line.standings);
            let register = &self.register.index;
            for (rank, lane) in changed.iter().flat_map(|id| register.contenders(id)) {
                line.join(self, rank, lane);
            }
            let next = register.behind(&rank, &lane).filter(|_| attempt != Some(Attempt::Stuck));
            next.into_iter().for_each(|next| line.join(self, next, &lane));
        }
    }

    /// What a gang could start next: its minimum, or one more member of some class.
    pub(super) fn contenders(&self, id: &GangId) -> Vec<Rank> {
        let gang = &self.gangs[id];
        let busy = !gang.is_solo() && self.claimants.contains(id);
        if busy || self.open_leaf(id).is_none() {
            Vec::new()
        } else if !gang.is_whole() {
            vec![Rank::of(id, gang, None)]
        } else if gang.grown || gang.confirming {
            Vec::new()
        } else {
            let classes =
                (0..gang.classes.len()).filter(|at| !gang.classes[*at].pending.is_empty());
            classes.map(|class| Rank::of(id, gang, Some(class))).collect()
        }
    }

    /// The pending members of a class that may be placed, in order of rank.
    pub(super) fn ready<'a>(
        &'a self,
        id: &GangId,
        class: &'a Class,
    ) -> impl Iterator<Item = &'a Entry> + use<'a> {
        self.ready_after(id, class, Bound::Unbounded)
    }

    fn ready_after<'a>(
        &'a self,
        id: &GangId,
        class: &'a Class,
        after: Bound<&Member>,
    ) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let gang = &self.gangs[id];
        class
            .pending
            .range((after, Bound::Unbounded))
            .map(|member| &self.pods[&member.uid])
            .filter(|entry| gang.may_place(entry) && !entry.resting)
    }

    /// The members that would bring a starving gang to its minimum, once they are all there; or the
    /// replacements that a degraded one has.
    pub(super) fn missing_members(&self, id: &GangId) -> Option<Vec<Arc<Pod>>> {
        let gang = &self.gangs[id];
        self.members_lacking(id, |entry| gang.may_place(entry) && !entry.resting)
    }

    /// The same, among the pending members that `is_ready` picks.
    pub(super) fn members_lacking(
        &self,
        id: &GangId,
        is_ready: impl Fn(&Entry) -> bool,
    ) -> Option<Vec<Arc<Pod>>> {
        let gang = &self.gangs[id];
        gang.needs(&gang.counts(|class| class.pending.len()))?;
        let ready = |class: &Class| {
            let pending = class.pending.iter().map(|member| &self.pods[&member.uid]);
            pending.filter(|entry| is_ready(entry)).take(gang.min()).collect()
        };
        let ready: Vec<Vec<&Entry>> = gang.classes.iter().map(ready).collect();
        let counts = gang.needs(&Vec::from_iter(ready.iter().map(Vec::len)))?;
        let members = ready.iter().zip(counts).flat_map(|(ready, count)| &ready[..count]);
        Some(members.map(|entry| entry.pod.clone()).collect())
            .filter(|pods: &Vec<_>| !pods.is_empty())
    }

    fn try_start(&mut self, standings: &mut Standings, rank: &Rank) -> Attempt {
        if let Some(class) = rank.class {
            return self.try_member(standings, rank, class, Aim::of(rank));
        }
        let pods = self.missing_members(&rank.gang);
        let attempt =
            pods.map_or(Attempt::Stuck, |pods| self.try_party(standings, rank, pods, Aim::Minimum));
        let gang = &self.gangs[&rank.gang];
        if attempt == Attempt::Started || !gang.is_degraded() {
            return attempt;
        }
        let mut classes = gang.replacements().into_iter();
        let starts =
            |class| self.try_member(standings, rank, class, Aim::OneMore) == Attempt::Started;
        if classes.any(starts) { Attempt::Started } else { attempt }
    }

    /// One member of each sort is tried, and further ones only if they are repelled otherwise.
    fn try_member(
        &mut self,
        standings: &mut Standings,
        rank: &Rank,
        class: usize,
        aim: Aim,
    ) -> Attempt {
        let (mut stuck, mut repelled) = (foldhash::HashSet::default(), Vec::<Arc<Pod>>::new());
        let mut after = Bound::Unbounded;
        loop {
            let (members, filters) = (&self.gangs[&rank.gang].classes[class], &self.filters);
            let is_new = |pod: &&Arc<Pod>| {
                let like = |old: &Arc<Pod>| {
                    Sort::of(old) == Sort::of(pod)
                        && Horizon::BOTH.iter().all(|at| filters[*at].repels_alike(old, pod))
                };
                !stuck.contains(&Sort::of(pod)) && !repelled.iter().any(like)
            };
            let mut rest = self.ready_after(&rank.gang, members, after.as_ref()).map(|it| &it.pod);
            let next =
                (stuck.len() < members.sorts.len()).then(|| rest.find(is_new)).flatten().cloned();
            drop(rest);
            let Some(pod) = next else {
                return if repelled.is_empty() { Attempt::Stuck } else { Attempt::Repelled };
            };
            after = Bound::Excluded(Member::of(&pod));
            match self.try_party(standings, rank, vec![pod.clone()], aim) {
                Attempt::Started => return Attempt::Started,
                Attempt::Stuck => _ = stuck.insert(Sort::of(&pod)),
                Attempt::Repelled => repelled.push(pod),
            }
        }
    }

    fn try_party(
        &mut self,
        standings: &mut Standings,
        rank: &Rank,
        pods: Vec<Arc<Pod>>,
        aim: Aim,
    ) -> Attempt {
        let mut party = Party::new(pods, false);
        party.terms = self.terms(standings, rank, &party.size);
        if self.try_bind(standings, rank, &mut party) {
            return Attempt::Started;
        }
        if let Some(run) = self.next_run(rank).filter(|_| aim == Aim::Minimum) {
            if self.claim(standings, run, &mut party) {
                return Attempt::Started;
            }
            self.try_hold(rank, &party);
        }
        let repelled =
            |pod: &Arc<Pod>| Horizon::BOTH.iter().any(|at| self.filters[*at].repels_pod(pod));
        if party.pods.iter().any(repelled) { Attempt::Repelled } else { Attempt::Stuck }
    }

    /// The unit that a contender would add.
    pub(super) fn next_run(&self, rank: &Rank) -> Option<Run> {
        Some(Run::next(rank, &self.gangs[&rank.gang], self.open_leaf(&rank.gang)?))
    }

    /// Binds a party in room that is free.
    pub(super) fn try_bind(
        &mut self,
        standings: &mut Standings,
        rank: &Rank,
        party: &mut Party,
    ) -> bool {
        if !Horizon::BOTH.iter().all(|horizon| self.quota_admits(&rank.gang, party, *horizon)) {
            return false;
        }
        if !self.spares_quota(&rank.gang, &party.size) {
            return false;
        }
        party.spares = true;
        party.yields = true;
        let mut places = self.pack(party, Room::Free);
        if places.is_none() && !self.hold.is_empty() {
            party.yields = false;
            places = self.pack(party, Room::Free).filter(|_| !self.yields_to_hold(standings, rank));
        }
        places.map(|places| self.bind(places)).is_some()
    }

    pub(super) fn bind(&mut self, places: Vec<Place>) {
        self.grant(&places, Grant::Assumed);
        self.outbox.push(Action::Bind { places });
    }

    pub(super) fn set_grants(&mut self, places: &[Place], grant: fn(NodeName) -> Grant) {
        self.edit_members(places.iter().map(|place| {
            (&place.pod.uid, move |entry: &mut Entry| entry.grant = grant(place.node.clone()))
        }));
    }

    /// Gives members of one gang their room, for good.
    pub(super) fn grant(&mut self, places: &[Place], grant: fn(NodeName) -> Grant) {
        self.set_grants(places, grant);
        let gang = self.pods[&places[0].pod.uid].pod.gang();
        let mut held =
            self.hold.iter().filter_map(|place| self.pods.get(&place.pod.uid)).peekable();
        if held.peek().is_some_and(|first| first.pod.gang() == gang)
            && held.any(|entry| entry.grant != Grant::None)
        {
            self.hold.clear();
        }
        self.gang_chores.extend(gang.cloned());
        self.stir = Stir::Changed;
    }
}
