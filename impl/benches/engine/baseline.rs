//! What the index is compared with: a scheduler that looks at every node for every pod.

use std::sync::Arc;

use quiesce_api::{Node, Pod, ResourceName, Resources};

use crate::cluster::{Cluster, PODS_PER_NODE, room_for};

/// It keeps no pods, gangs or queues, and does nothing but choose.
pub struct Scan(Vec<(Arc<Node>, Resources)>);

impl Scan {
    pub fn of(cluster: &Cluster) -> Self {
        Self(cluster.nodes.iter().map(|node| (node.clone(), room_for(PODS_PER_NODE))).collect())
    }

    /// Seats the pod on the tightest node that takes it, as the engine would.
    pub fn place(&mut self, pod: &Pod) -> Option<usize> {
        let takes = |(node, taken): &(Arc<Node>, Resources)| {
            let fits = |(name, amount)| taken.get(name) + amount <= node.allocatable.get(name);
            pod.requests.positive().all(fits)
                && !node.cordoned
                && node.taints.is_empty()
                && pod.constraints.node_selector.matches(&node.labels)
        };
        let free = |(node, taken): &(Arc<Node>, Resources)| {
            node.allocatable.get(&ResourceName::CPU).saturating_sub(taken.get(&ResourceName::CPU))
        };
        let feasible = self.0.iter().enumerate().filter(|(_, host)| takes(host));
        let (at, _) = feasible.min_by_key(|(_, host)| free(host))?;
        self.0[at].1 += &pod.requests;
        Some(at)
    }

    pub fn remove(&mut self, pod: &Pod, at: usize) {
        self.0[at].1 -= &pod.requests;
    }
}
