//! What keeps a waiting gang from room that it would otherwise get, in words and as data.

use std::fmt;

use quiesce_api::{BudgetName, GangId, NodeName, PodName, QueueName, Rule, Timestamp};
use serde::Serialize;

/// Why the pods in a gang's way stay there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant names its fields")]
pub enum Blocker {
    /// The `pod` on the `node` is still terminating well after its grace period.
    Stuck { pod: PodName, node: NodeName },
    /// The disruption `budget` has `allowed` fewer evictions than are `needed`.
    Budget { budget: BudgetName, allowed: usize, needed: usize },
    /// The API server evicts no `pod` that is under two disruption `budgets`.
    Budgets { pod: PodName, budgets: [BudgetName; 2] },
    /// The API server refused to evict the `pod`.
    Refusal { pod: PodName },
    /// The `gang` is within its minimum run time or cooldown `until` then, in seconds from 1970.
    MinRunTime { gang: GangId, until: Timestamp },
    /// Evictions under the `rule` are switched off.
    SwitchedOff { rule: Rule },
    /// Its `queue` would be above both its guarantee and its fair share, so it may not take what
    /// the fair share of another covers, such as the room of the `gang`.
    Share { queue: QueueName, gang: GangId },
    /// The `gang` has a lower priority and a better standing: it fits the share of their `queue`.
    Standing { queue: QueueName, gang: GangId },
}

impl Blocker {
    /// How the gang can start, as it follows "It can start".
    pub(super) fn remedy(&self) -> &'static str {
        match self {
            Self::Stuck { .. } => "once that pod is removed",
            Self::Budget { .. } => "if that budget allows more",
            Self::Budgets { .. } => "if only one budget selects that pod",
            Self::Refusal { .. } => "once that eviction is allowed",
            Self::MinRunTime { .. } => "after that time",
            Self::SwitchedOff { .. } => "if that is switched on",
            Self::Share { .. } | Self::Standing { .. } => "if its queue is guaranteed more",
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stuck { pod, node } => {
                write!(f, "It waits for pod {pod}, which is stuck terminating on node {node}")
            }
            Self::Budget { budget, allowed, needed } => write!(
                f,
                "It would evict others, but disruption budget {budget} allows {allowed} of the {needed} evictions needed"
            ),
            Self::Budgets { pod, budgets: [one, other] } => write!(
                f,
                "It would evict others, but pod {pod} cannot be evicted: it is under both disruption budgets {one} and {other}"
            ),
            Self::Refusal { pod } => {
                write!(f, "It would evict others, but the API server refuses to evict pod {pod}")
            }
            Self::MinRunTime { gang, until } => {
                let until = jiff::Timestamp::from_second(until.0).unwrap_or(jiff::Timestamp::MAX);
                write!(
                    f,
                    "It would evict others, but {gang} is within its minimum run time until {until}"
                )
            }
            Self::SwitchedOff { rule } => {
                let rule = if *rule == Rule::Reclaim { "reclaim" } else { "preemption" };
                write!(f, "It would evict others, but {rule} is switched off")
            }
            Self::Share { queue, gang } => write!(
                f,
                "It may not reclaim from {gang}: queue {queue} would be above both its guarantee and its fair share"
            ),
            Self::Standing { queue, gang } => write!(
                f,
                "It may not preempt {gang} despite its priority: that gang fits the share of queue {queue}, and it does not"
            ),
        }
    }
}
