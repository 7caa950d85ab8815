//! Nodes that count as full, because the size of a pod on them could not be read.

use quiesce_api::{Event, Kind, NodeName, Text};

use super::Cache;
use crate::cluster::watch::resource::Resource;

impl Cache {
    /// A node takes no more pods while it has one of unknown size. Returns the nodes that change.
    pub(super) fn update_full_nodes(&mut self, pod: &Text, old: Option<NodeName>) -> Vec<Event> {
        let new = self.store.get(Resource::Pods, pod).and_then(|entry| entry.fills_node.clone());
        if new == old {
            return Vec::new();
        }
        if let Some(node) = &old {
            self.full_nodes.entry(node.clone()).or_default().remove(pod);
            self.full_nodes.retain(|_, pods| !pods.is_empty());
        }
        if let Some(node) = &new {
            self.full_nodes.entry(node.clone()).or_default().insert(pod.clone());
        }
        let nodes = old.iter().chain(&new).filter_map(|it| self.object(Kind::Node, it.as_str()));
        nodes.map(|object| Event::Seen { object }).collect()
    }
}
