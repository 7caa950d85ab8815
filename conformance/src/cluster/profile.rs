//! The schedulers whose objects a stage can write.

/// Which scheduler is driven.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Profile {
    /// Volcano: its Queues and PodGroups, and the scheduler name `volcano`.
    Volcano,
    /// kube-scheduler: plain pods with priorities.
    KubeScheduler,
}

impl Profile {
    pub(super) fn scheduler_name(self) -> &'static str {
        match self {
            Self::Volcano => "volcano",
            Self::KubeScheduler => "default-scheduler",
        }
    }

    pub(super) fn has_pod_groups(self) -> bool {
        self == Self::Volcano
    }
}
