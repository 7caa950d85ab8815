//! The index of demand when it is up to date, and the way to the standings that follow from it.

use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::GangId;

use super::budgets::Basis;
use super::demand::DemandIndex;
use super::{Lane, Position, Quota, Rank, Round, Span, Standings, Units};

/// What has changed in the ranking since somebody last asked.
#[derive(Clone, Debug, Default)]
pub struct News {
    /// The queues are others, so nothing that was concluded holds.
    pub is_all_new: bool,
    /// The gangs whose demand has changed, and the lanes that they were in or are in.
    pub changed: Vec<GangId>,
    pub lanes: Vec<Arc<Lane>>,
    /// The guarantee roots in which a contender may stand elsewhere.
    pub roots: BTreeSet<usize>,
    /// Those in which a guarantee may protect other units.
    pub protections: BTreeSet<usize>,
    /// The gangs whose spans have changed, and the worst of their new ones.
    pub with_new_spans: Vec<GangId>,
    pub worst: Option<Position>,
}

impl News {
    pub(super) fn note_span(&mut self, position: &Position) {
        if self.worst.as_ref() < Some(position) {
            self.worst = Some(position.clone());
        }
    }
}

/// The standings, once somebody has asked for them, and the gangs for which they are behind.
#[derive(Clone, Debug, Default)]
pub(super) struct LazyStandings {
    pub known: Option<Arc<Standings>>,
    stale: foldhash::HashSet<GangId>,
}

impl LazyStandings {
    pub fn outdate(&mut self, id: &GangId) {
        if self.known.is_some() {
            self.stale.insert(id.clone());
        }
    }
}

pub struct Ranking<'a> {
    pub(super) quota: Quota<'a>,
    pub(super) demand: &'a DemandIndex,
    pub(super) standings: &'a mut LazyStandings,
    pub(super) news: &'a mut News,
}

/// Who contends.
impl<'a> Ranking<'a> {
    pub fn quota(&self) -> Quota<'a> {
        self.quota
    }

    /// Every lane, in no order.
    pub fn lanes(&self) -> impl ExactSizeIterator<Item = &'a Arc<Lane>> + use<'a> {
        self.demand.lanes()
    }

    pub fn first_in_lane(&self, lane: &Lane) -> Option<&'a Rank> {
        self.demand.first_in_lane(lane)
    }

    pub fn next_in_lane(&self, rank: &Rank, lane: &Lane) -> Option<&'a Rank> {
        self.demand.next_in_lane(rank, lane)
    }

    /// Those of a gang's contenders that have their members ready.
    pub fn contenders(&self, id: &GangId) -> &'a [(Rank, Arc<Lane>)] {
        self.demand.contenders(id)
    }

    pub fn several_queues_contend(&self) -> bool {
        self.demand.contenders_by_leaf.len() > 1
    }

    /// News of standings comes only once they have been asked for.
    pub fn take_news(&mut self) -> News {
        if self.standings.known.is_some() {
            self.standings();
        }
        std::mem::take(self.news)
    }

    /// The worst rank among the placed units.
    pub fn last_placed(&self) -> Option<&'a Rank> {
        self.demand.placed.last().map(|units| &units.rank)
    }

    /// Whether a leaf has all the placed units, and shares no ancestor's guarantee.
    pub fn stands_alone(&self, leaf: usize) -> bool {
        self.quota.tree().guarantee_root(leaf) == leaf
            && self.demand.placed_by_leaf.keys().all(|other| *other == leaf)
    }
}

/// Where units stand.
impl<'a> Ranking<'a> {
    pub fn standings(&mut self) -> &Standings {
        catch_up(self.quota, self.demand, self.standings, self.news)
    }

    pub fn into_standings(self) -> &'a Standings {
        catch_up(self.quota, self.demand, self.standings, self.news)
    }

    /// The units of other queues that would stand elsewhere if one more were placed. For each rank,
    /// its spans then, and how many of each would be [protected](Standings::protected) from that unit.
    pub fn moved_by(&mut self, unit: &Units) -> Vec<Vec<(Span, usize)>> {
        if self.quota.tree().guarantee_root(unit.leaf) == unit.leaf {
            return Vec::new();
        }
        Arc::make_mut(catch_up(self.quota, self.demand, self.standings, self.news)).moved_by(unit)
    }

    /// Where one more unit would stand, with a unit that waits counted as placed too.
    pub(super) fn standing_beside(&mut self, unit: &Units, waiter: &Units) -> Round {
        let tree = self.quota.tree();
        let standings = catch_up(self.quota, self.demand, self.standings, self.news);
        if tree.guarantee_root(unit.leaf) != tree.guarantee_root(waiter.leaf) {
            return standings.standing(unit);
        }
        Arc::make_mut(standings).standing_beside(unit, waiter)
    }
}

fn catch_up<'s>(
    quota: Quota,
    demand: &DemandIndex,
    LazyStandings { known, stale }: &'s mut LazyStandings,
    news: &mut News,
) -> &'s mut Arc<Standings> {
    let basis = Basis { tree: quota.tree(), demand, supply: quota.cache.nodes().supply() };
    let standings = known.get_or_insert_with(|| {
        let mut first = Standings::new(quota.accounts.shared_tree());
        // Nothing has been concluded from earlier standings, so these are no news.
        first.catch_up(basis, demand.gangs().cloned(), &mut News::default());
        Arc::new(first)
    });
    if !stale.is_empty() || !standings.has_supply(basis.supply) {
        Arc::make_mut(standings).catch_up(basis, std::mem::take(stale).into_iter(), news);
    }
    standings
}

#[cfg(test)]
mod tests;
