//! Why a gang waits, in words and as data.

use std::fmt;

use quiesce_api::{GangId, QueueName, Resources, RoleName, Text};
use serde::Serialize;

use crate::Misfit;

/// The one cause that keeps a gang's pending pods waiting, and who holds what they need.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The cause.
    pub cause: Cause,
    /// The largest holders of the room or quota that is lacking.
    pub holders: Vec<Holder>,
}

/// What keeps pods waiting. Of several causes, the first in this list binds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant names its fields")]
pub enum Cause {
    /// Room is held for them until the pods that are on it have left.
    Claimed,
    /// They name a PodGroup that does not exist.
    NoGroup,
    /// The `field` of a pod or of the PodGroup is not implemented or cannot be read.
    Unsupported { field: Text },
    /// The `queue` starts nothing for this gang, because of the `problem`.
    Queue { queue: QueueName, problem: QueueProblem },
    /// Only `present` of the `needed` members (of a `role`) are ready; `gated` more have gates.
    TooFew { role: Option<RoleName>, present: usize, needed: usize, gated: usize },
    /// Each pending pod has a scheduling gate.
    Gated,
    /// The API server refused a write about the gang, which is tried again later.
    Refused,
    /// On top of what the `queue` has `used`, what is `needed` would pass its `limit`.
    Limit { queue: QueueName, limit: Resources, used: Resources, needed: Resources },
    /// Only `fit` of the `needed` pods fit on the `nodes`. The next one meets the `obstacles`.
    NoRoom { fit: usize, needed: usize, nodes: usize, obstacles: Vec<(Obstacle, usize)> },
    /// What is `needed` is idle, but reserved by other queues or promised to running gangs.
    Reserved { needed: Resources },
    /// The `needed` pods fit the cluster, but into no one domain of the `label`.
    NoDomain { label: Text, needed: usize },
    /// They fit, but the room is held for a `gang` that outranks them.
    Behind { gang: GangId },
    /// The room or quota is still taken by pods that are leaving.
    Leaving,
}

/// What is wrong with a gang's queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum QueueProblem {
    /// It or an ancestor does not exist, or its ancestors form a cycle.
    Missing,
    /// It has children.
    NotLeaf,
    /// It is closed.
    Closed,
    /// It does not admit the gang's namespace.
    Namespace,
}

/// What keeps one pod from one node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Obstacle {
    /// The pod requests this much of one resource, and less is free.
    Lacks(Resources),
    /// A hard constraint.
    Misfit(Misfit),
}

/// Somebody who has what a gang lacks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Holder {
    /// The gang; none for the pods of other schedulers.
    pub gang: Option<GangId>,
    /// The gang's queue.
    pub queue: Option<QueueName>,
    /// What it has of the resource that is lacking.
    pub holds: Resources,
}

impl Cause {
    /// Whether more nodes would let the gang start. Only then should an autoscaler buy any.
    pub fn wants_nodes(&self) -> bool {
        match self {
            Self::NoRoom { obstacles, .. } => !obstacles.iter().any(|(it, _)| it.is_everywhere()),
            Self::NoDomain { .. } | Self::Reserved { .. } | Self::Behind { .. } => true,
            _ => false,
        }
    }

    /// The `reason` of the pods' `PodScheduled` condition. Autoscalers act on `Unschedulable`.
    pub fn reason(&self) -> &'static str {
        match self {
            _ if self.wants_nodes() => "Unschedulable",
            Self::Claimed | Self::Leaving => "WaitingForVictims",
            Self::NoGroup | Self::TooFew { .. } => "WaitingForGang",
            Self::Unsupported { .. } => "Unsupported",
            Self::Queue { .. } => "QueueUnavailable",
            Self::Gated => "SchedulingGated",
            Self::Refused => "Refused",
            Self::Limit { .. } => "QuotaExceeded",
            _ => "WaitingForVolume",
        }
    }

    fn remedy(&self) -> Option<&'static str> {
        Some(match self {
            Self::Limit { used, .. } if used.positive().next().is_some() => {
                "a higher limit, or once gangs of that queue end"
            }
            Self::Limit { .. } => "a higher limit",
            Self::Reserved { .. } => "more nodes, or smaller reservations",
            Self::Behind { .. } => "more nodes, or after that gang",
            _ if self.wants_nodes() => "more nodes that suit it, or once pods in its way end",
            _ => return None,
        })
    }
}

impl Obstacle {
    pub(super) fn is_everywhere(&self) -> bool {
        matches!(self, Self::Misfit(misfit) if misfit.is_everywhere())
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.", self.cause)?;
        if !self.holders.is_empty() {
            let holders: Vec<_> = self.holders.iter().map(Holder::to_string).collect();
            write!(f, " Held by {}.", holders.join(", "))?;
        }
        self.cause.remedy().map_or(Ok(()), |remedy| write!(f, " It can start with {remedy}."))
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Claimed => f.write_str("Room is held for it until the pods on it have left"),
            Self::NoGroup => f.write_str("Its PodGroup does not exist"),
            Self::Unsupported { field } => write!(f, "{field} is not supported or not valid"),
            Self::Queue { queue, problem } => {
                let problem = match problem {
                    QueueProblem::Missing => "does not exist, or has no path to the top",
                    QueueProblem::NotLeaf => "has children, and gangs run only in leaves",
                    QueueProblem::Closed => "is closed",
                    QueueProblem::Namespace => "does not admit its namespace",
                };
                write!(f, "Queue {queue} {problem}")
            }
            Self::TooFew { role, present, needed, gated } => {
                let role = role.as_ref().map(|role| format!(" {role}")).unwrap_or_default();
                write!(f, "It has {present} of the {needed}{role} pods that must start together")?;
                if *gated > 0 { write!(f, ", and {gated} with scheduling gates") } else { Ok(()) }
            }
            Self::Gated => f.write_str("Its pending pods have scheduling gates"),
            Self::Refused => f.write_str("The API server refused a write; it will be tried again"),
            Self::Limit { queue, limit, used, needed } => {
                write!(
                    f,
                    "It needs {needed}, and queue {queue} uses {used} of its limit of {limit}"
                )
            }
            Self::NoRoom { fit, needed, nodes, obstacles } => {
                if *needed > 1 {
                    write!(
                        f,
                        "{fit} of the {needed} pods that must start together fit. For the next, "
                    )?;
                }
                write!(f, "0/{nodes} nodes are available")?;
                let mut separator = ':';
                for (obstacle, count) in obstacles {
                    write!(f, "{} {obstacle} ({count})", std::mem::replace(&mut separator, ','))?;
                }
                Ok(())
            }
            Self::NoDomain { label, needed } => {
                write!(f, "No one {label} that its gang may use has room for {needed} of its pods")
            }
            Self::Reserved { needed } => write!(
                f,
                "It needs {needed}, and what is idle is reserved by other queues or promised to running gangs"
            ),
            Self::Behind { gang } => {
                write!(f, "The free room is held for {gang}, which outranks it")
            }
            Self::Leaving => f.write_str("What it needs is still taken by pods that are leaving"),
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lacks(amount) => write!(f, "less than {amount} free"),
            Self::Misfit(misfit) => misfit.fmt(f),
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.gang, &self.queue) {
            (Some(gang), Some(queue)) => write!(f, "{gang} in queue {queue} ({})", self.holds),
            (Some(gang), None) => write!(f, "{gang} ({})", self.holds),
            (None, _) => write!(f, "other schedulers' pods ({})", self.holds),
        }
    }
}
