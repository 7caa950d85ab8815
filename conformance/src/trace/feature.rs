//! What a trace can need of a scheduler.

use std::collections::BTreeSet;
use std::fmt;

use quiesce_api::{Queue, QueueName};
use quiesce_model::Scenario;
use quiesce_model::scenario::{Change, Exit, GangKind, GangSpec, MemberSpec, Situation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something that a scheduler may or may not implement.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Feature {
    /// A minimum of members that start together.
    Gangs,
    /// A minimum for each role in a gang.
    Roles,
    /// Groups that wait for admission, or are charged for members that do not exist yet.
    Admission,
    /// Queues and their limits.
    Queues,
    /// Queues with parents.
    QueueTrees,
    /// Room that a queue never lends.
    Reservations,
    /// Evicting for a gang of higher priority in the same queue.
    Preemption,
    /// Evicting for a gang in another queue.
    Reclaim,
    /// Disruption budgets.
    Budgets,
    /// Node selectors.
    Selectors,
    /// Domains that a gang's members share.
    Topology,
    /// Pods that join their group late, end or get stuck while terminating, are deleted after
    /// succeeding, or are another scheduler's nominees.
    Lifecycle,
    /// Host ports and required anti-affinity.
    Exclusion,
}

impl Feature {
    /// Every feature.
    pub const ALL: [Self; 13] = [
        Self::Gangs,
        Self::Roles,
        Self::Admission,
        Self::Queues,
        Self::QueueTrees,
        Self::Reservations,
        Self::Preemption,
        Self::Reclaim,
        Self::Budgets,
        Self::Selectors,
        Self::Topology,
        Self::Lifecycle,
        Self::Exclusion,
    ];

    /// The features that a scenario's objects and expectations call for.
    pub(super) fn used_by(scenario: &Scenario) -> BTreeSet<Self> {
        Self::ALL.into_iter().filter(|feature| feature.is_used_by(scenario)).collect()
    }

    fn is_used_by(self, scenario: &Scenario) -> bool {
        let Scenario { gangs, script, expect, .. } = scenario;
        let ours = || gangs.iter().filter(|gang| gang.kind != GangKind::Foreign);
        let gang = |has: fn(&GangSpec) -> bool| ours().any(has);
        let members = |has: fn(&MemberSpec) -> bool| ours().flat_map(|gang| &gang.members).any(has);
        let edited = script.iter().filter_map(|change| match change {
            Change::SetQueue(queue) => Some(queue),
            _ => None,
        });
        let queue = |has: fn(&Queue) -> bool| scenario.queues.iter().chain(edited.clone()).any(has);
        let evicts = expect.evictions.is_some_and(|count| count.ends().0 > 0)
            || expect.reaches.contains(&Situation::Claim);
        let queues: BTreeSet<_> = ours().map(GangSpec::queue).collect();
        let ranks: BTreeSet<_> = ours().map(|gang| (gang.queue(), gang.priority)).collect();
        match self {
            Self::Gangs => {
                gang(|gang| gang.kind != GangKind::Solo && gang.min() > 1)
                    || script.iter().any(|change| matches!(change, Change::SetMin { .. }))
            }
            Self::Roles => members(|members| members.min > 0),
            Self::Admission => gang(|gang| gang.awaits_admission || !gang.min_resources.is_empty()),
            Self::Queues => queue(|_| true) || gang(|gang| gang.queue() != QueueName::DEFAULT),
            Self::QueueTrees => queue(|queue| queue.parent.is_some()),
            Self::Reservations => queue(|queue| !queue.reserved.is_empty()),
            Self::Preemption => evicts && ranks.len() > queues.len(),
            Self::Reclaim => evicts && queues.len() > 1,
            Self::Budgets => gang(|gang| gang.max_unavailable.is_some()),
            Self::Selectors => members(|members| !members.node_selector.is_empty()),
            Self::Topology => {
                gang(|gang| gang.required_topology.is_some() || gang.preferred_topology.is_some())
            }
            Self::Lifecycle => {
                let lingers =
                    |gang: &GangSpec| gang.exits != Exit::InTime || gang.exits_as.is_some();
                gangs
                    .iter()
                    .any(|gang| gang.joins_late || gang.cleans_up || gang.preempts || lingers(gang))
            }
            Self::Exclusion => {
                gangs.iter().flat_map(|gang| &gang.members).any(|it| it.has_exclusion())
            }
        }
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
