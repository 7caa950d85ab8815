//! Probes, which show from outside that a scheduler has caught up.
//!
//! A probe is a new pod, in a new group, in a new queue, that fits only one node and only after
//! that node's newest change. Each watch delivers in order, so a scheduler that binds the probe has
//! seen everything written before it, of all four kinds. The probe takes no room on any node of
//! the trace and has the lowest priority, so it is decided last. For Kueue it is a Job.

use std::slice;
use std::time::Duration;

use quiesce_api::{GangId, Group, Membership, Node, Pod, PodName, Queue};
use serde_json::json;

use super::TestBed;
use crate::live::api::Address;
use crate::live::labels::{NAME, PROBE, PROBE_NAME};
use crate::live::{Error, Job};

const PRIORITY: i32 = -1_000_000_000;

impl TestBed {
    /// Returns once the scheduler has started a new probe, and the record has caught up with that.
    pub(crate) async fn probe(&mut self) -> Result<(), Error> {
        self.probes += 1;
        let name = format!("{PROBE_NAME}-{}", self.probes);
        self.ensure_namespace(PROBE_NAME).await?;
        self.ensure_priority(PRIORITY, false).await?;

        let gang = GangId::within(PROBE_NAME, &name);
        let pod = Pod {
            name: PodName::within(PROBE_NAME, &name),
            membership: Membership::Group { gang: gang.clone() },
            priority: PRIORITY,
            ..Pod::default()
        };
        let (queue, priority) = (name.as_str().into(), Some(PRIORITY));
        let group = Group { name: gang.clone(), queue, min: 1, priority, ..Group::default() };
        let made = if self.objects.profile.is_kueue {
            self.put_kueue_probe(Job::new(gang, Some(group), vec![pod])).await?
        } else {
            self.put_probe(&group, &pod).await?
        };

        let what = format!("{} did not start a probe", self.objects.profile.name);
        self.wait(&what, |state| state.probed.as_ref() == Some(&name)).await?;
        for address in made.iter().rev() {
            self.remove(address).await?;
        }
        Ok(())
    }

    async fn put_probe(&mut self, group: &Group, pod: &Pod) -> Result<Vec<Address>, Error> {
        let (objects, name) = (self.objects.clone(), pod.name.name());
        let mut node = objects.node(&Node { name: PROBE_NAME.into(), ..Node::default() })?;
        node["metadata"]["labels"][PROBE] = name.into();
        node["spec"]["taints"][0]["key"] = PROBE.into();
        self.write_node(&PROBE_NAME.into(), node).await?;

        let mut body = objects.pod(pod, Some(group), Duration::ZERO)?;
        if let Some(annotations) = body["metadata"]["annotations"].as_object_mut() {
            annotations.remove(NAME);
        }
        body["metadata"]["labels"][PROBE] = name.into();
        body["spec"]["affinity"].take();
        body["spec"]["nodeSelector"][PROBE] = name.into();
        body["spec"]["tolerations"] = json!([{"key": PROBE, "operator": "Exists"}]);

        let queue = objects.queue(&Queue { name: group.queue.clone(), ..Queue::default() })?;
        let mut made = Vec::new();
        if let Some((address, body)) = queue {
            self.put_with_status(&address, body).await?;
            made.push(address);
        }
        let group = objects.group(group, slice::from_ref(pod))?;
        for (address, body) in group.into_iter().chain([(objects.pod_address(&pod.name), body)]) {
            self.put(&address, body).await?;
            made.push(address);
        }
        Ok(made)
    }
}
