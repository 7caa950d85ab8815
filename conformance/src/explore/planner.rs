//! Which runs come next: fresh ones, and variations of those that showed something new.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeFrom;
use std::sync::Arc;

use super::case::Case;
use super::order::{Branch, Order};
use crate::trace::{Dice, Trace, seeds};

/// Each branch makes a name longer.
const MOST_BRANCHES: usize = 3;

/// A run, before it is made.
#[derive(Clone)]
pub(super) struct Plan {
    base: Arc<Trace>,
    pub is_generated: bool,
    pub order: Option<Order>,
}

impl Plan {
    pub fn case(&self) -> Case {
        match &self.order {
            Some(order) => Case::ordered(&self.base, order.clone()),
            None => Trace::clone(&self.base).into(),
        }
    }
}

/// A run that showed reactions which none before it had.
struct Find {
    plan: Plan,
    /// The positions of the events at which it did.
    moments: Vec<usize>,
}

pub(super) struct Planner {
    dice: Dice,
    seeds: RangeFrom<u64>,
    traces: Vec<Arc<Trace>>,
    /// How many orders have been planned through `traces`, which take turns.
    turn: usize,
    /// It is empty if there are to be none.
    clusters: Box<dyn Iterator<Item = Trace>>,
    finds: Vec<Find>,
    reactions: HashSet<u64>,
}

impl Planner {
    pub fn new(seed: u32, traces: &[Trace], clusters: Box<dyn Iterator<Item = Trace>>) -> Self {
        Self {
            dice: Dice::new(seed.into()),
            seeds: seeds(seed),
            traces: traces.iter().cloned().map(Arc::new).collect(),
            turn: 0,
            clusters,
            finds: Vec::new(),
            reactions: HashSet::new(),
        }
    }

    /// The next run, unless there is neither a trace nor a cluster.
    pub fn next(&mut self) -> Option<Plan> {
        match self.dice.within(0..=99) {
            0..25 => self.cluster(false),
            25..55 => self.cluster(true),
            55..75 => self.next_trace(),
            _ => self.variation(),
        }
        .or_else(|| self.next_trace())
        .or_else(|| self.cluster(true))
    }

    /// Takes in the reactions of a run.
    pub fn learn(&mut self, plan: Plan, reactions: BTreeMap<u64, usize>) {
        let new = reactions.into_iter().filter(|(reaction, _)| self.reactions.insert(*reaction));
        let mut moments: Vec<_> = new.map(|(_, at)| at).collect();
        moments.sort_unstable();
        if !moments.is_empty() {
            self.finds.push(Find { plan, moments });
        }
    }

    pub fn reactions(&self) -> usize {
        self.reactions.len()
    }

    fn fresh_order(&mut self) -> Option<Order> {
        Some(Order { seed: self.seeds.next()?, branches: Vec::new() })
    }

    fn cluster(&mut self, is_ordered: bool) -> Option<Plan> {
        let base = Arc::new(self.clusters.next()?);
        Some(Plan {
            base,
            is_generated: true,
            order: if is_ordered { self.fresh_order() } else { None },
        })
    }

    fn next_trace(&mut self) -> Option<Plan> {
        let base = self.traces.get(self.turn.checked_rem(self.traces.len())?)?.clone();
        self.turn += 1;
        Some(Plan { base, is_generated: false, order: self.fresh_order() })
    }

    /// Follows a find up to about where it showed something new, and goes on otherwise. A late
    /// find is the likelier, since what it showed is rarer.
    fn variation(&mut self) -> Option<Plan> {
        let count = Some(self.finds.len()).filter(|count| *count > 0)?;
        let Find { plan, moments } =
            &self.finds[self.dice.index(count).max(self.dice.index(count))];
        let plan = plan.clone();
        let at = (self.dice.pick(moments) + 1).saturating_sub(self.dice.index(3));
        let Some(mut order) = plan.order else {
            return Some(Plan { order: self.fresh_order(), ..plan });
        };
        order.branches.retain(|branch| branch.at < at);
        order.branches.truncate(MOST_BRANCHES - 1);
        order.branches.push(Branch { at, seed: self.seeds.next()? });
        Some(Plan { order: Some(order), ..plan })
    }
}
