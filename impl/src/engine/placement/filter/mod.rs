//! Hard constraints: which nodes a pod may run on, room aside.
//!
//! The rules are kube-scheduler's, and a differential test holds them to it.

mod attach;
mod inter_pod;
mod memo;
mod misfit;
mod node;
mod objects;
mod spread;
#[cfg(test)]
mod tests;
mod volumes;

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use quiesce_api::{Event, Key, Kind, Node, NodeName, Object, Pod, Text, Uid};

use inter_pod::AntiAffinityTerms;
use memo::{Counts, Memo};
pub use misfit::Misfit;
pub(super) use node::{node_weight, soft_taints};
pub use node::{select_alike, selects_node};
use objects::Objects;
#[cfg(feature = "cluster")]
pub use volumes::Binding;

use crate::engine::cache::{Change, depends_on_pods};

/// What the hard constraints need to know of a cluster.
///
/// Equal contents give equal values, whatever the order of the calls that brought them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filters {
    nodes: Arc<BTreeMap<NodeName, Arc<Node>>>,
    objects: Arc<Objects>,
    placed: Arc<Placed>,
    memo: Memo,
}

/// The pods that have room.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Placed {
    pods: BTreeMap<NodeName, BTreeMap<Uid, Arc<Pod>>>,
    anti_affinity: AntiAffinityTerms,
    /// For each claim, the nodes of the pods that mount it.
    mounts: Counts<Text, NodeName>,
}

/// The cache hashes nodes and pods.
impl Hash for Filters {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.objects.hash(state);
    }
}

impl Filters {
    /// Takes note of nodes, namespaces and storage. Returns whether a waiting pod may now fit.
    pub fn handle(&mut self, event: &Event) -> bool {
        match event {
            Event::Seen { object: Object::Node(node) } => self.set_node(&node.name, Some(node)),
            Event::Gone { key: Key::Node(name) } => self.set_node(name, None),
            Event::Listed { kind: Kind::Node, objects } => self.set_nodes(objects),
            _ if Objects::keeps(event) => {
                let changed = Arc::make_mut(&mut self.objects).handle(event);
                if changed {
                    self.memo.objects_changed(event);
                }
                changed
            }
            _ => false,
        }
    }

    /// Notes that a pod has room on a node, which need not be known.
    pub fn insert(&mut self, pod: &Arc<Pod>, node: &NodeName) {
        let pods = &mut Arc::make_mut(&mut self.placed).pods;
        if let Some(old) =
            pods.entry(node.clone()).or_default().insert(pod.uid.clone(), pod.clone())
        {
            self.count(&old, node, Change::Remove);
        }
        self.count(pod, node, Change::Add);
    }

    /// Undoes [`Filters::insert`].
    pub fn remove(&mut self, pod: &Arc<Pod>, node: &NodeName) {
        let pods = &mut Arc::make_mut(&mut self.placed).pods;
        let old = pods.get_mut(node).and_then(|here| here.remove(&pod.uid));
        let old = old.expect("a pod leaves only the node on which it was counted");
        if pods[node].is_empty() {
            pods.remove(node);
        }
        self.count(&old, node, Change::Remove);
    }

    pub fn count_pod(&mut self, pod: &Arc<Pod>, node: &NodeName, change: Change) {
        match change {
            Change::Add => self.insert(pod, node),
            Change::Remove => self.remove(pod, node),
        }
    }

    /// The same cluster with no pod in it.
    pub fn emptied(&self) -> Self {
        Self { nodes: self.nodes.clone(), objects: self.objects.clone(), ..Self::default() }
    }

    /// Whether the pod could run on the node if there were no other pods.
    pub fn admits_alone(&self, pod: &Pod, node: &Node) -> Result<(), Misfit> {
        node::admits(&pod.constraints, node)?;
        inter_pod::has_topology(&pod.constraints, node)?;
        self.volumes_alone(pod, node)
    }

    /// Whether the pod, which has no room yet, can run on the node.
    pub fn admits(&self, pod: &Pod, node: &Node) -> Result<(), Misfit> {
        self.admits_alone(pod, node)?;
        self.exclusions(pod, node)?;
        self.affinity(pod, node)?;
        self.spread(pod, node)?;
        self.volumes_among_others(pod, node)
    }

    /// Whether the pod and one that has room exclude each other.
    pub fn clashes(&self, pod: &Pod, node: &Node) -> bool {
        self.exclusions(pod, node).is_err()
    }

    /// Whether a pod's leaving can make this one fit on another node than its own.
    pub fn looks_beyond_node(&self, pod: &Pod) -> bool {
        let it = &pod.constraints;
        !(it.affinity.is_empty()
            && it.anti_affinity.is_empty()
            && it.spread.is_empty()
            && it.devices.is_empty())
            || it.mounts.iter().any(|mount| self.objects.open(&mount.claim).is_some())
            || self.sole_use(pod).is_err()
            || self.repels_pod(pod)
    }

    fn exclusions(&self, pod: &Pod, node: &Node) -> Result<(), Misfit> {
        self.ports(pod, node)?;
        self.anti_affinity(pod, node)?;
        self.sole_use(pod)?;
        self.attach_limits(pod, node)
    }

    pub fn pods_on<'a>(&'a self, node: &'a NodeName) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.placed.pods.get(node).into_iter().flat_map(BTreeMap::values)
    }

    /// Every pod on a known node. One on an unknown node is in no domain.
    fn located(&self) -> impl Iterator<Item = (&Pod, &Node)> {
        let known =
            self.placed.pods.iter().filter_map(|(at, pods)| Some((self.nodes.get(at)?, pods)));
        known.flat_map(|(node, pods)| pods.values().map(|pod| (&**pod, &**node)))
    }

    fn count(&mut self, pod: &Pod, node: &NodeName, change: Change) {
        if !depends_on_pods(pod) && self.memo.is_empty() {
            return;
        }
        let placed = Arc::make_mut(&mut self.placed);
        for mount in &pod.constraints.mounts {
            placed.mounts.count(&mount.claim, node, change);
        }
        if let Some(node) = self.nodes.get(node) {
            placed.anti_affinity.count(pod, node, change);
            self.memo.count(&self.objects, pod, node, change);
        }
    }

    fn set_node(&mut self, name: &NodeName, new: Option<&Arc<Node>>) -> bool {
        if self.nodes.get(name) == new {
            return false;
        }
        let nodes = Arc::make_mut(&mut self.nodes);
        let old = match new {
            Some(node) => nodes.insert(name.clone(), node.clone()),
            None => nodes.remove(name),
        };
        let repelling = self.pods_on(name).filter(|pod| !pod.constraints.anti_affinity.is_empty());
        for pod in repelling.cloned().collect::<Vec<_>>() {
            let anti_affinity = &mut Arc::make_mut(&mut self.placed).anti_affinity;
            for (node, change) in Change::between(old.as_ref(), new) {
                anti_affinity.count(&pod, node, change);
            }
        }
        self.memo = Memo::default();
        // Even a node that goes can help: it may have been the emptiest domain of a spread.
        true
    }

    fn set_nodes(&mut self, objects: &[Object]) -> bool {
        let mut nodes: BTreeMap<_, _> =
            self.nodes.keys().map(|name| (name.clone(), None)).collect();
        for object in objects {
            if let Object::Node(node) = object {
                nodes.insert(node.name.clone(), Some(node));
            }
        }
        let mut changed = false;
        for (name, node) in nodes {
            changed |= self.set_node(&name, node);
        }
        changed
    }
}
