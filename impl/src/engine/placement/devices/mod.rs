//! Devices: whether the claims of some pods can all be met, and with which devices.
//!
//! A pod's requests count its devices by class, which is enough for quota and rules out most nodes.
//! This folder has the exact answer. The engine never remembers which device it meant for a pod:
//! until a claim is allocated, it only makes sure that some choice serves all pods that have room.
//!
//! `supply` finds the claims that compete and the devices that are left, and `search` matches them.

mod search;
mod supply;
#[cfg(all(test, feature = "cluster"))]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{DeviceClaim, Event, Key, Kind, NodeName, Object, Pod, Text, Uid};

#[cfg(feature = "cluster")]
pub use self::supply::Allocation;
pub use self::supply::{DeviceSupply, When};
use crate::engine::cache::{Change, Horizon};

/// The claims that have devices, and the pods that have room and need some.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Devices(Option<Arc<Tables>>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Tables {
    claims: BTreeMap<Text, Arc<DeviceClaim>>,
    /// For each device, the claims that have it. Only another allocator makes that more than one.
    holders: Sets<Text, Text>,
    /// For each node, the pods with needs, each with whether it has that room now or later.
    residents: Sets<NodeName, (Uid, bool)>,
    /// For each shared claim, those of them that use it, with their nodes.
    sharers: Sets<Text, (Uid, bool, NodeName)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Sets<K, V>(BTreeMap<K, BTreeSet<V>>);

static NO_TABLES: Tables = Tables {
    claims: BTreeMap::new(),
    holders: Sets(BTreeMap::new()),
    residents: Sets(BTreeMap::new()),
    sharers: Sets(BTreeMap::new()),
};

impl Devices {
    /// Takes note of claims. Says whether a waiting pod may now fit.
    pub fn handle(&mut self, event: &Event) -> bool {
        match event {
            Event::Seen { object: Object::DeviceClaim(claim) } => {
                self.edit(|tables| tables.set_claim(&claim.name, Some(claim)));
            }
            Event::Gone { key: Key::DeviceClaim(name) } => {
                self.edit(|tables| tables.set_claim(name, None));
            }
            Event::Listed { kind: Kind::DeviceClaim, objects } => self.edit(|tables| {
                (tables.claims, tables.holders) = Default::default();
                for object in objects {
                    if let Object::DeviceClaim(claim) = object {
                        tables.set_claim(&claim.name, Some(claim));
                    }
                }
            }),
            _ => return false,
        }
        true
    }

    /// Notes that a pod takes or leaves room on a node.
    pub fn count_pod(&mut self, pod: &Pod, node: &NodeName, horizon: Horizon, change: Change) {
        if pod.constraints.devices.is_empty() {
            return;
        }
        let now = horizon == Horizon::Now;
        self.edit(|tables| {
            tables.residents.count(node, (pod.uid.clone(), now), change);
            let shared = pod.constraints.devices.iter().filter_map(|need| need.shared.as_ref());
            for claim in shared {
                tables.sharers.count(claim, (pod.uid.clone(), now, node.clone()), change);
            }
        });
    }

    /// All users of the shared claims for which this pod is charged.
    pub fn sharers<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Uid> {
        let needs = pod.constraints.devices.iter();
        let paid = needs.filter(|need| need.payer.as_ref() == Some(&pod.uid));
        paid.flat_map(|need| &need.shared).flat_map(|claim| self.tables().users(claim))
    }

    /// Whether some pod with room is charged for a shared claim, or is about to use one.
    pub fn has_shared_claims(&self) -> bool {
        !self.tables().sharers.0.is_empty()
    }

    /// The same claims with no pod.
    pub fn emptied(&self) -> Self {
        let mut emptied = self.clone();
        emptied.edit(|tables| (tables.residents, tables.sharers) = Default::default());
        emptied
    }

    /// Whether another claim has one of this claim's devices too.
    #[cfg(feature = "cluster")]
    pub fn is_contested(&self, claim: &Text) -> bool {
        let tables = self.tables();
        let mut devices = tables.claims.get(claim).into_iter().flat_map(|claim| &claim.devices);
        devices.any(|device| tables.holders.of(device).any(|holder| holder != claim))
    }

    fn tables(&self) -> &Tables {
        self.0.as_deref().unwrap_or(&NO_TABLES)
    }

    /// Empty tables leave no trace, so a cluster without devices copies and hashes none.
    fn edit(&mut self, edit: impl FnOnce(&mut Tables)) {
        let tables = Arc::make_mut(self.0.get_or_insert_default());
        edit(tables);
        if *tables == NO_TABLES {
            self.0 = None;
        }
    }
}

impl Tables {
    /// The pods that a claim is reserved for, and those with room that are going to use it.
    fn users<'a>(&'a self, claim: &Text) -> impl Iterator<Item = &'a Uid> + use<'a> {
        let reserved = self.claims.get(claim).into_iter().flat_map(|claim| &claim.users);
        reserved.chain(self.sharers.of(claim).map(|(uid, ..)| uid))
    }

    fn set_claim(&mut self, name: &Text, new: Option<&Arc<DeviceClaim>>) {
        let old = match new {
            Some(new) => self.claims.insert(name.clone(), new.clone()),
            None => self.claims.remove(name),
        };
        for (claim, change) in Change::between(old.as_ref(), new) {
            for device in &claim.devices {
                self.holders.count(device, name.clone(), change);
            }
        }
    }
}

impl<K, V> Default for Sets<K, V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Clone + Ord, V: Ord> Sets<K, V> {
    /// A newer version of a pod is added again, so this does not mind a value that is there.
    fn count(&mut self, key: &K, value: V, change: Change) {
        let values = self.0.entry(key.clone()).or_default();
        match change {
            Change::Add => values.insert(value),
            Change::Remove => values.remove(&value),
        };
        if values.is_empty() {
            self.0.remove(key);
        }
    }

    fn of<'a>(&'a self, key: &K) -> impl Iterator<Item = &'a V> + use<'a, K, V> {
        self.0.get(key).into_iter().flatten()
    }
}
