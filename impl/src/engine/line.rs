//! Who waits behind whom.
//!
//! Under each limit, the waiting gang of the best rank keeps the quota that it needs, so that a
//! stream of smaller gangs cannot starve it. What reservations leave of the cluster is one more such
//! limit.

use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{GangId, Pod, Resources};

use super::Engine;
use super::entry::{Entry, Horizon};
use super::pack::{Party, Room};
use super::queues::Promises;
use super::rank::Rank;
use super::sort::Sort;
use super::standing::Standings;
use super::tree::Tree;
use super::walk::Round;

/// What a party must leave to others beyond limits and reservations. It is settled before any victim
/// is chosen, and a claim that has been made is free of it.
#[derive(Clone, Debug, Default)]
pub(super) struct Terms {
    /// Its queue's fair share, if promises to running gangs could be in its way.
    pub share: Option<Resources>,
    pub allowances: Vec<Allowance>,
}

/// What is left of a limit once the gang at the head of its line has what it needs.
#[derive(Clone, Debug)]
pub(super) struct Allowance {
    /// The branch, or lastly the cluster.
    pub top: usize,
    pub head: GangId,
    left: Resources,
}

impl Tree {
    /// The limits that have a line, from a leaf's top down and lastly the cluster's.
    pub fn lines(&self, leaf: usize) -> impl Iterator<Item = usize> {
        let path = self.branches[leaf].path.iter().copied();
        let cluster = (!self.reserved.is_empty()).then_some(self.branches.len());
        path.filter(|at| !self.branches[*at].queue.limit.is_empty()).chain(cluster)
    }
}

impl Engine {
    /// A running gang must get its replacements and the members that it declared, or it might
    /// never finish.
    fn goes_first(&self, id: &GangId) -> bool {
        let gang = &self.gangs[id];
        gang.is_degraded() || gang.charge(Horizon::Later) != gang.taken[Horizon::Later]
    }

    /// Whether a contender waits behind another gang. With both counted as placed, it passes if it
    /// outranks the other or its own queue's guarantee covers it.
    ///
    /// Within a queue the rank alone decides, unless the other is too big for the queue's share while
    /// other queues run: it may then never get room, and the share would lie idle.
    pub(super) fn waits_behind(
        &mut self,
        standings: &mut Standings,
        contender: &Rank,
        ahead: &Rank,
    ) -> bool {
        if ahead.gang == contender.gang || self.goes_first(&contender.gang) {
            return false;
        }
        let Some((own, ahead)) = self.next_run(contender).zip(self.next_run(ahead)) else {
            return false;
        };
        self.refresh(standings);
        let is_alone = || self.register.index.placing.keys().all(|leaf| *leaf == own.leaf);
        let mut is_due = || {
            let share = standings.fair_share(self, own.leaf);
            ahead.size.iter().all(|(name, amount)| amount <= share.get(name))
        };
        if own.leaf == ahead.leaf && (is_alone() || is_due()) {
            return *contender > ahead.rank;
        }
        let standing = standings.beside(self, &own, &ahead);
        standing != Round::Own && (standing, contender) > (standings.of(self, &ahead), &ahead.rank)
    }

    pub(super) fn terms(
        &mut self,
        standings: &mut Standings,
        rank: &Rank,
        size: &Resources,
    ) -> Terms {
        let (mut terms, tree) = (Terms::default(), self.queues.tree.clone());
        let Some(leaf) = self.open_leaf(&rank.gang) else { return terms };
        let promised = |at| self.takes_reserved(&rank.gang, size, Some(at), Promises::Counted);
        if Horizon::BOTH.into_iter().any(promised) {
            self.refresh(standings);
            terms.share = Some(standings.fair_share(self, leaf));
        }
        for top in tree.lines(leaf) {
            self.refresh(standings);
            terms.allowances.extend(self.allowance(standings, top, rank));
            terms.allowances.extend(self.early_allowance(top, rank));
        }
        terms
    }

    /// Some controllers create pods only for a group that is admitted, and others at once. The
    /// pods that are early leave to the best gang before them what it has declared.
    fn early_allowance(&self, top: usize, rank: &Rank) -> Option<Allowance> {
        let head = self.register.index.expected.get(&top)?.first()?;
        if *head >= rank.of_minimum() || !self.gangs[&rank.gang].is_early() {
            return None;
        }
        let needed = &self.gangs[&head.gang].group.as_ref()?.min_resources;
        let limit = self.queues.tree.branches.get(top)?.queue.limit.iter();
        let asked = limit.filter(|(name, _)| needed.get(name).0 > 0);
        let left = asked.map(|(name, most)| (name.clone(), most.saturating_sub(needed.get(name))));
        Some(Allowance { top, head: head.gang.clone(), left: left.collect() })
    }

    fn allowance(
        &mut self,
        standings: &mut Standings,
        top: usize,
        rank: &Rank,
    ) -> Option<Allowance> {
        let (head, size) = self.head(standings, top, rank)?;
        let trial = self.trial(&head.gang, &size, Some(Horizon::Later), Promises::Counted)?;
        let limit = match self.queues.tree.branches.get(top) {
            Some(branch) => branch.queue.limit.clone(),
            None => self.cluster_limit(Promises::Ignored),
        };
        let left = limit.iter().filter_map(|(resource, most)| {
            let [before, after] = self.queues.footprints(top, &trial, resource);
            let needed = after.saturating_sub(before);
            (needed.0 > 0).then(|| (resource.clone(), most.saturating_sub(needed)))
        });
        let allowance = Allowance { top, head: head.gang.clone(), left: left.collect() };
        // Whatever its standing, a gang that has room lacks only what its own queue holds.
        let waits = self.waits_behind(standings, rank, &head)
            || self.open_leaf(&rank.gang) == self.open_leaf(&head.gang)
                && !self.goes_first(&rank.gang)
                && self
                    .first_party(&head)
                    .is_some_and(|it| self.pack(&it, Room::Freeing).is_some());
        waits.then_some(allowance)
    }

    /// The best gang before `rank` in a line that would start once all others have ended, and what
    /// it needs.
    fn head(
        &mut self,
        standings: &mut Standings,
        top: usize,
        rank: &Rank,
    ) -> Option<(Rank, Resources)> {
        let decided = self.outbox.len();
        let known = standings.hopeless.get(&top).filter(|(at, _)| *at == decided);
        let mut after = known.map_or(Bound::Unbounded, |(_, rank)| Bound::Excluded(rank.clone()));
        let mut all_hopeless = true;
        loop {
            let line = self.register.index.lines.get(&top)?;
            let next =
                line.range((after, Bound::Unbounded)).next().filter(|it| *it < rank)?.clone();
            if next.gang != rank.gang
                && let Some(size) = self.need(standings, &next)
            {
                return Some((next, size));
            }
            all_hopeless &= next.gang != rank.gang;
            if all_hopeless {
                standings.hopeless.insert(top, (decided, next.clone()));
            }
            after = Bound::Excluded(next);
        }
    }

    /// What a starving gang needs, unless it could not start even alone.
    fn need(&mut self, standings: &mut Standings, rank: &Rank) -> Option<Resources> {
        let lane = self.register.index.common_lane(rank).cloned();
        if let Some(known) = lane.as_ref().and_then(|lane| standings.needs.get(lane)) {
            return known.clone();
        }
        let need = self.first_party(rank).map(|party| party.size);
        standings.needs.extend(lane.map(|lane| (lane, need.clone())));
        need
    }

    fn first_party(&mut self, rank: &Rank) -> Option<Party> {
        let mut parties = self.first_members(rank).into_iter().map(|pods| Party::new(pods, false));
        parties.find(|party| {
            self.fits_quota_alone(&rank.gang, &party.size)
                && self.pack(party, Room::Eventual).is_some()
        })
    }

    /// The members that it could start next. One that rests after a failed write keeps its place.
    fn first_members(&self, rank: &Rank) -> Vec<Vec<Arc<Pod>>> {
        let gang = &self.gangs[&rank.gang];
        let Some(class) = rank.class.map(|class| &gang.classes[class]) else {
            return Vec::from_iter(self.members_lacking(&rank.gang, |entry| gang.may_place(entry)));
        };
        let mut sorts = foldhash::HashSet::default();
        let pending = class.pending.iter().map(|member| &self.pods[&member.uid]);
        let is_new = |entry: &&Entry| gang.may_place(entry) && sorts.insert(Sort::of(&entry.pod));
        pending
            .filter(is_new)
            .take(class.sorts.len())
            .map(|entry| vec![entry.pod.clone()])
            .collect()
    }

    /// The first allowance that the party would exceed.
    pub(super) fn overtaken<'a>(&self, id: &GangId, party: &'a Party) -> Option<&'a Allowance> {
        party.terms.allowances.iter().find(|Allowance { top, left, .. }| {
            let is_branch = *top < self.queues.tree.branches.len();
            let promises = if is_branch { Promises::Counted } else { Promises::Ignored };
            let trial = self.trial(id, &party.size, Some(Horizon::Later), promises);
            trial.is_some_and(|trial| self.queues.passes(*top, &trial, left))
        })
    }
}
