//! The schedulers whose objects a test bed can write.

use std::time::Duration;

use quiesce_model::Property;

use crate::trace::{Declaration, Feature};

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

    /// What the scheduler implements, as the test bed sets it up, and which policies it promises.
    pub fn declaration(self) -> Declaration {
        use Feature::*;
        let (features, promises): (&[_], &[_]) = match self {
            Self::Quiesce => return Declaration::complete(self.name()),
            Self::Volcano => (
                &[Gangs, Roles, Admission, Queues, Reservations, Preemption, Reclaim, Selectors],
                &[],
            ),
            Self::Kueue => (
                &[
                    Gangs,
                    Queues,
                    QueueTrees,
                    Reservations,
                    Preemption,
                    Reclaim,
                    Selectors,
                    Topology,
                ],
                &[],
            ),
            Self::KubeScheduler => (&[Preemption, Selectors], &[Property::NoLostWakeup]),
        };
        Declaration {
            name: self.name().to_owned(),
            features: features.iter().copied().collect(),
            promises: promises.iter().copied().collect(),
        }
    }

    /// The `schedulerName` of its pods. Under Kueue the test bed binds them, and no scheduler does.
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
