//! The API store, and the watches that report on it late.

use std::sync::Arc;

use quiesce_api::{Event, Key, Kind, Ledger, Object, Phase, Resources, Uid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::World;
use super::cast::Cast;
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
    pub terminating: bool,
    pub replacement: bool,
    pub stuck: bool,
    /// It has not been put into its group yet.
    pub loose: bool,
    /// A rolling update has yet to delete it.
    pub outdated: bool,
    /// A write of `nominated` that is on its way.
    pub nominating: Option<Option<u16>>,
    /// It was evicted, and its controller will do more than replace it.
    pub provokes: bool,
}

impl PodState {
    pub fn takes_room(&self) -> bool {
        self.node.is_some() && self.phase == Phase::Active
    }

    pub fn runs(&self) -> bool {
        self.takes_room() && !self.terminating
    }

    /// Without what the object does not show.
    fn as_seen(self) -> Self {
        Self { outdated: false, nominating: None, provokes: false, ..self }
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
    pub wanted: u16,
    /// How many of them have had their first pod.
    pub begun: u16,
    /// What its disruption budget allows.
    pub disruptions: u16,
    /// A bit for each slot whose member has succeeded and been cleaned up.
    pub finished: u64,
    /// It has lost a victim that it will not replace, and the scheduler has yet to find that out.
    pub abandons: bool,
    /// The slot of an evicted pod that is gone, until its controller has reacted to that.
    pub provoked_by: Option<u16>,
    /// How often it has restarted, if that is limited.
    pub restarts: u16,
}

impl GangState {
    /// Without what its group does not show.
    fn as_seen(self) -> Self {
        let Self { exists, awaits_admission, submissions, min, .. } = self;
        Self { exists, awaits_admission, submissions, min, ..Self::default() }
    }
}

/// A watch event, in compact form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Notice {
    Node(u16, NodeState),
    Queue { version: u32, exists: bool },
    Group(u16, GangState),
    Budget(u16, u16),
    Pod(PodState),
    PodGone(PodId),
}

impl Notice {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Node(..) => Kind::Node,
            Self::Queue { .. } => Kind::Queue,
            Self::Group(..) => Kind::Group,
            Self::Budget(..) => Kind::Budget,
            Self::Pod(_) | Self::PodGone(_) => Kind::Pod,
        }
    }

    pub fn event(&self, cast: &Cast) -> Event {
        let (object, exists) = match *self {
            Self::PodGone(pod) => return Event::Gone { key: Key::Pod(cast.reference(pod)) },
            Self::Pod(pod) => (Object::Pod(Arc::new(cast.pod(&pod))), true),
            Self::Node(node, state) => {
                (Object::Node(Arc::new(cast.node(node, state))), state.exists())
            }
            Self::Queue { version, exists } => {
                (Object::Queue(cast.queues[version as usize].clone()), exists)
            }
            Self::Group(gang, state) => {
                (Object::Group(Arc::new(cast.group(gang.into(), &state))), state.exists)
            }
            Self::Budget(gang, allowed) => {
                (Object::Budget(Arc::new(cast.budget(gang.into(), allowed))), true)
            }
        };
        if exists { Event::Seen { object } } else { Event::Gone { key: object.key() } }
    }
}

impl World {
    /// Every object of a kind, as the store has it now.
    pub fn list(&self, kind: Kind) -> Vec<Object> {
        self.objects(&self.stored(kind))
    }

    pub(super) fn stored(&self, kind: Kind) -> Vec<Notice> {
        let state = &self.state;
        let gangs = (0..).zip(state.gangs.iter().zip(&self.cast.scenario.gangs));
        match kind {
            Kind::Node => (0..).zip(&state.nodes).map(|(node, s)| Notice::Node(node, *s)).collect(),
            Kind::Queue => state
                .queues
                .iter()
                .map(|&version| Notice::Queue { version, exists: true })
                .collect(),
            Kind::Group => gangs
                .filter(|(_, (_, spec))| spec.kind == GangKind::Group)
                .map(|(gang, (state, _))| Notice::Group(gang, state.as_seen()))
                .collect(),
            Kind::Budget => gangs
                .filter(|(_, (_, spec))| spec.max_unavailable.is_some())
                .map(|(gang, (state, _))| Notice::Budget(gang, state.disruptions))
                .collect(),
            Kind::Pod => state.pods.iter().map(|pod| Notice::Pod(pod.as_seen())).collect(),
            _ => Vec::new(),
        }
    }

    /// The objects that exist, of those that the notices are about.
    pub(super) fn objects(&self, notices: &[Notice]) -> Vec<Object> {
        let object = |notice: &Notice| match notice.event(&self.cast) {
            Event::Seen { object } => Some(object),
            _ => None,
        };
        notices.iter().filter_map(object).collect()
    }

    /// The books that a scheduler should have at rest.
    pub fn recount(&self) -> Ledger {
        let mut ledger = Ledger::default();
        for pod in &self.state.pods {
            ledger.pods.insert(pod.id.uid());
            let requests = &self.cast.spec_of(pod.id).requests;
            let Some(node) =
                pod.node.filter(|_| pod.takes_room() && requests.positive().count() > 0)
            else {
                continue;
            };
            *ledger.nodes.entry(self.cast.node_name(node).clone()).or_default() += requests;
            let gang = self.cast.gang_of(pod.id);
            let declared = gang.kind != GangKind::Group
                || self.state.gangs[self.cast.slot(pod.id).gang].exists;
            if declared && !pod.stuck && gang.kind != GangKind::Foreign {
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
            .filter(|p| p.node == Some(node) && p.takes_room() && counts(p.id));
        let used: Resources = others.map(|other| &self.cast.spec_of(other.id).requests).sum();
        let allocatable = &self.cast.scenario.nodes[usize::from(node)].allocatable;
        let mut requests = self.cast.spec_of(pod).requests.positive();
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
        self.pods_in(self.cast.members[gang].clone()).iter().filter(|pod| pod.runs())
    }

    pub(super) fn put_pod(&mut self, pod: PodState) {
        match self.state.pods.binary_search_by_key(&pod.id, |pod| pod.id) {
            Ok(at) => self.state.pods[at] = pod,
            Err(at) => self.state.pods.insert(at, pod),
        }
        // A scheduler reads its own nominations only from a list, so their echoes are left out.
        let nominated = pod.nominated.filter(|_| self.cast.gang_of(pod.id).preempts);
        self.notify(Notice::Pod(PodState { nominated, ..pod.as_seen() }));
        self.update_budget(self.cast.slot(pod.id).gang);
    }

    pub(super) fn remove_pod(&mut self, pod: PodId) {
        if self.pod(pod).is_some_and(|pod| pod.provokes) {
            self.state.gangs[self.cast.slot(pod).gang].provoked_by.get_or_insert(pod.slot);
        }
        self.state.pods.retain(|other| other.id != pod);
        self.notify(Notice::PodGone(pod));
        self.update_budget(self.cast.slot(pod).gang);
    }

    /// A pod that runs exits in its own time; any other is gone at once.
    pub(super) fn delete_pod(&mut self, pod: PodState) {
        if !pod.takes_room() {
            self.remove_pod(pod.id);
        } else if !pod.terminating {
            self.put_pod(PodState { terminating: true, ..pod });
        }
    }

    pub(super) fn put_node(&mut self, node: u16, state: NodeState) {
        let before = std::mem::replace(&mut self.state.nodes[usize::from(node)], state);
        if before != state && (before.exists() || state.exists()) {
            self.notify(Notice::Node(node, state));
        }
    }

    pub(super) fn put_gang(&mut self, gang: usize, state: GangState) {
        self.state.gangs[gang] = state;
        if self.cast.scenario.gangs[gang].kind == GangKind::Group {
            self.notify(Notice::Group(gang as u16, state.as_seen()));
        }
    }

    fn update_budget(&mut self, gang: usize) {
        let Some(most) = self.cast.scenario.gangs[gang].max_unavailable else { return };
        let down =
            usize::from(self.state.gangs[gang].wanted).saturating_sub(self.running(gang).count());
        let allowed = (most as usize).saturating_sub(down).min(u16::MAX.into()) as u16;
        if std::mem::replace(&mut self.state.gangs[gang].disruptions, allowed) != allowed {
            self.notify(Notice::Budget(gang as u16, allowed));
        }
    }

    /// Queues an event behind the others of its kind, unless that watch is down.
    pub(super) fn notify(&mut self, notice: Notice) {
        if !self.state.unlisted.contains(&notice.kind()) {
            let at = self.state.watches.partition_point(|other| other.kind() <= notice.kind());
            self.state.watches.insert(at, notice);
        }
    }
}
