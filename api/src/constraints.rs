//! What a pod demands of its node, beyond room.

use serde::{Deserialize, Serialize};

use crate::{Selector, Text, is_default};

/// A pod's hard placement constraints.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Constraints {
    /// Labels that the node must have.
    #[serde(skip_serializing_if = "is_default")]
    pub node_selector: Selector,
    /// The field of a hard constraint that is not implemented. Such a pod is never placed.
    #[serde(skip_serializing_if = "is_default")]
    pub unsupported: Option<Text>,
}
