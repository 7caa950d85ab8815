//! What each round of the [walk](super::walk) may cover. No start or eviction moves a budget.

use std::cmp::Reverse;

use quiesce_api::{ResourceName, Resources};

use super::demand::DemandIndex;
use super::shares::Levels;
use super::{Rank, Round, Tree, Units};
use crate::engine::cache::PoolCharge;

/// All that standings depend on.
#[derive(Clone, Copy)]
pub(super) struct Basis<'a> {
    pub tree: &'a Tree,
    pub demand: &'a DemandIndex,
    pub supply: &'a Resources,
}

impl Basis<'_> {
    /// A guarantee protects against other queues. With none in sight it would only keep a gang
    /// that is too big for it from preempting the smaller ones that it covers.
    pub fn is_contested(self) -> bool {
        self.demand.shares.leaves_with_demand() > 1
    }
}

/// The rounds that can have budgets under a guarantee root.
pub(super) fn rounds(tree: &Tree, root: usize) -> impl Iterator<Item = Round> + use<> {
    let (root, deepest) = (&tree.branches[root], &tree.branches[tree.branches.len() - 1]);
    let lowest = if root.children.is_empty() { root } else { deepest };
    let depths = (root.path.len() - 1..lowest.path.len() - 1).rev().map(Reverse);
    let inherited =
        depths.flat_map(|depth| [false, true].map(|rest| Round::Ancestor { depth, rest }));
    let own = (!root.guarantee.is_empty()).then_some(Round::Guarantee);
    own.into_iter().chain(inherited).chain([Round::FairShare])
}

/// What a queue may have covered by the end of a round.
#[derive(Clone, Debug, PartialEq, Eq)]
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
    pub priority_floor: Option<i32>,
}

impl RoundBudget {
    pub fn passes_over(&self, rank: &Rank) -> bool {
        let priority = rank.priority.0;
        self.priority_floor.is_some_and(|at| priority < at || rank.surplus && priority == at)
    }

    /// Whether it would cover the units if it were large enough.
    pub fn looks_at(&self, units: &Units) -> bool {
        !self.passes_over(&units.rank)
            && (self.named.is_none() || units.size.positive().any(|(name, _)| self.names(name)))
            && (self.guarantor.is_none() || units.in_pool != PoolCharge::Unsettled)
    }

    fn names(&self, resource: &ResourceName) -> bool {
        self.named.as_ref().is_none_or(|named| named.get(resource).0 > 0)
    }

    /// Whether more than all of it is `spent`, of something that its own round has `asked` for.
    pub fn is_overdrawn(&self, asked: &Resources, spent: &Resources) -> bool {
        asked.positive().any(|(name, _)| {
            spent.get(name) > self.amount.get(name) && self.names(name) && !name.has_pool()
        })
    }

    /// How many units of this size fit in what is left.
    pub fn fitting(&self, size: &Resources, spent: &Resources) -> usize {
        let left = |name| self.amount.get(name).saturating_sub(spent.get(name));
        let asked = size.positive().filter(|(name, _)| self.names(name));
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

/// The budgets that a leaf draws on, for each of its root's [`rounds`].
pub(super) fn budgets_of(
    basis: Basis,
    leaf: usize,
    levels: &mut Levels,
) -> Vec<Option<RoundBudget>> {
    let (tree, minimums) = (basis.tree, || basis.demand.minimums(leaf));
    let amount = basis.demand.shares.divide(tree, basis.supply, &tree.branches[leaf].path, levels);
    let fair =
        RoundBudget { spender: leaf, guarantor: None, amount, named: None, priority_floor: None };
    let guarantee = |round| {
        let mut budget = guarantee(basis, round, leaf, levels)?;
        // One that is too big for the fair share does not count: it could not keep what it took.
        let fits = |(_, size, _): &(_, &Resources, _)| fair.fitting(size, &Resources::NONE) > 0;
        budget.priority_floor = budget.outgrown(minimums().filter(fits));
        Some(budget)
    };
    let earlier = rounds(tree, tree.guarantee_root(leaf)).filter(|it| *it != Round::FairShare);
    let mut budgets: Vec<_> = earlier.map(guarantee).collect();
    budgets.push(Some(fair));
    budgets
}

fn guarantee(basis: Basis, round: Round, leaf: usize, levels: &mut Levels) -> Option<RoundBudget> {
    let (tree, path) = (basis.tree, &basis.tree.branches[leaf].path);
    let (guarantor, spender) = match round {
        Round::Guarantee => (path.len() - 1, path.len() - 1),
        Round::Ancestor { depth: Reverse(depth), rest } if depth + 1 < path.len() => {
            (depth, if rest { depth } else { path.len() - 1 })
        }
        _ => return None,
    };
    let (branch, below) = (&tree.branches[path[guarantor]], &path[guarantor + 1..spender + 1]);
    (basis.is_contested() && !branch.guarantee.is_empty()).then(|| RoundBudget {
        spender: path[spender],
        guarantor: Some(path[guarantor]),
        amount: basis.demand.shares.divide(tree, &branch.guarantee, below, levels),
        named: Some(branch.siblings.guaranteed.clone()),
        priority_floor: None,
    })
}
