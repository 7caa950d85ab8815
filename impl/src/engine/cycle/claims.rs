//! Seeing claims through: each is bound once its room is free, or else moved or given up.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{Action, Place, Pod, Uid};

use super::CycleContext;
use super::awaited_nodes::AwaitedNodes;
use super::start::free_room;
use crate::engine::cache::{Horizon, MemberSet, PodInfo, WakeUp};
use crate::engine::placement::{KeepOff, Room};
use crate::engine::preemption::{self, Claim, Pass};
use crate::engine::queue::Rank;

/// Where a claimant goes whose own room is not free.
enum Elsewhere {
    Free(Vec<Place>),
    Claimed(Claim),
}

impl CycleContext<'_> {
    /// The cluster is the only store: claims survive a restart as the pods' nominated nodes.
    pub(super) fn restore_claims(&mut self) {
        let (quota, mut pass) = (self.accounting.quota(), self.pass());
        let contenders = quota.cache().waiting().iter().flat_map(|id| quota.contenders(id));
        for rank in contenders.filter(|rank| !rank.surplus).collect::<BTreeSet<Rank>>() {
            let cache = self.accounting.cache();
            let gang = cache.gang(&rank.gang);
            let units: Vec<Vec<Arc<Pod>>> = match rank.class {
                Some(class) => cache
                    .ready(gang, class, Bound::Unbounded)
                    .map(|pod| vec![pod.clone()])
                    .collect(),
                None => {
                    let minimum = cache.missing_members(gang).into_iter();
                    minimum.filter(|pods| cache.splits_no_subgroup(gang, pods)).collect()
                }
            };
            for pods in units {
                self.restore_claim(&mut pass, &rank, MemberSet::new(&rank.gang, pods));
            }
        }
    }

    fn restore_claim(&mut self, pass: &mut Pass, rank: &Rank, members: MemberSet) {
        let nominated =
            |pod: &Arc<Pod>| Some(Place { pod: pod.reference(), node: pod.nominated.clone()? });
        let Some(places) = members.pods.iter().map(nominated).collect::<Option<Vec<_>>>() else {
            return;
        };
        let cache = self.accounting.cache();
        let members = cache.confine(members, cache.pool_at(&places));
        if members.pool.is_some() && members.pool_id() != rank.pool {
            return;
        }
        let contender = self.accounting.contender(&mut pass.lines, rank, members);
        if self.accounting.admits(&contender, Horizon::Later)
            && self.accounting.fits_at(&places, Room::Freeing, KeepOff::NOTHING)
        {
            self.make_claim(Claim { places, ..Claim::default() });
            pass.start_over();
        }
    }

    /// Gives up the claims that are of no use, the worst first.
    pub(super) fn review_claims(&mut self) {
        for (rank, places) in preemption::claims(self.accounting.cache()).into_iter().rev() {
            let given_up = self.accounting.transaction(|transaction| {
                transaction.remove(uids(&places));
                let members = transaction.cache().members_at(&places);
                let stands =
                    members.is_some_and(|it| preemption::claim_stands(transaction, &it, &places));
                (!stands).then(|| unclaim(&places))
            });
            if let Some(action) = given_up {
                self.cycle.requeue.note_anything();
                self.cycle.gangs_to_follow_up.insert(rank.gang);
                self.cycle.outbox.push(action);
            }
        }
    }

    /// Binds the claimants whose room is free, or who find free room elsewhere, the best first.
    pub(super) fn bind_claimants(&mut self) {
        let (cache, mut pass) = (self.accounting.cache(), self.pass());
        let known = self.cycle.awaited_nodes.take().filter(|_| cache.nodes().stuck_pods() == 0);
        if cache.claimants().is_empty() {
            return;
        }
        let has_stuck_pods = cache.nodes().stuck_pods() > 0;
        let mut awaited = known.unwrap_or_else(|| AwaitedNodes::new(preemption::claims(cache)));
        let (mut due, mut has_moved) = (std::mem::take(&mut awaited.due), false);
        while let Some(at) = due.pop_first() {
            let (cache, (rank, places)) = (self.accounting.cache(), &awaited.claims[at]);
            // A claim that moved may have displaced this one.
            let has = |holds: fn(&PodInfo) -> bool| {
                uids(places).all(|uid| cache.pods().get(uid).is_some_and(holds))
            };
            let members = cache.members_at(places).filter(|_| has(|info| info.claim().is_some()));
            let Some(members) = members else { continue };
            if !has(|info| !info.is_backing_off()) {
                awaited.due.insert(at);
            } else if !has_stuck_pods
                && preemption::awaits_its_nodes(&mut self.accounting, &members, places)
            {
                continue;
            } else if preemption::is_free(&self.accounting, &members, places) {
                // It takes the room that it was counted in, which undoes no other claim.
                self.bind(places.clone(), WakeUp::RoomFreed);
            } else if !self.go_elsewhere(&mut pass, rank, members, places) {
                awaited.due.insert(at);
            } else if !std::mem::replace(&mut has_moved, true) {
                due.extend(at + 1..awaited.claims.len());
            }
        }
        *self.cycle.awaited_nodes = Some(awaited).filter(|_| !has_stuck_pods);
    }

    /// Says whether a claimant whose own room is not free has found other.
    fn go_elsewhere(
        &mut self,
        pass: &mut Pass,
        rank: &Rank,
        members: MemberSet,
        places: &[Place],
    ) -> bool {
        let has_stuck_pods = self.accounting.cache().nodes().stuck_pods() > 0;
        if places.len() == 1 && !has_stuck_pods && !self.accounting.could_take(&members.size) {
            return false;
        }
        // Its charge is fixed, so it looks for other room only in the pool that it has claimed.
        let rank = rank.clone().in_pool(members.pool_id());
        match self.look_elsewhere(pass, &rank, members, places) {
            Some(Elsewhere::Free(free)) => self.bind(free, WakeUp::Changed),
            Some(Elsewhere::Claimed(claim)) => self.move_claim(places, claim),
            None => return false,
        }
        self.cycle.requeue.note_anything();
        true
    }

    /// Drops a claim if there is free room instead, or if it waits for a stuck pod and other room
    /// can be claimed. A claim moves once for each stuck pod in the cluster; otherwise victims that
    /// are all slow would be evicted in turn.
    fn look_elsewhere(
        &mut self,
        pass: &mut Pass,
        rank: &Rank,
        members: MemberSet,
        places: &[Place],
    ) -> Option<Elsewhere> {
        self.accounting.transaction(|transaction| {
            transaction.remove(uids(places));
            pass.start_over();
            let contender = transaction.contender(&mut pass.lines, rank, members);
            if let Some(free) = free_room(transaction, self.hold, &contender) {
                return Some(Elsewhere::Free(free));
            }
            let cache = transaction.cache();
            let may_move =
                uids(places).all(|uid| cache.pod(uid).claim_moves < cache.nodes().stuck_pods());
            if !may_move
                || !preemption::waits_for_stuck_pod(transaction, &contender.members, places)
            {
                return None;
            }
            let claim =
                self.budget.search(&mut self.cycle.long_searches, &contender.members, |work| {
                    preemption::claim(transaction, self.hold, pass, &contender, work)
                });
            claim.ok().map(Elsewhere::Claimed)
        })
    }

    fn move_claim(&mut self, from: &[Place], to: Claim) {
        self.cycle.outbox.push(unclaim(from));
        self.make_claim(to);
        let count = |info: &mut PodInfo| info.claim_moves += 1;
        self.update(|update| update.edit_members(uids(from).map(|uid| (uid, count))));
    }

    /// Gives up the room of the head of the line, if that is of no use.
    pub(super) fn review_hold(&mut self) {
        if !self.hold.places().is_empty() && !self.hold.stands(&mut self.accounting) {
            self.set_hold(Vec::new());
        }
    }

    pub(super) fn set_hold(&mut self, places: Vec<Place>) {
        if !self.hold.places().is_empty() {
            self.cycle.wake_up.raise(WakeUp::Changed);
        }
        self.hold.set(places.clone());
        self.cycle.outbox.push(Action::Hold { places });
    }
}

fn uids(places: &[Place]) -> impl Iterator<Item = &Uid> {
    places.iter().map(|place| &place.pod.uid)
}

fn unclaim(places: &[Place]) -> Action {
    Action::Unclaim { pods: places.iter().map(|place| place.pod.clone()).collect() }
}
