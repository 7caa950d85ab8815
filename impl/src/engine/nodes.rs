//! Room on nodes, indexed by what is free.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{Node, NodeName, Quantity, ResourceName, Resources};

use super::entry::{Horizon, Horizons};

/// A node and what pods take on it. Pods can be on a node that is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Host {
    pub node: Option<Arc<Node>>,
    pub taken: Horizons<Resources>,
    /// What other schedulers' pods will go on taking.
    pub foreign: Resources,
}

impl Host {
    /// What will be free later.
    pub fn free(&self, resource: &ResourceName) -> Quantity {
        let allocatable = self.node.as_ref().map(|node| node.allocatable.get(resource));
        allocatable.unwrap_or_default().saturating_sub(self.taken[Horizon::Later].get(resource))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Nodes {
    hosts: BTreeMap<NodeName, Host>,
    /// The nodes on which some of a resource will be free later, tightest first.
    by_free: BTreeSet<(ResourceName, Quantity, NodeName)>,
    /// What all known nodes offer.
    pub supply: Resources,
    /// What all other schedulers' pods will go on taking.
    pub foreign: Resources,
}

/// Adds or takes away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sign {
    Plus,
    Minus,
}

impl Sign {
    pub fn apply(self, sum: &mut Resources, part: &Resources) {
        match self {
            Self::Plus => *sum += part,
            Self::Minus => *sum -= part,
        }
    }

    pub fn count(self, count: &mut usize) {
        match self {
            Self::Plus => *count += 1,
            Self::Minus => *count -= 1,
        }
    }

    pub fn enrol<T: Ord>(self, set: &mut BTreeSet<T>, item: T) {
        match self {
            Self::Plus => set.insert(item),
            Self::Minus => set.remove(&item),
        };
    }
}

impl Nodes {
    pub fn get(&self, name: &NodeName) -> Option<(&Node, &Host)> {
        let host = self.hosts.get(name)?;
        Some((host.node.as_deref()?, host))
    }

    /// The known nodes, in order of name.
    pub fn all(&self) -> impl Iterator<Item = (&Node, &Host)> {
        self.hosts.values().filter_map(|host| Some((host.node.as_deref()?, host)))
    }

    /// The resource of which `requests` take the greatest part of the cluster's.
    pub fn scarcest<'a>(&self, requests: &'a Resources) -> Option<(&'a ResourceName, Quantity)> {
        requests
            .positive()
            .max_by_key(|(resource, amount)| (amount.0 << 32) / self.supply.get(resource).0.max(1))
    }

    /// The nodes that will have at least this much free, tightest first.
    pub fn with_free<'a>(
        &'a self,
        resource: &'a ResourceName,
        least: Quantity,
    ) -> impl Iterator<Item = (&'a Node, &'a Host)> {
        let from = self.by_free.range((resource.clone(), least, NodeName::default())..);
        from.take_while(move |(other, ..)| other == resource)
            .filter_map(|(.., name)| self.get(name))
    }

    pub fn set(&mut self, name: &NodeName, node: Option<Arc<Node>>) {
        let old = self.hosts.get(name).and_then(|host| host.node.clone());
        let mut either = Resources::NONE;
        for (node, sign) in [(&old, Sign::Minus), (&node, Sign::Plus)] {
            if let Some(node) = node {
                sign.apply(&mut self.supply, &node.allocatable);
                either.raise_to(&node.allocatable);
            }
        }
        self.change(name, &either, |host| host.node = node);
    }

    pub fn charge(
        &mut self,
        name: &NodeName,
        horizon: Horizon,
        requests: &Resources,
        foreign: bool,
        sign: Sign,
    ) {
        let stays = horizon == Horizon::Later;
        if stays && foreign {
            sign.apply(&mut self.foreign, requests);
        }
        let none = Resources::NONE;
        self.change(name, if stays { requests } else { &none }, |host| {
            sign.apply(&mut host.taken[horizon], requests);
            if stays && foreign {
                sign.apply(&mut host.foreign, requests);
            }
        });
    }

    /// Changes a host, and keeps the index right for the resources that the change can touch.
    fn change(&mut self, name: &NodeName, touched: &Resources, change: impl FnOnce(&mut Host)) {
        let host = self.hosts.entry(name.clone()).or_default();
        let mut index = |host: &Host, sign: Sign| {
            for (resource, _) in
                touched.positive().filter(|(resource, _)| host.free(resource).0 > 0)
            {
                sign.enrol(
                    &mut self.by_free,
                    (resource.clone(), host.free(resource), name.clone()),
                );
            }
        };
        index(host, Sign::Minus);
        change(host);
        index(host, Sign::Plus);
        if *host == Host::default() {
            self.hosts.remove(name);
        }
    }

    pub fn ledger(&self) -> BTreeMap<NodeName, Resources> {
        let used = self.hosts.iter().filter(|(_, host)| !host.taken[Horizon::Now].is_empty());
        used.map(|(name, host)| (name.clone(), host.taken[Horizon::Now].clone())).collect()
    }
}
