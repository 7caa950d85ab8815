//! Room on nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{Membership, Node, NodeName, Phase, Place, Pod, PodRef, Resources};

use super::devices::DeviceLoad;
use super::exclusion::has_exclusions;
use crate::spec::cache::Cache;
use crate::spec::cache::pod::{CachedPod, Horizon};

/// What is on the nodes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Load {
    pub taken: BTreeMap<NodeName, Resources>,
    /// Any of them may exclude another pod, since a selector can ask that a label is missing.
    residents: Vec<(Arc<Pod>, NodeName)>,
    /// How many of them have a rule by which pods exclude each other.
    with_exclusions: usize,
    devices: DeviceLoad,
}

/// Whether the node would take the pod if it had room.
pub(crate) fn suits(node: &Node, pod: &Pod) -> bool {
    !node.cordoned
        && pod.constraints.unsupported.is_none()
        && pod.constraints.node_selector.matches(&node.labels)
}

impl Load {
    /// Only the resources that the pod asks for are looked at, so an overfull node is valid input.
    fn has_room(&self, node: &Node, pod: &Pod) -> bool {
        let taken = self.taken.get(&node.name);
        pod.requests.positive().all(|(resource, amount)| {
            taken.map(|taken| taken.get(resource)).unwrap_or_default() + amount
                <= node.allocatable.get(resource)
        })
    }

    pub fn add(&mut self, node: &NodeName, pod: &Arc<Pod>) {
        self.keep_room(node, pod);
        self.residents.push((pod.clone(), node.clone()));
        self.with_exclusions += usize::from(has_exclusions(pod));
    }

    /// Takes back the latest [`Load::add`].
    pub fn remove(&mut self, node: &NodeName, pod: &Pod) {
        *self.taken.entry(node.clone()).or_default() -= &pod.requests;
        self.residents.pop();
        self.with_exclusions -= usize::from(has_exclusions(pod));
        self.devices.remove(pod);
    }

    /// A pod that only waits for a node takes room there, and excludes nobody.
    pub fn keep_room(&mut self, node: &NodeName, pod: &Pod) {
        *self.taken.entry(node.clone()).or_default() += &pod.requests;
        self.devices.add(node, pod);
    }

    pub fn raise_to(&mut self, other: &Self) {
        for (node, taken) in &other.taken {
            self.taken.entry(node.clone()).or_default().raise_to(taken);
        }
        self.residents.extend_from_slice(&other.residents);
        self.with_exclusions += other.with_exclusions;
        self.devices.raise_to(&other.devices);
    }
}

impl Cache {
    /// Whether the node has room for the pod on top of `load`, and no pod of that excludes it.
    pub fn fits(&self, load: &Load, node: &Node, pod: &Pod) -> bool {
        let excludes = |(other, its_node): &(Arc<Pod>, NodeName)| {
            self.exclude_each_other((pod, &node.name), (other, its_node))
        };
        let may_exclude = load.with_exclusions > 0 || has_exclusions(pod);
        load.has_room(node, pod)
            && self.has_devices(&load.devices, node, pod)
            && !(may_exclude && load.residents.iter().any(excludes))
    }

    pub fn load(&self, horizon: Horizon) -> Load {
        self.load_of(horizon, |_| true)
    }

    /// What other schedulers' pods go on taking.
    pub fn foreign_load(&self) -> Load {
        self.load_of(Horizon::Later, |cached| cached.pod.gang().is_none())
    }

    /// What stays however long these members wait: other schedulers' pods, stuck ones, and the
    /// rest of their own gang.
    pub fn permanent_load(&self, pods: &[PodRef]) -> Load {
        let load = self.load_of(Horizon::Later, |cached| {
            cached.pod.gang().is_none() || self.is_in_same_gang(cached, pods)
        });
        self.with_stuck(load)
    }

    /// Whether it runs only together with these members.
    pub fn is_in_same_gang(&self, cached: &CachedPod, pods: &[PodRef]) -> bool {
        let gang = pods.first().and_then(|pod| self.pods.get(&pod.uid)?.pod.gang());
        cached.pod.gang() == gang && !matches!(cached.pod.membership, Membership::Solo { .. })
    }

    /// Nothing new may count on the room of a stuck pod.
    pub fn with_stuck(&self, mut load: Load) -> Load {
        for cached in self.pods.values().filter(|cached| cached.is_stuck()) {
            if let Some(node) = cached.node(Horizon::Now) {
                load.add(node, &cached.pod);
            }
        }
        load
    }

    /// As kube-scheduler does, these members leave a node to another scheduler's pod that is
    /// nominated for it, unless their priority is higher.
    pub fn with_nominees(&self, mut load: Load, pods: &[PodRef]) -> Load {
        let lowest = pods.iter().map(|pod| self.pods[&pod.uid].pod.priority).min();
        for pod in self.pods.values().map(|cached| &cached.pod).filter(|pod| pod.gang().is_none()) {
            let waits = pod.node.is_none() && pod.phase == Phase::Active && !pod.terminating;
            if let Some(node) = &pod.nominated
                && waits
                && Some(pod.priority) >= lowest
            {
                load.keep_room(node, pod);
            }
        }
        load
    }

    fn load_of(&self, horizon: Horizon, counts: impl Fn(&CachedPod) -> bool) -> Load {
        let mut load = Load::default();
        for cached in self.pods.values().filter(|cached| counts(cached)) {
            if let Some(node) = cached.node(horizon) {
                load.add(node, &cached.pod);
            }
        }
        load
    }

    /// The first place that does not fit on top of `load` and the places before it.
    pub fn overflow<'a>(&self, mut load: Load, places: &'a [Place]) -> Option<&'a Place> {
        places.iter().find(|place| {
            let pod = &self.pods[&place.pod.uid].pod;
            let fits = self.nodes.get(&place.node).is_some_and(|node| self.fits(&load, node, pod));
            load.add(&place.node, pod);
            !fits
        })
    }

    /// The first place whose node is unknown or does not take its pod.
    pub fn unsuitable<'a>(&self, places: &'a [Place]) -> Option<&'a Place> {
        let suited = |place: &Place| {
            self.nodes
                .get(&place.node)
                .is_some_and(|node| suits(node, &self.pods[&place.pod.uid].pod))
        };
        places.iter().find(|place| !suited(place))
    }

    /// What all known nodes offer.
    pub fn supply(&self) -> Resources {
        let mut supply: Resources = self.nodes.values().map(|node| &node.allocatable).sum();
        supply -= &self.counted_again();
        supply
    }
}
