//! Kueue, which admits whole Jobs and binds nothing.
//!
//! The test bed still has a pod for every member. It binds a Job's pods when Kueue unsuspends the
//! Job and evicts them when Kueue suspends it, so the record reads like any other scheduler's.

mod quotas;
mod suspension;
mod topology;
mod uid;

use std::collections::BTreeMap;
use std::ops::Range;

use kube::api::{DeleteParams, ListParams};
use kube::{Client, ResourceExt};
use quiesce_api::{GangId, Membership, Pod, Quantity, QueueName, ResourceName, Resources};
use serde_json::{Map, Value, json};
pub(super) use suspension::{JobView, follow_suspension, next_chore, watch_jobs};
pub(super) use topology::{HOSTNAME, levels};

use super::api::{Address, Grace, Kind};
use super::objects::{NAME, Objects};
use super::{Error, Job, Profile, TestBed, probe};
use crate::trace::KueueJob;

const KUEUE: &str = "kueue.x-k8s.io/v1beta2";
const QUEUE_NAME: &str = "kueue.x-k8s.io/queue-name";
pub(super) const JOB: Kind = Kind("batch/v1", "Job");
const CLUSTER_QUEUE: Kind = Kind(KUEUE, "ClusterQueue");
const LOCAL_QUEUE: Kind = Kind(KUEUE, "LocalQueue");
const COHORT: Kind = Kind(KUEUE, "Cohort");
const FLAVOR: Kind = Kind(KUEUE, "ResourceFlavor");
const TOPOLOGY: Kind = Kind(KUEUE, "Topology");
const WORKLOAD: Kind = Kind(KUEUE, "Workload");

/// What Kueue's objects say beyond a scenario's nodes and queues.
#[derive(Clone, Debug)]
pub(super) struct Settings {
    /// `spec.preemption` of every ClusterQueue.
    pub preemption: Value,
    /// What [`levels`] gives.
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
        JOB.named(Some(self.prefixed(part.namespace())), part.name().to_owned())
    }

    fn job(&self, part: &GangId, queue: &QueueName, member: &Pod, count: usize) -> Value {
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
                    "spec": self.pod(member, Default::default())["spec"],
                },
            },
        })
    }
}

fn reshape(job: &mut Value, staged: &KueueJob) {
    if staged.min_count < staged.count {
        job["metadata"]["annotations"]["kueue.x-k8s.io/job-min-parallelism"] =
            staged.min_count.to_string().into();
    }
    job["spec"]["parallelism"] = staged.count.into();
    job["spec"]["completions"] = staged.count.into();
    let pod = &mut job["spec"]["template"]["spec"];
    pod["containers"][0]["resources"] =
        json!({"requests": staged.requests, "limits": staged.requests});
    pod["tolerations"] = json!(staged.tolerations);
    if !staged.node_selector_terms.is_empty() {
        pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
            json!({"nodeSelectorTerms": staged.node_selector_terms});
    }
}

impl TestBed {
    /// Writes the quotas as the test bed's nodes and queues now have them.
    pub(super) async fn put_quotas(&mut self) -> Result<(), Error> {
        if self.objects.profile != Profile::Kueue {
            return Ok(());
        }
        let all = quotas::objects(&self.objects, &self.shared.borrow().record, &self.kueue);
        for (address, body) in all {
            self.put(&address, body).await?;
        }
        Ok(())
    }

    /// Creates the suspended Jobs that a gang's first slots lack, and the LocalQueue that they
    /// name.
    pub(super) async fn put_suspended(
        &mut self,
        job: &Job,
        slots: usize,
    ) -> Result<Vec<Address>, Error> {
        let Some(queue) = job.queue().filter(|_| self.objects.profile == Profile::Kueue) else {
            return Ok(Vec::new());
        };
        let namespace = self.objects.prefixed(job.name.namespace());
        let local = LOCAL_QUEUE.named(Some(namespace), queue.to_string());
        let cluster_queue = self.objects.prefixed(queue.as_str());
        self.put(&local, json!({"spec": {"clusterQueue": cluster_queue}})).await?;
        let mut made = vec![local];
        for (part, slots) in parts(job, slots) {
            let address = self.objects.job_address(&part);
            if !self.created.contains(&address) {
                let mut body = self.objects.job(&part, queue, &job.pods[slots.start], slots.len());
                self.kueue
                    .jobs
                    .get(&part)
                    .into_iter()
                    .for_each(|staged| reshape(&mut body, staged));
                self.put_job(&job.name, &address, body).await?;
                made.push(address);
            }
        }
        Ok(made)
    }

    /// Creates a probe: a Job with a ClusterQueue to itself, in no cohort.
    pub(super) async fn put_kueue_probe(&mut self, mut job: Job) -> Result<Vec<Address>, Error> {
        let queue = self.objects.global(CLUSTER_QUEUE, job.name.name());
        let flavor = self.objects.global(FLAVOR, probe::NAME);
        if !self.created.contains(&flavor) {
            self.put(&flavor, json!({"spec": {}})).await?;
        }
        // Kueue admits no Job that asks for nothing.
        let asked: Resources = [(ResourceName::CPU, Quantity(1))].into_iter().collect();
        job.pods.iter_mut().for_each(|pod| pod.requests = asked.clone());
        let quota = json!({"name": flavor.name, "resources": [{"name": "cpu", "nominalQuota": 1}]});
        let groups = json!([{"coveredResources": ["cpu"], "flavors": [quota]}]);
        self.put(&queue, json!({"spec": {"namespaceSelector": {}, "resourceGroups": groups}}))
            .await?;
        let rest = self.put_suspended(&job, 1).await?;
        Ok([vec![queue], rest].concat())
    }
}

/// Picks the Workloads of the Job with this UID.
fn workloads_of(uid: &str) -> ListParams {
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
