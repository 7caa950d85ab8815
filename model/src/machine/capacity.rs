//! Room on nodes.

use std::collections::BTreeMap;

use quiesce_api::{Node, NodeName, Place, Pod, Resources};

use super::cache::{Cache, Known, When};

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
    pub fn load(&self, when: When) -> Load {
        self.load_of(when, |_| true)
    }

    /// What stays however long a gang waits: other schedulers' pods.
    pub fn foreign_load(&self) -> Load {
        self.load_of(When::Later, |known| known.pod.gang().is_none())
    }

    fn load_of(&self, when: When, counts: impl Fn(&Known) -> bool) -> Load {
        let mut load = Load::default();
        for known in self.pods.values().filter(|known| counts(known)) {
            known.seat(when).into_iter().for_each(|node| load.add(node, &known.pod.requests));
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
    pub fn misfit<'a>(&self, places: &'a [Place]) -> Option<&'a Place> {
        let suited = |place: &Place| {
            self.nodes.get(&place.node).is_some_and(|n| suits(n, &self.pods[&place.pod.uid].pod))
        };
        places.iter().find(|place| !suited(place))
    }

    /// What all known nodes offer.
    pub fn supply(&self) -> Resources {
        self.nodes.values().map(|node| &node.allocatable).sum()
    }
}
