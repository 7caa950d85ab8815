//! Dividing guarantees and the cluster among queues.
//!
//! Each sibling gets what it reserves or uses of its guarantee. The rest rises like water, by
//! weight, up to what each one could use; queues of weight zero share equally what the others leave, and the
//! fallback leaf has the rest.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use quiesce_api::{Quantity, ResourceName, Resources};

use super::tree::{Branch, Tree};
use crate::engine::cache::Change;
use crate::engine::table::Table;

/// The children of a branch or of the top, and a resource that they share.
type Siblings = (Option<usize>, ResourceName);

/// What each branch could use, kept so that one share is found without visiting every queue.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Shares {
    /// What a leaf's gangs have declared, or what a parent's children could use.
    demand: BTreeMap<usize, Resources>,
    leaves_with_demand: usize,
    by_siblings: BTreeMap<Siblings, SiblingDemand>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct SiblingDemand {
    /// What the siblings use of their guarantees, above what they reserve.
    guaranteed: u128,
    /// Those with a weight, those without, and the fallback leaf.
    tiers: [Tier; 3],
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Tier {
    weights: u128,
    /// The sum of all wants.
    wanted: u128,
    /// How many siblings have each want, the soonest satisfied first.
    wants: BTreeMap<Want, u128>,
}

/// What a queue wants on top of its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Want {
    amount: u128,
    weight: u128,
}

impl Ord for Want {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.amount * other.weight, self.weight).cmp(&(other.amount * self.weight, other.weight))
    }
}

impl PartialOrd for Want {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// What is left for the siblings of a tier that are not satisfied, and their weights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Level {
    pool: u128,
    weights: u128,
}

impl Level {
    /// With nobody left to share with, that is all that it wants.
    fn offer(self, want: Want) -> u128 {
        let offered = (self.pool * want.weight).checked_div(self.weights);
        offered.map_or(want.amount, |offered| offered.min(want.amount))
    }
}

/// The levels to which each supply rises. They hold while demand stays as it is.
#[derive(Default)]
pub(super) struct Levels(Table<(Siblings, Quantity), [Level; 3]>);

/// Those of one set of siblings, for each resource of their supply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct SiblingLevels(Vec<[Level; 3]>);

impl Branch {
    /// What it gets whatever the others want, and what it wants on top of that.
    fn base_and_want(&self, resource: &ResourceName, usable: Quantity) -> (u128, Want) {
        let base = self.guarantee.get(resource).min(usable).max(self.queue.reserved.get(resource));
        let weight = u128::from(self.queue.weight).max(1);
        (base.0, Want { amount: usable.saturating_sub(base).0, weight })
    }

    fn tier(&self) -> usize {
        usize::from(self.queue.weight == 0) + usize::from(self.is_fallback)
    }
}

impl Shares {
    pub fn leaves_with_demand(&self) -> usize {
        self.leaves_with_demand
    }

    /// The demand in a branch, up to its limit.
    fn usable(&self, tree: &Tree, at: usize) -> Resources {
        let limit = &tree.branches[at].queue.limit;
        let demand = self.demand.get(&at).into_iter().flat_map(Resources::iter);
        demand
            .map(|(name, all)| (name.clone(), limit.named(name).map_or(all, |it| it.min(all))))
            .collect()
    }

    /// Adds or takes away one gang's demand.
    pub fn count(&mut self, tree: &Tree, leaf: usize, demand: &Resources, change: Change) {
        let (mut less, mut more) = (Resources::NONE, Resources::NONE);
        *(if change == Change::Add { &mut more } else { &mut less }) += demand;
        self.leaves_with_demand -= usize::from(self.demand.contains_key(&leaf));
        for at in tree.branches[leaf].path.iter().rev() {
            let before = self.usable(tree, *at);
            let own = self.demand.entry(*at).or_default();
            Change::Remove.resources(own, &less);
            *own += &more;
            if own.is_empty() {
                self.demand.remove(at);
            }
            (less, more) = (before, self.usable(tree, *at));
            self.count_branch(&tree.branches[*at], &less, Change::Remove);
            self.count_branch(&tree.branches[*at], &more, Change::Add);
        }
        self.leaves_with_demand += usize::from(self.demand.contains_key(&leaf));
    }

    fn count_branch(&mut self, branch: &Branch, usable: &Resources, change: Change) {
        for (resource, usable) in usable.positive() {
            let (base, want) = branch.base_and_want(resource, usable);
            let siblings = (branch.parent(), resource.clone());
            let demand = self.by_siblings.entry(siblings.clone()).or_default();
            change.number(&mut demand.guaranteed, base - branch.queue.reserved.get(resource).0);
            if want.amount > 0 {
                let tier = &mut demand.tiers[branch.tier()];
                change.number(&mut tier.weights, want.weight);
                change.number(&mut tier.wanted, want.amount);
                let count = tier.wants.entry(want).or_default();
                change.number(count, 1);
                if *count == 0 {
                    tier.wants.remove(&want);
                }
            }
            if *demand == SiblingDemand::default() {
                self.by_siblings.remove(&siblings);
            }
        }
    }

    /// The part of `supply` that reaches the end of `path`, when it is divided at each step.
    pub fn divide(
        &self,
        tree: &Tree,
        supply: &Resources,
        path: &[usize],
        levels: &mut Levels,
    ) -> Resources {
        path.iter().fold(supply.clone(), |supply, at| {
            let (branch, usable) = (&tree.branches[*at], self.usable(tree, *at));
            let part = |(resource, all): (&ResourceName, Quantity)| {
                let (base, want) = branch.base_and_want(resource, usable.get(resource));
                let level = self.level(branch, resource, all, levels);
                (resource.clone(), Quantity(base + level[branch.tier()].offer(want)))
            };
            // A queue keeps its base even where nothing reaches its parent.
            supply.iter().map(part).collect()
        })
    }

    /// The levels to which `supply` rises among a branch and its siblings.
    pub fn levels(
        &self,
        branch: &Branch,
        supply: &Resources,
        levels: &mut Levels,
    ) -> SiblingLevels {
        SiblingLevels(
            supply.iter().map(|(name, all)| self.level(branch, name, all, levels)).collect(),
        )
    }

    fn level(
        &self,
        branch: &Branch,
        resource: &ResourceName,
        supply: Quantity,
        levels: &mut Levels,
    ) -> [Level; 3] {
        let siblings = (branch.parent(), resource.clone());
        *levels.0.entry((siblings, supply)).or_insert_with_key(|(siblings, _)| {
            let pool = supply.saturating_sub(branch.siblings.reserved.get(resource));
            self.by_siblings.get(siblings).map(|it| it.fill(pool.0)).unwrap_or_default()
        })
    }
}

impl SiblingDemand {
    fn fill(&self, pool: u128) -> [Level; 3] {
        let mut pool = pool.saturating_sub(self.guaranteed);
        self.tiers.each_ref().map(|tier| {
            if let Some(left) = pool.checked_sub(tier.wanted) {
                pool = left;
                return Level::default();
            }
            let mut level = Level { pool: std::mem::take(&mut pool), weights: tier.weights };
            for (want, count) in &tier.wants {
                if level.offer(*want) < want.amount {
                    break;
                }
                level.pool -= want.amount * count;
                level.weights -= want.weight * count;
            }
            level
        })
    }
}
