//! How the scheduler is run.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use quiesce_api::QueueName;

use crate::Settings;

/// Which cluster, and which part of it is this scheduler's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scope {
    /// If absent: `KUBECONFIG`, `~/.kube/config`, or the pod's service account.
    pub kubeconfig: Option<PathBuf>,
    /// Pods with one of these as `spec.schedulerName` are scheduled.
    pub schedulers: Vec<String>,
    /// The queues whose PodGroups are admitted before they have pods; all if empty.
    pub owned_queues: Vec<QueueName>,
    /// The deadline of each request.
    pub request_timeout: Duration,
}

impl Default for Scope {
    fn default() -> Self {
        Self {
            kubeconfig: None,
            schedulers: vec!["quiesce".into()],
            owned_queues: Vec::new(),
            request_timeout: Duration::from_secs(15),
        }
    }
}

impl Scope {
    pub(super) fn owns(&self, queue: &QueueName) -> bool {
        self.owned_queues.is_empty() || self.owned_queues.contains(queue)
    }
}

/// The options of [`run`](super::run).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The cluster.
    pub scope: Scope,
    /// The engine's settings.
    pub settings: Settings,
    /// The Lease.
    pub election: Election,
    /// Where health and metrics are served.
    pub listen: SocketAddr,
    /// Decide and log, but write nothing, not even the Lease.
    pub dry_run: bool,
    /// How many requests are under way at once. Beyond the default, a small API server is the limit.
    pub concurrency: NonZeroUsize,
    /// The least time between two updates of status.
    pub status_interval: Duration,
    /// How often the owners of evicted pods that have not come back are read.
    pub owner_interval: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            scope: Scope::default(),
            settings: Settings::default(),
            election: Election::default(),
            listen: (Ipv4Addr::LOCALHOST, 0).into(),
            dry_run: false,
            concurrency: const { NonZeroUsize::new(32).unwrap() },
            status_interval: Duration::from_secs(1),
            owner_interval: Duration::from_secs(30),
        }
    }
}

/// Which Lease the replicas compete for, and how fast.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Election {
    /// The Lease's name.
    pub name: String,
    /// Its namespace; if absent, that of the kubeconfig's context or of the pod.
    pub namespace: Option<String>,
    /// How long a candidate waits after the last renewal that it saw.
    pub duration: Duration,
    /// How long a leader goes on writing after its last renewal.
    pub renew_deadline: Duration,
    /// How often both try.
    pub retry_period: Duration,
}

impl Default for Election {
    fn default() -> Self {
        Self {
            name: "quiesce".into(),
            namespace: None,
            duration: Duration::from_secs(15),
            renew_deadline: Duration::from_secs(10),
            retry_period: Duration::from_secs(2),
        }
    }
}
