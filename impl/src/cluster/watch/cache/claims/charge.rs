//! How many devices of each class a claim counts for.
//!
//! That is known before its pod is placed, and comes from the template while the claim is still to
//! be made. So a pod's replacement asks for the same from the moment it appears.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{
    DeviceRequest, DeviceSpec, NodeTerm, Object, Pod, Quantity, Queue, QueueName, ResourceName,
    Resources, Selector, Text,
};

use crate::cluster::watch::cache::queues::path;
use crate::cluster::watch::cache::{Cache, Dirty};
use crate::cluster::watch::entry::Content;
use crate::cluster::watch::resource::Resource;

/// How many of the [`Counts`] are kept.
const MOST_COUNTS: usize = 1024;

/// What requests for all devices come to, on the nodes that a selector and an affinity allow.
pub(super) type Counts =
    RefCell<foldhash::HashMap<(DeviceRequest, Selector, Option<Vec<NodeTerm>>), Count>>;

/// How many devices of one class a request can get.
#[derive(Clone, Copy)]
pub(super) struct Count {
    least: u32,
    /// Not known if a network attaches some.
    most: Option<u32>,
}

/// The device classes of which a pod would evade quota, were it charged less than it gets.
#[derive(Default, PartialEq)]
pub struct Rationed {
    /// Those that some queue reserves.
    everywhere: BTreeSet<ResourceName>,
    /// Those that a limit above the queue names and, if a guarantee could shield its pods, those
    /// that any queue is guaranteed.
    by_queue: BTreeMap<QueueName, BTreeSet<ResourceName>>,
}

impl Rationed {
    pub fn of(tree: &BTreeMap<QueueName, Arc<Queue>>) -> Self {
        let guaranteed: BTreeSet<_> =
            tree.values().flat_map(|it| classes(&it.guaranteed)).collect();
        let of_queue = |name: &QueueName| {
            let mut own: BTreeSet<_> = path(tree, name).flat_map(|it| classes(&it.limit)).collect();
            if path(tree, name).any(|it| it.guaranteed.positive().next().is_some()) {
                own.extend(guaranteed.iter().cloned());
            }
            (!own.is_empty()).then(|| (name.clone(), own))
        };
        Self {
            everywhere: tree.values().flat_map(|it| classes(&it.reserved)).collect(),
            by_queue: tree.keys().filter_map(of_queue).collect(),
        }
    }

    fn applies(&self, queue: Option<&QueueName>, class: &ResourceName) -> bool {
        let own = queue.and_then(|queue| self.by_queue.get(queue));
        self.everywhere.contains(class) || own.is_some_and(|own| own.contains(class))
    }
}

/// The device classes that some amounts name, in all or in a pool.
fn classes(amounts: &Resources) -> impl Iterator<Item = ResourceName> {
    let named = amounts.iter().map(|(name, _)| name).filter(|name| name.is_device_class());
    named.map(|name| name.split_pool().map_or_else(|| name.clone(), |(whole, _)| whole))
}

impl Cache {
    /// What a claim counts for, and a field by which the pod could get more than quota allows.
    pub(super) fn charge(&self, pod: &Pod, spec: &DeviceSpec) -> (Resources, Option<String>) {
        let (mut charge, mut evasion, queue) = (Resources::NONE, None, self.queue(pod));
        for (at, alternatives) in spec.requests.iter().enumerate() {
            let classes: BTreeSet<_> = alternatives.iter().map(|it| &it.class).collect();
            for class in classes {
                let resource = ResourceName::of_device_class(class);
                let Count { least, most } = self.count(pod, alternatives, class);
                let is_open =
                    most != Some(least) && self.queues.rationed.applies(queue.as_ref(), &resource);
                let count = match (&alternatives[..], most) {
                    _ if !is_open => least,
                    ([all], Some(most)) => most.min(self.on_own_node(pod, all).unwrap_or(most)),
                    (all, _) => {
                        let name =
                            if all.len() > 1 { "firstAvailable" } else { "exactly.allocationMode" };
                        evasion.get_or_insert_with(|| {
                            format!("under quota on {resource}, spec.devices.requests[{at}].{name}")
                        });
                        least
                    }
                };
                charge += &[(resource, Quantity(count.into()))].into_iter().collect();
            }
        }
        (charge, evasion)
    }

    /// Nodes or their devices have changed, so a request for all may come to something else.
    pub(in crate::cluster::watch::cache) fn outdate_counts(&self, dirty: &mut Dirty) {
        if self.claims.counts.take().is_empty() {
            return;
        }
        for (pod, links) in &self.claims.links {
            let specs = links.iter().filter_map(|link| self.spec(link)?.as_ref().ok());
            if specs.flat_map(|spec| spec.requests.iter().flatten()).any(|it| it.count.is_none()) {
                dirty.pods.insert(pod.clone());
            }
        }
    }

    fn count(&self, pod: &Pod, alternatives: &[DeviceRequest], class: &Text) -> Count {
        let one = |it: &DeviceRequest| match it.count {
            _ if it.class != *class => Count { least: 0, most: Some(0) },
            Some(count) => Count { least: count, most: Some(count) },
            None => self.count_all(pod, it),
        };
        let either = |a: Count, b: Count| Count {
            least: a.least.min(b.least),
            most: a.most.zip(b.most).map(|(a, b)| a.max(b)),
        };
        alternatives.iter().map(one).reduce(either).expect("an alternative names the class")
    }

    fn count_all(&self, pod: &Pod, request: &DeviceRequest) -> Count {
        let (selector, affinity) = (&pod.constraints.node_selector, &pod.constraints.node_affinity);
        let mut counts = self.claims.counts.borrow_mut();
        if counts.len() == MOST_COUNTS {
            counts.clear();
        }
        *counts.entry((request.clone(), selector.clone(), affinity.clone())).or_insert_with(|| {
            if self.slices.count(&None, request) > 0 {
                return Count { least: 1, most: None };
            }
            let on_node = |content: &Content| {
                let Content::Object(Object::Node(node)) = content else { return None };
                let is_allowed = selector.matches(&node.labels)
                    && affinity.iter().all(|terms| terms.iter().any(|it| it.matches(node)));
                is_allowed.then(|| self.slices.count(&Some(node.name.clone()), request))
            };
            let nodes = self.store.entries(Resource::Nodes);
            let all: BTreeSet<u32> =
                nodes.filter_map(|(_, it)| on_node(&it.content)).filter(|it| *it > 0).collect();
            Count { least: *all.first().unwrap_or(&1), most: Some(*all.last().unwrap_or(&1)) }
        })
    }

    /// How many devices of the class a bound pod's node has. It may have started before quota named
    /// the class, or before a larger node was added.
    fn on_own_node(&self, pod: &Pod, request: &DeviceRequest) -> Option<u32> {
        let any = DeviceRequest { class: request.class.clone(), ..DeviceRequest::default() };
        Some(self.slices.count(&Some(pod.node.clone()?), &any)).filter(|count| *count > 0)
    }
}
