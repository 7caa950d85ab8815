//! Nodes.

use super::Metadata;
use super::constraints::effect;
use crate::{Effect, NodeName, Resources, Text};

lenient! {
    /// A `v1` Node.
    pub struct Node {
        /// Its metadata.
        pub metadata: Metadata,
        spec: Spec,
        status: Status,
    }

    struct Spec {
        unschedulable: bool,
        taints: Vec<Taint>,
    }

    struct Taint {
        key: Text,
        value: Text,
        effect: Text,
    }

    struct Status {
        allocatable: Option<Resources>,
        capacity: Resources,
    }
}

impl Node {
    /// The node.
    pub fn translate(&self) -> crate::Node {
        let known = |taint: &Taint| {
            let effect = effect(&taint.effect)?;
            Some(crate::Taint { key: taint.key.clone(), value: taint.value.clone(), effect })
        };
        let mut taints: Vec<_> = self.spec.taints.iter().filter_map(known).collect();
        taints.sort();
        let is_soft = |taint: &crate::Taint| taint.effect == Effect::PreferNoSchedule;
        let (soft_taints, taints) = taints.into_iter().partition(is_soft);
        crate::Node {
            name: NodeName::new(&self.metadata.name),
            // The API server fills in the same default.
            allocatable: self.status.allocatable.as_ref().unwrap_or(&self.status.capacity).clone(),
            labels: self.metadata.labels.clone(),
            cordoned: self.spec.unschedulable,
            taints,
            soft_taints,
            devices: Vec::new(),
        }
    }
}
