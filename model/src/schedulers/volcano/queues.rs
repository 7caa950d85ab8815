//! The queues as a list, or as the tree of capacity's `enableHierarchy`, and their ceilings.

use quiesce_api::manifest::volcano::{self, Objects};
use quiesce_api::{ResourceName, Resources};

use super::config::{Config, Plugin};
use super::setup::{Amounts, Queue, Setup, amounts};
use super::shares::is_basic;

/// What `root` may use if it has no capability. Sums of requests stay far below it.
const UNLIMITED: u128 = 1 << 100;

/// The busy queues in their order, and then any ancestors. An idle queue matters only by its
/// guarantee.
pub(super) fn of(
    objects: &Objects,
    config: &Config,
    busy: &[&volcano::Queue],
    names: &[ResourceName],
    total: &Amounts,
) -> Vec<Queue> {
    let all = || objects.queues.iter().map(|queue| &queue.value);
    let settings = |(at, queue): (usize, &&volcano::Queue)| Queue {
        weight: queue.weight.into(),
        priority: queue.priority,
        reclaimable: queue.reclaimable,
        open: queue.open,
        guarantee: amounts(names, &queue.guarantee),
        deserved: amounts(names, &queue.deserved),
        ceiling: Vec::new(),
        lineage: vec![at],
        is_parent: at >= busy.len(),
        drf_path: queue.drf_path.clone(),
    };
    if !config.is_hierarchical(Plugin::Capacity) {
        let promised = all().chain(objects.root.as_deref()).map(|queue| &queue.guarantee).sum();
        let unlimited = vec![UNLIMITED; names.len()];
        let mut queues: Vec<_> = busy.iter().enumerate().map(settings).collect();
        for (queue, written) in queues.iter_mut().zip(busy) {
            let capability = capability(written, names, &unlimited);
            queue.ceiling = ceiling(written, names, total, &promised, &capability);
        }
        return queues;
    }

    let mut members = busy.to_vec();
    for above in busy.iter().flat_map(|queue| objects.lineage(queue).skip(1)) {
        if members.iter().all(|member| member.name != above.name) {
            members.push(above);
        }
    }
    let implicit = volcano::Queue::implicit();
    let (root, written_root) = (members.len(), objects.root.as_deref().unwrap_or(&implicit));
    // A root that limits anything allows nothing of what it does not name.
    let limit = match written_root.capability.is_empty() {
        true => vec![UNLIMITED; names.len()],
        false => amounts(names, &written_root.capability),
    };
    let mut queues: Vec<_> =
        members.iter().chain([&written_root]).enumerate().map(settings).collect();
    queues[root].ceiling = limit.clone();
    for (queue, written) in queues.iter_mut().zip(&members) {
        let (mut inherited, mut room) = (limit.clone(), limit.clone());
        queue.lineage = vec![root];
        for step in Vec::from_iter(objects.lineage(written)).into_iter().rev() {
            let siblings = all().filter(|other| other.parent == step.parent);
            let promised = siblings.map(|sibling| &sibling.guarantee).sum();
            inherited = capability(step, names, &inherited);
            room = ceiling(step, names, &room, &promised, &inherited);
            queue.lineage.extend(members.iter().position(|member| member.name == step.name));
        }
        queue.ceiling = room;
    }
    queues
}

/// A queue's own capability, and the inherited one where it names none.
fn capability(queue: &volcano::Queue, names: &[ResourceName], inherited: &Amounts) -> Amounts {
    let own = |(resource, name)| {
        let named = queue.capability.named(name).map(|amount| amount.0);
        named.filter(|amount| *amount > 0 || !is_basic(resource)).unwrap_or(inherited[resource])
    };
    names.iter().enumerate().map(own).collect()
}

/// What is left of `room` after the guarantees of the others, up to the capability.
fn ceiling(
    queue: &volcano::Queue,
    names: &[ResourceName],
    room: &Amounts,
    promised: &Resources,
    capability: &Amounts,
) -> Amounts {
    let left = |(resource, name): (usize, &ResourceName)| {
        let unpromised = room[resource].saturating_sub(promised.get(name).0);
        capability[resource].min(unpromised + queue.guarantee.get(name).0)
    };
    names.iter().enumerate().map(left).collect()
}

impl Setup {
    /// Whether a job is in the queue or below it.
    pub fn is_in(&self, job: usize, queue: usize) -> bool {
        let own = self.jobs[job].queue;
        own == queue || (self.queues[queue].is_parent && self.queues[own].lineage.contains(&queue))
    }

    /// How many ancestors two queues share.
    pub fn shared_ancestors(&self, a: usize, b: usize) -> usize {
        let pairs = self.queues[a].lineage.iter().zip(&self.queues[b].lineage);
        pairs.take_while(|(a, b)| a == b).count()
    }

    /// The ancestors that `ancestorReclaimLevel` gives a say, the parent first. `root` has none.
    pub fn voting_ancestors(&self, queue: usize) -> impl Iterator<Item = usize> {
        let below_root = self.queues[queue].lineage[1..].iter().copied();
        below_root.rev().skip(1).take(self.config.ancestor_levels)
    }
}
