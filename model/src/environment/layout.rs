//! A scenario laid out by index, and the objects that its compact states stand for.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use quiesce_api::{
    Budget, BudgetName, Constraints, GangId, Group, HostPort, Labels, Membership, Node, NodeName,
    NodeTerm, Pod, PodName, PodRef, PodTerm, Preferences, Queue, QueueName, Selector, SharedDomain,
    Subgroup, Text, Timestamp, Topology, Uid, Weighted,
};

use super::devices;
use super::store::{BudgetStatus, GangState, NodeState, PodId, PodState};
use crate::scenario::{AntiAffinity, Change, GangKind, GangSpec, MemberSpec, Scenario};

/// The label by which disruption budgets and anti-affinity select a gang's pods.
const GANG_LABEL: &str = "gang";
/// Gangs are this far apart in age, which leaves room to order the roles within each.
const AGE_STEP: i64 = 1 << 16;
/// A replacement is younger than every first pod. It needs no more of a clock than that.
const REPLACEMENT_AGE: i64 = 1 << 40;

/// A place in a gang that one pod after another fills.
#[derive(Debug)]
pub(crate) struct Slot {
    pub gang: usize,
    set: usize,
    index: u32,
    /// The name of its first pod.
    pub name: PodName,
    /// The node that its first pod is created on.
    pub on: Option<u16>,
}

#[derive(Debug)]
pub(crate) struct Layout {
    pub scenario: Scenario,
    pub slots: Vec<Slot>,
    /// Each gang's slots.
    pub members: Vec<Range<usize>>,
    /// Every version of every queue: those declared, then those that the script sets.
    pub queues: Vec<Arc<Queue>>,
    /// The gangs that wait for the script to submit them.
    pub scripted: HashSet<usize>,
    /// Each gang's minimum run time.
    min_run_times: Vec<u32>,
    /// The gangs that a budget or an anti-affinity term selects. Only their pods have a label.
    selected: HashSet<GangId>,
    nodes: HashMap<NodeName, u16>,
    gangs: HashMap<GangId, usize>,
}

fn labels(text: &BTreeMap<String, String>) -> Labels {
    text.iter().map(|(key, value)| (key.into(), value.into())).collect()
}

impl Layout {
    pub fn new(scenario: &Scenario) -> Self {
        let nodes: HashMap<_, _> =
            scenario.nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
        let gangs: HashMap<_, _> =
            scenario.gangs.iter().map(|gang| gang.name.clone()).zip(0..).collect();
        let (mut slots, mut members) = (Vec::new(), Vec::new());
        for (gang, spec) in scenario.gangs.iter().enumerate() {
            let first = slots.len();
            for (set, alike) in spec.members.iter().enumerate() {
                let dash = if alike.role.as_str().is_empty() { "" } else { "-" };
                slots.extend((0..alike.count).map(|index| Slot {
                    gang,
                    set,
                    index,
                    name: PodName::new(format!("{}{dash}{}-{index}", spec.name, alike.role)),
                    on: alike.on.get(index as usize).map(|node| nodes[node]),
                }));
            }
            members.push(first..slots.len());
        }
        let mut queues: Vec<_> = scenario.queues.iter().cloned().map(Arc::new).collect();
        for change in &scenario.script {
            if let Change::SetQueue(queue) = change {
                queues.push(Arc::new(queue.clone()));
            }
        }
        let scripted = scenario.scripted_gangs().into_iter().map(|gang| gangs[gang]).collect();
        let budgeted = scenario.gangs.iter().filter(|gang| gang.max_unavailable.is_some());
        let terms =
            scenario.gangs.iter().flat_map(|it| &it.members).flat_map(|it| &it.anti_affinity);
        let selected =
            budgeted.map(|it| &it.name).chain(terms.map(|it| &it.gang)).cloned().collect();
        let has_run_times = scenario.queues.iter().any(|queue| queue.min_run_time.is_some());
        let min_run_time = |gang: &GangSpec| match gang.kind {
            _ if !has_run_times => 0,
            GangKind::Foreign => 0,
            _ => scenario.min_run_time(&gang.queue()),
        };
        Self {
            min_run_times: scenario.gangs.iter().map(min_run_time).collect(),
            scenario: scenario.clone().with_devices_counted(),
            slots,
            members,
            queues,
            scripted,
            selected,
            nodes,
            gangs,
        }
    }

    pub fn node_index(&self, name: &NodeName) -> Option<u16> {
        self.nodes.get(name).copied()
    }

    pub fn node_name(&self, node: u16) -> &NodeName {
        &self.scenario.nodes[usize::from(node)].name
    }

    pub fn gang_index(&self, name: &GangId) -> Option<usize> {
        self.gangs.get(name).copied()
    }

    pub fn queue_name(&self, version: u32) -> &QueueName {
        &self.queues[version as usize].name
    }

    pub fn slot(&self, pod: PodId) -> &Slot {
        &self.slots[usize::from(pod.slot)]
    }

    pub fn gang_of(&self, pod: PodId) -> &GangSpec {
        &self.scenario.gangs[self.slot(pod).gang]
    }

    pub fn spec_of(&self, pod: PodId) -> &MemberSpec {
        &self.gang_of(pod).members[self.slot(pod).set]
    }

    /// Whether a pod has to run for some time before it can be a victim.
    pub fn begins_young(&self, pod: PodId) -> bool {
        self.min_run_times[self.slot(pod).gang] > 0 || self.spec_of(pod).cooldown > 0
    }

    pub fn reference(&self, pod: PodId) -> PodRef {
        let name = &self.slot(pod).name;
        let name = match pod.life {
            life if life == 0 || self.gang_of(pod).namesakes => name.clone(),
            life => PodName::new(format!("{name}.{life}")),
        };
        PodRef { name, uid: pod.uid() }
    }

    pub fn pod(&self, state: &PodState) -> Pod {
        let (slot, gang, spec) =
            (self.slot(state.id), self.gang_of(state.id), self.spec_of(state.id));
        let PodRef { name, uid } = self.reference(state.id);
        let (id, queue) = (gang.name.clone(), gang.queue());
        let age = slot.gang as i64 * AGE_STEP + slot.set as i64;
        Pod {
            name,
            uid,
            created: Timestamp(if state.replacement { REPLACEMENT_AGE + age } else { age }),
            membership: match gang.kind {
                GangKind::Group if state.ungrouped => Membership::Solo {
                    gang: GangId::new(format!("{id}:owner")),
                    queue: QueueName::DEFAULT,
                },
                GangKind::Group => Membership::Group { gang: id },
                GangKind::Labelled => Membership::Labelled { gang: id, queue, min: gang.min() },
                GangKind::Solo => Membership::Solo { gang: id, queue },
                GangKind::Foreign => Membership::Foreign,
            },
            role: spec.role.clone(),
            index: Some(slot.index),
            priority: gang.priority,
            requests: spec.requests.clone(),
            node: state.node.map(|node| self.node_name(node).clone()),
            nominated: state.nominated.map(|node| self.node_name(node).clone()),
            phase: state.phase,
            terminating: state.is_terminating(),
            stuck: state.is_stuck(),
            gated: state.gated,
            never_evicts: gang.never_evicts,
            protected: gang.protected,
            min_run_time: if state.young { self.min_run_times[slot.gang] } else { 0 },
            cooldown: if state.young { spec.cooldown } else { 0 },
            labels: if self.selected.contains(&gang.name) {
                gang_labels(&gang.name)
            } else {
                Labels::new()
            },
            topology: Topology {
                required: gang.required_topology.as_ref().map(Text::from),
                preferred: gang.preferred_topology.as_ref().map(Text::from),
                ..subgroup(spec, slot.index)
            },
            constraints: Arc::new(Constraints {
                node_selector: Selector::having(&labels(&spec.node_selector)),
                anti_affinity: spec.anti_affinity.iter().map(pod_term).collect(),
                ports: spec.host_port.map(host_port).into_iter().collect(),
                preferences: preferences(&spec.preferred_nodes),
                devices: spec.claim.iter().map(devices::need).collect(),
                ..Constraints::default()
            }),
            ..Pod::default()
        }
    }

    pub fn node(&self, node: u16, state: NodeState) -> Node {
        let spec = &self.scenario.nodes[usize::from(node)];
        let pools = self.scenario.devices.iter().filter(|pool| pool.nodes.contains(&spec.name));
        Node {
            name: spec.name.clone(),
            allocatable: spec.allocatable.clone(),
            labels: labels(&spec.labels),
            cordoned: state == NodeState::Cordoned,
            devices: pools.map(devices::slice).collect(),
            ..Node::default()
        }
    }

    pub fn group(&self, gang: usize, state: &GangState) -> Group {
        let spec = &self.scenario.gangs[gang];
        let roles = spec.members.iter().filter(|members| members.min > 0);
        Group {
            name: spec.name.clone(),
            uid: Uid::new(format!("g{gang}.{}", state.submissions)),
            created: Timestamp(gang as i64 * AGE_STEP),
            queue: spec.queue(),
            priority: Some(spec.priority),
            min: state.min,
            role_min: roles.map(|members| (members.role.clone(), members.min)).collect(),
            min_resources: spec.min_resources.clone(),
            awaits_admission: state.awaits_admission,
            ..Group::default()
        }
    }

    pub fn budget(
        &self,
        gang: usize,
        BudgetStatus { allowed, desired_healthy }: BudgetStatus,
    ) -> Budget {
        let spec = &self.scenario.gangs[gang];
        Budget {
            name: BudgetName::new(spec.name.as_str()),
            selector: Selector::having(&gang_labels(&spec.name)),
            allowed: allowed.into(),
            desired_healthy: desired_healthy.into(),
        }
    }
}

fn subgroup(spec: &MemberSpec, index: u32) -> Topology {
    let Some(subgroups) = &spec.subgroups else { return Topology::default() };
    let name = Text::from(format!("{}/{}", spec.role, index / subgroups.size));
    let domain =
        |label: &String| SharedDomain { preferred: false, label: label.into(), set: name.clone() };
    Topology {
        domains: subgroups.required_topology.iter().map(domain).collect(),
        subgroup: Some(Subgroup { name, size: subgroups.size.get() }),
        ..Topology::default()
    }
}

fn preferences(nodes: &BTreeMap<String, String>) -> Preferences {
    let term = || NodeTerm { labels: Selector::having(&labels(nodes)), ..NodeTerm::default() };
    let term = (!nodes.is_empty()).then(|| Weighted { weight: 1, term: term() });
    Preferences { nodes: term.into_iter().collect(), ..Preferences::default() }
}

fn gang_labels(gang: &GangId) -> Labels {
    [(GANG_LABEL.into(), gang.name().into())].into()
}

fn pod_term(term: &AntiAffinity) -> PodTerm {
    PodTerm {
        selector: Some(Selector::having(&gang_labels(&term.gang))),
        namespaces: vec![term.gang.namespace().into()],
        namespace_selector: None,
        topology_key: term.topology_key.as_str().into(),
    }
}

fn host_port(port: u16) -> HostPort {
    HostPort { port, protocol: "TCP".into(), address: None }
}
