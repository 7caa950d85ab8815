//! Kueue, which admits whole Jobs and binds nothing.
//!
//! The test bed still has a pod for every member. It binds a Job's pods when Kueue unsuspends the
//! Job and evicts them when Kueue suspends it, so the record reads like any other scheduler's.

pub(super) mod quotas;
pub(super) mod topology;

use std::collections::BTreeMap;
use std::ops::Range;

use kube::api::{DeleteParams, ListParams};
use kube::{Client, ResourceExt};
use quiesce_api::{GangId, Membership, Pod, QueueName};
use serde_json::{Map, Value, json};

use super::api::{Address, Grace, Kind};
use super::labels::NAME;
use super::objects::Objects;
use super::{Error, Job};
use crate::trace::KueueJob;

const KUEUE: &str = "kueue.x-k8s.io/v1beta2";
pub(super) const QUEUE_NAME: &str = "kueue.x-k8s.io/queue-name";
pub(super) const JOB: Kind = Kind::new("batch/v1", "Job");
pub(super) const CLUSTER_QUEUE: Kind = Kind::new(KUEUE, "ClusterQueue");
pub(super) const LOCAL_QUEUE: Kind = Kind::new(KUEUE, "LocalQueue");
const COHORT: Kind = Kind::new(KUEUE, "Cohort");
pub(super) const FLAVOR: Kind = Kind::new(KUEUE, "ResourceFlavor");
const TOPOLOGY: Kind = Kind::new(KUEUE, "Topology");
pub(super) const WORKLOAD: Kind = Kind::new(KUEUE, "Workload");

/// What Kueue's objects say beyond a scenario's nodes and queues.
#[derive(Clone, Debug)]
pub(super) struct Settings {
    /// `spec.preemption` of every ClusterQueue.
    pub preemption: Value,
    /// What [`topology::levels`] gives.
    pub levels: Option<Vec<String>>,
    /// Gangs whose Workloads get UIDs that ascend in this order.
    pub uid_order: Vec<GangId>,
    /// The `spec` of each ResourceFlavor, if the trace has its own.
    pub flavors: BTreeMap<String, Map<String, Value>>,
    pub jobs: BTreeMap<GangId, KueueJob>,
}

impl Default for Settings {
    fn default() -> Self {
        let preemption =
            json!({"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"});
        let (levels, uid_order, flavors, jobs) = Default::default();
        Self { preemption, levels, uid_order, flavors, jobs }
    }
}

/// The Jobs that stand for the first slots of a gang, each with its own slots. Members that can
/// start alone get one each, since Kueue never grows or shrinks a Job that runs.
pub(super) fn parts(job: &Job, slots: usize) -> Vec<(GangId, Range<usize>)> {
    let min = job.pods.first().and_then(|pod| match &pod.membership {
        Membership::Foreign => None,
        Membership::Group { .. } => Some(job.group.as_ref()?.min),
        Membership::Labelled { min, .. } => Some(*min),
        Membership::Solo { .. } => Some(1),
    });
    let alone = |slot: usize| (GangId::new(job.pods[slot].name.as_str()), slot..slot + 1);
    match min {
        None => Vec::new(),
        Some(1) if job.pods.len() > 1 => (0..slots).map(alone).collect(),
        Some(_) => vec![(job.name.clone(), 0..slots)],
    }
}

impl Objects {
    pub(super) fn job_address(&self, part: &GangId) -> Address {
        self.gang_address(&JOB, part)
    }

    pub(super) fn job(
        &self,
        part: &GangId,
        queue: &QueueName,
        member: &Pod,
        count: usize,
    ) -> Value {
        let domain = match (&member.topology.required, &member.topology.preferred) {
            (Some(key), _) => json!({"kueue.x-k8s.io/podset-required-topology": key}),
            (None, Some(key)) => json!({"kueue.x-k8s.io/podset-preferred-topology": key}),
            (None, None) => json!({}),
        };
        json!({
            "metadata": {
                "labels": {QUEUE_NAME: queue},
                "annotations": {NAME: part},
            },
            "spec": {
                "suspend": true,
                // Keeps a real job controller away.
                "managedBy": "conform.quiesce.dev/stage",
                "parallelism": count,
                "completions": count,
                "template": {
                    "metadata": {"annotations": domain},
                    "spec": self.pod_spec(member),
                },
            },
        })
    }
}

pub(super) fn override_job(job: &mut Value, overrides: &KueueJob) {
    if overrides.min_count < overrides.count {
        job["metadata"]["annotations"]["kueue.x-k8s.io/job-min-parallelism"] =
            overrides.min_count.to_string().into();
    }
    job["spec"]["parallelism"] = overrides.count.into();
    job["spec"]["completions"] = overrides.count.into();
    let pod = &mut job["spec"]["template"]["spec"];
    pod["containers"][0]["resources"] =
        json!({"requests": overrides.requests, "limits": overrides.requests});
    pod["tolerations"] = json!(overrides.tolerations);
    if !overrides.node_selector_terms.is_empty() {
        pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
            json!({"nodeSelectorTerms": overrides.node_selector_terms});
    }
}

/// Picks the Workloads of the Job with this UID.
pub(super) fn workloads_of(uid: &str) -> ListParams {
    ListParams::default().labels(&format!("kueue.x-k8s.io/job-uid={uid}"))
}

/// Deletes a Job and, since a bare API server collects no garbage, its Workload.
pub(super) async fn delete_job(client: &Client, address: &Address) -> Result<(), Error> {
    let failed = |error| address.failed("delete", error);
    let Some(job) = address.api(client).get_opt(&address.name).await.map_err(failed)? else {
        return Ok(());
    };
    let uid = job.uid().unwrap_or_default();
    address.delete(client, Some(&uid), Grace::None).await?;
    let (workloads, owned) =
        (WORKLOAD.api(client, address.namespace.as_deref()), workloads_of(&uid));
    workloads.delete_collection(&DeleteParams::default(), &owned).await.map(drop).map_err(failed)
}
