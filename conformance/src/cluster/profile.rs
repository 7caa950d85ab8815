//! The schedulers whose objects a stage can write.

use std::time::Duration;

use quiesce_model::scenario::{Arrival, Change, GangKind, GangSpec};
use quiesce_model::{Origin, Property};

use crate::{Declaration, Feature, Trace};

/// Which scheduler is driven.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Profile {
    /// Quiesce: its own Queues, Volcano's PodGroups, and the scheduler name `quiesce`.
    Quiesce,
    /// Volcano: its Queues and PodGroups, and the scheduler name `volcano`.
    Volcano,
    /// Kueue: cohorts, ClusterQueues and suspended Jobs.
    Kueue,
    /// kube-scheduler: plain pods with priorities.
    KubeScheduler,
}

impl Profile {
    /// Every profile.
    pub const ALL: [Self; 4] = [Self::Quiesce, Self::Volcano, Self::Kueue, Self::KubeScheduler];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Quiesce => "quiesce",
            Self::Volcano => "volcano",
            Self::Kueue => "kueue",
            Self::KubeScheduler => "kube-scheduler",
        }
    }

    /// What the scheduler implements, as the stage sets it up, and which policies it promises.
    pub fn declaration(self) -> Declaration {
        use Feature::*;
        let (features, promises): (&[_], &[_]) = match self {
            Self::Quiesce => return Declaration::complete(self.name()),
            Self::Volcano => (
                &[Gangs, Roles, Admission, Queues, Reservations, Preemption, Reclaim, Selectors],
                &[],
            ),
            Self::Kueue => (&[Gangs, Queues, QueueTrees, Reservations, Preemption, Reclaim], &[]),
            Self::KubeScheduler => (&[Preemption, Selectors], &[Property::NoLostWakeup]),
        };
        Declaration {
            name: self.name().to_owned(),
            features: features.iter().copied().collect(),
            promises: promises.iter().copied().collect(),
        }
    }

    /// Whether the trace can be played from outside the scheduler, in this profile's objects.
    pub(super) fn can_stage(self, trace: &Trace) -> bool {
        let scenario = &trace.scenario;
        // Of an imposed order, only a loop's arrivals and exits are in the stage's hands.
        let mut steps = trace.order.iter().chain(&trace.repeat);
        let has_order = (trace.order.is_empty() || !trace.repeat.is_empty())
            && steps.all(|step| step.origin() != Origin::Fault);
        // kube-scheduler 1.34 does not try a pod again when the curtain that stopped it is raised.
        let waits_at_start = |gang: &GangSpec| {
            gang.arrives == Arrival::AtStart
                && !scenario.scripted_gangs().contains(&gang.name)
                && gang.members.iter().any(|members| members.on.len() < members.count as usize)
        };
        has_order
            && (self != Self::KubeScheduler || !scenario.gangs.iter().any(waits_at_start))
            && (self != Self::Kueue || scenario.nodes.len() == 1)
            && scenario.gangs.iter().all(|gang| self.can_declare(gang))
            && scenario.script.iter().all(|change| match change {
                Change::Restart => false,
                Change::Settle | Change::Rest | Change::Submit(_) | Change::Delete(_) => true,
                Change::Finish(_) | Change::SetQueue(_) | Change::DeletePod(_) => true,
                _ => self != Self::Kueue,
            })
    }

    fn can_declare(self, gang: &GangSpec) -> bool {
        let needs_more = gang.endless
            || gang.max_unavailable.is_some()
            || gang.members.iter().any(|members| members.refuse_binds || members.refuse_evictions);
        let is_one_job = || match &gang.members[..] {
            [alike] => alike.on.is_empty() && gang.min() == alike.count,
            _ => false,
        };
        !needs_more
            && match (self, gang.kind) {
                (Self::Quiesce | Self::KubeScheduler, _) => true,
                (Self::Volcano, kind) => kind != GangKind::Labelled,
                (Self::Kueue, GangKind::Foreign) => false,
                (Self::Kueue, GangKind::Solo) => gang.size() == 1 && is_one_job(),
                (Self::Kueue, _) => is_one_job(),
            }
    }

    /// The `schedulerName` of its pods. Under Kueue the stage binds them, and no scheduler does.
    pub(super) fn scheduler_name(self) -> &'static str {
        if self == Self::KubeScheduler { "default-scheduler" } else { self.name() }
    }

    pub(super) fn has_pod_groups(self) -> bool {
        matches!(self, Self::Quiesce | Self::Volcano)
    }

    /// How long to leave between probes. Kueue puts waiting work back in its queues in batches,
    /// once a second, and a probe overtakes those.
    pub(super) fn probe_gap(self) -> Duration {
        Duration::from_millis(if self == Self::Kueue { 1100 } else { 0 })
    }
}
