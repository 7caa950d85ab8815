//! The order of free room without the nodes that some constraints rule out.
//!
//! Best fit tries the fullest nodes first, and those are the very ones that anti-affinity forbids.
//! Constraints that have cost many such tries get an order of their own.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use quiesce_api::{NodeName, Pod, Quantity, ResourceName, Text};

use super::free_room::ByFree;
use super::{Filters, select_alike, selects_node};
use crate::engine::cache::Nodes;
use crate::engine::table::Table;

/// How many orders are kept up. Each costs a little whenever room is taken or freed.
const MOST_ORDERS: usize = 8;
/// For how many constraints the tries are counted.
const MOST_COUNTED: usize = 1024;
/// Making an order costs about as much as this many tries of every node.
const TRIES_PER_NODE: usize = 4;

#[derive(Clone, Debug, Default)]
pub(super) struct Feasible {
    /// The latest is last.
    orders: Vec<Arc<Order>>,
    /// The nodes that were tried in vain, by a hash of the constraints.
    misfits: BTreeMap<u64, usize>,
}

/// It may have nodes that are ruled out, and never lacks one that is not.
#[derive(Clone, Debug)]
pub(super) struct Order {
    pod: Arc<Pod>,
    resource: ResourceName,
    pub plain: ByFree,
    pub accelerated: ByFree,
    free: Table<NodeName, Quantity>,
    /// The nodes that are left out for one of the pod's anti-affinity terms, by their domain.
    repelling: BTreeMap<(usize, Text), BTreeSet<NodeName>>,
}

impl Feasible {
    pub fn order(&self, pod: &Pod, resource: &ResourceName) -> Option<&Order> {
        let serves = |order: &&Arc<Order>| {
            order.resource == *resource
                && select_alike(&order.pod, pod)
                && order.pod.constraints.anti_affinity == pod.constraints.anti_affinity
        };
        self.orders.iter().find(serves).map(|order| &**order)
    }

    /// So many nodes had room for the pod, and did not suit it.
    pub fn count_misfits(
        &mut self,
        nodes: &Nodes,
        filters: &Filters,
        pod: &Arc<Pod>,
        count: usize,
    ) {
        let (resource, _) = nodes.scarcest(&pod.requests);
        if self.order(pod, &resource).is_some() {
            return;
        }
        if self.misfits.len() == MOST_COUNTED {
            self.misfits.clear();
        }
        let it = &pod.constraints;
        let key = (&it.node_selector, &it.node_affinity, &it.tolerations, &it.anti_affinity);
        let key = foldhash::quality::FixedState::default().hash_one(key);
        let all = self.misfits.remove(&key).unwrap_or(0) + count;
        if all < TRIES_PER_NODE * nodes.len() {
            self.misfits.insert(key, all);
            return;
        }
        if self.orders.len() == MOST_ORDERS {
            self.orders.remove(0);
        }
        self.orders.push(Arc::new(Order::new(nodes, filters, pod, resource)));
    }

    /// Pods have come to a node or left it.
    pub fn review(&mut self, nodes: &Nodes, filters: &Filters, name: &NodeName) {
        for order in &mut self.orders {
            Arc::make_mut(order).review(nodes, filters, name);
        }
    }

    pub fn lacks_no_node(&self, nodes: &Nodes, filters: &Filters) -> bool {
        self.orders.iter().all(|kept| {
            let fresh = Order::new(nodes, filters, &kept.pod, kept.resource.clone());
            fresh.plain.is_subset(&kept.plain) && fresh.accelerated.is_subset(&kept.accelerated)
        })
    }
}

impl Order {
    fn new(nodes: &Nodes, filters: &Filters, pod: &Arc<Pod>, resource: ResourceName) -> Self {
        let (plain, accelerated, free, repelling) = Default::default();
        let mut order = Self { pod: pod.clone(), resource, plain, accelerated, free, repelling };
        for (node, _) in nodes.all() {
            order.place(nodes, filters, &node.name);
        }
        order
    }

    fn review(&mut self, nodes: &Nodes, filters: &Filters, name: &NodeName) {
        let (Some((node, _)), pod) = (nodes.get(name), self.pod.clone()) else { return };
        for (at, term) in pod.constraints.anti_affinity.iter().enumerate() {
            if let Some(value) = node.labels.get(&term.topology_key)
                && !filters.finds_pod_near(term, node)
            {
                for other in self.repelling.remove(&(at, value.clone())).unwrap_or_default() {
                    self.place(nodes, filters, &other);
                }
            }
        }
        self.place(nodes, filters, name);
    }

    fn place(&mut self, nodes: &Nodes, filters: &Filters, name: &NodeName) {
        let Some((node, info)) = nodes.get(name).filter(|(it, _)| selects_node(&self.pod, it))
        else {
            return;
        };
        let set = if node.allocatable.has_accelerator() {
            &mut self.accelerated
        } else {
            &mut self.plain
        };
        if let Some(old) = self.free.remove(name) {
            set.remove(&(old, name.clone()));
        }
        let mut terms = self.pod.constraints.anti_affinity.iter().enumerate();
        if let Some((at, term)) = terms.find(|(_, term)| filters.finds_pod_near(term, node)) {
            let domain = (at, node.labels[&term.topology_key].clone());
            self.repelling.entry(domain).or_default().insert(name.clone());
        } else {
            let free = info.free(&self.resource);
            set.insert((free, name.clone()));
            self.free.insert(name.clone(), free);
        }
    }
}
