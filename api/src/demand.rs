//! Demand that no pod in the cluster shows.

use serde::{Deserialize, Serialize};

use crate::{Membership, Pod, Resources, RoleName, Timestamp, is_default};

/// Equal members of a gang, some of which were evicted and have not come back yet. Shares must not
/// move while they are away, so a scheduler hands this on to its successor.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Demand {
    /// Their gang.
    pub membership: Membership,
    /// The minimum that they state.
    #[serde(skip_serializing_if = "is_default")]
    pub min: u32,
    /// Their role.
    #[serde(skip_serializing_if = "is_default")]
    pub role: RoleName,
    /// Their priority.
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i32,
    /// Their precedence within the gang.
    #[serde(skip_serializing_if = "is_default")]
    pub precedence: i32,
    /// What each requests.
    pub requests: Resources,
    /// When the earliest of them was created.
    pub since: Timestamp,
    /// How many there were before the eviction.
    pub members: u32,
    /// How many of those had succeeded and been deleted.
    #[serde(skip_serializing_if = "is_default")]
    pub retired: u32,
}

impl Demand {
    /// A pod like those that it stands for.
    pub fn member(&self) -> Pod {
        Pod {
            created: self.since,
            membership: self.membership.clone(),
            min: self.min,
            role: self.role.clone(),
            priority: self.priority,
            precedence: self.precedence,
            requests: self.requests.clone(),
            ..Pod::default()
        }
    }
}
