//! How much of a leaf queue's units each round of the standings covers.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use quiesce_api::{Quantity, Queue, QueueName, ResourceName, Resources};

use super::cache::Cache;
use super::gang::Gang;
use super::queue::pools::pools_cover;
use super::queue::share::{QueueDemand, guarantee};
use super::standing::Round;
use super::unit::{Rank, Unit};

/// What the rounds so far have covered, in and below each queue.
pub(super) type Covered<'a> = BTreeMap<&'a QueueName, Resources>;

/// What a queue may cover up to and including a round.
pub(super) struct RoundBudget<'a> {
    pub round: Round,
    spender: &'a QueueName,
    /// The queue whose guarantee it is part of.
    guarantor: Option<&'a Queue>,
    amount: Resources,
    /// A guarantee round looks only at the resources that some sibling's guarantee names.
    counted_resources: Option<Resources>,
    /// See [`Cache::priority_floor`].
    priority_floor: Option<i32>,
}

impl RoundBudget<'_> {
    /// Whether it passes over the unit, which is so if a gang at the floor could preempt that.
    pub fn passes_over(&self, rank: &Rank) -> bool {
        self.priority_floor.is_some_and(|floor| {
            rank.priority.0 < floor || rank.surplus && rank.priority.0 == floor
        })
    }

    fn asked<'s>(
        &'s self,
        size: &'s Resources,
    ) -> impl Iterator<Item = (&'s ResourceName, Quantity)> + Clone {
        let counts = |name| {
            self.counted_resources.as_ref().is_none_or(|counted| counted.named(name).is_some())
        };
        size.positive().filter(move |(name, _)| counts(name))
    }

    /// A guarantee also looks at the unit's pool, and covers no pooled unit that has none.
    pub fn has_room(&self, unit: &Unit, covered: &Covered) -> bool {
        let covers_pool = |queue: &Queue| {
            let spent = covered.get(&queue.name).cloned().unwrap_or_default();
            unit.pool.is_some() && pools_cover(queue, &spent, &unit.charge())
        };
        self.covers(&unit.size, covered)
            && (!unit.is_pooled || self.guarantor.is_none_or(covers_pool))
    }

    fn covers(&self, size: &Resources, covered: &Covered) -> bool {
        let spent =
            |name| covered.get(self.spender).map(|spent| spent.get(name)).unwrap_or_default();
        let mut asked = self.asked(size);
        (self.counted_resources.is_none() || asked.clone().next().is_some())
            && asked.all(|(name, amount)| spent(name) + amount <= self.amount.get(name))
    }
}

impl Cache {
    /// The budget of the leaf at the end of `path`, if that round applies to it.
    pub(super) fn round_budget<'a>(
        &'a self,
        round: Round,
        path: &[&'a Queue],
        gangs: &[Gang],
        demand: &QueueDemand,
    ) -> Option<RoundBudget<'a>> {
        let budget = self.budget_without_floor(round, path, demand)?;
        let priority_floor = self.priority_floor(&budget, path, gangs, demand);
        Some(RoundBudget { priority_floor, ..budget })
    }

    fn budget_without_floor<'a>(
        &'a self,
        round: Round,
        path: &[&'a Queue],
        demand: &QueueDemand,
    ) -> Option<RoundBudget<'a>> {
        let leaf = path.len() - 1;
        let (guarantor, spender) = match round {
            Round::Guarantee => (leaf, leaf),
            Round::Ancestor { depth, rest } if depth.0 < leaf => {
                (depth.0, if rest { depth.0 } else { leaf })
            }
            Round::FairShare => {
                let amount = self.share(&self.supply(), path, demand);
                return Some(RoundBudget {
                    round,
                    spender: &path[leaf].name,
                    guarantor: None,
                    amount,
                    counted_resources: None,
                    priority_floor: None,
                });
            }
            Round::Ancestor { .. } | Round::Spare => return None,
        };
        let named: Vec<_> = self.children(path[guarantor].parent.as_ref()).map(guarantee).collect();
        Some(RoundBudget {
            round,
            spender: &path[spender].name,
            guarantor: Some(path[guarantor]),
            amount: self.share(
                &guarantee(path[guarantor]),
                &path[guarantor + 1..spender + 1],
                demand,
            ),
            counted_resources: Some(named.iter().sum()),
            priority_floor: None,
        })
    }

    /// The highest priority at which a leaf's demand outgrows a guarantee. Gangs of lower priority
    /// are passed over in that round, or they would stand above gangs that should preempt them. A
    /// minimum that is too big for the fair share does not count: it could not keep what it took.
    fn priority_floor(
        &self,
        budget: &RoundBudget,
        path: &[&Queue],
        gangs: &[Gang],
        demand: &QueueDemand,
    ) -> Option<i32> {
        budget.counted_resources.as_ref().filter(|_| budget.amount.positive().next().is_some())?;
        let leaf = &path[path.len() - 1].name;
        let mut inside: Vec<_> = gangs.iter().filter(|it| self.leaf_of(it.queue) == leaf).collect();
        inside.sort_by_key(|gang| Reverse(gang.priority));
        let (fair, nothing) =
            (self.budget_without_floor(Round::FairShare, path, demand)?, BTreeMap::new());
        let mut sum = Resources::NONE;
        let outgrows = |gang: &&Gang| {
            let minimums = gang.minimums();
            for size in minimums.iter().filter(|size| fair.covers(size, &nothing)) {
                sum += size;
            }
            budget.asked(&sum).any(|(name, amount)| amount > budget.amount.get(name))
        };
        inside.into_iter().find(outgrows).map(|gang| gang.priority)
    }
}
