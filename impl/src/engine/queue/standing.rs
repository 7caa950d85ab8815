//! Standings across the cluster: a walk for each guarantee root, and all their spans in one order.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{GangId, Resources};

use super::budgets::{Basis, budgets_of};
use super::demand::GangDemand;
use super::shares::{Levels, SiblingLevels};
use super::walk::Walk;
use super::{News, Position, Rank, Round, Span, Tree, Units};
use crate::engine::cache::Change;
use crate::engine::table::Table;

#[derive(Clone, Debug)]
pub struct Standings {
    tree: Arc<Tree>,
    /// The entries of the index of demand that these follow from.
    gangs: Table<GangId, Arc<GangDemand>>,
    /// By guarantee root, each with the number of its gangs.
    walks: BTreeMap<usize, (Walk, usize)>,
    spans: BTreeMap<Position, Span>,
    /// Those of gangs with claimed room.
    claimed: BTreeSet<Position>,
    /// What the budgets were worked out for. While the level of some siblings stays, a change in the
    /// demand of one moves no other's share.
    supply: Resources,
    is_contested: bool,
    levels: Table<Option<usize>, SiblingLevels>,
}

/// What a catching up has found to do in one root.
#[derive(Default)]
struct Outdated {
    budgets: bool,
    placed: bool,
    covered: bool,
}

/// Catching up.
impl Standings {
    pub(super) fn new(tree: Arc<Tree>) -> Self {
        let (gangs, walks, spans, claimed, supply, is_contested, levels) = Default::default();
        Self { tree, gangs, walks, spans, claimed, supply, is_contested, levels }
    }

    pub(super) fn has_supply(&self, supply: &Resources) -> bool {
        self.supply == *supply
    }

    pub(super) fn catch_up(
        &mut self,
        basis: Basis,
        stale: impl Iterator<Item = GangId>,
        news: &mut News,
    ) {
        let (mut roots, mut leaves) = (BTreeMap::new(), BTreeSet::new());
        for id in stale {
            let new = basis.demand.entry(&id).cloned();
            let old = self.gangs.remove(&id);
            let (demand, placement) = GangDemand::differences(old.as_deref(), new.as_deref());
            for (entry, change) in Change::between(old.as_ref(), new.as_ref()) {
                let outdated = self.count_gang(entry, change, &mut roots);
                leaves.extend(demand.then_some(entry.leaf));
                outdated.budgets |= demand;
                if placement && !entry.placed.is_empty() {
                    outdated.placed = true;
                    outdated.covered |= self.count_placed(entry, change);
                    news.with_new_spans.push(id.clone());
                }
            }
            self.gangs.extend(new.map(|new| (id, new)));
        }
        let mut levels = Levels::default();
        for root in self.roots_with_new_levels(basis, &leaves, &mut levels) {
            roots.entry(root).or_default().budgets = true;
        }
        for (root, outdated) in roots {
            self.repair(basis, root, &outdated, &mut levels, news);
        }
    }

    fn count_gang<'r>(
        &mut self,
        entry: &GangDemand,
        change: Change,
        roots: &'r mut BTreeMap<usize, Outdated>,
    ) -> &'r mut Outdated {
        let root = self.tree.guarantee_root(entry.leaf);
        let (_, gangs) = self.walks.entry(root).or_insert_with(|| (Walk::new(&self.tree, root), 0));
        change.number(gangs, 1);
        roots.entry(root).or_default()
    }

    /// Says whether covered units have left.
    fn count_placed(&mut self, entry: &GangDemand, change: Change) -> bool {
        let root = self.tree.guarantee_root(entry.leaf);
        let (walk, _) = self.walks.get_mut(&root).expect("its gang is counted");
        let mut was_covered = false;
        for units in &entry.placed {
            walk.count(&self.tree, units, change);
            for round in walk.rounds().filter(|_| change == Change::Remove) {
                let position = (round, units.rank.clone());
                was_covered |= self.spans.remove(&position).is_some() && round != Round::Spare;
                self.claimed.remove(&position);
            }
        }
        was_covered
    }

    /// The roots whose shares may have moved with the supply, or with the demand in these leaves.
    fn roots_with_new_levels(
        &mut self,
        basis: Basis,
        leaves: &BTreeSet<usize>,
        levels: &mut Levels,
    ) -> Vec<usize> {
        let (tree, shares) = (basis.tree, &basis.demand.shares);
        let mut moves_all =
            self.supply != *basis.supply || self.is_contested != basis.is_contested();
        if moves_all {
            (self.supply, self.is_contested) = (basis.supply.clone(), basis.is_contested());
            self.levels.clear();
        }
        let mut roots = Vec::new();
        for leaf in leaves {
            let path = &tree.branches[*leaf].path;
            for (depth, at) in path.iter().enumerate() {
                let supply = shares.divide(tree, basis.supply, &path[..depth], levels);
                let branch = &tree.branches[*at];
                let (parent, new) = (branch.parent(), shares.levels(branch, &supply, levels));
                if self.levels.get(&parent) == Some(&new) {
                    continue;
                }
                match parent {
                    None => {
                        moves_all = true;
                        self.levels.clear();
                    }
                    Some(parent) => {
                        for below in tree.subtree(parent) {
                            self.levels.remove(&Some(below));
                            roots.push(tree.guarantee_root(below));
                        }
                    }
                }
                self.levels.insert(parent, new);
            }
        }
        if moves_all {
            return self.walks.keys().copied().collect();
        }
        roots.retain(|root| self.walks.contains_key(root));
        roots
    }

    fn repair(
        &mut self,
        basis: Basis,
        root: usize,
        outdated: &Outdated,
        levels: &mut Levels,
        news: &mut News,
    ) {
        let Some((walk, 1..)) = self.walks.get_mut(&root) else {
            self.walks.remove(&root);
            return;
        };
        let (tree, passed_over) = (basis.tree, walk.passes_over());
        let mut has_new_budgets = false;
        if outdated.budgets {
            for leaf in tree.subtree(root).filter(|at| tree.branches[*at].children.is_empty()) {
                has_new_budgets |= walk.set_budgets(leaf, budgets_of(basis, leaf, levels));
            }
        }
        if !has_new_budgets && !outdated.placed {
            return;
        }
        news.roots.insert(root);
        let mut moves_cover = has_new_budgets || outdated.covered;
        for rank in walk.repair(tree) {
            let mut spans = walk.spans_of(&rank).into_iter().peekable();
            for round in walk.rounds() {
                let (position, new) =
                    ((round, rank.clone()), spans.next_if(|it| it.round == round));
                if self.spans.get(&position) == new.as_ref() {
                    continue;
                }
                moves_cover |= round != Round::Spare;
                news.with_new_spans.push(rank.gang.clone());
                let Some(new) = new else {
                    self.spans.remove(&position);
                    self.claimed.remove(&position);
                    continue;
                };
                news.note_span(&position);
                if self.gangs[&rank.gang].is_claimant {
                    self.claimed.insert(position.clone());
                }
                self.spans.insert(position, new);
            }
        }
        if moves_cover && (passed_over || walk.passes_over()) {
            news.protections.insert(root);
        }
    }

    pub(super) fn standing_beside(&mut self, unit: &Units, waiter: &Units) -> Round {
        let root = self.tree.guarantee_root(unit.leaf);
        let (walk, _) = self.walks.get_mut(&root).expect("a unit's gang is counted");
        walk.beside(&self.tree, waiter, |walk, _| walk.standing(&self.tree, unit))
    }

    pub(super) fn moved_by(&mut self, unit: &Units) -> Vec<Vec<(Span, usize)>> {
        let (tree, root) = (&*self.tree, self.tree.guarantee_root(unit.leaf));
        let (walk, _) = self.walks.get_mut(&root).expect("a unit's gang is counted");
        walk.beside(tree, unit, |walk, moved| {
            let with_protection = |span: Span| {
                let protected =
                    walk.protected(tree, &span, tree.shared_depth(unit.leaf, span.units.leaf));
                (span, protected)
            };
            let is_other =
                |rank: &&Rank| walk.placed_at(rank).is_some_and(|it| it.leaf != unit.leaf);
            let spans = moved.iter().filter(is_other).map(|rank| walk.spans_of(rank));
            spans.map(|spans| spans.into_iter().map(with_protection).collect()).collect()
        })
    }

    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let mut walks = self.walks.values().zip(other.walks.values());
        (&self.spans, &self.claimed) == (&other.spans, &other.claimed)
            && self.walks.keys().eq(other.walks.keys())
            && walks.all(|((ours, _), (theirs, _))| ours.has_budgets_of(theirs))
    }
}

/// Asking, about gangs that have a queue.
impl Standings {
    /// Where one more unit would stand.
    pub fn standing(&self, unit: &Units) -> Round {
        self.walk(unit.leaf).standing(&self.tree, unit)
    }

    /// Whether one more unit leaves its queue with more than both its guarantee and its fair
    /// share, of a resource that the guarantee names, unless it stays within that in the unit's pool.
    pub fn exceeds_share(&self, unit: &Units) -> bool {
        let (walk, branch) = (self.walk(unit.leaf), &self.tree.branches[unit.leaf]);
        if branch.guarantee.is_empty() {
            return false;
        }
        let mut placed = walk.placed_in(unit.leaf);
        match walk.placed_at(&unit.rank).filter(|_| unit.rank.is_whole_minimum()) {
            Some(partial) => placed -= partial.in_pool.amounts(),
            None => placed += &unit.size,
        }
        placed += unit.in_pool.amounts();
        branch.guarantee.positive().any(|(name, guaranteed)| {
            unit.size.get(name).0 > 0
                && placed.get(name) > guaranteed.max(walk.fair_share(unit.leaf).get(name))
                && !branch.in_pools.holds(name, unit.in_pool.amounts(), &placed)
        })
    }

    pub(super) fn fair_share(&self, leaf: usize) -> &Resources {
        self.walk(leaf).fair_share(leaf)
    }

    /// How many of a span's units, from the best, keep the protection of a guarantee that passed
    /// them over, against a claimant in the leaf `claimant`.
    pub fn protected(&self, span: &Span, claimant: usize) -> usize {
        let outside = self.tree.shared_depth(claimant, span.units.leaf);
        self.walk(span.units.leaf).protected(&self.tree, span, outside)
    }

    /// A gang's placed units, from the worst up.
    pub fn spans_of(&self, id: &GangId) -> Vec<Span> {
        let placed = self.gangs.get(id).into_iter().flat_map(|entry| &entry.placed);
        let mut spans: Vec<_> = placed.flat_map(|it| self.spans_of_units(it)).collect();
        spans.sort_by(|a, b| (b.round, &b.units.rank).cmp(&(a.round, &a.units.rank)));
        spans
    }

    /// The spans of some placed units, from the best down.
    pub fn spans_of_units(&self, units: &Units) -> Vec<Span> {
        self.walk(units.leaf).spans_of(&units.rank)
    }

    /// The spans that come after a position and are within `end`, from the worst up.
    pub fn worst_first<'a>(
        &'a self,
        after: &'a Position,
        end: Bound<&Position>,
    ) -> impl Iterator<Item = &'a Span> + use<'a> {
        let spans = self.spans.range((Bound::Unbounded, end)).rev();
        spans.take_while(move |(position, _)| *position > after).map(|(_, span)| span)
    }

    /// The spans of claimants that come after a position, from the worst up.
    pub fn claimed_after(&self, after: &Position) -> impl Iterator<Item = &Span> {
        self.claimed
            .range((Bound::Excluded(after), Bound::Unbounded))
            .rev()
            .map(|at| &self.spans[at])
    }

    /// The position of a gang's worst unit.
    pub fn worst_of(&self, id: &GangId) -> Option<Position> {
        let worst =
            |units: &Arc<Units>| (self.walk(units.leaf).last_round(units), units.rank.clone());
        self.gangs.get(id)?.placed.iter().map(worst).max()
    }

    fn walk(&self, leaf: usize) -> &Walk {
        &self.walks[&self.tree.guarantee_root(leaf)].0
    }
}
