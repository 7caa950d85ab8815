//! Kueue, which admits whole Jobs and binds nothing.
//!
//! The stage still has a pod for every member. It binds a Job's pods when Kueue unsuspends the Job
//! and evicts them when Kueue suspends it, so the record reads like any other scheduler's.

mod quotas;
mod suspension;

use kube::api::{DeleteParams, ListParams};
use kube::{Client, ResourceExt};
use quiesce_api::{GangId, Pod, Quantity, QueueName, ResourceName, Resources};
use serde_json::{Value, json};
pub(super) use suspension::{JobView, follow_suspension, next_chore, watch_jobs};

use super::api::{Address, Grace, Kind};
use super::objects::{NAME, Objects};
use super::{Error, Job, Profile, Stage};

const KUEUE: &str = "kueue.x-k8s.io/v1beta2";
pub(super) const JOB: Kind = Kind("batch/v1", "Job");
const CLUSTER_QUEUE: Kind = Kind(KUEUE, "ClusterQueue");
const LOCAL_QUEUE: Kind = Kind(KUEUE, "LocalQueue");
const COHORT: Kind = Kind(KUEUE, "Cohort");
const FLAVOR: Kind = Kind(KUEUE, "ResourceFlavor");
const WORKLOAD: Kind = Kind(KUEUE, "Workload");

impl Objects {
    pub(super) fn job_address(&self, gang: &GangId) -> Address {
        JOB.named(Some(self.prefixed(gang.namespace())), gang.name().to_owned())
    }

    fn job(&self, queue: &QueueName, member: &Pod, count: usize) -> Value {
        json!({
            "metadata": {
                "labels": {"kueue.x-k8s.io/queue-name": queue},
                "annotations": {NAME: member.gang()},
            },
            "spec": {
                "suspend": true,
                // Keeps a real job controller away.
                "managedBy": "conform.quiesce.dev/stage",
                "parallelism": count,
                "completions": count,
                "template": {"spec": self.pod(member, Default::default())["spec"]},
            },
        })
    }
}

impl Stage {
    /// Writes the quotas as the stage's nodes and queues now have them.
    pub(super) async fn put_quotas(&mut self) -> Result<(), Error> {
        if self.objects.profile != Profile::Kueue {
            return Ok(());
        }
        let all = quotas::objects(&self.objects, &self.shared.borrow().record, &self.preemption);
        for (address, body) in all {
            self.put(&address, body).await?;
        }
        Ok(())
    }

    /// Creates the suspended Job, and the LocalQueue that it names.
    pub(super) async fn put_suspended(&mut self, job: &Job) -> Result<Vec<Address>, Error> {
        let (Some(member), Some(queue)) = (job.pods.first(), job.queue()) else {
            return Ok(Vec::new());
        };
        let address = self.objects.job_address(&job.name);
        let local = LOCAL_QUEUE.named(address.namespace.clone(), queue.to_string());
        let cluster_queue = self.objects.prefixed(queue.as_str());
        self.put(&local, json!({"spec": {"clusterQueue": cluster_queue}})).await?;
        self.put(&address, self.objects.job(queue, member, job.pods.len())).await?;
        Ok(vec![local, address])
    }

    /// Creates a probe: a Job with a ClusterQueue to itself, in no cohort.
    pub(super) async fn put_kueue_probe(&mut self, mut job: Job) -> Result<Vec<Address>, Error> {
        let queue = self.objects.global(CLUSTER_QUEUE, job.name.name());
        let flavor = self.objects.global(FLAVOR, quotas::ANY);
        self.put(&flavor, json!({"spec": {}})).await?;
        // Kueue admits no Job that asks for nothing.
        let asked: Resources = [(ResourceName::CPU, Quantity(1))].into_iter().collect();
        job.pods.iter_mut().for_each(|pod| pod.requests = asked.clone());
        let quota = json!({"name": flavor.name, "resources": [{"name": "cpu", "nominalQuota": 1}]});
        let groups = json!([{"coveredResources": ["cpu"], "flavors": [quota]}]);
        self.put(&queue, json!({"spec": {"namespaceSelector": {}, "resourceGroups": groups}}))
            .await?;
        let rest = self.put_suspended(&job).await?;
        Ok([vec![queue], rest].concat())
    }
}

/// Deletes a Job and, since a bare API server collects no garbage, its Workload.
pub(super) async fn delete_job(client: &Client, address: &Address) -> Result<(), Error> {
    let failed = |error| address.failed("delete", error);
    let Some(job) = address.api(client).get_opt(&address.name).await.map_err(failed)? else {
        return Ok(());
    };
    let uid = job.uid().unwrap_or_default();
    address.delete(client, Some(&uid), Grace::None).await?;
    let owned = ListParams::default().labels(&format!("kueue.x-k8s.io/job-uid={uid}"));
    let workloads = WORKLOAD.api(client, address.namespace.as_deref());
    workloads.delete_collection(&DeleteParams::default(), &owned).await.map(drop).map_err(failed)
}
