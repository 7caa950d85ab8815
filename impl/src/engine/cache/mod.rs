//! What is in the cluster: pods, gangs and nodes, with the sums and sets that follow from them.
//!
//! Others only read it. Every change goes through [`Cache::update`], whose [`Delta`] tells the
//! layers above what to follow.

mod adoption;
mod change;
mod delta;
mod demand;
mod disruption;
mod equivalence;
mod gang;
mod horizon;
mod lifecycle;
mod members;
mod minimum;
mod nodes;
mod pod;
mod pools;
mod recount;
mod refusal;
mod run_time;
mod subgroups;
mod update;
mod vacated;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{Budget, BudgetName, GangId, Kind, NodeName, Resources, Timestamp, Uid};

pub use self::change::Change;
pub use self::delta::{Bill, Delta, Move, Usage, WakeUp};
pub use self::equivalence::{EquivalenceClass, depends_on_pods};
pub use self::gang::{Class, Gang, Member};
pub use self::horizon::{Horizon, Horizons};
pub use self::lifecycle::GangPhase;
pub use self::members::MemberSet;
pub use self::nodes::{NodeInfo, Nodes};
pub use self::pod::{AfterAnswer, Assignment, Eviction, PodInfo};
pub use self::pools::{Confinement, PoolCharge, PoolId, Pools};
use self::refusal::DepartedRefusals;
pub use self::subgroups::Incomplete;
pub use self::update::Update;
use super::table::Table;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cache {
    listed: BTreeSet<Kind>,
    pods: Table<Uid, PodInfo>,
    /// Pods that an answer reported gone, until the watch agrees.
    tombstones: BTreeSet<Uid>,
    gangs: Table<GangId, Gang>,
    nodes: Nodes,
    pools: Arc<Pools>,
    budgets: BTreeMap<BudgetName, Arc<Budget>>,
    /// The group that an owner's pods are put into after they appear.
    adoptions: BTreeMap<GangId, GangId>,
    /// Where degraded gangs have lost members, the latest last.
    vacated: BTreeMap<GangId, Vec<(NodeName, Resources)>>,
    departed_refusals: DepartedRefusals,
    sets: Sets,
    /// The time, if the engine is told it.
    now: Option<Timestamp>,
}

/// The pods and gangs that a poll looks at, so that it need not visit the others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Sets {
    waiting: BTreeSet<GangId>,
    claimants: BTreeSet<GangId>,
    evicting: BTreeSet<Uid>,
    nominees: BTreeSet<Uid>,
}

impl Cache {
    /// Whether every kind that decisions depend on has been listed.
    pub fn is_synced(&self) -> bool {
        Kind::REQUIRED.iter().all(|kind| self.listed.contains(kind))
    }

    pub fn pods(&self) -> &Table<Uid, PodInfo> {
        &self.pods
    }

    /// A pod that is known to be there.
    #[inline]
    pub fn pod(&self, uid: &Uid) -> &PodInfo {
        &self.pods[uid]
    }

    pub fn gangs(&self) -> &Table<GangId, Gang> {
        &self.gangs
    }

    /// Some of the gangs, in order of name.
    pub fn gangs_where(&self, is_wanted: impl Fn(&Gang) -> bool) -> BTreeMap<&GangId, &Gang> {
        self.gangs.iter().filter(|(_, gang)| is_wanted(gang)).collect()
    }

    /// A gang that is known to be there.
    #[inline]
    pub fn gang(&self, id: &GangId) -> &Gang {
        &self.gangs[id]
    }

    pub fn nodes(&self) -> &Nodes {
        &self.nodes
    }

    pub fn disruption_budgets(&self) -> &BTreeMap<BudgetName, Arc<Budget>> {
        &self.budgets
    }

    /// The gangs with pending members.
    pub fn waiting(&self) -> &BTreeSet<GangId> {
        &self.sets.waiting
    }

    /// The gangs with claimed room.
    pub fn claimants(&self) -> &BTreeSet<GangId> {
        &self.sets.claimants
    }
}
