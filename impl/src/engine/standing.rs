//! Standings across the cluster, worked out only as far as somebody asks.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{GangId, Resources};

use super::Engine;
use super::rank::{Rank, Run};
use super::register::Lane;
use super::table::Table;
use super::walk::{Budgets, Round, Span, Walk};

/// What has been worked out during one pass. [`Engine::refresh`] keeps it right.
#[derive(Default)]
pub(super) struct Standings {
    budgets: Budgets,
    /// By family.
    walks: BTreeMap<usize, Walk>,
    /// The head of the line, and its family's walk with it counted as placed.
    with_holder: Option<(Rank, Walk)>,
    worst: Worst,
    /// What each lane's gangs need, if they could start alone.
    pub needs: Table<Arc<Lane>, Option<Resources>>,
    /// The next two hold until the next decision, so each comes with the number of those so far.
    pub stranded: Option<(usize, Vec<GangId>)>,
    /// For each line, the rank up to which no gang could start.
    pub hopeless: BTreeMap<usize, (usize, Rank)>,
}

/// The placed units from the worst up, as far as they have been looked for.
#[derive(Default)]
struct Worst {
    spans: Vec<Span>,
    /// Spare units are looked for from the last rank up, and this run was the latest.
    reached: Option<Arc<Run>>,
    complete: bool,
}

impl Standings {
    fn walk(&mut self, engine: &Engine, leaf: usize) -> (&Walk, &mut Budgets) {
        let family = engine.queues.tree.branches[leaf].family;
        let walk = self.walks.entry(family).or_insert_with(|| {
            let runs = engine.register.index.families.get(&family).into_iter().flatten();
            Walk::of(engine, &mut self.budgets, family, runs)
        });
        (walk, &mut self.budgets)
    }

    /// Takes note that a gang's placed units have changed.
    pub fn replace(&mut self, engine: &Engine, old: &[Arc<Run>], new: &[Arc<Run>]) {
        let Some(run) = old.first().or(new.first()).filter(|_| old != new) else { return };
        (self.with_holder, self.worst) = Default::default();
        let family = engine.queues.tree.branches[run.leaf].family;
        let Some(mut walk) = self.walks.remove(&family) else { return };
        // A backlog starts in order, and a unit that stands last moves no other.
        if old.is_empty() && new.len() == 1 && run.count == 1 {
            let round = walk.standing(engine, &mut self.budgets, run);
            let span = Span { round, run: run.clone(), members: run.first..run.first + 1 };
            if walk.spans.last().is_none_or(|last| last.position() < span.position()) {
                walk.push(engine, span);
                self.walks.insert(family, walk);
            }
        }
    }

    /// Where one more unit would stand.
    pub fn of(&mut self, engine: &Engine, run: &Run) -> Round {
        let (walk, budgets) = self.walk(engine, run.leaf);
        walk.standing(engine, budgets, run)
    }

    /// The same, with the head of the line counted as placed too.
    pub fn beside(&mut self, engine: &Engine, run: &Run, holder: &Run) -> Round {
        let family = |run: &Run| engine.queues.tree.branches[run.leaf].family;
        let is_placed = || {
            let runs = engine.register.index.runs_of(&holder.rank.gang);
            holder.rank.class.is_none() && runs.iter().any(|run| run.rank == holder.rank)
        };
        if family(run) != family(holder) || is_placed() {
            return self.of(engine, run);
        }
        self.with_holder.take_if(|(rank, _)| *rank != holder.rank);
        let (_, walk) = self.with_holder.get_or_insert_with(|| {
            let (placed, holder) =
                (engine.register.index.families.get(&family(run)), Arc::new(holder.clone()));
            let mut runs: Vec<_> = placed.into_iter().flatten().collect();
            runs.insert(runs.partition_point(|run| run.rank <= holder.rank), &holder);
            (
                holder.rank.clone(),
                Walk::of(engine, &mut self.budgets, family(run), runs.into_iter()),
            )
        });
        walk.standing(engine, &mut self.budgets, run)
    }

    /// Whether one more unit leaves its queue with more than both its guarantee and its fair
    /// share, of a resource that the guarantee names.
    pub fn oversteps(&mut self, engine: &Engine, run: &Run) -> bool {
        let (walk, budgets) = self.walk(engine, run.leaf);
        let mut placed = walk.spent(run.leaf, walk.spans.len()).clone();
        if run.rank.class.is_some() || walk.spans_of(&run.rank).next().is_none() {
            placed += &run.size;
        }
        let Some(share) = budgets.of(engine, Round::Fair, run.leaf) else { return false };
        engine.queues.tree.branches[run.leaf].guarantee.positive().any(|(name, guaranteed)| {
            run.size.get(name).0 > 0 && placed.get(name) > guaranteed.max(share.amount.get(name))
        })
    }

    pub fn fair_share(&mut self, engine: &Engine, leaf: usize) -> Resources {
        self.budgets.of(engine, Round::Fair, leaf).map(|it| it.amount.clone()).unwrap_or_default()
    }

    /// See [`Walk::shielded`].
    pub fn shielded(&mut self, engine: &Engine, span: &Span, outside: usize) -> usize {
        let (walk, budgets) = self.walk(engine, span.run.leaf);
        walk.shielded(engine, budgets, span, outside)
    }

    /// A gang's placed units.
    pub fn of_gang(&mut self, engine: &Engine, id: &GangId) -> Vec<Span> {
        let mut spans = Vec::new();
        for run in engine.register.index.runs_of(id) {
            spans.extend(self.walk(engine, run.leaf).0.spans_of(&run.rank).cloned());
        }
        spans
    }

    /// The span that is `at` from the worst, if it comes after `position`.
    pub fn worst(&mut self, engine: &Engine, at: usize, position: (Round, &Rank)) -> Option<Span> {
        while self.worst.spans.len() <= at && !self.worst.complete {
            let end = self.worst.reached.as_ref().map_or(Bound::Unbounded, Bound::Excluded);
            let mut rest = engine.register.index.runs.range::<Arc<Run>, _>((Bound::Unbounded, end));
            match rest.next_back() {
                Some(run) if (Round::Spare, &run.rank) <= position => return None,
                Some(run) => {
                    let spare =
                        self.walk(engine, run.leaf).0.find(Round::Spare, &run.rank).cloned();
                    self.worst.spans.extend(spare);
                    self.worst.reached = Some(run.clone());
                }
                // Every family that has placed something has been walked by now.
                None => {
                    let all = self.walks.values().flat_map(|walk| &walk.spans);
                    let mut covered: Vec<_> = all.filter(|it| it.round != Round::Spare).collect();
                    covered.sort_by(|a, b| b.position().cmp(&a.position()));
                    self.worst.spans.extend(covered.into_iter().cloned());
                    self.worst.complete = true;
                }
            }
        }
        self.worst.spans.get(at).filter(|span| span.position() > position).cloned()
    }
}
