//! The API store: the state of each object, and the changes that watches report.

use quiesce_api::{Ledger, Phase, Resources, Uid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::World;
use super::watch::WatchEvent;
use crate::scenario::GangKind;

/// One pod of the world. Lives are recycled as soon as nothing mentions them, so that evicting
/// and re-creating forever is a cycle of states.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct PodId {
    /// Its position among all members of all gangs of the scenario.
    pub slot: u16,
    /// What tells it from other pods of that slot.
    pub life: u16,
}

impl PodId {
    /// Its UID.
    pub fn uid(self) -> Uid {
        Uid::new(format!("{}.{}", self.slot, self.life))
    }

    /// The pod with this UID, if the world could have made it.
    pub fn of(uid: &Uid) -> Option<Self> {
        let (slot, life) = uid.as_str().split_once('.')?;
        Some(Self { slot: slot.parse().ok()?, life: life.parse().ok()? })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PodState {
    pub id: PodId,
    pub node: Option<u16>,
    pub nominated: Option<u16>,
    pub phase: Phase,
    pub deletion: Deletion,
    pub replacement: bool,
    /// It has not been put into its group yet.
    pub ungrouped: bool,
    pub gated: bool,
    /// It has yet to run for its minimum run time and its cooldown.
    pub young: bool,
    /// A rolling update has yet to delete it.
    pub outdated: bool,
    /// A write of `nominated` that is on its way.
    pub nomination_in_flight: Option<Option<u16>>,
    /// It was evicted, and its controller will do more than replace it.
    pub triggers_reaction: bool,
}

/// How far the deletion of a pod has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Deletion {
    None,
    Terminating,
    /// It is still terminating after its grace period.
    Stuck,
}

impl PodState {
    pub fn is_terminating(&self) -> bool {
        self.deletion != Deletion::None
    }

    pub fn is_stuck(&self) -> bool {
        self.deletion == Deletion::Stuck
    }

    pub fn takes_room(&self) -> bool {
        self.node.is_some() && self.phase == Phase::Active
    }

    pub fn runs(&self) -> bool {
        self.takes_room() && !self.is_terminating()
    }

    /// Without what the object does not show.
    pub fn as_seen(self) -> Self {
        Self { outdated: false, nomination_in_flight: None, triggers_reaction: false, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NodeState {
    Ready,
    Cordoned,
    Absent,
    /// Absent by a fault, so it may come back by itself.
    Lost,
}

impl NodeState {
    pub fn exists(self) -> bool {
        matches!(self, Self::Ready | Self::Cordoned)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct GangState {
    pub exists: bool,
    pub awaits_admission: bool,
    pub submissions: u16,
    pub min: u32,
    /// How many of its slots its controller fills.
    pub replicas: u16,
    /// How many of them have had their first pod.
    pub created: u16,
    pub budget: BudgetStatus,
    /// A bit for each slot whose member has succeeded and been cleaned up.
    pub finished: u64,
    /// It has lost a victim that it will not replace, and the scheduler has yet to find that out.
    pub abandonment_due: bool,
    /// The slot of an evicted pod that is gone, until its controller has reacted to that.
    pub reacting_to: Option<u16>,
    /// How often it has restarted, if that is limited.
    pub restarts: u16,
    /// Its new pods get no scheduling gate.
    pub ungated: bool,
}

/// The status of a gang's disruption budget.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct BudgetStatus {
    pub allowed: u16,
    pub desired_healthy: u16,
}

impl GangState {
    /// Without what its group does not show.
    pub fn as_seen(self) -> Self {
        let Self { exists, awaits_admission, submissions, min, .. } = self;
        Self { exists, awaits_admission, submissions, min, ..Self::default() }
    }
}

impl World {
    /// The ledger that a scheduler should have at rest.
    pub fn recount(&self) -> Ledger {
        let mut ledger = Ledger::default();
        for pod in &self.state.pods {
            ledger.pods.insert(pod.id.uid());
            let requests = &self.layout.spec_of(pod.id).requests;
            let Some(node) =
                pod.node.filter(|_| pod.takes_room() && requests.positive().count() > 0)
            else {
                continue;
            };
            *ledger.nodes.entry(self.layout.node_name(node).clone()).or_default() += requests;
            let gang = self.layout.gang_of(pod.id);
            let declared = gang.kind != GangKind::Group
                || self.state.gangs[self.layout.slot(pod.id).gang].exists;
            if declared && !pod.is_stuck() && gang.kind != GangKind::Foreign {
                *ledger.queues.entry(gang.queue()).or_default() += requests;
            }
        }
        ledger
    }

    /// Whether the node has room for the pod beside those that `counts` picks.
    pub(super) fn has_room(&self, node: u16, pod: PodId, counts: impl Fn(PodId) -> bool) -> bool {
        let others = self
            .state
            .pods
            .iter()
            .filter(|pod| pod.node == Some(node) && pod.takes_room() && counts(pod.id));
        let used: Resources = others.map(|other| &self.layout.spec_of(other.id).requests).sum();
        let allocatable = &self.layout.scenario.nodes[usize::from(node)].allocatable;
        let mut requests = self.layout.spec_of(pod).requests.positive();
        requests.all(|(resource, amount)| used.get(resource) + amount <= allocatable.get(resource))
    }

    pub(super) fn pod(&self, pod: PodId) -> Option<PodState> {
        let at = self.state.pods.binary_search_by_key(&pod, |pod| pod.id).ok()?;
        Some(self.state.pods[at])
    }

    /// For changes that no watch reports.
    pub(super) fn pod_mut(&mut self, pod: PodId) -> Option<&mut PodState> {
        self.state.pods.iter_mut().find(|other| other.id == pod)
    }

    pub(super) fn pods_in(&self, slots: std::ops::Range<usize>) -> &[PodState] {
        let from =
            |slot: usize| self.state.pods.partition_point(|pod| usize::from(pod.id.slot) < slot);
        &self.state.pods[from(slots.start)..from(slots.end)]
    }

    pub(super) fn running(&self, gang: usize) -> impl Iterator<Item = &PodState> {
        self.pods_in(self.layout.members[gang].clone()).iter().filter(|pod| pod.runs())
    }

    pub(super) fn put_pod(&mut self, pod: PodState) {
        match self.state.pods.binary_search_by_key(&pod.id, |pod| pod.id) {
            Ok(at) => self.state.pods[at] = pod,
            Err(at) => self.state.pods.insert(at, pod),
        }
        // A scheduler reads its own nominations only from a list, so their echoes are left out.
        let nominated = pod.nominated.filter(|_| self.layout.gang_of(pod.id).preempts);
        self.notify(WatchEvent::Pod(PodState { nominated, ..pod.as_seen() }));
        self.update_budget(self.layout.slot(pod.id).gang);
    }

    pub(super) fn remove_pod(&mut self, pod: PodId) {
        if self.pod(pod).is_some_and(|pod| pod.triggers_reaction) {
            self.state.gangs[self.layout.slot(pod).gang].reacting_to.get_or_insert(pod.slot);
        }
        self.state.pods.retain(|other| other.id != pod);
        self.notify(WatchEvent::PodGone(pod));
        self.update_budget(self.layout.slot(pod).gang);
    }

    /// A pod that runs exits in its own time; any other is gone at once.
    pub(super) fn delete_pod(&mut self, pod: PodState) {
        if !pod.takes_room() {
            self.remove_pod(pod.id);
        } else if !pod.is_terminating() {
            self.put_pod(PodState { deletion: Deletion::Terminating, ..pod });
        }
    }

    pub(super) fn put_node(&mut self, node: u16, state: NodeState) {
        let before = std::mem::replace(&mut self.state.nodes[usize::from(node)], state);
        if before != state && (before.exists() || state.exists()) {
            self.notify(WatchEvent::Node(node, state));
        }
    }

    pub(super) fn put_gang(&mut self, gang: usize, state: GangState) {
        self.state.gangs[gang] = state;
        if self.layout.scenario.gangs[gang].kind == GangKind::Group {
            self.notify(WatchEvent::Group(gang as u16, state.as_seen()));
        }
    }

    fn update_budget(&mut self, gang: usize) {
        let Some(most) = self.layout.scenario.gangs[gang].max_unavailable else { return };
        let down =
            usize::from(self.state.gangs[gang].replicas).saturating_sub(self.running(gang).count());
        let allowed = (most as usize).saturating_sub(down).min(u16::MAX.into()) as u16;
        let replicas = self.state.gangs[gang].replicas;
        let desired_healthy = replicas.saturating_sub(most.try_into().unwrap_or(u16::MAX));
        let status = BudgetStatus { allowed, desired_healthy };
        if std::mem::replace(&mut self.state.gangs[gang].budget, status) != status {
            self.notify(WatchEvent::Budget(gang as u16, status));
        }
    }
}
