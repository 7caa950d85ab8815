//! What Kueue goes by that no manifest says: room on nodes, and what LocalQueues have used.
//!
//! The rules leave both to a free choice, so a pass covers them. A loop must do without.

use quiesce_api::manifest::Manifests;

use super::setup::Setup;

/// What the workloads' fate may depend on, in words.
pub(super) fn unknown(tree: &Manifests) -> Option<&'static str> {
    let setup = Setup::new(tree).ok()?;
    let has_rival = |own: &super::setup::Workload| {
        let mut others = setup.workloads.iter();
        setup.queues[own.queue].by_usage
            && others.any(|other| other.queue == own.queue && other.local_queue != own.local_queue)
    };
    match setup.workloads.iter().any(has_rival) {
        true => Some("what the LocalQueues have used, which admission fair sharing goes by"),
        false => (!setup.on_nodes.is_empty()).then_some("where pods lie in the topology"),
    }
}

/// The same with nodes that have room for all quota, and made-up workloads in one LocalQueue.
pub(super) fn without_unknowns(tree: &Manifests) -> Option<Manifests> {
    unknown(tree)?;
    let mut tree = tree.clone();
    for flavor in tree.kueue.flavors.values_mut() {
        flavor.may_lack_room = false;
    }
    for workload in tree.workloads.iter_mut().map(|workload| &mut workload.value) {
        workload.local_queue.get_or_insert_with(|| workload.queue.clone());
    }
    Some(tree)
}
