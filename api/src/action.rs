//! What comes out of a scheduler.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{GangId, NodeName, PodRef, Uid};

/// A decision.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Action {
    /// Binds members of one gang together. Each is a separate write.
    Bind {
        /// Who goes where.
        places: Vec<Place>,
    },
    /// Evicts victims for a starving gang, and holds the room for it until it is bound. From now
    /// on the claimant counts as placed and its victims do not.
    Claim {
        /// The claimant's members and the room held for each.
        places: Vec<Place>,
        /// Who is evicted; nobody if pods that are already leaving free enough.
        #[serde(default)]
        victims: Vec<Victim>,
        /// Members of outranked claimants, who lose the room held for them.
        #[serde(default)]
        displaced: Vec<PodRef>,
    },
    /// Gives up claimed room that is of no use any more.
    Unclaim {
        /// The members it was held for.
        pods: Vec<PodRef>,
    },
    /// Holds room that is still in use for the one gang that waits at the head of the line, so
    /// that a stream of smaller gangs cannot starve it. It replaces the previous such hold, and
    /// ends when one of its members is bound or claims.
    Hold {
        /// The gang's members and the room held for each; none to end the hold.
        places: Vec<Place>,
    },
    /// Evicts pods without holding their room. Quiesce does so only to release a partial gang.
    Evict {
        /// Who is evicted.
        pods: Vec<PodRef>,
        /// The gang that is meant to benefit.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        claimant: Option<GangId>,
    },
    /// Sends one write: an admission, a question, or a bind or eviction that has to be repeated.
    Send {
        /// The write.
        write: Write,
    },
    /// Sets a timer, or moves its deadline if it is set.
    SetTimer {
        /// The timer.
        timer: Timer,
        /// The delay, in milliseconds.
        #[serde(rename = "afterMs")]
        after_ms: u64,
    },
    /// Cancels a timer.
    CancelTimer {
        /// The timer.
        timer: Timer,
    },
}

/// A pod and its node.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Place {
    /// The pod.
    pub pod: PodRef,
    /// The node.
    pub node: NodeName,
}

/// A pod that is evicted for a claimant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Victim {
    /// The pod.
    pub pod: PodRef,
    /// The rule that permits it.
    pub rule: Rule,
}

/// Why a victim yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Rule {
    /// The claimant is in another queue.
    Reclaim,
    /// The claimant is in the same queue.
    Preemption,
}

/// One request to the API server. Its answer comes back as an [`Event`](crate::Event).
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(tag = "type", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Write {
    /// Binds a pod. A conflict is answered as unknown, since the pod may be bound already.
    Bind(Place),
    /// Asks whether a bind would be accepted: a dry run.
    TryBind(Place),
    /// Makes sure that no earlier bind of the pod can still land, then asks whether it is bound.
    Settle {
        /// The pod.
        pod: PodRef,
    },
    /// Evicts a pod.
    Evict {
        /// The pod.
        pod: PodRef,
    },
    /// Asks whether an eviction would be accepted: a dry run.
    TryEvict {
        /// The pod.
        pod: PodRef,
    },
    /// Tells a group's controller to create its pods.
    Admit {
        /// The group.
        gang: GangId,
    },
    /// Reads a group afresh, and asks whether its minimum is still this.
    Confirm {
        /// The group.
        gang: GangId,
        /// The minimum in the scheduler's view.
        min: u32,
    },
}

/// A timer. It carries an identity and never a copy of an object.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(tag = "type", content = "of", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Timer {
    /// A partial gang has had its time to be repaired.
    Grace(GangId),
    /// A gang's controller has had its time to re-create missing members, so they no longer count
    /// as demand. It is assumed to be slower than the controller.
    Forget(GangId),
    /// A write about a gang is due to be tried again.
    Backoff(GangId),
    /// A write about a pod is due to be tried again.
    Retry(Uid),
}

impl Action {
    /// The writes that carry the decision out, each of which is answered.
    pub fn writes(&self) -> Vec<Write> {
        let evict = |pod: &PodRef| Write::Evict { pod: pod.clone() };
        match self {
            Self::Bind { places } => places.iter().cloned().map(Write::Bind).collect(),
            Self::Claim { victims, .. } => victims.iter().map(|v| evict(&v.pod)).collect(),
            Self::Evict { pods, .. } => pods.iter().map(evict).collect(),
            Self::Send { write } => vec![write.clone()],
            Self::Unclaim { .. }
            | Self::Hold { .. }
            | Self::SetTimer { .. }
            | Self::CancelTimer { .. } => Vec::new(),
        }
    }
}

impl Write {
    /// The pod that it is addressed to.
    pub fn pod(&self) -> Option<&PodRef> {
        match self {
            Self::Bind(place) | Self::TryBind(place) => Some(&place.pod),
            Self::Settle { pod } | Self::Evict { pod } | Self::TryEvict { pod } => Some(pod),
            Self::Admit { .. } | Self::Confirm { .. } => None,
        }
    }
}
