//! Gangs as standings see them: what each has placed, what it demands, and what it would start.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{GangId, Pod, Resources};

use super::Engine;
use super::entry::Horizon;
use super::filter::Filters;
use super::gang::{Class, Gang};
use super::rank::{Rank, Run};
use super::shares::Appetites;
use super::sign::Sign;
use super::sort::Sort;
use super::standing::Standings;
use super::table::Table;
use super::tree::Tree;

/// Contenders of one queue that differ in nothing but rank. If the first cannot start, then
/// neither can the others: they stand no better, outrank no more, and need the same room.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Lane {
    pub leaf: usize,
    shape: Shape,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Shape {
    /// What a gang already has, or a mix of members, can set it apart.
    Unique(Rank),
    Common {
        /// How many members in a row ask for the same.
        members: Vec<(Resources, Sort, usize)>,
        /// What it counts for in standings.
        size: Resources,
        /// What its queue is charged at least.
        charge: Resources,
        is_early: bool,
    },
}

/// The priority and size of a minimum.
type Minimum = (Reverse<i32>, Resources);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Listing {
    leaf: usize,
    demand: Resources,
    /// Its demand by minimums, if a guarantee could cover those.
    minimums: Vec<(Minimum, usize)>,
    /// Its starving contenders, if there is a line for them.
    queued: Vec<Rank>,
    /// Its minimum, if it awaits its pods under a limit.
    expected: Option<Rank>,
    runs: Vec<Arc<Run>>,
    contenders: Vec<(Rank, Arc<Lane>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Register {
    listings: Table<GangId, Listing>,
    /// Every placed unit, in order of rank.
    pub runs: BTreeSet<Arc<Run>>,
    /// The same by [family](super::tree::Branch::family).
    pub families: BTreeMap<usize, BTreeSet<Arc<Run>>>,
    /// How many of them each leaf has.
    pub placing: BTreeMap<usize, usize>,
    lanes: Table<Arc<Lane>, BTreeSet<Rank>>,
    /// The starving gangs under each limit, by [`Tree::lines`].
    pub lines: BTreeMap<usize, BTreeSet<Rank>>,
    /// Likewise, the gangs that await their pods.
    pub expected: BTreeMap<usize, BTreeSet<Rank>>,
    pub appetites: Appetites,
    /// How many of each minimum a leaf has demand for, if a guarantee could cover them.
    minimums: BTreeMap<(usize, Minimum), usize>,
}

impl Register {
    /// The first of each lane, in no order.
    pub fn heads(&self) -> impl Iterator<Item = (&Rank, &Arc<Lane>)> {
        self.lanes.iter().filter_map(|(lane, ranks)| Some((ranks.first()?, lane)))
    }

    pub fn behind(&self, rank: &Rank, lane: &Lane) -> Option<&Rank> {
        self.lanes.get(lane)?.range((Bound::Excluded(rank), Bound::Unbounded)).next()
    }

    pub fn contenders(&self, id: &GangId) -> &[(Rank, Arc<Lane>)] {
        self.listings.get(id).map_or(&[], |listing| &listing.contenders)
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

    pub fn runs_of(&self, id: &GangId) -> &[Arc<Run>] {
        self.listings.get(id).map_or(&[], |listing| &listing.runs)
    }

    fn file(&mut self, tree: &Tree, id: &GangId, new: Option<Listing>) {
        let old = self.listings.remove(id);
        let demand = |it: &Option<Listing>| it.as_ref().map(|it| (it.leaf, it.demand.clone()));
        let moves_demand = demand(&old) != demand(&new);
        for (listing, sign) in Sign::of_change(old.as_ref(), new.as_ref()) {
            if moves_demand {
                self.appetites.book(tree, listing.leaf, &listing.demand, sign);
            }
            for (minimum, count) in &listing.minimums {
                sign.count(&mut self.minimums, (listing.leaf, minimum.clone()), *count);
            }
            for rank in &listing.queued {
                tree.lines(listing.leaf).for_each(|top| sign.file(&mut self.lines, top, rank));
            }
            if let Some(rank) = &listing.expected {
                tree.lines(listing.leaf).for_each(|top| sign.file(&mut self.expected, top, rank));
            }
            for run in &listing.runs {
                sign.file(&mut self.families, tree.branches[run.leaf].family, run);
                sign.enrol(&mut self.runs, run.clone());
                sign.count(&mut self.placing, run.leaf, 1);
            }
            for (rank, lane) in &listing.contenders {
                let ranks = self.lanes.entry(lane.clone()).or_default();
                sign.enrol(ranks, rank.clone());
                if ranks.is_empty() {
                    self.lanes.remove(lane);
                }
            }
        }
        self.listings.extend(new.map(|new| (id.clone(), new)));
    }
}

impl Engine {
    /// Brings the register up to date, and `standings` with it. Returns the gangs that changed.
    pub(super) fn refresh(&mut self, standings: &mut Standings) -> Vec<GangId> {
        let mut changed = Vec::new();
        for id in std::mem::take(&mut self.register.stale) {
            let (old, new) = (self.register.index.listings.get(&id), self.listing(&id));
            if old != new.as_ref() {
                let runs = new.as_ref().map_or(&[][..], |listing| &listing.runs);
                standings.replace(self, self.register.index.runs_of(&id), runs);
                Arc::make_mut(&mut self.register.index).file(&self.queues.tree, &id, new);
                changed.push(id);
            }
        }
        changed
    }

    fn listing(&self, id: &GangId) -> Option<Listing> {
        let gang = self.gangs.get(id)?;
        let (tree, contenders) = (&self.queues.tree, self.contenders(id));
        let leaf = tree.home(gang.queue()?);
        let guaranteed = !tree.branches[tree.branches[leaf].family].guarantee.is_empty();
        let minimums = guaranteed.then(|| gang.minimums()).into_iter().flatten();
        let queues = self.waiting.contains(id) && tree.lines(leaf).next().is_some();
        let in_lane = |rank: Rank| {
            let shape = self.shape(gang, &rank)?;
            Some((rank, Arc::new(Lane { leaf, shape })))
        };
        Some(Listing {
            leaf,
            demand: gang.with_promise(gang.size(&gang.counts(Class::open))),
            minimums: minimums.map(|(size, n)| ((Reverse(gang.priority()), size), n)).collect(),
            queued: contenders.iter().filter(|rank| queues && !rank.surplus).cloned().collect(),
            expected: (tree.is_limited(leaf) && gang.awaits_pods(tree))
                .then(|| Rank::of(id, gang, None)),
            runs: Run::all_of(id, gang, leaf).map(Arc::new).collect(),
            contenders: contenders.into_iter().filter_map(in_lane).collect(),
        })
    }

    /// Nothing, if too few of its members are ready.
    fn shape(&self, gang: &Gang, rank: &Rank) -> Option<Shape> {
        if gang.is_degraded() {
            return self.waiting.contains(&rank.gang).then(|| Shape::Unique(rank.clone()));
        }
        let class = rank.class.map(|class| &gang.classes[class]);
        let pods = match class {
            Some(class) => vec![self.ready(&rank.gang, class).next()?.pod.clone()],
            None => self.missing_members(&rank.gang)?,
        };
        let seated = Horizon::BOTH.iter().any(|horizon| gang.seated[*horizon] > 0);
        // Members that look at each other see labels that are no part of a plain member's sort.
        let social = pods.iter().filter(|pod| Filters::depends_on_pods(pod)).count();
        let mixed = (1..pods.len()).contains(&social) || class.is_some_and(|it| it.sorts.len() > 1);
        if seated || rank.surplus || mixed {
            return Some(Shape::Unique(rank.clone()));
        }
        let same =
            |a: &Arc<Pod>, b: &Arc<Pod>| a.requests == b.requests && Sort::of(a) == Sort::of(b);
        let row = |row: &[Arc<Pod>]| (row[0].requests.clone(), Sort::of(&row[0]), row.len());
        Some(Shape::Common {
            members: pods.chunk_by(same).map(row).collect(),
            size: gang.unit_size(rank.class),
            charge: gang.charge_for(Resources::NONE),
            is_early: gang.is_early(),
        })
    }
}
