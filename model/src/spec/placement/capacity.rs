//! Room on nodes.

use std::collections::BTreeMap;

use quiesce_api::{Membership, Node, NodeName, Phase, Place, Pod, PodRef, Resources};

use crate::spec::cache::Cache;
use crate::spec::cache::pod::{CachedPod, Horizon};

/// What is taken on each node.
#[derive(Clone, Debug, Default)]
pub(crate) struct Load(pub BTreeMap<NodeName, Resources>);

/// Whether the node would take the pod if it had room.
pub(crate) fn suits(node: &Node, pod: &Pod) -> bool {
    !node.cordoned
        && pod.constraints.unsupported.is_none()
        && pod.constraints.node_selector.matches(&node.labels)
}

impl Load {
    /// Only the resources that the pod asks for are looked at, so an overfull node is valid input.
    pub fn has_room(&self, node: &Node, pod: &Pod) -> bool {
        let taken = self.0.get(&node.name);
        pod.requests.positive().all(|(resource, amount)| {
            taken.map(|taken| taken.get(resource)).unwrap_or_default() + amount
                <= node.allocatable.get(resource)
        })
    }

    pub fn add(&mut self, node: &NodeName, requests: &Resources) {
        *self.0.entry(node.clone()).or_default() += requests;
    }

    pub fn raise_to(&mut self, other: &Self) {
        for (node, taken) in &other.0 {
            self.0.entry(node.clone()).or_default().raise_to(taken);
        }
    }
}

impl Cache {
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
                load.add(node, &cached.pod.requests);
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
                load.add(node, &pod.requests);
            }
        }
        load
    }

    fn load_of(&self, horizon: Horizon, counts: impl Fn(&CachedPod) -> bool) -> Load {
        let mut load = Load::default();
        for cached in self.pods.values().filter(|cached| counts(cached)) {
            if let Some(node) = cached.node(horizon) {
                load.add(node, &cached.pod.requests);
            }
        }
        load
    }

    /// The first place that does not fit on top of `load` and the places before it.
    pub fn overflow<'a>(&self, mut load: Load, places: &'a [Place]) -> Option<&'a Place> {
        places.iter().find(|place| {
            let pod = &self.pods[&place.pod.uid].pod;
            let fits = self.nodes.get(&place.node).is_some_and(|node| load.has_room(node, pod));
            load.add(&place.node, &pod.requests);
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
        self.nodes.values().map(|node| &node.allocatable).sum()
    }
}
