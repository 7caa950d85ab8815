//! Dividing guarantees and the cluster among queues.
//!
//! Each sibling gets what it reserves or uses of its guarantee. The rest rises like water, by
//! weight, up to each one's appetite; queues of weight zero share equally what the others leave, and a
//! stray leaf has the rest.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use quiesce_api::{Quantity, ResourceName, Resources};

use super::sign::Sign;
use super::table::Table;
use super::tree::{Branch, Tree};

/// The children of a branch or of the top, and a resource that they share.
type Siblings = (Option<usize>, ResourceName);

/// What each branch could use, kept so that one share is found without visiting every queue.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Appetites {
    /// What a leaf's gangs have declared, or what a parent's children could use.
    demand: BTreeMap<usize, Resources>,
    /// How many leaves have demand.
    pub demanding: usize,
    basins: BTreeMap<Siblings, Basin>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Basin {
    /// What the siblings use of their guarantees, above what they reserve.
    guaranteed: u128,
    /// Those with a weight, those without, and the stray leaf.
    tiers: [Tier; 3],
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Tier {
    weights: u128,
    /// How many siblings have each thirst, the soonest sated first.
    thirsts: BTreeMap<Thirst, u128>,
}

/// What a queue wants on top of its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Thirst {
    wanted: u128,
    weight: u128,
}

impl Ord for Thirst {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.wanted * other.weight, self.weight).cmp(&(other.wanted * self.weight, other.weight))
    }
}

impl PartialOrd for Thirst {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// What is left for the siblings of a tier that are not sated, and their weights.
#[derive(Clone, Copy, Debug, Default)]
struct Level {
    pool: u128,
    weights: u128,
}

impl Level {
    /// With nobody left to share with, that is all that it wants.
    fn offer(self, thirst: Thirst) -> u128 {
        let offered = (self.pool * thirst.weight).checked_div(self.weights);
        offered.map_or(thirst.wanted, |offered| offered.min(thirst.wanted))
    }
}

/// The levels to which each supply rises. They hold while demand stays as it is.
#[derive(Default)]
pub(super) struct Levels(Table<(Siblings, Quantity), [Level; 3]>);

impl Branch {
    /// What it gets whatever the others want, and what it wants on top of that.
    fn base_and_thirst(&self, resource: &ResourceName, appetite: Quantity) -> (u128, Thirst) {
        let base =
            self.guarantee.get(resource).min(appetite).max(self.queue.reserved.get(resource));
        let weight = u128::from(self.queue.weight).max(1);
        (base.0, Thirst { wanted: appetite.saturating_sub(base).0, weight })
    }

    fn tier(&self) -> usize {
        usize::from(self.queue.weight == 0) + usize::from(self.is_stray)
    }
}

impl Appetites {
    /// The demand in a branch, up to its limit.
    fn of(&self, tree: &Tree, at: usize) -> Resources {
        let limit = &tree.branches[at].queue.limit;
        let demand = self.demand.get(&at).into_iter().flat_map(Resources::iter);
        demand
            .map(|(name, all)| (name.clone(), limit.named(name).map_or(all, |it| it.min(all))))
            .collect()
    }

    /// Adds or takes away one gang's demand.
    pub fn book(&mut self, tree: &Tree, leaf: usize, demand: &Resources, sign: Sign) {
        let (mut less, mut more) = (Resources::NONE, Resources::NONE);
        *(if sign == Sign::Plus { &mut more } else { &mut less }) += demand;
        self.demanding -= usize::from(self.demand.contains_key(&leaf));
        for at in tree.branches[leaf].path.iter().rev() {
            let before = self.of(tree, *at);
            let own = self.demand.entry(*at).or_default();
            *own -= &less;
            *own += &more;
            if own.is_empty() {
                self.demand.remove(at);
            }
            (less, more) = (before, self.of(tree, *at));
            self.pour(&tree.branches[*at], &less, Sign::Minus);
            self.pour(&tree.branches[*at], &more, Sign::Plus);
        }
        self.demanding += usize::from(self.demand.contains_key(&leaf));
    }

    fn pour(&mut self, branch: &Branch, appetite: &Resources, sign: Sign) {
        for (resource, appetite) in appetite.positive() {
            let (base, thirst) = branch.base_and_thirst(resource, appetite);
            let siblings = (branch.parent(), resource.clone());
            let basin = self.basins.entry(siblings.clone()).or_default();
            sign.add(&mut basin.guaranteed, base - branch.queue.reserved.get(resource).0);
            if thirst.wanted > 0 {
                let tier = &mut basin.tiers[branch.tier()];
                sign.add(&mut tier.weights, thirst.weight);
                let count = tier.thirsts.entry(thirst).or_default();
                sign.add(count, 1);
                if *count == 0 {
                    tier.thirsts.remove(&thirst);
                }
            }
            if *basin == Basin::default() {
                self.basins.remove(&siblings);
            }
        }
    }

    /// The part of `supply` that reaches the end of `path`, when it is divided at each step.
    pub fn share(
        &self,
        tree: &Tree,
        supply: &Resources,
        path: &[usize],
        levels: &mut Levels,
    ) -> Resources {
        path.iter().fold(supply.clone(), |supply, at| {
            let (branch, appetite) = (&tree.branches[*at], self.of(tree, *at));
            let part = |(resource, all): (&ResourceName, Quantity)| {
                let (base, thirst) = branch.base_and_thirst(resource, appetite.get(resource));
                let siblings = (branch.parent(), resource.clone());
                let level = levels.0.entry((siblings, all)).or_insert_with_key(|(siblings, _)| {
                    let pool = all.saturating_sub(branch.siblings.reserved.get(resource));
                    self.basins.get(siblings).map(|it| it.fill(pool.0)).unwrap_or_default()
                });
                (resource.clone(), Quantity(base + level[branch.tier()].offer(thirst)))
            };
            // A queue keeps its base even where nothing reaches its parent.
            supply.iter().map(part).collect()
        })
    }
}

impl Basin {
    fn fill(&self, pool: u128) -> [Level; 3] {
        let mut pool = pool.saturating_sub(self.guaranteed);
        self.tiers.each_ref().map(|tier| {
            let mut level = Level { pool, weights: tier.weights };
            for (thirst, count) in &tier.thirsts {
                if level.offer(*thirst) < thirst.wanted {
                    break;
                }
                level.pool -= thirst.wanted * count;
                level.weights -= thirst.weight * count;
            }
            pool = if level.weights == 0 { level.pool } else { 0 };
            level
        })
    }
}
