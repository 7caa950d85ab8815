//! What each round covers of the units under one guarantee root, and what that spends.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::Resources;

use super::budgets::RoundBudget;
use super::{Rank, Round, Tree, Units};
use crate::engine::cache::{Change, PoolCharge};

#[derive(Clone, Debug)]
pub(super) struct Cover {
    pub stages: Vec<Stage>,
    /// The units whose cover has changed, and which later rounds have to look at again.
    pub dirty: BTreeSet<Rank>,
}

/// One round.
#[derive(Clone, Debug)]
pub(super) struct Stage {
    pub round: Round,
    /// By leaf.
    pub budgets: BTreeMap<usize, RoundBudget>,
    /// How many units of each rank it covers.
    pub covered: BTreeMap<Rank, usize>,
    /// The first unit that did not fit. Before it, all that the round looks at is covered.
    pub boundary: Option<Rank>,
    /// By branch, in this round alone.
    spent: BTreeMap<usize, Resources>,
}

/// What has been spent of a budget, in all and of its guarantor's pools.
pub(super) struct Spent<'a> {
    budget: &'a RoundBudget,
    in_all: Resources,
    in_pools: Option<(usize, Resources)>,
}

impl Stage {
    pub fn count(&self, rank: &Rank) -> usize {
        self.covered.get(rank).copied().unwrap_or(0)
    }

    fn set(&mut self, tree: &Tree, units: &Units, count: usize) {
        let old = match count {
            0 => self.covered.remove(&units.rank),
            _ => self.covered.insert(units.rank.clone(), count),
        };
        let old = old.unwrap_or(0);
        if old == count {
            return;
        }
        let change = if count > old { Change::Add } else { Change::Remove };
        let (amount, branch) = (units.charge(old.abs_diff(count)), &tree.branches[units.leaf]);
        for at in branch.path.iter().skip_while(|at| **at != branch.guarantee_root) {
            change.resources(self.spent.entry(*at).or_default(), &amount);
        }
    }
}

impl Cover {
    pub fn new(rounds: impl Iterator<Item = Round>) -> Self {
        let stage = |round| Stage {
            round,
            budgets: BTreeMap::new(),
            covered: BTreeMap::new(),
            boundary: None,
            spent: BTreeMap::new(),
        };
        Self { stages: rounds.map(stage).collect(), dirty: BTreeSet::new() }
    }

    /// Has a stage cover so many of the units. If that is a change, the later ones cover none.
    pub fn set(&mut self, tree: &Tree, at: usize, units: &Units, count: usize) {
        if self.stages[at].count(&units.rank) != count {
            self.stages[at].set(tree, units, count);
            self.clear_from(tree, at + 1, units);
        }
    }

    pub fn clear_from(&mut self, tree: &Tree, first: usize, units: &Units) {
        for stage in &mut self.stages[first..] {
            stage.set(tree, units, 0);
        }
        self.dirty.insert(units.rank.clone());
    }

    /// How many of the units the stages before this one cover.
    pub fn before(&self, at: usize, rank: &Rank) -> usize {
        self.stages[..at].iter().map(|stage| stage.count(rank)).sum()
    }

    /// The budget that the units draw on in a stage, unless it does not look at them.
    pub fn budget(&self, at: usize, units: &Units) -> Option<&RoundBudget> {
        let waits = || units.follow_minimum && self.before(at + 1, &units.rank.of_minimum()) == 0;
        self.stages[at].budgets.get(&units.leaf).filter(|it| it.looks_at(units) && !waits())
    }

    /// What the first so many stages have spent of a budget, as far as it matters to the units.
    pub fn spent<'a>(&self, stages: usize, budget: &'a RoundBudget, units: &Units) -> Spent<'a> {
        let guarantor = budget.guarantor.filter(|_| units.in_pool != PoolCharge::Unpooled);
        let in_pools = guarantor.map(|at| (at, self.spent_by(stages, at)));
        Spent { budget, in_all: self.spent_by(stages, budget.spender), in_pools }
    }

    fn spent_by(&self, stages: usize, branch: usize) -> Resources {
        self.stages[..stages].iter().filter_map(|stage| stage.spent.get(&branch)).sum()
    }

    /// If not, each unit that a stage covers fits after those before it, whatever their order.
    pub fn is_overdrawn(&self, tree: &Tree, at: usize) -> bool {
        let stage = &self.stages[at];
        stage.budgets.values().any(|budget| {
            let own = stage.spent.get(&budget.spender).filter(|own| !own.is_empty());
            let overdraws_pools = |guarantor: usize| {
                let branch = &tree.branches[guarantor];
                let spent = || self.spent_by(at + 1, guarantor);
                branch.in_pools.is_overdrawn(&branch.guarantee, spent)
            };
            own.is_some_and(|own| {
                budget.is_overdrawn(own, &self.spent_by(at + 1, budget.spender))
                    || budget.guarantor.is_some_and(overdraws_pools)
            })
        })
    }
}

impl Spent<'_> {
    /// How many of the units fit in what is left, in all and in their pool.
    pub fn room(&self, tree: &Tree, units: &Units) -> usize {
        let in_all = self.budget.fitting(&units.size, &self.in_all);
        match (&self.in_pools, &units.in_pool) {
            (None, _) | (_, PoolCharge::Unpooled) => in_all,
            (Some(_), PoolCharge::Unsettled) => 0,
            (Some((at, spent)), PoolCharge::Settled(charge)) => {
                let branch = &tree.branches[*at];
                in_all.min(branch.in_pools.fitting(&branch.guarantee, &units.size, charge, spent))
            }
        }
    }

    /// Takes back what so many covered units have spent.
    pub fn refund(&mut self, tree: &Tree, units: &Units, count: usize) {
        let in_pools = self.in_pools.as_mut().map(|(at, spent)| (*at, spent));
        for (at, spent) in [(self.budget.spender, &mut self.in_all)].into_iter().chain(in_pools) {
            if tree.branches[units.leaf].path.contains(&at) {
                Change::Remove.resources(spent, &units.charge(count));
            }
        }
    }
}
