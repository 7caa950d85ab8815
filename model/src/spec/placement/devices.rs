//! Devices: room that several nodes can reach, several classes can name and several pods can share.
//!
//! The specification knows claims for a number of devices of one class, from slices of equal
//! devices. Like room on a node, the devices only get fewer as pods are added, and claimed ones
//! count. So no start ends a claim that came before it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{Constraints, DeviceNeed, DeviceSlice, Node, NodeName, Pod, Resources};

use crate::spec::cache::Cache;

type User = (Arc<Constraints>, NodeName);

/// The pods that have devices.
#[derive(Clone, Debug, Default)]
pub(super) struct DeviceLoad {
    users: Vec<User>,
    /// Further ones, at two moments. A pod must fit beside those of each.
    moments: [Vec<User>; 2],
}

impl DeviceLoad {
    pub fn add(&mut self, node: &NodeName, pod: &Pod) {
        if !pod.constraints.devices.is_empty() {
            self.users.push((pod.constraints.clone(), node.clone()));
        }
    }

    /// Takes back the latest [`DeviceLoad::add`].
    pub fn remove(&mut self, pod: &Pod) {
        if !pod.constraints.devices.is_empty() {
            self.users.pop();
        }
    }

    /// Both must be of one moment so far.
    pub fn raise_to(&mut self, other: &Self) {
        self.moments = [std::mem::take(&mut self.users), other.users.clone()];
    }
}

/// The slice from which a claim on the node is served, and how many devices it takes.
fn served<'a>(node: &'a Node, need: &DeviceNeed) -> Option<(&'a DeviceSlice, usize)> {
    let [alternatives] = &need.spec.requests[..] else { return None };
    let [request] = &alternatives[..] else { return None };
    let is_plain = request.selectors.is_empty() && need.spec.matches.is_empty();
    let has_class =
        |it: &&Arc<DeviceSlice>| it.devices.iter().any(|it| it.classes.contains(&request.class));
    let slice = node.devices.iter().find(has_class).filter(|_| is_plain && need.waits.is_none())?;
    Some((slice, request.count? as usize))
}

impl Cache {
    /// Whether the pod's claims get their devices on the node, on top of `load`.
    pub(super) fn has_devices(&self, load: &DeviceLoad, node: &Node, pod: &Pod) -> bool {
        let own = || pod.constraints.devices.iter();
        let fits = |need: &DeviceNeed, moment: &Vec<User>| {
            let Some((slice, _)) = served(node, need) else { return false };
            let others = load
                .users
                .iter()
                .chain(moment)
                .filter_map(|(it, node)| Some((it, self.nodes.get(node)?)));
            let others =
                others.flat_map(|(it, node)| it.devices.iter().map(move |need| (&**node, need)));
            let (mut shared, mut taken) = (BTreeSet::new(), 0);
            for (node, other) in others.chain(own().map(|need| (node, need))) {
                match served(node, other).filter(|(its, _)| its.name == slice.name) {
                    None if need.shared.is_some() && other.shared == need.shared => return false,
                    Some((_, count))
                        if other.shared.as_ref().is_none_or(|it| shared.insert(it)) =>
                    {
                        taken += count;
                    }
                    _ => {}
                }
            }
            taken <= slice.devices.len()
        };
        own().all(|need| load.moments.iter().all(|moment| fits(need, moment)))
    }

    /// What the nodes offer together only because several of them reach the same devices.
    pub(super) fn counted_again(&self) -> Resources {
        let mut reached = BTreeMap::new();
        for slice in self.nodes.values().flat_map(|node| &node.devices) {
            reached.entry(&slice.name).and_modify(|(_, again)| *again += 1).or_insert((slice, 0));
        }
        let mut sum = Resources::NONE;
        for (slice, again) in reached.into_values() {
            sum.add_times(&slice.offers(), again);
        }
        sum
    }
}
