//! What is on each node, and which nodes are in each domain.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use quiesce_api::{Node, NodeName, Pod, Quantity, ResourceName, Resources, Text, Uid};

use super::Count;
use crate::spec::cache::Cache;
use crate::spec::cache::pod::{CachedPod, Horizon};

#[derive(Default)]
pub(super) struct Nodes {
    loads: HashMap<NodeName, NodeLoad>,
    /// By a label and its value.
    domains: HashMap<(Text, Text), BTreeSet<NodeName>>,
    /// The labels by which some pod has had anti-affinity.
    topology_keys: BTreeSet<Text>,
    /// What the nodes without devices offer.
    supply: Resources,
    /// What other schedulers' pods go on taking.
    foreign: Resources,
}

#[derive(Default)]
struct NodeLoad {
    taken: Resources,
    residents: BTreeSet<Uid>,
}

impl Nodes {
    /// Makes the change in the cache too.
    pub fn replace(&mut self, cache: &mut Cache, name: &NodeName, new: Option<Arc<Node>>) {
        for (node, count) in [(cache.nodes.remove(name), Count::Out), (new.clone(), Count::In)] {
            let Some(node) = node else { continue };
            if node.devices.is_empty() {
                count.sum(&mut self.supply, &node.allocatable);
            }
            for (label, value) in &node.labels {
                count.set(self.domains.entry((label.clone(), value.clone())).or_default(), name);
            }
        }
        cache.nodes.extend(new.map(|node| (name.clone(), node)));
    }

    pub fn count(&mut self, cached: &CachedPod, count: Count) {
        let pod = &cached.pod;
        let keys = pod.constraints.anti_affinity.iter().map(|term| term.topology_key.clone());
        self.topology_keys.extend(keys);
        if let Some(node) = cached.node(Horizon::Now) {
            let load = self.loads.entry(node.clone()).or_default();
            count.sum(&mut load.taken, &pod.requests);
            count.set(&mut load.residents, &pod.uid);
        }
        if pod.gang().is_none() && cached.node(Horizon::Later).is_some() {
            count.sum(&mut self.foreign, &pod.requests);
        }
    }

    /// The least that is there for our pods.
    pub fn left(&self, resource: &ResourceName) -> Quantity {
        self.supply.get(resource).saturating_sub(self.foreign.get(resource))
    }

    pub fn has_room(&self, node: &Node, pod: &Pod) -> bool {
        let taken = self.loads.get(&node.name).map(|load| &load.taken);
        let after: Resources = taken.into_iter().chain([&pod.requests]).sum();
        pod.requests.positive().all(|(name, _)| after.get(name) <= node.allocatable.get(name))
    }

    /// Every pod that could exclude this one from the node, with its own node.
    pub fn neighbours<'a>(
        &'a self,
        node: &'a Node,
        pod: &Pod,
    ) -> impl Iterator<Item = (&'a Uid, &'a NodeName)> {
        let domain = |key: &Text| self.domains.get(&(key.clone(), node.labels.get(key)?.clone()));
        let near = self.topology_keys.iter().filter_map(domain).flatten();
        let own = (!pod.constraints.ports.is_empty()).then_some(&node.name);
        near.chain(own).flat_map(|name| {
            let residents = self.loads.get(name).into_iter().flat_map(|load| &load.residents);
            residents.map(move |resident| (resident, name))
        })
    }
}
