//! Nodes, and what is taken on each.

use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{Node, NodeName, Pod, Quantity, ResourceName, Resources, Text};

use super::{Change, Horizon, Horizons};

/// A node and what pods take on it. Pods can be on a node that is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeInfo {
    pub node: Option<Arc<Node>>,
    pub taken: Horizons<Resources>,
    /// What other schedulers' pods will go on taking.
    pub foreign: Resources,
    /// What stuck pods take. They may never go, so this is part of what is taken later.
    pub stuck: Resources,
    /// How many pods are on it, once for each horizon.
    pods: usize,
}

impl NodeInfo {
    /// What will be free later.
    pub fn free(&self, resource: &ResourceName) -> Quantity {
        let allocatable = self.node.as_ref().map(|node| node.allocatable.get(resource));
        allocatable.unwrap_or_default().saturating_sub(self.taken[Horizon::Later].get(resource))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Nodes {
    infos: BTreeMap<NodeName, NodeInfo>,
    supply: Resources,
    /// The slices of network-attached devices, with what each offers and how many nodes reach it.
    networked: BTreeMap<(Text, Resources), usize>,
    foreign: Resources,
    stuck_pods: usize,
}

pub(super) fn is_stuck(pod: &Pod) -> bool {
    pod.stuck && pod.terminating
}

impl Nodes {
    pub fn get(&self, name: &NodeName) -> Option<(&Node, &NodeInfo)> {
        let info = self.infos.get(name)?;
        Some((info.node.as_deref()?, info))
    }

    /// Whether pods take room on a node, known or not.
    pub(super) fn has_pods(&self, name: &NodeName) -> bool {
        self.infos.get(name).is_some_and(|info| info.pods > 0)
    }

    /// The known nodes, in order of name.
    pub fn all(&self) -> impl Iterator<Item = (&Node, &NodeInfo)> {
        self.infos.values().filter_map(|info| Some((info.node.as_deref()?, info)))
    }

    /// How many nodes are known or have pods.
    pub fn len(&self) -> usize {
        self.infos.len()
    }

    /// What all known nodes offer.
    pub fn supply(&self) -> &Resources {
        &self.supply
    }

    /// What all other schedulers' pods will go on taking.
    pub fn foreign(&self) -> &Resources {
        &self.foreign
    }

    pub fn has_networked_devices(&self) -> bool {
        !self.networked.is_empty()
    }

    pub fn stuck_pods(&self) -> usize {
        self.stuck_pods
    }

    /// The resource of which `requests` take the greatest part of the cluster's, and how much of
    /// it. If they ask for nothing, that is none of a resource without a name.
    pub fn scarcest(&self, requests: &Resources) -> (ResourceName, Quantity) {
        let part = |(resource, amount): &(&ResourceName, Quantity)| {
            (amount.0 << 32) / self.supply.get(resource).0.max(1)
        };
        let scarcest = requests.positive().max_by_key(part);
        scarcest.map(|(resource, amount)| (resource.clone(), amount)).unwrap_or_default()
    }

    pub fn ledger(&self) -> BTreeMap<NodeName, Resources> {
        let used = self.infos.iter().filter(|(_, info)| !info.taken[Horizon::Now].is_empty());
        used.map(|(name, info)| (name.clone(), info.taken[Horizon::Now].clone())).collect()
    }

    pub(super) fn set(&mut self, name: &NodeName, node: Option<Arc<Node>>) {
        let old = self.infos.get(name).and_then(|info| info.node.as_ref());
        for (node, change) in Change::between(old, node.as_ref()) {
            // A slice is allocatable on every node that reaches it, and in the supply once.
            let mut own = node.allocatable.clone();
            for slice in node.devices.iter().filter(|slice| slice.networked) {
                let key = (slice.name.clone(), slice.offers());
                let was_known = self.networked.contains_key(&key);
                change.count(&mut self.networked, key.clone(), 1);
                if !(was_known && self.networked.contains_key(&key)) {
                    change.resources(&mut self.supply, &key.1);
                }
                own -= &key.1;
            }
            change.resources(&mut self.supply, &own);
        }
        self.edit(name, |info| info.node = node);
    }

    /// Counts a pod that takes or leaves room on a node.
    pub(super) fn charge(&mut self, name: &NodeName, horizon: Horizon, pod: &Pod, change: Change) {
        let is_foreign = horizon == Horizon::Later && pod.gang().is_none();
        if is_foreign {
            change.resources(&mut self.foreign, &pod.requests);
        }
        if is_stuck(pod) {
            change.number(&mut self.stuck_pods, 1);
        }
        self.edit(name, |info| {
            change.number(&mut info.pods, 1);
            change.resources(&mut info.taken[horizon], &pod.requests);
            if is_foreign {
                change.resources(&mut info.foreign, &pod.requests);
            }
            if is_stuck(pod) {
                change.resources(&mut info.taken[Horizon::Later], &pod.requests);
                change.resources(&mut info.stuck, &pod.requests);
            }
        });
    }

    fn edit(&mut self, name: &NodeName, edit: impl FnOnce(&mut NodeInfo)) {
        let info = self.infos.entry(name.clone()).or_default();
        edit(info);
        if *info == NodeInfo::default() {
            self.infos.remove(name);
        }
    }
}
