//! What the job controller is asked to keep running.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use quiesce_api::{
    Constraints, GangId, Group, Labels, Membership, Pod, PodName, QueueName, Resources, RoleName,
    Selector, Topology,
};
use quiesce_model::scenario::{GangKind, GangSpec, OnEviction, Replacement};

/// A gang and its controller's behaviour.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Job {
    /// The gang's name.
    pub name: GangId,
    /// Its PodGroup, if it has one.
    pub group: Option<Group>,
    /// One pod for each slot.
    pub pods: Vec<Pod>,
    /// How many of the last slots stay empty until the job grows.
    pub later: usize,
    /// Whether a pod that is gone is created again.
    pub recreates: bool,
    /// Whether it then has its old name.
    pub namesakes: bool,
    /// How long its pods take to exit.
    pub exit: Duration,
    pub(super) gate: ReplacementGate,
    /// How long it takes to create a pod again.
    pub gap: Duration,
    /// The roles whose evicted pods are not simply replaced.
    pub(super) on_eviction: BTreeMap<RoleName, OnEviction>,
    /// It ends at the last of these.
    pub(super) restarts_left: Option<u16>,
}

/// Whether a pod's replacement waits for its turn in an imposed order of events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ReplacementGate {
    Absent,
    Closed,
    /// It lets one pod through.
    Open,
}

impl ReplacementGate {
    pub fn open(&mut self) {
        if *self == Self::Closed {
            *self = Self::Open;
        }
    }

    pub fn pass(&mut self) {
        if *self == Self::Open {
            *self = Self::Closed;
        }
    }
}

impl Job {
    /// A job whose pods exit at once and are created again.
    pub fn new(name: GangId, group: Option<Group>, pods: Vec<Pod>) -> Self {
        Self {
            name,
            group,
            pods,
            later: 0,
            recreates: true,
            namesakes: false,
            exit: Duration::ZERO,
            gate: ReplacementGate::Absent,
            gap: Duration::ZERO,
            on_eviction: BTreeMap::new(),
            restarts_left: None,
        }
    }

    /// A PodGroup of identical members in the namespace `default`.
    pub fn gang(name: &str, queue: &str, min: u32, replicas: u32, requests: &Resources) -> Self {
        let gang = GangId::within("default", name);
        let member = |index| Pod {
            name: PodName::within("default", &format!("{name}-{index}")),
            membership: Membership::Group { gang: gang.clone() },
            requests: requests.clone(),
            ..Pod::default()
        };
        let pods = (0..replicas).map(member).collect();
        let group = Group { name: gang.clone(), queue: queue.into(), min, ..Group::default() };
        Self::new(gang, Some(group), pods)
    }

    pub(super) fn queue(&self) -> Option<&QueueName> {
        match &self.pods.first()?.membership {
            Membership::Foreign => None,
            Membership::Group { .. } => Some(&self.group.as_ref()?.queue),
            Membership::Labelled { queue, .. } | Membership::Solo { queue, .. } => Some(queue),
        }
    }

    /// Gives the group and every member a priority.
    #[must_use]
    pub fn with_priority(mut self, priority: i32) -> Self {
        if let Some(group) = &mut self.group {
            group.priority = Some(priority);
        }
        for pod in &mut self.pods {
            pod.priority = priority;
        }
        self
    }

    /// A scenario's gang.
    pub(super) fn of(spec: &GangSpec) -> Self {
        let (gang, queue, min) = (spec.name.clone(), spec.queue(), spec.min());
        let roles = spec.members.iter().filter(|members| members.min > 0);
        let group = (spec.kind == GangKind::Group).then(|| Group {
            name: gang.clone(),
            queue: queue.clone(),
            priority: Some(spec.priority),
            min,
            role_min: roles.map(|members| (members.role.clone(), members.min)).collect(),
            min_resources: spec.min_resources.clone(),
            awaits_admission: spec.awaits_admission,
            ..Group::default()
        });
        let template = Pod {
            membership: match spec.kind {
                GangKind::Group => Membership::Group { gang },
                GangKind::Labelled => Membership::Labelled { gang, queue, min },
                GangKind::Solo => Membership::Solo { gang, queue },
                GangKind::Foreign => Membership::Foreign,
            },
            priority: spec.priority,
            never_evicts: spec.never_evicts,
            protected: spec.protected,
            topology: Topology {
                required: spec.required_topology.as_ref().map(Into::into),
                preferred: spec.preferred_topology.as_ref().map(Into::into),
                ..Topology::default()
            },
            ..Pod::default()
        };
        let mut pods = Vec::new();
        for members in &spec.members {
            let dash = if members.role.as_str().is_empty() { "" } else { "-" };
            let node_selector = Selector::having(&labels(&members.node_selector));
            let constraints = Arc::new(Constraints { node_selector, ..Constraints::default() });
            pods.extend((0..members.count).map(|index| Pod {
                name: PodName::new(format!("{}{dash}{}-{index}", spec.name, members.role)),
                role: members.role.clone(),
                index: Some(index),
                requests: members.requests.clone(),
                node: members.on.get(index as usize).cloned(),
                constraints: constraints.clone(),
                ..template.clone()
            }));
        }
        let restarting = spec.members.iter().filter(|it| it.on_eviction != OnEviction::ReplacePod);
        Self {
            on_eviction: restarting.map(|it| (it.role.clone(), it.on_eviction)).collect(),
            restarts_left: spec.max_retry,
            recreates: spec.replaces != Replacement::Never,
            namesakes: spec.namesakes,
            ..Self::new(spec.name.clone(), group, pods)
        }
    }
}

pub(super) fn labels(text: &BTreeMap<String, String>) -> Labels {
    text.iter().map(|(key, value)| (key.into(), value.into())).collect()
}
