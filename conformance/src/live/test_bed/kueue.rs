//! What a test bed writes only under Kueue: quotas, suspended Jobs, and a Job as a probe.

use quiesce_api::{Quantity, ResourceName, Resources};
use serde_json::json;

use super::TestBed;
use crate::live::api::Address;
use crate::live::controllers::heartbeat;
use crate::live::kueue::{CLUSTER_QUEUE, FLAVOR, LOCAL_QUEUE, override_job, parts, quotas};
use crate::live::labels::PROBE_NAME;
use crate::live::{Error, Job};

impl TestBed {
    /// Writes the quotas as the test bed's nodes and queues now have them.
    pub(super) async fn put_quotas(&mut self) -> Result<(), Error> {
        if !self.objects.profile.is_kueue {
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
        let Some(queue) = job.queue().filter(|_| self.objects.profile.is_kueue) else {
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
                if let Some(overrides) = self.kueue.jobs.get(&part) {
                    override_job(&mut body, overrides);
                }
                self.put_job(&job.name, &address, body).await?;
                made.push(address);
            }
        }
        Ok(made)
    }

    /// Creates a probe: a Job with a ClusterQueue to itself, in no cohort.
    pub(super) async fn put_kueue_probe(&mut self, mut job: Job) -> Result<Vec<Address>, Error> {
        let queue = self.objects.global(CLUSTER_QUEUE, job.name.name());
        let flavor = self.objects.global(FLAVOR, PROBE_NAME);
        if !self.created.contains(&flavor) {
            // There is no node yet, but a clean-up must see that the run goes on.
            let (lease, renewal) = heartbeat::lease(&flavor);
            self.put(&lease, renewal).await?;
            self.put(&flavor, json!({"spec": {}})).await?;
        }
        // Kueue admits no Job that asks for nothing.
        let asked: Resources = [(ResourceName::CPU, Quantity(1))].into_iter().collect();
        for pod in &mut job.pods {
            pod.requests = asked.clone();
        }
        let quota = json!({"name": flavor.name, "resources": [{"name": "cpu", "nominalQuota": 1}]});
        let groups = json!([{"coveredResources": ["cpu"], "flavors": [quota]}]);
        self.put(&queue, json!({"spec": {"namespaceSelector": {}, "resourceGroups": groups}}))
            .await?;
        let rest = self.put_suspended(&job, 1).await?;
        Ok([vec![queue], rest].concat())
    }
}
