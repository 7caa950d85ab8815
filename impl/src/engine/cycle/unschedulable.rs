//! The lanes whose first contender could not start, by what could help each.
//!
//! Like kube-scheduler's unschedulable pods, they are not tried until that happens. `hints` says
//! when it has.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use quiesce_api::{Pod, Quantity, ResourceName, Resources};

use crate::engine::cache::Change;
use crate::engine::preemption::{Lack, NoHold};
use crate::engine::queue::{Lane, Position, Rank, Units};
use crate::engine::table::Table;

/// Why a contender could not start.
#[derive(Clone, Debug)]
pub(super) enum Reason {
    Lacks(Lack),
    Nodes(Unplaceable),
}

/// Members that no nodes take.
#[derive(Clone, Debug)]
pub(super) struct Unplaceable {
    /// Those that differ in their constraints.
    pub pods: Vec<Arc<Pod>>,
    /// What each asks for at least.
    pub least: Resources,
    /// Only room on a node that they may use can help them.
    pub is_local: bool,
}

impl Unplaceable {
    /// Nothing, if a pod that comes could make room for them.
    pub fn of(mut pods: Vec<Arc<Pod>>) -> Option<Self> {
        let least = |name| pods.iter().map(|pod| pod.requests.get(name)).min().unwrap_or_default();
        let least =
            pods.first()?.requests.iter().map(|(name, _)| (name.clone(), least(name))).collect();
        pods.dedup_by(|a, b| a.constraints == b.constraints);
        let all = || pods.iter().map(|pod| &pod.constraints);
        let is_local = all().all(|it| it.anti_affinity.is_empty() && it.mounts.is_empty());
        let needs_only_room =
            all().all(|it| it.affinity.is_empty() && it.spread.is_empty() && it.devices.is_empty());
        needs_only_room.then_some(Self { pods, least, is_local })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Parked {
    pub lane: Arc<Lane>,
    pub root: usize,
    pub unit: Units,
    pub exceeds_share: bool,
    pub reason: Reason,
    /// Why no room is held for it, if any could be.
    pub no_hold: Option<NoHold>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Unschedulable {
    /// All other lanes.
    pub active: foldhash::HashSet<Arc<Lane>>,
    parked: BTreeMap<Position, Arc<Parked>>,
    by_lane: Table<Arc<Lane>, Position>,
    by_root: BTreeMap<usize, BTreeSet<Position>>,
    by_lack: BTreeMap<Lack, BTreeSet<Position>>,
    /// Those that depend on what the nodes are like.
    on_nodes: BTreeSet<Position>,
    /// Those that would have room held for them, if they ranked before the holder.
    behind_hold: BTreeSet<Position>,
}

impl Unschedulable {
    pub fn is_empty(&self) -> bool {
        self.parked.is_empty()
    }

    pub fn park(&mut self, position: Position, parked: Parked) {
        if let Some(old) = self.by_lane.get(&parked.lane).cloned() {
            self.activate(&old);
        }
        self.activate(&position);
        self.active.remove(&parked.lane);
        self.index(&position, &parked, Change::Add);
        self.by_lane.insert(parked.lane.clone(), position.clone());
        self.parked.insert(position, Arc::new(parked));
    }

    /// Returns the lane, unless it was active already.
    pub fn activate(&mut self, position: &Position) -> Option<Arc<Lane>> {
        let parked = self.parked.remove(position)?;
        self.index(position, &parked, Change::Remove);
        self.by_lane.remove(&parked.lane);
        self.active.insert(parked.lane.clone());
        Some(parked.lane.clone())
    }

    pub fn set_lack(&mut self, position: &Position, new: Lack) {
        let reason = self.parked.get_mut(position).map(|parked| &mut Arc::make_mut(parked).reason);
        if let Some(Reason::Lacks(lack)) = reason {
            Change::Remove.multimap(
                &mut self.by_lack,
                std::mem::replace(lack, new.clone()),
                position,
            );
            Change::Add.multimap(&mut self.by_lack, new, position);
        }
    }

    fn index(&mut self, position: &Position, parked: &Parked, change: Change) {
        change.multimap(&mut self.by_root, parked.root, position);
        if let Reason::Lacks(lack) = &parked.reason {
            change.multimap(&mut self.by_lack, lack.clone(), position);
        }
        if matches!(parked.reason, Reason::Nodes(_)) || parked.no_hold == Some(NoHold::Never) {
            change.set(&mut self.on_nodes, position.clone());
        }
        if parked.no_hold == Some(NoHold::Behind) {
            change.set(&mut self.behind_hold, position.clone());
        }
    }

    pub fn get(&self, position: &Position) -> &Parked {
        &self.parked[position]
    }

    pub fn position_of(&self, lane: &Lane) -> Option<&Position> {
        self.by_lane.get(lane)
    }

    /// Those after a position, or else all, from the best down.
    pub fn after(&self, position: Option<&Position>) -> impl Iterator<Item = &Position> + use<'_> {
        self.parked.range(behind(position)).map(|(position, _)| position)
    }

    pub fn in_root(
        &self,
        root: usize,
        after: Option<&Position>,
    ) -> impl Iterator<Item = &Position> + use<'_> {
        self.by_root.get(&root).map(|all| all.range(behind(after))).into_iter().flatten()
    }

    /// The best of each standing and lack, among those for which so much of a resource is enough.
    pub fn first_satisfied_by(
        &self,
        resource: &ResourceName,
        free: Quantity,
    ) -> impl Iterator<Item = &Position> + use<'_> {
        let lack = |amount| Lack::Room(resource.clone(), amount);
        self.by_lack
            .range(lack(Quantity::ZERO)..=lack(free))
            .flat_map(|(_, all)| first_of_each_round(all))
    }

    pub fn limited_by(&self, branch: usize) -> impl Iterator<Item = &Position> {
        self.by_lack.get(&Lack::Quota(branch)).into_iter().flatten()
    }

    pub fn on_nodes(&self) -> impl Iterator<Item = &Position> {
        self.on_nodes.iter()
    }

    /// The best of each standing among those that wait behind held room.
    pub fn first_behind_hold(&self) -> impl Iterator<Item = &Position> {
        first_of_each_round(&self.behind_hold)
    }
}

fn first_of_each_round(all: &BTreeSet<Position>) -> impl Iterator<Item = &Position> {
    std::iter::successors(all.first(), |(round, _)| {
        all.range((*round, Rank::last())..).find(|(next, _)| next > round)
    })
}

fn behind(position: Option<&Position>) -> (Bound<&Position>, Bound<&Position>) {
    (position.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)
}
