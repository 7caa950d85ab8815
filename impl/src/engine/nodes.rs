//! Nodes, and what is taken on each.

use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{Node, NodeName, Quantity, ResourceName, Resources};

use super::entry::{Horizon, Horizons};
use super::sign::Sign;
use super::table::Lazy;
use super::vacancies::Vacancies;

/// A node and what pods take on it. Pods can be on a node that is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Host {
    pub node: Option<Arc<Node>>,
    pub taken: Horizons<Resources>,
    /// What other schedulers' pods will go on taking.
    pub foreign: Resources,
    /// What stuck pods take. They may never go, so this is part of what is taken later.
    pub stuck: Resources,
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
    vacancies: Lazy<Vacancies, NodeName>,
    /// What all known nodes offer.
    pub supply: Resources,
    /// What all other schedulers' pods will go on taking.
    pub foreign: Resources,
    /// How many pods are stuck.
    pub stuck: usize,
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

    /// The resource of which `requests` take the greatest part of the cluster's, and how much of
    /// it. If they ask for nothing, that is none of a resource without a name.
    pub fn scarcest(&self, requests: &Resources) -> (ResourceName, Quantity) {
        let part = |(resource, amount): &(&ResourceName, Quantity)| {
            (amount.0 << 32) / self.supply.get(resource).0.max(1)
        };
        let scarcest = requests.positive().max_by_key(part);
        scarcest.map(|(resource, amount)| (resource.clone(), amount)).unwrap_or_default()
    }

    /// Brings the index of free room up to date.
    pub fn refresh(&mut self) -> &mut Arc<Vacancies> {
        for name in std::mem::take(&mut self.vacancies.stale) {
            Arc::make_mut(&mut self.vacancies.index).file(&name, self.hosts.get(&name));
        }
        &mut self.vacancies.index
    }

    /// The index of free room, as of the last [`Nodes::refresh`].
    pub fn vacancies(&self) -> &Vacancies {
        &self.vacancies.index
    }

    /// By how much `size` exceeds all that will be free later.
    pub fn deficit(&mut self, size: &Resources) -> Resources {
        let mut deficit = size.clone();
        deficit -= &self.refresh().free;
        deficit
    }

    /// Whether some node will have enough of the scarcest resource free for one pod.
    pub fn could_take(&mut self, requests: &Resources) -> bool {
        let (resource, amount) = self.scarcest(requests);
        self.refresh().keep(&[(None, resource.clone())].into());
        let mut domains = self.vacancies().order(None, resource).domains.values();
        domains.any(|domain| domain.nodes.last().is_some_and(|(free, _)| *free >= amount))
    }

    pub fn set(&mut self, name: &NodeName, node: Option<Arc<Node>>) {
        let old = self.hosts.get(name).and_then(|host| host.node.as_ref());
        for (node, sign) in Sign::of_change(old, node.as_ref()) {
            sign.apply(&mut self.supply, &node.allocatable);
        }
        self.vacancies.outdate(name);
        self.change(name, |host| host.node = node);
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
        if stays {
            self.vacancies.outdate(name);
        }
        if stays && foreign {
            sign.apply(&mut self.foreign, requests);
        }
        self.change(name, |host| {
            sign.apply(&mut host.taken[horizon], requests);
            if stays && foreign {
                sign.apply(&mut host.foreign, requests);
            }
        });
    }

    pub fn charge_stuck(&mut self, name: &NodeName, requests: &Resources, sign: Sign) {
        sign.add(&mut self.stuck, 1);
        self.charge(name, Horizon::Later, requests, false, sign);
        self.change(name, |host| sign.apply(&mut host.stuck, requests));
    }

    fn change(&mut self, name: &NodeName, change: impl FnOnce(&mut Host)) {
        let host = self.hosts.entry(name.clone()).or_default();
        change(host);
        if *host == Host::default() {
            self.hosts.remove(name);
        }
    }

    /// The same nodes with no pod on them.
    pub fn emptied(&self) -> Self {
        let mut emptied = Self::default();
        self.hosts.iter().for_each(|(name, host)| emptied.set(name, host.node.clone()));
        emptied
    }

    pub fn ledger(&self) -> BTreeMap<NodeName, Resources> {
        let used = self.hosts.iter().filter(|(_, host)| !host.taken[Horizon::Now].is_empty());
        used.map(|(name, host)| (name.clone(), host.taken[Horizon::Now].clone())).collect()
    }
}
