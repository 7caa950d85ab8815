//! The walk that gives placed units their standings, for one family of queues.
//!
//! A unit's standing depends only on the units before it, so a finished walk also tells where any
//! one more unit would stand.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use quiesce_api::Resources;

use super::Engine;
use super::rank::{Rank, Run};
use super::shares::Levels;
use super::table::Table;

/// The rounds, earliest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Round {
    /// The queue's own guarantee.
    Own,
    /// The queue's part of the guarantee of its ancestor at a depth, and then the rest of that.
    Inherited(Reverse<usize>, bool),
    Fair,
    Spare,
}

/// Placed units of one run that one round covers.
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub round: Round,
    pub run: Arc<Run>,
    /// For single members, their positions among the placed members of their class.
    pub members: Range<usize>,
}

impl Span {
    pub fn position(&self) -> (Round, &Rank) {
        (self.round, &self.run.rank)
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
    /// Walks `runs`, which are in order of rank.
    pub fn of<'a>(
        engine: &Engine,
        budgets: &mut Budgets,
        family: usize,
        runs: impl Iterator<Item = &'a Arc<Run>>,
    ) -> Self {
        let mut walk = Self::default();
        let mut runs: Vec<_> = runs.map(|run| (run, run.first..run.first + run.count)).collect();
        for round in engine.rounds(family) {
            runs.retain_mut(|(run, uncovered)| {
                let budget = budgets.of(engine, round, run.leaf);
                let count =
                    budget.map_or(0, |budget| walk.fitting(budget, run, round, walk.spans.len()));
                let members = uncovered.start..uncovered.start + count.min(uncovered.len());
                uncovered.start = members.end;
                if !members.is_empty() {
                    walk.push(engine, Span { round, run: Arc::clone(run), members });
                }
                uncovered.start < uncovered.end
            });
        }
        for (run, members) in runs {
            walk.push(engine, Span { round: Round::Spare, run: run.clone(), members });
        }
        walk
    }

    /// Adds a span that comes after all others.
    pub fn push(&mut self, engine: &Engine, span: Span) {
        let branch = &engine.queues.tree.branches[span.run.leaf];
        for at in branch.path.iter().skip_while(|at| **at != branch.family) {
            let history = self.spent.entry(*at).or_default();
            let mut spent = history.last().map(|(_, spent)| spent.clone()).unwrap_or_default();
            spent.add_times(&span.run.size, span.members.len());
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

    /// The spans of one run, from the worst up.
    pub fn spans_of<'a>(&'a self, rank: &'a Rank) -> impl Iterator<Item = &'a Span> {
        let earlier = |round: &Round| {
            let start = self.spans.partition_point(|span| span.round < *round);
            self.spans[..start].last().map(|span| span.round)
        };
        std::iter::successors(Some(Round::Spare), earlier)
            .filter_map(|round| self.find(round, rank))
    }

    /// How many of a run's units a round's budget covers after the first `spans` spans.
    fn fitting(&self, budget: &Budget, run: &Run, round: Round, spans: usize) -> usize {
        let covered = |minimum: &Rank| self.spans_of(minimum).any(|span| span.round <= round);
        match budget.bars(&run.rank) || run.waits && !covered(&run.rank.of_minimum()) {
            true => 0,
            false => budget.fitting(&run.size, self.spent(budget.spender, spans)),
        }
    }

    /// How many of a span's units, from the best, keep the protection of a guarantee that passed
    /// them over and still has room for them. Guarantors above the depth `outside` do not count.
    pub fn shielded(
        &self,
        engine: &Engine,
        budgets: &mut Budgets,
        span: &Span,
        outside: usize,
    ) -> usize {
        let run = &span.run;
        let before = self.spans.partition_point(|other| other.position() < span.position());
        let shields = |round: &Round| match round {
            Round::Own => true,
            Round::Inherited(depth, _) => depth.0 >= outside,
            Round::Fair | Round::Spare => false,
        };
        let rounds = engine.rounds(engine.queues.tree.branches[run.leaf].family);
        let earlier = rounds.filter(|round| *round < span.round && span.round != Round::Spare);
        let counts = earlier.filter(shields).filter_map(|round| {
            let budget = budgets.of(engine, round, run.leaf).filter(|it| it.bars(&run.rank))?;
            Some(budget.fitting(&run.size, self.spent(budget.spender, before)))
        });
        counts.max().unwrap_or(0).min(span.members.len())
    }

    /// Where one more unit would stand. It comes after the placed members of its class; a partial
    /// gang is a unit already, and stands where that does.
    pub fn standing(&self, engine: &Engine, budgets: &mut Budgets, run: &Run) -> Round {
        let covers = |round: &Round| {
            let before = self.spans.partition_point(|span| {
                let order = span.position().cmp(&(*round, &run.rank));
                order.is_lt() || order.is_eq() && run.rank.class.is_some()
            });
            let budget = budgets.of(engine, *round, run.leaf);
            budget.is_some_and(|budget| self.fitting(budget, run, *round, before) > 0)
        };
        let family = engine.queues.tree.branches[run.leaf].family;
        engine.rounds(family).find(covers).unwrap_or(Round::Spare)
    }
}

/// What a queue may have covered by the end of a round.
pub(super) struct Budget {
    spender: usize,
    pub amount: Resources,
    /// A guarantee looks only at the resources that some sibling's names, and only at units that
    /// ask for one of them.
    named: Option<Resources>,
    /// The highest priority at which the leaf's demand outgrows a guarantee. What a gang of that
    /// priority could preempt is passed over, or it would stand above that gang.
    bar: Option<i32>,
}

impl Budget {
    fn bars(&self, rank: &Rank) -> bool {
        self.bar.is_some_and(|bar| rank.priority.0 < bar || rank.surplus && rank.priority.0 == bar)
    }

    /// The priority of the first of these minimums that it cannot hold beside those before it.
    fn outgrown<'a>(
        &self,
        minimums: impl IntoIterator<Item = (i32, &'a Resources, usize)>,
    ) -> Option<i32> {
        let (named, mut sum) = (self.named.as_ref()?, Resources::NONE);
        minimums.into_iter().find_map(|(priority, size, count)| {
            sum.add_times(size, count);
            let outgrows = named.positive().any(|(name, _)| sum.get(name) > self.amount.get(name));
            outgrows.then_some(priority)
        })
    }

    /// How many units of this size fit in what is left.
    fn fitting(&self, size: &Resources, spent: &Resources) -> usize {
        let asked = size
            .positive()
            .filter(|(name, _)| self.named.as_ref().is_none_or(|named| named.get(name).0 > 0));
        let counts = asked
            .map(|(name, each)| self.amount.get(name).saturating_sub(spent.get(name)).0 / each.0);
        match counts.min() {
            Some(count) => count.try_into().unwrap_or(usize::MAX),
            None if self.named.is_some() => 0,
            None => usize::MAX,
        }
    }
}

/// The budgets that were asked for. No start or eviction moves them.
#[derive(Default)]
pub(super) struct Budgets {
    known: Table<(Round, usize), Option<Budget>>,
    levels: Levels,
}

impl Budgets {
    /// The budget that a leaf draws on in a round.
    pub fn of(&mut self, engine: &Engine, round: Round, leaf: usize) -> Option<&Budget> {
        if !self.known.contains_key(&(round, leaf)) {
            let mut budget = self.work_out(engine, round, leaf);
            let minimums = || engine.register.index.minimums(leaf);
            // One that is too big for the fair share does not count: it could not keep what it took.
            if let Some(budget) = budget.as_mut().filter(|it| it.outgrown(minimums()).is_some())
                && let Some(fair) = self.of(engine, Round::Fair, leaf)
            {
                let fits = |(_, size, _): &(_, &Resources, _)| fair.fitting(size, &NOTHING) > 0;
                budget.bar = budget.outgrown(minimums().filter(fits));
            }
            self.known.insert((round, leaf), budget);
        }
        self.known[&(round, leaf)].as_ref()
    }

    fn work_out(&mut self, engine: &Engine, round: Round, leaf: usize) -> Option<Budget> {
        let (tree, appetites) = (&*engine.queues.tree, &engine.register.index.appetites);
        let path = &tree.branches[leaf].path;
        let (guarantor, spender) = match round {
            Round::Own => (path.len() - 1, path.len() - 1),
            Round::Inherited(Reverse(depth), rest) if depth + 1 < path.len() => {
                (depth, if rest { depth } else { path.len() - 1 })
            }
            Round::Fair => {
                let amount = appetites.share(tree, &engine.nodes.supply, path, &mut self.levels);
                return Some(Budget { spender: leaf, amount, named: None, bar: None });
            }
            Round::Inherited(..) | Round::Spare => return None,
        };
        let (branch, below) = (&tree.branches[path[guarantor]], &path[guarantor + 1..spender + 1]);
        (!branch.guarantee.is_empty()).then(|| Budget {
            spender: path[spender],
            amount: appetites.share(tree, &branch.guarantee, below, &mut self.levels),
            named: Some(branch.siblings.guaranteed.clone()),
            bar: None,
        })
    }
}

impl Engine {
    /// The rounds that have budgets in a family.
    fn rounds(&self, family: usize) -> impl Iterator<Item = Round> + use<> {
        let tree = &self.queues.tree;
        let (head, deepest) = (&tree.branches[family], &tree.branches[tree.branches.len() - 1]);
        let below = if head.children.is_empty() { head } else { deepest };
        let inherited = (head.path.len() - 1..below.path.len() - 1)
            .rev()
            .flat_map(|depth| [false, true].map(|rest| Round::Inherited(Reverse(depth), rest)));
        // A guarantee protects against other queues. With none in sight it would only keep a gang
        // that is too big for it from preempting the smaller ones that it covers.
        let contested = self.register.index.appetites.demanding > 1;
        [Round::Own].into_iter().chain(inherited).filter(move |_| contested).chain([Round::Fair])
    }
}
