//! The index of free room: nodes and their domains, in order of what will be free on them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{Node, NodeName, Quantity, ResourceName, Resources, Text};

use crate::engine::cache::{Change, Horizon, NodeInfo};
use crate::engine::table::Table;

/// How many orders are kept up. Each costs a little whenever room is taken or freed.
const MOST_ORDERS: usize = 32;

/// What an order goes by: the node label whose values are its domains, and a resource. Without a
/// label, the cluster is one domain.
pub(super) type Criterion = (Option<Text>, ResourceName);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct FreeRoom {
    nodes: Table<NodeName, FreeNode>,
    /// What will be free on all nodes together.
    pub free: Resources,
    /// How many nodes have an accelerator, and how many a taint with `PreferNoSchedule`.
    pub accelerated: usize,
    pub soft_tainted: usize,
    /// Only those that somebody has asked for.
    orders: BTreeMap<Criterion, Order>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct FreeNode {
    node: Arc<Node>,
    free: Resources,
    is_accelerated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Order {
    pub domains: BTreeMap<Text, Domain>,
    /// The domains, tightest first.
    pub by_free: BTreeSet<(u128, Text)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Domain {
    pub supply: u128,
    pub free: u128,
    /// The nodes without an accelerator and those with one, each tightest first.
    pub plain: ByFree,
    pub accelerated: ByFree,
}

pub(super) type ByFree = BTreeSet<(Quantity, NodeName)>;

impl Domain {
    pub fn len(&self) -> usize {
        self.plain.len() + self.accelerated.len()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &NodeName> {
        self.plain.iter().chain(&self.accelerated).map(|(_, name)| name)
    }

    pub fn most_free(&self) -> Quantity {
        self.plain.last().max(self.accelerated.last()).map(|(free, _)| *free).unwrap_or_default()
    }
}

/// Names in order of most free room. Ties still break by name.
pub(super) fn emptiest_first<Free: Copy + Ord, Name: Default + Ord>(
    by_free: &BTreeSet<(Free, Name)>,
) -> impl Iterator<Item = &(Free, Name)> {
    let less = |(free, _): &&(Free, Name)| by_free.range(..(*free, Name::default())).next_back();
    std::iter::successors(by_free.last(), less)
        .flat_map(|last| by_free.range(&(last.0, Name::default())..=last))
}

impl FreeRoom {
    /// Takes note of a node as it is now.
    pub fn replace(&mut self, name: &NodeName, info: Option<&NodeInfo>) {
        let old = self.nodes.remove(name);
        let new = info.and_then(|info| {
            let node = info.node.clone()?;
            let mut free = node.allocatable.clone();
            free -= &info.taken[Horizon::Later];
            let known = old.as_ref().filter(|old| Arc::ptr_eq(&old.node, &node));
            let is_accelerated =
                known.map_or_else(|| node.allocatable.has_accelerator(), |it| it.is_accelerated);
            Some(FreeNode { node, free, is_accelerated })
        });
        if old != new {
            for (entry, change) in Change::between(old.as_ref(), new.as_ref()) {
                change.resources(&mut self.free, &entry.free);
                change.number(&mut self.accelerated, entry.is_accelerated.into());
                change.number(&mut self.soft_tainted, (!entry.node.soft_taints.is_empty()).into());
                for (by, order) in &mut self.orders {
                    order.count(by, entry, change);
                }
            }
        }
        if let Some(new) = new {
            self.nodes.insert(name.clone(), new);
        }
    }

    /// Makes sure that these orders are kept.
    pub fn keep(self: &mut Arc<Self>, wanted: &BTreeSet<Criterion>) {
        if wanted.iter().all(|by| self.orders.contains_key(by)) {
            return;
        }
        let Self { nodes, orders, .. } = Arc::make_mut(self);
        if orders.len() >= MOST_ORDERS {
            orders.retain(|by, _| wanted.contains(by));
        }
        for by in wanted {
            orders.entry(by.clone()).or_insert_with(|| {
                let mut order = Order::default();
                for entry in nodes.values() {
                    order.count(by, entry, Change::Add);
                }
                order
            });
        }
    }

    pub fn criteria(&self) -> BTreeSet<Criterion> {
        self.orders.keys().cloned().collect()
    }

    /// An order that is [kept](FreeRoom::keep).
    pub fn order(&self, label: Option<&Text>, resource: ResourceName) -> &Order {
        &self.orders[&(label.cloned(), resource)]
    }
}

impl Order {
    fn count(&mut self, (label, resource): &Criterion, entry: &FreeNode, change: Change) {
        let (node, free) = (&entry.node, entry.free.get(resource));
        let value = label.as_ref().map_or(Some(Text::default()), |it| node.labels.get(it).cloned());
        let Some(value) = value else { return };
        let domain = self.domains.entry(value.clone()).or_default();
        self.by_free.remove(&(domain.free, value.clone()));
        change.number(&mut domain.supply, node.allocatable.get(resource).0);
        change.number(&mut domain.free, free.0);
        let nodes = if entry.is_accelerated { &mut domain.accelerated } else { &mut domain.plain };
        change.set(nodes, (free, node.name.clone()));
        if domain.len() == 0 {
            self.domains.remove(&value);
        } else {
            self.by_free.insert((domain.free, value));
        }
    }
}
