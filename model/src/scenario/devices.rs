//! The devices of a scenario, and what members ask of them.

use quiesce_api::{NodeName, Quantity, ResourceName, Resources};
use serde::{Deserialize, Serialize};

use super::{Scenario, is_default};

/// Equal devices. A node reaches at most one pool of each class, so a count says all about a pool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DevicePool {
    /// Its name.
    pub name: String,
    /// How many devices it has.
    pub count: u8,
    /// The classes that they are in.
    pub classes: Vec<String>,
    /// The nodes that reach them. With several, a network attaches them.
    pub nodes: Vec<NodeName>,
}

/// A member's resource claim.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClaimSpec {
    /// The class of its devices.
    pub class: String,
    /// How many it needs.
    pub count: u8,
    /// The name under which members share it. Only the `requests` of those say what it is charged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared: Option<String>,
}

fn of_class(class: &str, count: u8) -> Resources {
    [(ResourceName::of_device_class(class), Quantity(count.into()))].into_iter().collect()
}

impl Scenario {
    /// The same with its devices counted by class, in what nodes offer and members request.
    pub(crate) fn with_devices_counted(mut self) -> Self {
        for pool in &self.devices {
            for node in self.nodes.iter_mut().filter(|node| pool.nodes.contains(&node.name)) {
                for class in &pool.classes {
                    node.allocatable.raise_to(&of_class(class, pool.count));
                }
            }
        }
        for members in self.gangs.iter_mut().flat_map(|gang| &mut gang.members) {
            if let Some(claim) = members.claim.as_ref().filter(|claim| claim.shared.is_none()) {
                members.requests.raise_to(&of_class(&claim.class, claim.count));
            }
        }
        self
    }

    /// The pool from which a claim on this node is served.
    pub(crate) fn device_pool(&self, node: &NodeName, class: &String) -> Option<&DevicePool> {
        self.devices.iter().find(|pool| pool.nodes.contains(node) && pool.classes.contains(class))
    }
}
