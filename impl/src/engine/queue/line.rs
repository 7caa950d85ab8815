//! Who waits behind whom.
//!
//! Under each limit, the waiting gang of the best rank keeps the quota that it needs, so that a
//! stream of smaller gangs cannot starve it. What reservations leave of the cluster is one more such
//! limit.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{GangId, Resources};

use super::{Lane, Promises, Queues, Quota, Rank, Ranking, Round};
use crate::engine::cache::{Cache, Gang, Horizon, MemberSet};
use crate::engine::table::Table;

/// What the line has to ask about nodes: a gang that can never be placed holds up nobody.
pub trait Packing {
    /// Whether the members would fit if all of our other gangs finished.
    fn fits_eventually(&mut self, cache: &Cache, members: &MemberSet) -> bool;

    /// Whether they fit once the pods that are leaving are gone.
    fn fits_soon(&mut self, cache: &Cache, members: &MemberSet) -> bool;
}

/// What a start must leave to others beyond limits and reservations. It is settled before any victim
/// is chosen, and a claim that has been made is free of it.
#[derive(Clone, Debug, Default)]
pub struct OwedToOthers {
    /// Its queue's fair share, if promises to running gangs could be in its way.
    pub(super) share: Option<Resources>,
    allowances: Vec<Allowance>,
}

/// What is left of a limit once the gang at the head of its line has what it needs.
#[derive(Clone, Debug)]
pub struct Allowance {
    /// The branch, or lastly the cluster.
    pub top: usize,
    pub head: GangId,
    left: Resources,
}

/// What has been worked out about the lines during one pass over the gangs.
#[derive(Default)]
pub struct LineMemo {
    /// What each lane's gangs need, if they could start alone.
    needs: Table<Arc<Lane>, Option<Resources>>,
    /// For each line, the rank up to which no gang could start even alone.
    hopeless: BTreeMap<usize, Rank>,
}

impl LineMemo {
    /// Some gang has been given room or has lost it, and may need less or more than it did.
    pub fn reopen(&mut self) {
        self.hopeless.clear();
    }
}

impl Queues {
    /// What a contender must leave to others if it starts with these members.
    pub fn owed_to_others(
        &mut self,
        cache: &Cache,
        memo: &mut LineMemo,
        packing: &mut dyn Packing,
        rank: &Rank,
        members: &MemberSet,
    ) -> OwedToOthers {
        let (quota, mut owed) = (self.quota(cache), OwedToOthers::default());
        let Some(leaf) = quota.open_leaf(&rank.gang) else { return owed };
        let takes_promised = |at| quota.takes_reserved(members, Some(at), Promises::Counted);
        let meets_promise = Horizon::BOTH.into_iter().any(takes_promised);
        if !meets_promise && quota.tree().lines(leaf).next().is_none() {
            return owed;
        }
        let mut ranking = self.ranking(cache);
        owed.share = meets_promise.then(|| ranking.standings().fair_share(leaf).clone());
        for top in ranking.quota.tree().lines(leaf) {
            owed.allowances.extend(ranking.allowance(memo, packing, top, rank));
            owed.allowances.extend(ranking.early_allowance(top, rank));
        }
        owed
    }
}

/// A running gang must get its replacements and the members that it declared, or it might never
/// finish.
fn goes_first(gang: &Gang) -> bool {
    gang.is_degraded() || gang.has_promise()
}

impl Ranking<'_> {
    /// Whether a contender waits behind another gang. With both counted as placed, it passes if it
    /// outranks the other or its own queue's guarantee covers it.
    ///
    /// Within a queue the rank alone decides, unless the other is too big for the queue's share while
    /// other queues run: it may then never get room, and the share would lie idle.
    pub fn waits_behind(&mut self, contender: &Rank, ahead: &Rank) -> bool {
        let quota = self.quota;
        if ahead.gang == contender.gang || goes_first(quota.cache.gang(&contender.gang)) {
            return false;
        }
        let Some((own, ahead)) = quota.next_unit(contender).zip(quota.next_unit(ahead)) else {
            return false;
        };
        let is_alone = self.demand.placed_by_leaf.keys().all(|leaf| *leaf == own.leaf);
        let mut fits_share = || {
            let share = self.standings().fair_share(own.leaf);
            ahead.size.iter().all(|(name, amount)| amount <= share.get(name))
        };
        if own.leaf == ahead.leaf && (is_alone || fits_share()) {
            return *contender > ahead.rank;
        }
        let standing = self.standing_beside(&own, &ahead);
        standing != Round::Guarantee
            && (standing, contender) > (self.standings().standing(&ahead), &ahead.rank)
    }

    /// Some controllers create pods only for a group that is admitted, and others at once. The
    /// pods that are early leave to the best gang before them what it has declared.
    fn early_allowance(&self, top: usize, rank: &Rank) -> Option<Allowance> {
        let (head, cache) = (self.demand.expected.get(&top)?.first()?, self.quota.cache);
        if *head >= rank.of_minimum() || !cache.gang(&rank.gang).is_early() {
            return None;
        }
        let needed = &cache.gang(&head.gang).group.as_ref()?.min_resources;
        let limit = self.quota.tree().branches.get(top)?.queue.limit.iter();
        let asked = limit.filter(|(name, _)| needed.get(name).0 > 0);
        let left = asked.map(|(name, most)| (name.clone(), most.saturating_sub(needed.get(name))));
        Some(Allowance { top, head: head.gang.clone(), left: left.collect() })
    }

    fn allowance(
        &mut self,
        memo: &mut LineMemo,
        packing: &mut dyn Packing,
        top: usize,
        rank: &Rank,
    ) -> Option<Allowance> {
        let quota = self.quota;
        let (head, size) = self.head(memo, packing, top, rank)?;
        // Whatever its standing, a gang that has room lacks only what its own queue holds.
        let mut lacks_only_ours = || {
            quota.open_leaf(&rank.gang) == quota.open_leaf(&head.gang)
                && !goes_first(quota.cache.gang(&rank.gang))
                && (quota.next_members(packing, &head))
                    .is_some_and(|members| packing.fits_soon(quota.cache, &members))
        };
        if !self.waits_behind(rank, &head) && !lacks_only_ours() {
            return None;
        }
        let proposal =
            quota.propose_size(&head.gang, &size, Some(Horizon::Later), Promises::Counted)?;
        let limit = match quota.tree().branches.get(top) {
            Some(branch) => branch.queue.limit.clone(),
            None => quota.cluster_limit(Promises::Ignored),
        };
        let left = limit.iter().filter_map(|(resource, most)| {
            let [before, after] = quota.accounts.footprints(top, &proposal, resource);
            let needed = after.saturating_sub(before);
            (needed.0 > 0).then(|| (resource.clone(), most.saturating_sub(needed)))
        });
        Some(Allowance { top, head: head.gang, left: left.collect() })
    }

    /// The best gang before `rank` in a line that would start once all others have ended, and what
    /// it needs.
    fn head(
        &self,
        memo: &mut LineMemo,
        packing: &mut dyn Packing,
        top: usize,
        rank: &Rank,
    ) -> Option<(Rank, Resources)> {
        let known = memo.hopeless.get(&top).cloned();
        let after = known.map_or(Bound::Unbounded, Bound::Excluded);
        let line = self.demand.lines.get(&top)?.range((after, Bound::Unbounded));
        let mut all_are_hopeless = true;
        for next in line.take_while(|next| *next < rank) {
            if next.gang == rank.gang {
                all_are_hopeless = false;
            } else if let Some(size) = self.need(memo, packing, next) {
                return Some((next.clone(), size));
            } else if all_are_hopeless {
                memo.hopeless.insert(top, next.clone());
            }
        }
        None
    }

    /// What a starving gang needs, unless it could not start even alone.
    fn need(
        &self,
        memo: &mut LineMemo,
        packing: &mut dyn Packing,
        rank: &Rank,
    ) -> Option<Resources> {
        let quota = self.quota;
        let mut work_out = || quota.next_members(packing, rank).map(|it| it.charge().into_owned());
        let Some(lane) = self.demand.common_lane(rank) else { return work_out() };
        memo.needs.entry(lane.clone()).or_insert_with(work_out).clone()
    }
}

impl Quota<'_> {
    /// The first allowance that the members would exceed.
    pub fn exceeded_allowance<'t>(
        self,
        members: &MemberSet,
        owed: &'t OwedToOthers,
    ) -> Option<&'t Allowance> {
        owed.allowances.iter().find(|Allowance { top, left, .. }| {
            let is_cluster = *top == self.tree().cluster();
            let promises = if is_cluster { Promises::Ignored } else { Promises::Counted };
            let proposal = self.propose(members, Some(Horizon::Later), promises);
            proposal.is_some_and(|proposal| self.accounts.exceeds(*top, &proposal, left))
        })
    }

    /// The members with which a contender would start once all other gangs have ended. One that
    /// backs off after a failed write keeps its place.
    fn next_members(self, packing: &mut dyn Packing, rank: &Rank) -> Option<MemberSet> {
        let gang = self.cache.gang(&rank.gang);
        let mut starts = |pods| {
            let members = self.cache.confine(MemberSet::new(&rank.gang, pods), rank.pool);
            let starts = self.cache.splits_no_subgroup(gang, &members.pods)
                && self.admits_alone(&members)
                && packing.fits_eventually(self.cache, &members);
            starts.then_some(members)
        };
        match rank.class {
            Some(class) => {
                self.cache.representatives(gang, class).find_map(|pod| starts(vec![pod.clone()]))
            }
            None => starts(self.cache.missing_among(gang, |info| gang.may_place(info))?),
        }
    }
}
