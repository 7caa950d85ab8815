//! The outside changes that a scenario's script can make.

use quiesce_api::{GangId, NodeName, Queue, QueueName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An outside change. A `member` is a position in its gang, counted from zero over all roles.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub enum Change {
    /// The script goes on once nothing is left to happen but timers.
    Settle,
    /// The script goes on once nothing is left to happen but retries.
    Rest,
    /// A gang is submitted, or submitted again once its old pods are gone.
    Submit(GangId),
    /// A gang is deleted, and after it its pods.
    Delete(GangId),
    /// A gang's running members succeed.
    Finish(GangId),
    /// A gang's `later` members are asked for.
    Grow(GangId),
    /// The scheduling gates of a gang's pods are removed, and its new pods get none.
    Ungate(GangId),
    /// A gang is scaled down: its controller deletes the last members.
    Shrink {
        /// The gang.
        gang: GangId,
        /// How many members it keeps.
        members: u32,
    },
    /// A rolling update: a gang's running pods are deleted one by one, each while all others run.
    Roll(GangId),
    /// A gang's minimum is edited.
    SetMin {
        /// The gang.
        gang: GangId,
        /// Its new minimum.
        min: u32,
    },
    /// A pod is deleted, if it exists.
    DeletePod(Member),
    /// A pod succeeds, if it runs.
    SucceedPod(Member),
    /// A pod fails, if it runs.
    FailPod(Member),
    /// A node is deleted. Its pods follow later, unless it is back first.
    DeleteNode(NodeName),
    /// A node is created, re-created or uncordoned.
    AddNode(NodeName),
    /// A node stops taking new pods.
    Cordon(NodeName),
    /// A queue is created or edited.
    SetQueue(Queue),
    /// A queue is deleted.
    DeleteQueue(QueueName),
    /// The scheduler restarts, or another replica takes over.
    Restart,
}

impl Change {
    /// The gang that it is about, or about one of whose members.
    pub fn gang(&self) -> Option<&GangId> {
        match self {
            Self::Submit(gang)
            | Self::Delete(gang)
            | Self::Finish(gang)
            | Self::Grow(gang)
            | Self::Ungate(gang)
            | Self::Roll(gang)
            | Self::Shrink { gang, .. }
            | Self::SetMin { gang, .. } => Some(gang),
            Self::DeletePod(pod) | Self::SucceedPod(pod) | Self::FailPod(pod) => Some(&pod.gang),
            Self::Settle
            | Self::Rest
            | Self::DeleteNode(_)
            | Self::AddNode(_)
            | Self::Cordon(_)
            | Self::SetQueue(_)
            | Self::DeleteQueue(_)
            | Self::Restart => None,
        }
    }
}

/// One member of a gang.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Member {
    /// The gang.
    pub gang: GangId,
    /// Its position in the gang.
    pub member: u32,
}
