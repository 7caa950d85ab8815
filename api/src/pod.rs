//! Pods, as far as a scheduler cares.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Constraints, GangId, Labels, NodeName, PodName, QueueName, Resources, RoleName, Text,
    Timestamp, Topology, Uid, is_default,
};

/// One pod, and none of its namesakes.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct PodRef {
    /// Where a write is addressed.
    pub name: PodName,
    /// What the write is pinned to.
    pub uid: Uid,
}

/// A pod of any scheduler.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Pod {
    /// Its `namespace/name`.
    pub name: PodName,
    /// Its identity.
    pub uid: Uid,
    /// When it was created.
    pub created: Timestamp,
    /// Whose it is.
    pub membership: Membership,
    /// A minimum that it states itself. Its group's minimum counts as at least this.
    #[serde(skip_serializing_if = "is_default")]
    pub min: u32,
    /// Its role in its gang.
    #[serde(skip_serializing_if = "is_default")]
    pub role: RoleName,
    /// Its index within its role, from the usual rank labels.
    #[serde(skip_serializing_if = "is_default")]
    pub index: Option<u32>,
    /// Its resolved priority.
    pub priority: i32,
    /// Members of higher precedence make up their gang's minimum first, and are evicted last.
    #[serde(skip_serializing_if = "is_default")]
    pub precedence: i32,
    /// What it takes from its node, as the kubelet counts.
    pub requests: Resources,
    /// The node it is bound to.
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<NodeName>,
    /// When it was bound.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub started: Option<Timestamp>,
    /// The node on which room was last held for it.
    #[serde(skip_serializing_if = "is_default")]
    pub nominated: Option<NodeName>,
    /// Another member that was to be bound in the same start. While that one is still unbound, the
    /// start has not been completed.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub bound_with: Option<Uid>,
    /// Whether it has ended.
    pub phase: Phase,
    /// Its deletion has begun. It keeps its room until it has ended or is gone.
    #[serde(skip_serializing_if = "is_default")]
    pub terminating: bool,
    /// It is still terminating well after its grace period, and may never go. It keeps its room on
    /// its node and takes no quota.
    #[serde(skip_serializing_if = "is_default")]
    pub stuck: bool,
    /// It has a scheduling gate: nothing is placed or evicted for it.
    #[serde(skip_serializing_if = "is_default")]
    pub gated: bool,
    /// It has `preemptionPolicy: Never`: nothing is evicted for it.
    #[serde(skip_serializing_if = "is_default")]
    pub never_evicts: bool,
    /// It is system-critical or marked as not preemptable: it is never a claimant's victim.
    #[serde(skip_serializing_if = "is_default")]
    pub protected: bool,
    /// Its queue's minimum run time in seconds, until it has run that long, and then zero. A gang
    /// is no claimant's victim while all of its bound members have one.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub min_run_time: u32,
    /// Likewise, its own cooldown. It is no claimant's victim while it has one.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub cooldown: u32,
    /// Its labels.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(with = "std::collections::BTreeMap<String, String>")]
    pub labels: Labels,
    /// The domain that it shares with the rest of its gang.
    #[serde(skip_serializing_if = "is_default")]
    pub topology: Topology,
    /// What else it demands of its node.
    #[serde(skip_serializing_if = "is_default")]
    pub constraints: Arc<Constraints>,
    /// The `namespace/name` of the claim behind each of its [`devices`](Constraints::devices).
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub device_claims: Vec<Text>,
}

/// Which gang a pod belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Membership {
    /// Another scheduler's pod. It takes room and is never touched.
    #[default]
    Foreign,
    /// A member of the gang that a [`Group`](crate::Group) declares. It waits for that object.
    Group {
        /// The group's name.
        gang: GangId,
    },
    /// A member of a gang that its pods declare themselves.
    Labelled {
        /// The gang's name.
        gang: GangId,
        /// The gang's queue.
        queue: QueueName,
        /// How many members must start together.
        min: u32,
    },
    /// A gang of one. Pods with the same `gang` share their age and their declared demand, so
    /// that both survive eviction and re-creation.
    Solo {
        /// The controlling owner, or the pod itself if it has none.
        gang: GangId,
        /// The pod's queue.
        queue: QueueName,
    },
}

/// Whether a pod has ended. One that has ended takes no room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    /// Pending or running.
    #[default]
    Active,
    /// Done. It still counts towards its gang's minimum.
    Succeeded,
    /// Lost to its gang.
    Failed,
}

impl Pod {
    /// The reference that writes carry.
    pub fn reference(&self) -> PodRef {
        PodRef { name: self.name.clone(), uid: self.uid.clone() }
    }

    /// Its gang, unless it is foreign.
    pub fn gang(&self) -> Option<&GangId> {
        self.membership.gang()
    }
}

impl Membership {
    /// The gang, unless the pod is foreign.
    pub fn gang(&self) -> Option<&GangId> {
        match self {
            Self::Foreign => None,
            Self::Group { gang } | Self::Labelled { gang, .. } | Self::Solo { gang, .. } => {
                Some(gang)
            }
        }
    }
}
