//! Small sets of workloads that are tried in the place of the input's.

use quiesce_api::manifest::{Dialect, Located, Role, Workload};
use quiesce_api::{GangId, Quantity, QueueName, ResourceName, Resources};

/// Workloads that are tried together.
pub(crate) type WorkloadSet = Vec<Located<Workload>>;

pub(crate) struct WorkloadSets {
    /// What is covered, in words.
    pub bounds: String,
    /// What was sampled or left out, if anything. Then finding no loop is no pass.
    pub shortfall: Option<String>,
    /// The sets, the smallest first.
    pub sets: Box<dyn Iterator<Item = WorkloadSet>>,
}

impl WorkloadSets {
    pub(super) fn none(because: &str) -> Self {
        let sets = Box::new(std::iter::empty());
        Self { bounds: "none".into(), shortfall: Some(because.into()), sets }
    }
}

/// A workload of identical pods, without a name so far. It stands where its queue does.
pub(crate) fn made_up_workload(
    queue: Located<&QueueName>,
    dialect: Dialect,
    priority: i32,
    replicas: u32,
    mut requests: Resources,
) -> Located<Workload> {
    requests.set(&ResourceName::PODS, Quantity(1));
    let mut workload = Workload::new(GangId::default(), dialect, queue.value.clone());
    workload.priority = priority;
    workload.roles.push(Role::plain("pod".into(), replicas, priority, requests));
    queue.origin.of(workload)
}
