//! The cache: what follows from the events a scheduler was sent and the actions it took.

mod actions;
mod adoption;
mod answers;
mod cut_short;
mod events;
pub(crate) mod pod;
mod recovery;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{
    Action, Budget, BudgetName, GangId, Group, Kind, Ledger, Node, NodeName, Place, PodRef, Pool,
    Queue, QueueName, Uid,
};

use self::cut_short::CutShort;
use self::pod::{CachedPod, Horizon};
use super::gang::history::History;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Cache {
    pub listed: BTreeSet<Kind>,
    pub nodes: BTreeMap<NodeName, Arc<Node>>,
    pub queues: BTreeMap<QueueName, Arc<Queue>>,
    /// The queues that follow from those: see [`fallback_leaves`].
    pub fallback_leaves: Vec<Arc<Queue>>,
    /// The pools that they name.
    pub pools: BTreeSet<Pool>,
    /// The pool that a question about pending members is asked for. It is empty between questions.
    pub tried: BTreeMap<Uid, Pool>,
    pub groups: BTreeMap<GangId, Arc<Group>>,
    pub budgets: BTreeMap<BudgetName, Arc<Budget>>,
    pub pods: BTreeMap<Uid, CachedPod>,
    /// Pods that an answer reported gone, until the watch agrees. Its late events revive nothing.
    pub deleted: BTreeSet<Uid>,
    pub histories: BTreeMap<GangId, History>,
    /// The node at which a gang's bind was refused, until that is cleared.
    pub refusals: BTreeMap<GangId, NodeName>,
    /// The group that an owner's pods are put into after they appear.
    pub adoptions: BTreeMap<GangId, GangId>,
    /// Groups whose admission has been sent and not yet seen.
    pub admitting: BTreeSet<GangId>,
    /// Groups that have had pods since they last awaited admission.
    pub had_pods: BTreeSet<GangId>,
    /// The room held for the gang at the head of the line.
    pub hold: Vec<Place>,
    pub cut_short: CutShort,
}

impl Cache {
    pub fn is_listed(&self) -> bool {
        Kind::REQUIRED.iter().all(|kind| self.listed.contains(kind))
    }

    pub fn pods_of<'a>(&'a self, gang: &'a GangId) -> impl Iterator<Item = &'a CachedPod> {
        self.pods.values().filter(move |cached| cached.pod.gang() == Some(gang))
    }

    pub fn edit<'a>(
        &mut self,
        pods: impl IntoIterator<Item = &'a PodRef>,
        change: impl Fn(&mut CachedPod),
    ) {
        for pod in pods {
            if let Some(cached) = self.pods.get_mut(&pod.uid) {
                change(cached);
            }
        }
    }

    /// The cache as it would be after an action.
    pub fn after(&self, action: &Action) -> Self {
        let mut after = self.clone();
        after.apply(action);
        after
    }

    /// The cache with no room claimed for these pods.
    pub fn without_claims<'a>(&self, pods: impl IntoIterator<Item = &'a PodRef>) -> Self {
        let mut cache = self.clone();
        cache.edit(pods, |cached| cached.claimed = None);
        cache
    }

    /// The cache with these pods counted as placed. Standings depend on no more of where than the
    /// pool that they are tried in.
    pub fn with_placed<'a>(&self, pods: impl IntoIterator<Item = &'a PodRef>) -> Self {
        let mut cache = self.clone();
        cache.edit(pods, |cached| cached.claimed = Some(NodeName::default()));
        cache
    }

    /// What each node and queue is charged, counted from scratch.
    pub fn ledger(&self) -> Ledger {
        let mut ledger = Ledger { pods: self.pods.keys().cloned().collect(), ..Ledger::default() };
        for cached in self.pods.values().filter(|cached| cached.pod.requests.positive().count() > 0)
        {
            let Some(node) = cached.node(Horizon::Now) else { continue };
            *ledger.nodes.entry(node.clone()).or_default() += &cached.pod.requests;
            if let Some(queue) = cached.pod.gang().and_then(|gang| self.queue_of(gang))
                && !cached.is_stuck()
            {
                *ledger.queues.entry(queue.clone()).or_default() += &cached.pod.requests;
            }
        }
        ledger
    }
}
