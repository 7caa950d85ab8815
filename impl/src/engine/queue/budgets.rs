//! What each round of the [walk](super::walk) may cover. No start or eviction moves a budget.

use std::cmp::Reverse;

use quiesce_api::Resources;

use super::demand::DemandIndex;
use super::shares::Levels;
use super::{Rank, Round, Tree};
use crate::engine::table::Table;

/// All that standings depend on.
#[derive(Clone, Copy)]
pub(super) struct Basis<'a> {
    pub tree: &'a Tree,
    pub demand: &'a DemandIndex,
    pub supply: &'a Resources,
}

impl Basis<'_> {
    /// The rounds that have budgets under a guarantee root.
    pub fn rounds(self, root: usize) -> impl Iterator<Item = Round> + use<> {
        let branches = &self.tree.branches;
        let (root, deepest) = (&branches[root], &branches[branches.len() - 1]);
        let lowest = if root.children.is_empty() { root } else { deepest };
        let depths = (root.path.len() - 1..lowest.path.len() - 1).rev().map(Reverse);
        let inherited =
            depths.flat_map(|depth| [false, true].map(|rest| Round::Ancestor { depth, rest }));
        // A guarantee protects against other queues. With none in sight it would only keep a gang
        // that is too big for it from preempting the smaller ones that it covers.
        let is_contested = self.demand.shares.leaves_with_demand() > 1;
        let guarantees = [Round::Guarantee].into_iter().chain(inherited);
        guarantees.filter(move |_| is_contested).chain([Round::FairShare])
    }
}

/// What a queue may have covered by the end of a round.
pub(super) struct RoundBudget {
    /// The branch whose units spend it.
    pub spender: usize,
    /// The branch whose guarantee it is part of.
    pub guarantor: Option<usize>,
    pub amount: Resources,
    /// A guarantee looks only at the resources that some sibling's names, and only at units that
    /// ask for one of them.
    named: Option<Resources>,
    /// The highest priority at which the leaf's demand outgrows a guarantee. What a gang of that
    /// priority could preempt is passed over, or it would stand above that gang.
    priority_floor: Option<i32>,
}

impl RoundBudget {
    pub fn passes_over(&self, rank: &Rank) -> bool {
        let priority = rank.priority.0;
        self.priority_floor.is_some_and(|at| priority < at || rank.surplus && priority == at)
    }

    /// How many units of this size fit in what is left.
    pub fn fitting(&self, size: &Resources, spent: &Resources) -> usize {
        let is_named = |name| self.named.as_ref().is_none_or(|named| named.get(name).0 > 0);
        let left = |name| self.amount.get(name).saturating_sub(spent.get(name));
        let asked = size.positive().filter(|(name, _)| is_named(*name));
        match asked.map(|(name, each)| left(name).0 / each.0).min() {
            Some(count) => count.try_into().unwrap_or(usize::MAX),
            None if self.named.is_some() => 0,
            None => usize::MAX,
        }
    }

    /// The priority of the first of these minimums that it cannot hold beside those before it.
    fn outgrown<'a>(
        &self,
        mut minimums: impl Iterator<Item = (i32, &'a Resources, usize)>,
    ) -> Option<i32> {
        let (named, mut sum) = (self.named.as_ref()?, Resources::NONE);
        minimums.find_map(|(priority, size, count)| {
            sum.add_times(size, count);
            let outgrows = named.positive().any(|(name, _)| sum.get(name) > self.amount.get(name));
            outgrows.then_some(priority)
        })
    }
}

/// The budgets that were asked for.
#[derive(Default)]
pub(super) struct RoundBudgets {
    known: Table<(Round, usize), Option<RoundBudget>>,
    levels: Levels,
}

impl RoundBudgets {
    /// The budget that a leaf draws on in a round.
    pub fn of(&mut self, basis: Basis, round: Round, leaf: usize) -> Option<&RoundBudget> {
        if !self.known.contains_key(&(round, leaf)) {
            let mut budget = self.work_out(basis, round, leaf);
            let minimums = || basis.demand.minimums(leaf);
            // One that is too big for the fair share does not count: it could not keep what it took.
            if let Some(budget) = budget.as_mut().filter(|it| it.outgrown(minimums()).is_some())
                && let Some(fair) = self.of(basis, Round::FairShare, leaf)
            {
                let fits =
                    |(_, size, _): &(_, &Resources, _)| fair.fitting(size, &Resources::NONE) > 0;
                budget.priority_floor = budget.outgrown(minimums().filter(fits));
            }
            self.known.insert((round, leaf), budget);
        }
        self.known[&(round, leaf)].as_ref()
    }

    fn work_out(&mut self, basis: Basis, round: Round, leaf: usize) -> Option<RoundBudget> {
        let (tree, shares) = (basis.tree, &basis.demand.shares);
        let path = &tree.branches[leaf].path;
        let (guarantor, spender) = match round {
            Round::Guarantee => (path.len() - 1, path.len() - 1),
            Round::Ancestor { depth: Reverse(depth), rest } if depth + 1 < path.len() => {
                (depth, if rest { depth } else { path.len() - 1 })
            }
            Round::FairShare => {
                let amount = shares.divide(tree, basis.supply, path, &mut self.levels);
                return Some(RoundBudget {
                    spender: leaf,
                    guarantor: None,
                    amount,
                    named: None,
                    priority_floor: None,
                });
            }
            Round::Ancestor { .. } | Round::Spare => return None,
        };
        let (branch, below) = (&tree.branches[path[guarantor]], &path[guarantor + 1..spender + 1]);
        (!branch.guarantee.is_empty()).then(|| RoundBudget {
            spender: path[spender],
            guarantor: Some(path[guarantor]),
            amount: shares.divide(tree, &branch.guarantee, below, &mut self.levels),
            named: Some(branch.siblings.guaranteed.clone()),
            priority_floor: None,
        })
    }
}
