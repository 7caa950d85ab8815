//! Nodes.

use super::Metadata;
use super::constraints::effect;
use crate::{NodeName, Resources, Text};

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
    /// The node, with only the taints that forbid placement.
    pub fn translate(&self) -> crate::Node {
        let forbidding = |taint: &Taint| {
            let effect = effect(&taint.effect)?;
            Some(crate::Taint { key: taint.key.clone(), value: taint.value.clone(), effect })
        };
        let mut taints: Vec<_> = self.spec.taints.iter().filter_map(forbidding).collect();
        taints.sort();
        crate::Node {
            name: NodeName::new(&self.metadata.name),
            // The API server fills in the same default.
            allocatable: self.status.allocatable.as_ref().unwrap_or(&self.status.capacity).clone(),
            labels: self.metadata.labels.clone(),
            cordoned: self.spec.unschedulable,
            taints,
        }
    }
}
