//! Why a gang waits, in words and as data.

use std::fmt;

use quiesce_api::{GangId, QueueName, Resources, RoleName, Text};
use serde::Serialize;

use super::blocker::Blocker;
use crate::Misfit;

/// The one cause that keeps a gang's pending pods waiting, and who holds what they need.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The cause.
    pub cause: Cause,
    /// The largest holders of the room or quota that is lacking.
    pub holders: Vec<Holder>,
    /// Why they are not evicted or gone, if the gang would otherwise get their room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocker: Option<Blocker>,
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
    /// What is left of the `limit` of the `queue` does not hold what is `needed` after those ahead
    /// in line. The first of them is the `gang`, or else other pods of the same gang.
    Queued { queue: QueueName, limit: Resources, needed: Resources, gang: Option<GangId> },
    /// Only `fit` of the `needed` pods fit on the `nodes`. The next one meets the `obstacles`.
    NoRoom { fit: usize, needed: usize, nodes: usize, obstacles: Vec<(Obstacle, usize)> },
    /// What is `needed` is idle, but reserved by other queues or promised to running gangs.
    Reserved { needed: Resources },
    /// The `needed` pods fit the cluster, but into no one domain of the `label`.
    NoDomain { label: Text, needed: usize },
    /// The pods fit the cluster, but not with each of their `sets` in one domain.
    NoDomains { sets: usize },
    /// The `needed` pods fit the cluster, but into no one pool that their gang may use.
    NoPool { needed: usize },
    /// They fit, but the room is held for a `gang` that outranks them.
    Behind { gang: GangId },
    /// The `cause` keeps them from free room, which is too little for all the pods so kept.
    Crowded { cause: Box<Cause> },
    /// The room or quota is still taken by pods that are leaving.
    Leaving,
    /// Nothing is in its way, and no scheduler has come to it yet.
    Unhindered,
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
    /// Whether an autoscaler would add nodes that bring the gang's start nearer. It adds none for
    /// pods that fit the free room, whatever keeps them from it.
    pub fn wants_nodes(&self) -> bool {
        match self {
            Self::NoRoom { obstacles, .. } => !obstacles.iter().any(|(it, _)| it.is_everywhere()),
            Self::Crowded { .. } => true,
            _ => false,
        }
    }

    /// Whether the pods lack only room, and would take quota as soon as there is some.
    pub(super) fn is_next_in_line(&self) -> bool {
        self.wants_nodes()
            || matches!(
                self,
                Self::Reserved { .. } | Self::Behind { .. } | Self::Leaving | Self::Unhindered
            )
    }

    /// Whether other pods have the room or quota that is lacking.
    pub(super) fn is_contention(&self) -> bool {
        self.is_next_in_line()
            || matches!(self, Self::Claimed | Self::Limit { .. } | Self::Queued { .. })
            || matches!(self, Self::NoDomain { .. } | Self::NoDomains { .. } | Self::NoPool { .. })
    }

    /// The `reason` of the pods' `PodScheduled` condition. Autoscalers act on `Unschedulable`.
    pub fn reason(&self) -> &'static str {
        match self {
            _ if self.wants_nodes() => "Unschedulable",
            Self::Claimed | Self::Leaving => "WaitingForVictims",
            Self::Unhindered => "WaitingForScheduler",
            Self::NoGroup | Self::TooFew { .. } => "WaitingForGang",
            Self::Unsupported { .. } => "Unsupported",
            Self::Queue { .. } => "QueueUnavailable",
            Self::Gated => "SchedulingGated",
            Self::Refused => "Refused",
            Self::Limit { .. } | Self::Queued { .. } => "QuotaExceeded",
            Self::Reserved { .. } => "RoomReserved",
            Self::NoDomain { .. } | Self::NoDomains { .. } | Self::NoPool { .. } => "NoDomain",
            Self::Behind { .. } => "WaitingInLine",
            Self::NoRoom { obstacles, .. } if matches!(obstacles.first(), Some((Obstacle::Misfit(it), _)) if it.is_about_device_claim()) => {
                "WaitingForDevices"
            }
            _ => "WaitingForVolume",
        }
    }

    /// How the gang can start, as it follows "It can start".
    fn remedy(&self) -> Option<&'static str> {
        Some(match self {
            Self::Limit { used, .. } if used.positive().next().is_some() => {
                "with a higher limit, or once gangs of that queue end"
            }
            Self::Limit { .. } => "with a higher limit",
            Self::Queued { .. } => "with a higher limit, or after those ahead of it",
            Self::Reserved { .. } => "with smaller reservations, or once other gangs end",
            Self::NoDomain { .. } | Self::NoDomains { .. } => {
                "once such a domain has room; no autoscaler makes it, since each pod fits some node"
            }
            Self::NoPool { .. } => "once such a pool has room",
            Self::Behind { .. } => "after that gang",
            _ if self.wants_nodes() => "with more nodes that suit it, or once pods in its way end",
            _ => return None,
        })
    }
}

impl Explanation {
    /// The `reason` of the pods' `PodScheduled` condition.
    pub fn reason(&self) -> &'static str {
        self.cause.reason()
    }

    /// What it says without the counts, amounts and other gangs, which change all the time. A new
    /// gist is news to the gang's owner.
    pub fn gist(&self) -> String {
        let subject = match &self.cause {
            Cause::Limit { queue, .. } | Cause::Queued { queue, .. } => queue.to_string(),
            Cause::NoGroup | Cause::Unsupported { .. } | Cause::Queue { .. } => {
                self.cause.to_string()
            }
            _ => String::new(),
        };
        let blocker = match &self.blocker {
            Some(Blocker::Budget { budget, .. }) => budget.as_str(),
            Some(other) => other.remedy(),
            None => "",
        };
        format!("{}/{subject}/{blocker}", self.reason())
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
        if let Some(blocker) = &self.blocker {
            write!(f, " {blocker}.")?;
        }
        if !self.holders.is_empty() {
            let holders: Vec<_> = self.holders.iter().map(Holder::to_string).collect();
            write!(f, " Held by {}.", holders.join(", "))?;
        }
        let remedies = self.blocker.iter().map(Blocker::remedy).chain(self.cause.remedy());
        for (how, can) in remedies.zip(["can", "can also"]) {
            write!(f, " It {can} start {how}.")?;
        }
        Ok(())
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
            Self::Queued { queue, limit, needed, gang } => {
                let ahead = gang.as_ref().map_or("other pods of its gang", GangId::as_str);
                write!(
                    f,
                    "It needs {needed}, and what queue {queue} has left of its limit of {limit} goes first to {ahead}"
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
            Self::NoDomains { sets } => {
                write!(f, "There is no room for each of its {sets} sets of pods in one domain")
            }
            Self::NoPool { needed } => write!(
                f,
                "Its queue has quota by pool, and no one pool that its gang may use has room for {needed} of its pods"
            ),
            Self::Crowded { cause } => {
                write!(f, "{cause}. That room is also too little for all who wait for it")
            }
            Self::Reserved { needed } => write!(
                f,
                "It needs {needed}, and what is idle is reserved by other queues or promised to running gangs"
            ),
            Self::Behind { gang } => {
                write!(f, "The free room is held for {gang}, which outranks it")
            }
            Self::Leaving => f.write_str("What it needs is still taken by pods that are leaving"),
            Self::Unhindered => {
                f.write_str("Nothing is in its way. If this lasts, no scheduler is running")
            }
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
