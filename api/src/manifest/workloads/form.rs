//! The kinds of objects that are, make or group pods.

/// A kind of workload, or several that are read alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Pod,
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Job,
    /// Kubernetes' or Volcano's.
    CronJob,
    JobSet,
    /// PyTorchJob, TFJob, MPIJob and their like.
    Kubeflow,
    TrainJob,
    RayCluster,
    RayJob,
    RayService,
    LeaderWorkerSet,
    AppWrapper,
    /// Kueue's own.
    Workload,
    VolcanoJob,
    VolcanoGroup,
    /// The PodGroup of scheduler-plugins.
    Coscheduling,
    /// It changes the size of a workload.
    Scaler,
}

impl Form {
    /// Owners are read before what they own, so that an export of both counts each pod once, and
    /// groups before the pods that join them.
    pub(crate) fn stage(self) -> u8 {
        match self {
            Self::AppWrapper => 0,
            Self::CronJob | Self::TrainJob | Self::RayJob | Self::RayService => 1,
            Self::VolcanoJob | Self::Kubeflow | Self::RayCluster | Self::LeaderWorkerSet => 2,
            Self::VolcanoGroup | Self::Coscheduling => 3,
            Self::JobSet | Self::Deployment | Self::StatefulSet | Self::DaemonSet => 4,
            Self::ReplicaSet | Self::Job => 5,
            Self::Pod => 6,
            Self::Workload => 7,
            Self::Scaler => 8,
        }
    }

    /// Whether its pods are just what its templates say, so that a scheduler of pods sees those.
    pub(crate) fn is_plain(self) -> bool {
        use Form::{Deployment, Job, JobSet, Pod, ReplicaSet, StatefulSet};
        matches!(self, Pod | Deployment | ReplicaSet | StatefulSet | Job | JobSet)
    }
}
