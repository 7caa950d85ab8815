//! The walk that gives placed units their standings, for the queues under one guarantee root.
//!
//! Budgets are handed out in rounds. Each goes through the units in order of rank and covers those
//! that still fit, and a unit's standing is the round that covers it.
//!
//! Up to the first unit that does not fit, only sums matter. So after a change the walk is not made
//! again: each round's boundary is moved. A start or an eviction costs by its own size, and by the
//! units behind a boundary that still fit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::Resources;

use super::budgets::{RoundBudget, rounds};
use super::cover::Cover;
use super::{Rank, Round, Span, Tree, Units};
use crate::engine::cache::Change;

/// With so few kinds of units, it pays to look for the next that fits after every one that does not.
const FEW_KINDS: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct Walk {
    placed: BTreeMap<Rank, Arc<Units>>,
    /// Their ranks, by leaf and charge. The rank of these keys means nothing.
    kinds: BTreeMap<Units, BTreeSet<Rank>>,
    by_leaf: BTreeMap<usize, Resources>,
    cover: Cover,
}

/// Changing. [`Walk::repair`] has to follow before anything is asked.
impl Walk {
    pub fn new(tree: &Tree, root: usize) -> Self {
        let (placed, kinds, by_leaf) = Default::default();
        Self { placed, kinds, by_leaf, cover: Cover::new(rounds(tree, root)) }
    }

    pub fn count(&mut self, tree: &Tree, units: &Arc<Units>, change: Change) {
        self.cover.clear_from(tree, 0, units);
        change.multimap(&mut self.kinds, units.kind(), &units.rank);
        change.resources(self.by_leaf.entry(units.leaf).or_default(), &units.charge(units.count));
        match change {
            Change::Add => self.placed.insert(units.rank.clone(), units.clone()),
            Change::Remove => self.placed.remove(&units.rank),
        };
    }

    /// Gives a leaf its budget for each round. Says whether any is new.
    pub fn set_budgets(&mut self, leaf: usize, budgets: Vec<Option<RoundBudget>>) -> bool {
        let mut has_changed = false;
        for (stage, new) in self.cover.stages.iter_mut().zip(budgets) {
            let old = stage.budgets.remove(&leaf);
            has_changed |= old != new;
            let floor = |budget: &Option<RoundBudget>| budget.as_ref().map(|it| it.priority_floor);
            if floor(&old) != floor(&new) {
                stage.boundary = self.placed.keys().next().cloned();
            }
            stage.budgets.extend(new.map(|new| (leaf, new)));
        }
        has_changed
    }

    /// Returns the ranks that may stand elsewhere now.
    pub fn repair(&mut self, tree: &Tree) -> BTreeSet<Rank> {
        for at in 0..self.cover.stages.len() {
            while self.cover.stages[at].boundary.as_ref().is_some_and(|boundary| {
                self.cover.stages[at].covered.keys().next_back() >= Some(boundary)
            }) {
                self.uncover_last(tree, at);
            }
            self.cover_dirty(tree, at);
            while self.cover.is_overdrawn(tree, at) {
                self.cover.stages[at].boundary = self.uncover_last(tree, at);
            }
            if let Some(boundary) = self.cover.stages[at].boundary.take() {
                self.cover.stages[at].boundary = self.walk_on(tree, at, &boundary);
            }
        }
        std::mem::take(&mut self.cover.dirty)
    }

    fn uncover_last(&mut self, tree: &Tree, at: usize) -> Option<Rank> {
        let last = self.cover.stages[at].covered.keys().next_back()?.clone();
        self.cover.set(tree, at, &self.placed[&last], 0);
        Some(last)
    }

    /// Covers the dirty units before the boundary, whether they fit or not.
    fn cover_dirty(&mut self, tree: &Tree, at: usize) {
        let mut dirty = self.cover.dirty.clone();
        if self.placed.keys().next_back().is_some_and(|last| last.surplus) {
            for minimum in self.cover.dirty.iter().filter(|rank| rank.is_whole_minimum()) {
                let surplus = self.placed.range(minimum.first_surplus()..).map(|(rank, _)| rank);
                dirty.extend(surplus.take_while(|rank| rank.gang == minimum.gang).cloned());
            }
        }
        let boundary = self.cover.stages[at].boundary.clone();
        let before = dirty.iter().take_while(|rank| boundary.as_ref().is_none_or(|it| *rank < it));
        for units in before.filter_map(|rank| self.placed.get(rank)) {
            let left = units.count - self.cover.before(at, &units.rank);
            let count = if self.cover.budget(at, units).is_some() { left } else { 0 };
            self.cover.set(tree, at, units, count);
        }
    }

    /// Covers what fits from a rank on, and returns the first that does not.
    fn walk_on(&mut self, tree: &Tree, at: usize, from: &Rank) -> Option<Rank> {
        let room = |cover: &Cover, budget: &RoundBudget, units: &Units| {
            cover.spent(at + 1, budget, units).room(tree, units)
        };
        let after = |rank| (Bound::Excluded(rank), Bound::Unbounded);
        let (mut boundary, mut has_covered) = (None, true);
        let mut rest = self.placed.range(from..);
        while let Some((rank, units)) = rest.next() {
            let left = units.count - self.cover.before(at, rank);
            let Some(budget) = self.cover.budget(at, units).filter(|_| left > 0) else { continue };
            let count = room(&self.cover, budget, units).min(left);
            self.cover.set(tree, at, units, count);
            has_covered |= count > 0;
            if count == left {
                continue;
            }
            boundary.get_or_insert_with(|| rank.clone());
            if std::mem::take(&mut has_covered) || self.kinds.len() <= FEW_KINDS {
                let fitting = self.kinds.iter().filter(|(kind, _)| {
                    let budget = self.cover.stages[at].budgets.get(&kind.leaf);
                    budget.is_some_and(|budget| room(&self.cover, budget, kind) > 0)
                });
                let next = fitting
                    .filter_map(|(_, ranks)| ranks.range::<Rank, _>(after(rank)).next())
                    .min();
                let Some(next) = next else { break };
                rest = self.placed.range(next..);
            }
        }
        boundary
    }

    /// Asks something with a unit that waits counted as placed, and with the ranks that it moves.
    pub fn beside<R>(
        &mut self,
        tree: &Tree,
        waiter: &Units,
        ask: impl FnOnce(&Self, BTreeSet<Rank>) -> R,
    ) -> R {
        let old = self.placed.get(&waiter.rank).cloned();
        let new = Arc::new(match &old {
            Some(old) if !waiter.rank.is_whole_minimum() => {
                Units { count: old.count + 1, ..Units::clone(old) }
            }
            // A partial gang that has yet to choose its pool is placed with another charge.
            Some(old) if old.in_pool == waiter.in_pool => return ask(self, BTreeSet::new()),
            _ => waiter.clone(),
        });
        let replace = |walk: &mut Self, old: Option<&Arc<Units>>, new| {
            for (units, change) in Change::between(old, new) {
                walk.count(tree, units, change);
            }
            walk.repair(tree)
        };
        let moved = replace(self, old.as_ref(), Some(&new));
        let answer = ask(self, moved);
        replace(self, Some(&new), old.as_ref());
        answer
    }
}

/// Asking.
impl Walk {
    /// Each round, the last included.
    pub fn rounds(&self) -> impl Iterator<Item = Round> {
        self.cover.stages.iter().map(|stage| stage.round).chain([Round::Spare])
    }

    /// The spans of one rank, from the best down.
    pub fn spans_of(&self, rank: &Rank) -> Vec<Span> {
        let Some(units) = self.placed.get(rank) else { return Vec::new() };
        let counts = self.cover.stages.iter().map(|stage| stage.count(rank)).chain([usize::MAX]);
        let mut left = units.first..units.first + units.count;
        let spans = self.rounds().zip(counts).map(|(round, count)| {
            let members = left.start..left.start + count.min(left.len());
            left.start = members.end;
            (round, members)
        });
        let spans = spans.filter(|(_, members)| !members.is_empty());
        spans.map(|(round, members)| Span { round, units: units.clone(), members }).collect()
    }

    /// The round of the worst of some placed units.
    pub fn last_round(&self, units: &Units) -> Round {
        let mut left = units.count;
        let last = self.cover.stages.iter().find(|stage| {
            left -= stage.count(&units.rank);
            left == 0
        });
        last.map_or(Round::Spare, |stage| stage.round)
    }

    /// What a leaf has placed in all.
    pub fn placed_in(&self, leaf: usize) -> Resources {
        self.by_leaf.get(&leaf).cloned().unwrap_or_default()
    }

    pub fn placed_at(&self, rank: &Rank) -> Option<&Units> {
        self.placed.get(rank).map(|units| &**units)
    }

    pub fn fair_share(&self, leaf: usize) -> &Resources {
        &self.cover.stages[self.cover.stages.len() - 1].budgets[&leaf].amount
    }

    /// Whether some guarantee passes units over, so that they can be [protected](Self::protected).
    pub fn passes_over(&self) -> bool {
        let mut budgets = self.cover.stages.iter().flat_map(|stage| stage.budgets.values());
        budgets.any(|budget| budget.priority_floor.is_some())
    }

    pub fn has_budgets_of(&self, other: &Self) -> bool {
        self.cover.stages.iter().zip(&other.cover.stages).all(|(a, b)| a.budgets == b.budgets)
    }

    /// Where one more unit would stand. It comes after the placed members of its class; a partial
    /// gang is a unit already, and stands where that does.
    pub fn standing(&self, tree: &Tree, unit: &Units) -> Round {
        let is_behind = |rank: &Rank| {
            rank.cmp(&unit.rank).is_gt() || *rank == unit.rank && rank.is_whole_minimum()
        };
        let covers = |at: &usize| {
            let budget = self.cover.budget(*at, unit);
            budget.is_some_and(|budget| self.room(tree, budget, unit, *at, is_behind, 1) > 0)
        };
        let first = (0..self.cover.stages.len()).find(covers);
        first.map_or(Round::Spare, |at| self.cover.stages[at].round)
    }

    /// How many of a span's units, from the best, keep the protection of a guarantee that passed
    /// them over and still has room for them. Guarantors above the depth `outside` do not count.
    pub fn protected(&self, tree: &Tree, span: &Span, outside: usize) -> usize {
        let (units, stages) = (&span.units, &self.cover.stages);
        let Some(own) = stages.iter().position(|stage| stage.round == span.round) else { return 0 };
        let protects = |round: Round| match round {
            Round::Guarantee => true,
            Round::Ancestor { depth, .. } => depth.0 >= outside,
            Round::FairShare | Round::Spare => false,
        };
        let earlier = stages[..own].iter().filter(|stage| protects(stage.round));
        let budgets = earlier.filter_map(|stage| stage.budgets.get(&units.leaf));
        let counts = budgets.filter(|budget| budget.passes_over(&units.rank)).map(|budget| {
            self.room(tree, budget, units, own, |rank| *rank >= units.rank, span.members.len())
        });
        counts.max().unwrap_or(0)
    }

    /// How many of the units, up to `most`, a budget has room for at their place in a stage. That is
    /// counted from the stage's end, and only until the room is found.
    fn room(
        &self,
        tree: &Tree,
        budget: &RoundBudget,
        units: &Units,
        at: usize,
        is_behind: impl Fn(&Rank) -> bool,
        most: usize,
    ) -> usize {
        let mut spent = self.cover.spent(at + 1, budget, units);
        let mut room = spent.room(tree, units);
        let covered = self.cover.stages[at].covered.iter().rev();
        let mut behind = covered.take_while(|(rank, _)| is_behind(rank)).peekable();
        if room >= most || behind.peek().is_none() {
            return room.min(most);
        }
        let most = most.min(self.cover.spent(at, budget, units).room(tree, units));
        while room < most
            && let Some((rank, count)) = behind.next()
        {
            spent.refund(tree, &self.placed[rank], *count);
            room = spent.room(tree, units);
        }
        room.min(most)
    }
}
