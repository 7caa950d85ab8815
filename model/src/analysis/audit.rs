//! Holds a scheduler's rules to what was seen on a cluster. This measures their fidelity.

use quiesce_api::manifest::Manifests;
use quiesce_api::{GangId, NodeName, QueueName, RoleName};

use super::review::first_busy_partition;
use super::{Rules, Unusable};
use crate::schedulers::drivers::history::{Change, History};
use crate::schedulers::model::{Granularity, PodIndex, Write};

/// A pod's place in its workload. Where whole workloads are admitted, only the workload counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObservedPod {
    /// Its workload.
    pub workload: GangId,
    /// Its role.
    pub role: RoleName,
    /// Its index in that role.
    pub index: u32,
}

/// One thing that was seen on a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Observation {
    /// A queue was created, later than those before it.
    Opened(QueueName),
    /// A workload was submitted.
    Submitted(GangId),
    /// A controller created a pod. Where whole workloads are admitted, this is passed over.
    Created(ObservedPod),
    /// An evicted pod has left.
    Gone(ObservedPod),
    /// A controller restarted or ended its workload, for an eviction.
    Restarted(GangId),
    /// The scheduler let a workload's controller create its pods.
    Enqueued(GangId),
    /// The scheduler bound a pod, or admitted a workload.
    Bound(ObservedPod, NodeName),
    /// The scheduler evicted a pod, or a workload.
    Evicted(ObservedPod),
    /// The scheduler had seen everything, and did nothing more.
    Rested,
    /// The history is about to be cut off. What follows only completes the rounds before it.
    Ending,
}

/// The position of the first observation that no run of the rules explains, if there is one. The
/// observations are of the first set of queues that has workloads.
pub fn audit(
    manifests: &Manifests,
    rules: Rules,
    observations: &[Observation],
) -> Result<Option<usize>, Unusable> {
    let mut manifests = first_busy_partition(manifests, rules)?.manifests;
    let age = |name: &QueueName| {
        observations.iter().position(|it| *it == Observation::Opened(name.clone()))
    };
    rules.scheduler.sort_queues(&mut manifests, &age);
    let admits_workloads = rules.scheduler.granularity() == Granularity::Workloads;
    let (names, mut history) =
        (Names { manifests: &manifests, admits_workloads }, History::default());
    for (at, observation) in observations.iter().enumerate() {
        let unknown = || Unusable::because(format!("{observation:?} is not about these manifests"));
        names.enter(at, observation, &mut history).ok_or_else(unknown)?;
    }
    history.changes.push((observations.len(), Change::End));
    rules.model(&manifests, None)?.audit(&history)
}

/// Turns names into positions.
struct Names<'a> {
    manifests: &'a Manifests,
    admits_workloads: bool,
}

impl Names<'_> {
    fn workload(&self, name: &GangId) -> Option<usize> {
        self.manifests.workloads.iter().position(|workload| workload.name == *name)
    }

    fn index(&self, pod: &ObservedPod) -> Option<PodIndex> {
        let workload = self.workload(&pod.workload)?;
        if self.admits_workloads {
            return Some(PodIndex::whole(workload));
        }
        let roles = &self.manifests.workloads[workload].roles;
        let role = roles.iter().position(|role| role.name == pod.role)?;
        Some(PodIndex { workload, role, index: pod.index })
    }

    fn node(&self, name: &NodeName) -> Option<usize> {
        let mut nodes = self.manifests.nodes.iter();
        if self.admits_workloads { Some(0) } else { nodes.position(|node| node.name == *name) }
    }

    fn enter(&self, at: usize, observation: &Observation, history: &mut History) -> Option<()> {
        let History { changes, writes } = history;
        match observation {
            Observation::Opened(_) => {}
            Observation::Created(_) if self.admits_workloads => {}
            Observation::Submitted(name) => {
                changes.push((at, Change::Submit(self.workload(name)?)))
            }
            Observation::Created(pod) => changes.push((at, Change::Create(self.index(pod)?))),
            Observation::Gone(pod) => changes.push((at, Change::Exit(self.index(pod)?))),
            Observation::Restarted(name) => {
                changes.push((at, Change::Restart(self.workload(name)?)))
            }
            Observation::Rested => changes.push((at, Change::Rest)),
            Observation::Ending => changes.push((at, Change::End)),
            Observation::Enqueued(name) => writes.push((at, Write::Enqueue(self.workload(name)?))),
            Observation::Evicted(pod) => writes.push((at, Write::Evict(self.index(pod)?, None))),
            Observation::Bound(pod, node) => {
                writes.push((at, Write::Bind(self.index(pod)?, self.node(node)?)));
            }
        }
        Some(())
    }
}
