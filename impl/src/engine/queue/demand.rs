//! The index of demand: what each gang has placed, what it demands, and what it would start next.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{GangId, Pod, Resources};

use super::admission::awaits_pods;
use super::shares::Shares;
use super::{Quota, Rank, Tree, Units};
use crate::engine::cache::{Change, Class, EquivalenceClass, Gang, PoolId, depends_on_pods};
use crate::engine::table::Table;

/// Contenders of one queue that differ in nothing but rank. If the first cannot start, then
/// neither can the others: they stand no better, outrank no more, and need the same room.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lane {
    /// Of the rest, which is long.
    hash: u64,
    pub leaf: usize,
    /// The least that its contenders ask for at once, unless they are degraded.
    pub size: Option<Resources>,
    pool: Option<PoolId>,
    shape: Shape,
}

impl Hash for Lane {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Shape {
    /// What a gang already has, or a mix of members, can set it apart.
    Unique(Rank),
    Common {
        /// How many members in a row ask for the same.
        members: Vec<(Resources, EquivalenceClass, usize)>,
        /// What it counts for in standings.
        size: Resources,
        /// What its queue is charged at least.
        charge: Resources,
        is_early: bool,
    },
}

/// The priority and size of a minimum.
type Minimum = (Reverse<i32>, Resources);

/// One gang's entry in the index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct GangDemand {
    pub leaf: usize,
    pub is_claimant: bool,
    total: Resources,
    /// Its demand by minimums, if a guarantee could cover those.
    minimums: Vec<(Minimum, usize)>,
    /// Its starving contenders, if there is a line for them.
    in_line: Vec<Rank>,
    /// Its minimum, if it awaits its pods under a limit.
    expected: Option<Rank>,
    pub placed: Vec<Arc<Units>>,
    contenders: Vec<(Rank, Arc<Lane>)>,
}

impl GangDemand {
    /// Whether two entries differ in what budgets follow from, and in what is placed.
    pub fn differences<'a>(old: Option<&'a Self>, new: Option<&'a Self>) -> (bool, bool) {
        let demand = |it: &'a Self| (it.leaf, &it.total, &it.minimums);
        let placed = |it: &'a Self| (it.is_claimant, &it.placed);
        (old.map(demand) != new.map(demand), old.map(placed) != new.map(placed))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct DemandIndex {
    entries: Table<GangId, Arc<GangDemand>>,
    /// Every placed unit, in order of rank.
    pub placed: BTreeSet<Arc<Units>>,
    /// How many of them each leaf has.
    pub placed_by_leaf: BTreeMap<usize, usize>,
    lanes: Table<Arc<Lane>, BTreeSet<Rank>>,
    pub contenders_by_leaf: BTreeMap<usize, usize>,
    /// The starving gangs under each limit, by [`Tree::lines`].
    pub lines: BTreeMap<usize, BTreeSet<Rank>>,
    /// Likewise, the gangs that await their pods.
    pub expected: BTreeMap<usize, BTreeSet<Rank>>,
    pub shares: Shares,
    /// How many of each minimum a leaf has demand for, if a guarantee could cover them.
    minimums: BTreeMap<(usize, Minimum), usize>,
}

impl DemandIndex {
    pub fn entry(&self, id: &GangId) -> Option<&Arc<GangDemand>> {
        self.entries.get(id)
    }

    pub fn gangs(&self) -> impl ExactSizeIterator<Item = &GangId> {
        self.entries.keys()
    }

    pub fn lanes(&self) -> impl ExactSizeIterator<Item = &Arc<Lane>> {
        self.lanes.keys()
    }

    pub fn first_in_lane(&self, lane: &Lane) -> Option<&Rank> {
        self.lanes.get(lane)?.first()
    }

    pub fn next_in_lane(&self, rank: &Rank, lane: &Lane) -> Option<&Rank> {
        self.lanes.get(lane)?.range((Bound::Excluded(rank), Bound::Unbounded)).next()
    }

    pub fn contenders(&self, id: &GangId) -> &[(Rank, Arc<Lane>)] {
        self.entries.get(id).map_or(&[], |entry| &entry.contenders)
    }

    /// A contender's lane, if others can be in it.
    pub fn common_lane(&self, rank: &Rank) -> Option<&Arc<Lane>> {
        let (_, lane) = self.contenders(&rank.gang).iter().find(|(other, _)| other == rank)?;
        matches!(lane.shape, Shape::Common { .. }).then_some(lane)
    }

    /// The priority, size and number of a leaf's minimums, the highest priority first.
    pub fn minimums(&self, leaf: usize) -> impl Iterator<Item = (i32, &Resources, usize)> {
        let first = |leaf| (leaf, (Reverse(i32::MAX), Resources::NONE));
        let minimums = self.minimums.range(first(leaf)..first(leaf + 1));
        minimums.map(|((_, (priority, size)), count)| (priority.0, size, *count))
    }

    pub fn replace(&mut self, tree: &Tree, id: &GangId, new: Option<GangDemand>) {
        let (old, new) = (self.entries.remove(id), new.map(Arc::new));
        let (moves_shares, _) = GangDemand::differences(old.as_deref(), new.as_deref());
        for (entry, change) in Change::between(old.as_ref(), new.as_ref()) {
            if moves_shares {
                self.shares.count(tree, entry.leaf, &entry.total, change);
            }
            self.count(tree, entry, change);
        }
        if let Some(new) = new {
            self.entries.insert(id.clone(), new);
        }
    }

    fn count(&mut self, tree: &Tree, entry: &GangDemand, change: Change) {
        for (minimum, count) in &entry.minimums {
            change.count(&mut self.minimums, (entry.leaf, minimum.clone()), *count);
        }
        for top in tree.lines(entry.leaf) {
            for rank in &entry.in_line {
                change.multimap(&mut self.lines, top, rank);
            }
            if let Some(rank) = &entry.expected {
                change.multimap(&mut self.expected, top, rank);
            }
        }
        for units in &entry.placed {
            change.set(&mut self.placed, units.clone());
            change.count(&mut self.placed_by_leaf, units.leaf, 1);
        }
        for (rank, lane) in &entry.contenders {
            change.count(&mut self.contenders_by_leaf, entry.leaf, 1);
            let ranks = self.lanes.entry(lane.clone()).or_default();
            change.set(ranks, rank.clone());
            if ranks.is_empty() {
                self.lanes.remove(lane);
            }
        }
    }
}

impl Quota<'_> {
    /// What a gang's entry should be. One without a queue has none.
    pub(super) fn demand_of(self, id: &GangId) -> Option<GangDemand> {
        let (gang, tree) = (self.cache.gangs().get(id)?, self.tree());
        let (leaf, contenders) = (tree.charged_leaf(gang.queue()?), self.contenders(id));
        let root = &tree.branches[tree.branches[leaf].guarantee_root];
        let minimums = if root.guarantee.is_empty() { Vec::new() } else { gang.minimums() };
        let by_priority = |(size, count)| ((Reverse(gang.priority()), size), count);
        let has_line = gang.pending() > 0 && tree.lines(leaf).next().is_some();
        let in_lane = |rank: Rank| {
            let (size, shape) = self.size_and_shape(gang, &rank)?;
            let hash = foldhash::quality::FixedState::default().hash_one((leaf, rank.pool, &shape));
            let lane = Lane { hash, leaf, size, pool: rank.pool, shape };
            Some((rank, Arc::new(lane)))
        };
        Some(GangDemand {
            leaf,
            is_claimant: gang.claimed() > 0,
            total: gang.with_promise(gang.size(&gang.counts(Class::open))),
            minimums: minimums.into_iter().map(by_priority).collect(),
            in_line: contenders.iter().filter(|rank| has_line && !rank.surplus).cloned().collect(),
            expected: (tree.is_limited(leaf) && awaits_pods(gang, tree))
                .then(|| Rank::of(id, gang, None)),
            placed: Units::placed_by(self.cache, id, gang, leaf),
            contenders: contenders.into_iter().filter_map(in_lane).collect(),
        })
    }

    /// Nothing, if too few of its members are ready.
    fn size_and_shape(self, gang: &Gang, rank: &Rank) -> Option<(Option<Resources>, Shape)> {
        if gang.is_degraded() {
            return (gang.pending() > 0).then(|| (None, Shape::Unique(rank.clone())));
        }
        let pods = match rank.class {
            Some(class) => vec![self.cache.ready(gang, class, Bound::Unbounded).next()?.clone()],
            None => self.cache.missing_members(gang)?,
        };
        // Members that look at each other see labels that only their own terms put into a class.
        let size = Some(pods.iter().map(|pod| &pod.requests).sum());
        let is_mixed = pods.iter().any(|pod| depends_on_pods(pod))
            && pods.iter().any(|pod| pod.constraints != pods[0].constraints)
            || rank.class.is_some_and(|at| gang.classes[at].equivalence_classes.len() > 1);
        let needs_others = || !self.cache.splits_no_subgroup(gang, &pods);
        if gang.takes_room() || rank.surplus || is_mixed || needs_others() {
            return Some((size, Shape::Unique(rank.clone())));
        }
        let same = |a: &Arc<Pod>, b: &Arc<Pod>| {
            a.requests == b.requests && EquivalenceClass::of(a) == EquivalenceClass::of(b)
        };
        let row =
            |row: &[Arc<Pod>]| (row[0].requests.clone(), EquivalenceClass::of(&row[0]), row.len());
        let shape = Shape::Common {
            members: pods.chunk_by(same).map(row).collect(),
            size: gang.unit_size(rank.class),
            charge: gang.charge_for(Resources::NONE),
            is_early: gang.is_early(),
        };
        Some((size, shape))
    }
}
