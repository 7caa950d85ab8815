//! Starting what waits, in order of standing.

use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::{Action, GangId, NodeName, Place, Pod};

use super::Engine;
use super::entry::{Entry, Grant, Horizon};
use super::gang::Class;
use super::pack::{Party, Room, interchangeable};
use super::standing::{Rank, Walk};

/// The contenders of one pass, and their standings once somebody has asked.
struct Line {
    ranks: Vec<Rank>,
    walk: Option<Walk>,
}

impl Engine {
    /// One pass over the waiting gangs. Whatever starts stirs the engine for another, since it can
    /// change what the others may do.
    pub(super) fn start_waiting(&mut self) {
        let mut stuck = BTreeSet::new();
        'standings: loop {
            let mut ranks: Vec<Rank> =
                self.waiting.iter().flat_map(|id| self.contenders(id)).collect();
            ranks.retain(|rank| !stuck.contains(rank));
            ranks.sort();
            let mut line = Line { ranks, walk: None };
            let mut order: Vec<usize> = (0..line.ranks.len()).collect();
            // Within one queue the ranks are order enough, and standings wait for an eviction.
            let queue = |at: &usize| self.gangs[&line.ranks[*at].gang].queue();
            let several_queues = order.iter().any(|at| queue(at) != queue(&0));
            if several_queues {
                let walk = line.walk.insert(self.walk(&line.ranks, None));
                order.sort_by_key(|at| walk.standings[*at]);
            }
            for at in order {
                while self.try_start(&mut line, at) {
                    line.walk = None;
                    if several_queues {
                        continue 'standings;
                    }
                }
                stuck.insert(line.ranks[at].clone());
            }
            return;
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
        let gang = &self.gangs[id];
        class
            .pending
            .iter()
            .map(|member| &self.pods[&member.uid])
            .filter(|entry| gang.may_place(entry) && !entry.resting)
    }

    /// The members that would bring a starving gang to its minimum, once they are all there.
    pub(super) fn missing_members(&self, id: &GangId) -> Option<Vec<Arc<Pod>>> {
        let gang = &self.gangs[id];
        gang.complete(Class::placed, &gang.counts(|class| class.pending.len()))?;
        let counts =
            gang.complete(Class::placed, &gang.counts(|class| self.ready(id, class).count()))?;
        let members = gang
            .classes
            .iter()
            .zip(counts)
            .flat_map(|(class, count)| self.ready(id, class).take(count));
        Some(members.map(|entry| entry.pod.clone()).collect())
            .filter(|pods: &Vec<_>| !pods.is_empty())
    }

    fn try_start(&mut self, line: &mut Line, at: usize) -> bool {
        let rank = line.ranks[at].clone();
        // An earlier contender of this pass may have evicted the gang.
        if !self.contenders(&rank.gang).contains(&rank) {
            return false;
        }
        let Some(class) = rank.class else {
            return self
                .missing_members(&rank.gang)
                .is_some_and(|pods| self.try_party(line, at, pods));
        };
        let mut tried: Vec<Arc<Pod>> = Vec::new();
        loop {
            let like = |pod: &Pod, old: &Pod| {
                old.uid == pod.uid
                    || interchangeable(old, pod) && old.never_evicts == pod.never_evicts
            };
            let mut ready = self.ready(&rank.gang, &self.gangs[&rank.gang].classes[class]);
            let next = ready
                .find(|entry| !tried.iter().any(|old| like(&entry.pod, old)))
                .map(|entry| entry.pod.clone());
            drop(ready);
            let Some(pod) = next else { return false };
            if self.try_party(line, at, vec![pod.clone()]) {
                return true;
            }
            tried.push(pod);
        }
    }

    fn try_party(&mut self, line: &mut Line, at: usize, pods: Vec<Arc<Pod>>) -> bool {
        let (rank, mut party) = (line.ranks[at].clone(), Party::new(pods, false));
        if self.try_bind(&rank, &mut party) {
            return true;
        }
        let Some(leaf) = self.open_leaf(&rank.gang).filter(|_| !rank.surplus) else { return false };
        let gang = &self.gangs[&rank.gang];
        let running =
            gang.classes.iter().filter(|_| !gang.is_solo()).flat_map(|class| &class.bound);
        let evicts = !running
            .map(|member| &self.pods[&member.uid].pod)
            .chain(&party.pods)
            .any(|pod| pod.never_evicts);
        let walk = line.walk.get_or_insert_with(|| self.walk(&line.ranks, None));
        let prey = self.prey(&walk.spans, walk.standings[at], &rank, leaf, evicts);

        // Whether it may pass the head of the line takes a walk, so that is asked only if it helps.
        party.yields = false;
        let hopeful = !prey.is_empty() || self.pack(&party, Room::Freeing).is_some();
        party.yields = hopeful && self.yields_to_hold(&rank);
        if hopeful && self.claim(&rank, &party, &prey) {
            return true;
        }
        self.try_hold(&rank, &party);
        false
    }

    /// Binds a party in room that is free.
    pub(super) fn try_bind(&mut self, rank: &Rank, party: &mut Party) -> bool {
        if !Horizon::BOTH.iter().all(|horizon| self.quota_admits(&rank.gang, &party.size, *horizon))
        {
            return false;
        }
        party.yields = true;
        let mut places = self.pack(party, Room::Free);
        if places.is_none() && !self.hold.is_empty() {
            party.yields = false;
            places = self.pack(party, Room::Free).filter(|_| !self.yields_to_hold(rank));
        }
        places.map(|places| self.bind(places)).is_some()
    }

    pub(super) fn bind(&mut self, places: Vec<Place>) {
        self.grant(&places, Grant::Assumed);
        self.outbox.push(Action::Bind { places });
    }

    /// Gives members of one gang their room, for good.
    pub(super) fn grant(&mut self, places: &[Place], grant: fn(NodeName) -> Grant) {
        places.iter().for_each(|place| {
            self.edit(&place.pod.uid, |entry| entry.grant = grant(place.node.clone()))
        });
        if self.hold.iter().any(|held| {
            self.pods.get(&held.pod.uid).is_some_and(|entry| entry.grant != Grant::None)
        }) {
            self.hold.clear();
        }
        self.gang_chores.extend(self.pods[&places[0].pod.uid].pod.gang().cloned());
        self.stirred = true;
    }
}
