//! Standings across the cluster, worked out only as far as somebody asks.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{GangId, Resources};

use super::budgets::{Basis, RoundBudgets};
use super::demand::{DemandIndex, GangDemand};
use super::line::LineMemo;
use super::walk::Walk;
use super::{Lane, Quota, Rank, Round, Span, Units};

/// What has been worked out during one pass over the gangs, in which demand stays as it is.
#[derive(Default)]
pub struct Standings {
    budgets: RoundBudgets,
    /// By guarantee root.
    walks: BTreeMap<usize, Walk>,
    /// A gang that waits ahead of others, and the walk with it counted as placed.
    with_waiter: Option<(Arc<Units>, Walk)>,
    worst: WorstFirst,
    pub(super) line: LineMemo,
    changed: Vec<GangId>,
}

/// The placed units from the worst up, as far as they have been looked for.
#[derive(Default)]
struct WorstFirst {
    spans: Vec<Span>,
    /// Spare units are looked for from the last rank up, and these were the latest.
    reached: Option<Arc<Units>>,
    is_complete: bool,
}

/// The index of demand when it is up to date, and the standings that follow from it.
pub struct Ranking<'a> {
    pub(super) quota: Quota<'a>,
    pub(super) demand: &'a DemandIndex,
    pub(super) standings: &'a mut Standings,
}

/// Who contends.
impl<'a> Ranking<'a> {
    pub(super) fn new(
        quota: Quota<'a>,
        demand: &'a DemandIndex,
        standings: &'a mut Standings,
    ) -> Self {
        Self { quota, demand, standings }
    }

    pub fn quota(&self) -> Quota<'a> {
        self.quota
    }

    /// The first contender of each lane, in no order.
    pub fn lane_heads(&self) -> impl Iterator<Item = (&'a Rank, &'a Arc<Lane>)> + use<'a> {
        self.demand.lane_heads()
    }

    pub fn next_in_lane(&self, rank: &Rank, lane: &Lane) -> Option<&'a Rank> {
        self.demand.next_in_lane(rank, lane)
    }

    /// Those of a gang's contenders that have their members ready.
    pub fn contenders(&self, id: &GangId) -> &'a [(Rank, Arc<Lane>)] {
        self.demand.contenders(id)
    }

    /// The gangs whose demand has changed since this was last asked.
    pub fn take_changed(&mut self) -> Vec<GangId> {
        std::mem::take(&mut self.standings.changed)
    }

    /// The worst rank among the placed units.
    pub fn last_placed(&self) -> Option<&'a Rank> {
        self.demand.placed.last().map(|units| &units.rank)
    }

    /// Whether a leaf has all the placed units, and shares no ancestor's guarantee.
    pub fn stands_alone(&self, leaf: usize) -> bool {
        self.demand.placed_by_root.keys().all(|root| *root == leaf)
    }
}

/// Where units stand.
impl<'a> Ranking<'a> {
    /// Where one more unit would stand.
    pub fn standing(&mut self, unit: &Units) -> Round {
        let basis = self.basis();
        let (walk, budgets) = self.walk(unit.leaf);
        walk.standing(basis, budgets, unit)
    }

    /// The same, with a unit that waits counted as placed too.
    pub(super) fn standing_beside(&mut self, unit: &Units, waiter: &Units) -> Round {
        let (basis, demand) = (self.basis(), self.demand);
        let root = basis.tree.guarantee_root(unit.leaf);
        let is_its_own = |it: &Arc<Units>| waiter.rank.is_whole_minimum() && it.rank == waiter.rank;
        let is_placed = || {
            let mut placed = demand.placed_by(&waiter.rank.gang).iter();
            placed.any(|units| is_its_own(units) && units.in_pool == waiter.in_pool)
        };
        if root != basis.tree.guarantee_root(waiter.leaf) || is_placed() {
            return self.standing(unit);
        }
        let Standings { with_waiter, budgets, .. } = self.standings;
        with_waiter.take_if(|(known, _)| **known != *waiter);
        let (_, walk) = with_waiter.get_or_insert_with(|| {
            let waiter = Arc::new(waiter.clone());
            let mut all: Vec<_> = demand.placed_by_root.get(&root).into_iter().flatten().collect();
            // A partial gang that has yet to choose its pool is placed with another charge.
            all.retain(|units| !is_its_own(units));
            all.insert(all.partition_point(|units| units.rank <= waiter.rank), &waiter);
            (waiter.clone(), Walk::of(basis, budgets, root, all.into_iter()))
        });
        walk.standing(basis, budgets, unit)
    }

    /// Whether one more unit leaves its queue with more than both its guarantee and its fair
    /// share, of a resource that the guarantee names, unless it stays within that in the unit's pool.
    pub fn exceeds_share(&mut self, unit: &Units) -> bool {
        let basis = self.basis();
        let (walk, budgets) = self.walk(unit.leaf);
        let mut placed = walk.spent(unit.leaf, walk.spans.len()).clone();
        match walk.spans_of(&unit.rank).next().filter(|_| unit.rank.is_whole_minimum()) {
            Some(partial) => placed -= partial.units.in_pool.amounts(),
            None => placed += &unit.size,
        }
        placed += unit.in_pool.amounts();
        let Some(share) = budgets.of(basis, Round::FairShare, unit.leaf) else { return false };
        let branch = &basis.tree.branches[unit.leaf];
        branch.guarantee.positive().any(|(name, guaranteed)| {
            unit.size.get(name).0 > 0
                && placed.get(name) > guaranteed.max(share.amount.get(name))
                && !branch.in_pools.holds(name, unit.in_pool.amounts(), &placed)
        })
    }

    pub(super) fn fair_share(&mut self, leaf: usize) -> Resources {
        let basis = self.basis();
        let budget = self.standings.budgets.of(basis, Round::FairShare, leaf);
        budget.map(|budget| budget.amount.clone()).unwrap_or_default()
    }

    /// How many of a span's units, from the best, keep the protection of a guarantee that passed
    /// them over, against a claimant in the leaf `claimant`.
    pub fn protected(&mut self, span: &Span, claimant: usize) -> usize {
        let basis = self.basis();
        let (walk, budgets) = self.walk(span.units.leaf);
        walk.protected(basis, budgets, span, basis.tree.shared_depth(claimant, span.units.leaf))
    }

    /// A gang's placed units.
    pub fn spans_of(&mut self, id: &GangId) -> Vec<Span> {
        let mut spans = Vec::new();
        for units in self.demand.placed_by(id) {
            spans.extend(self.walk(units.leaf).0.spans_of(&units.rank).cloned());
        }
        spans
    }

    /// The span that is `at` from the worst, if it comes after `position`.
    pub fn worst(&mut self, at: usize, position: (Round, &Rank)) -> Option<Span> {
        while self.standings.worst.spans.len() <= at && !self.standings.worst.is_complete {
            let end =
                self.standings.worst.reached.as_ref().map_or(Bound::Unbounded, Bound::Excluded);
            let mut rest = self.demand.placed.range::<Arc<Units>, _>((Bound::Unbounded, end));
            match rest.next_back() {
                Some(units) if (Round::Spare, &units.rank) <= position => return None,
                Some(units) => {
                    let spare = self.walk(units.leaf).0.find(Round::Spare, &units.rank).cloned();
                    self.standings.worst.spans.extend(spare);
                    self.standings.worst.reached = Some(units.clone());
                }
                // Every root that has placed something has been walked by now.
                None => {
                    let Standings { walks, worst, .. } = self.standings;
                    let all = walks.values().flat_map(|walk| &walk.spans);
                    let mut covered: Vec<_> = all.filter(|it| it.round != Round::Spare).collect();
                    covered.sort_by(|a, b| b.position().cmp(&a.position()));
                    worst.spans.extend(covered.into_iter().cloned());
                    worst.is_complete = true;
                }
            }
        }
        self.standings.worst.spans.get(at).filter(|span| span.position() > position).cloned()
    }

    /// Keeps the standings right for an entry that is about to be replaced in the index.
    pub(super) fn replace(self, id: &GangId, new: Option<&GangDemand>) {
        let basis = self.basis();
        let (old, new) = (self.demand.placed_by(id), new.map_or(&[][..], |entry| &entry.placed));
        let standings = self.standings;
        standings.changed.push(id.clone());
        let Some(units) = old.first().or(new.first()).filter(|_| old != new) else { return };
        (standings.with_waiter, standings.worst) = Default::default();
        let root = basis.tree.guarantee_root(units.leaf);
        let Some(mut walk) = standings.walks.remove(&root) else { return };
        // A backlog starts in order, and a unit that stands last moves no other.
        if old.is_empty() && new.len() == 1 && units.count == 1 {
            let round = walk.standing(basis, &mut standings.budgets, units);
            let span = Span { round, units: units.clone(), members: units.first..units.first + 1 };
            if walk.spans.last().is_none_or(|last| last.position() < span.position()) {
                walk.push(basis.tree, span);
                standings.walks.insert(root, walk);
            }
        }
    }

    fn basis(&self) -> Basis<'a> {
        let supply = self.quota.cache.nodes().supply();
        Basis { tree: self.quota.tree(), demand: self.demand, supply }
    }

    fn walk(&mut self, leaf: usize) -> (&Walk, &mut RoundBudgets) {
        let basis = self.basis();
        let (root, Standings { walks, budgets, .. }) =
            (basis.tree.guarantee_root(leaf), &mut *self.standings);
        let walk = walks.entry(root).or_insert_with(|| {
            let placed = basis.demand.placed_by_root.get(&root).into_iter().flatten();
            Walk::of(basis, budgets, root, placed)
        });
        (walk, budgets)
    }
}

#[cfg(test)]
mod tests;
