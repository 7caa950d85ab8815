//! The walk that gives placed units their standings, for the queues under one guarantee root.
//!
//! Budgets are handed out in rounds, and a unit's standing is the round that covers it. That depends
//! only on the units before it, so a finished walk also tells where any one more unit would stand.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use quiesce_api::{Resources, Uid};

use super::budgets::{Basis, RoundBudget, RoundBudgets};
use super::{Rank, Tree, Units};
use crate::engine::cache::{Cache, Member, PoolCharge};

/// The rounds, earliest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Round {
    /// The queue's own guarantee.
    Guarantee,
    /// The queue's part of the guarantee of its ancestor at a depth, and then the rest of that.
    Ancestor {
        depth: Reverse<usize>,
        rest: bool,
    },
    FairShare,
    Spare,
}

/// Those of some placed units that one round covers.
#[derive(Clone, Debug)]
pub struct Span {
    pub round: Round,
    pub units: Arc<Units>,
    /// For single members, their positions among the placed members of their rank.
    pub members: Range<usize>,
}

impl Span {
    pub fn position(&self) -> (Round, &Rank) {
        (self.round, &self.units.rank)
    }

    /// The pods of each of its units, from the worst unit up.
    pub fn pods<'a>(&self, cache: &'a Cache) -> Box<dyn Iterator<Item = Vec<Uid>> + 'a> {
        let gang = cache.gang(&self.units.rank.gang);
        let Some(class) = self.units.rank.class.map(|at| &gang.classes[at]) else {
            let classes = gang.classes.iter().zip(gang.placed_minimum());
            let members = classes.flat_map(|(class, count)| class.placed_members().take(count));
            return Box::new(std::iter::once(members.map(|member| member.uid.clone()).collect()));
        };
        let (placed, worst_first): (_, Box<dyn Iterator<Item = &Member>>) =
            match self.units.rank.pool {
                Some(pool) => (class.pools[&pool], Box::new(cache.placed_in(class, pool).rev())),
                None => (class.placed(), Box::new(class.placed_members().rev())),
            };
        let members = worst_first.skip(placed - self.members.end).take(self.members.len());
        Box::new(members.map(|member| vec![member.uid.clone()]))
    }
}

#[derive(Default)]
pub(super) struct Walk {
    /// Every placed unit, best first.
    pub spans: Vec<Span>,
    /// For each branch, the spans under it and what it has spent after each.
    spent: BTreeMap<usize, Vec<(usize, Resources)>>,
}

static NOTHING: Resources = Resources::NONE;

impl Walk {
    /// Walks `placed`, which is in order of rank.
    pub fn of<'a>(
        basis: Basis,
        budgets: &mut RoundBudgets,
        root: usize,
        placed: impl Iterator<Item = &'a Arc<Units>>,
    ) -> Self {
        let mut walk = Self::default();
        let mut rest: Vec<_> = placed.map(|it| (it, it.first..it.first + it.count)).collect();
        for round in basis.rounds(root) {
            rest.retain_mut(|(units, uncovered)| {
                let budget = budgets.of(basis, round, units.leaf);
                let before = walk.spans.len();
                let count =
                    budget.map_or(0, |it| walk.fitting(basis.tree, it, units, round, before));
                let members = uncovered.start..uncovered.start + count.min(uncovered.len());
                uncovered.start = members.end;
                if !members.is_empty() {
                    walk.push(basis.tree, Span { round, units: Arc::clone(units), members });
                }
                uncovered.start < uncovered.end
            });
        }
        for (units, members) in rest {
            walk.push(basis.tree, Span { round: Round::Spare, units: units.clone(), members });
        }
        walk
    }

    /// Adds a span that comes after all others.
    pub fn push(&mut self, tree: &Tree, span: Span) {
        let branch = &tree.branches[span.units.leaf];
        for at in branch.path.iter().skip_while(|at| **at != branch.guarantee_root) {
            let history = self.spent.entry(*at).or_default();
            let mut spent = history.last().map(|(_, spent)| spent.clone()).unwrap_or_default();
            spent.add_times(&span.units.size, span.members.len());
            spent.add_times(span.units.in_pool.amounts(), span.members.len());
            history.push((self.spans.len(), spent));
        }
        self.spans.push(span);
    }

    /// What a branch has spent on the first `spans` spans.
    pub fn spent(&self, branch: usize, spans: usize) -> &Resources {
        let history = self.spent.get(&branch).map_or(&[][..], Vec::as_slice);
        let before = &history[..history.partition_point(|(at, _)| *at < spans)];
        before.last().map_or(&NOTHING, |(_, spent)| spent)
    }

    pub fn find(&self, round: Round, rank: &Rank) -> Option<&Span> {
        let at = self.spans.binary_search_by(|span| span.position().cmp(&(round, rank)));
        at.ok().map(|at| &self.spans[at])
    }

    /// The spans of one rank, from the worst up.
    pub fn spans_of<'a>(&'a self, rank: &'a Rank) -> impl Iterator<Item = &'a Span> {
        let earlier = |round: &Round| {
            let start = self.spans.partition_point(|span| span.round < *round);
            self.spans[..start].last().map(|span| span.round)
        };
        std::iter::successors(Some(Round::Spare), earlier)
            .filter_map(|round| self.find(round, rank))
    }

    /// Where one more unit would stand. It comes after the placed members of its class; a partial
    /// gang is a unit already, and stands where that does.
    pub fn standing(&self, basis: Basis, budgets: &mut RoundBudgets, unit: &Units) -> Round {
        let covers = |round: &Round| {
            let before = self.spans.partition_point(|span| {
                let order = span.position().cmp(&(*round, &unit.rank));
                order.is_lt() || order.is_eq() && !unit.rank.is_whole_minimum()
            });
            let budget = budgets.of(basis, *round, unit.leaf);
            budget.is_some_and(|budget| self.fitting(basis.tree, budget, unit, *round, before) > 0)
        };
        basis.rounds(basis.tree.guarantee_root(unit.leaf)).find(covers).unwrap_or(Round::Spare)
    }

    /// How many of a span's units, from the best, keep the protection of a guarantee that passed
    /// them over and still has room for them. Guarantors above the depth `outside` do not count.
    pub fn protected(
        &self,
        basis: Basis,
        budgets: &mut RoundBudgets,
        span: &Span,
        outside: usize,
    ) -> usize {
        let units = &span.units;
        let before = self.spans.partition_point(|other| other.position() < span.position());
        let protects = |round: &Round| match round {
            Round::Guarantee => true,
            Round::Ancestor { depth, .. } => depth.0 >= outside,
            Round::FairShare | Round::Spare => false,
        };
        let rounds = basis.rounds(basis.tree.guarantee_root(units.leaf));
        let earlier = rounds.filter(|round| *round < span.round && span.round != Round::Spare);
        let counts = earlier.filter(protects).filter_map(|round| {
            let budget = budgets.of(basis, round, units.leaf)?;
            budget.passes_over(&units.rank).then(|| self.room(basis.tree, budget, units, before))
        });
        counts.max().unwrap_or(0).min(span.members.len())
    }

    /// How many of these units a round's budget covers after the first `spans` spans.
    fn fitting(
        &self,
        tree: &Tree,
        budget: &RoundBudget,
        units: &Units,
        round: Round,
        spans: usize,
    ) -> usize {
        let is_covered = |minimum: &Rank| self.spans_of(minimum).any(|span| span.round <= round);
        let waits = || units.follow_minimum && !is_covered(&units.rank.of_minimum());
        if budget.passes_over(&units.rank) || waits() {
            return 0;
        }
        self.room(tree, budget, units, spans)
    }

    /// How many of them fit in what those spans leave of it, in all and in their pool.
    fn room(&self, tree: &Tree, budget: &RoundBudget, units: &Units, spans: usize) -> usize {
        let in_all = budget.fitting(&units.size, self.spent(budget.spender, spans));
        match (budget.guarantor, &units.in_pool) {
            (None, _) | (_, PoolCharge::Unpooled) => in_all,
            (Some(_), PoolCharge::Unsettled) => 0,
            (Some(at), PoolCharge::Settled(charge)) => {
                let (branch, spent) = (&tree.branches[at], self.spent(at, spans));
                in_all.min(branch.in_pools.fitting(&branch.guarantee, &units.size, charge, spent))
            }
        }
    }
}
