//! Volcano's queues as those of a scenario, for a replay.

use std::collections::BTreeSet;

use quiesce_api::manifest::{Manifests, volcano};
use quiesce_api::{Queue, Resources};

/// Without a hierarchy, these are the busy queues, and one for what all idle ones are guaranteed.
pub(super) fn queues(manifests: &Manifests) -> Vec<Queue> {
    let volcano = &manifests.volcano;
    if volcano.has_hierarchy("capacity") || volcano.has_hierarchy("nodegroup") {
        return tree(manifests);
    }
    let is_busy = |queue: &Queue| manifests.workloads.iter().any(|it| it.queue == queue.name);
    let flat = |queue: Queue| Queue { parent: None, closed: false, ..queue };
    let all = manifests.volcano.queues.iter().map(|queue| flat(queue.served()));
    let (mut queues, idle): (Vec<_>, Vec<_>) = all.partition(is_busy);
    if let Some(first) = idle.iter().find(|queue| !queue.reserved.is_empty()) {
        let reserved: Resources = idle.iter().map(|queue| &queue.reserved).sum();
        let (name, guaranteed) = (first.name.clone(), reserved.clone());
        queues.push(Queue { name, reserved, guaranteed, ..Queue::default() });
    }
    queues
}

/// The busy queues, those that are guaranteed something, and all above them. A replay gives
/// them their parents.
fn tree(manifests: &Manifests) -> Vec<Queue> {
    let volcano = &manifests.volcano;
    let matters = |queue: &&volcano::Queue| {
        !queue.guarantee.is_empty() || manifests.workloads.iter().any(|it| it.queue == queue.name)
    };
    let all = || volcano.queues.iter().map(|queue| &queue.value);
    let kept: BTreeSet<_> =
        all().filter(matters).flat_map(|it| volcano.lineage(it)).map(|it| &it.name).collect();
    let root = volcano.root.as_ref();
    let root = root.filter(|root| !root.capability.is_empty() || root.affinity.is_some());
    let below = all().filter(|queue| kept.contains(&queue.name));
    let flat = |queue: &volcano::Queue| Queue { parent: None, closed: false, ..queue.served() };
    root.map(|root| &root.value).into_iter().chain(below).map(flat).collect()
}
