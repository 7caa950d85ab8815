//! Probes, which show from outside that a scheduler has caught up.
//!
//! A probe is a new pod, in a new group, in a new queue, that fits only one node and only after
//! that node's newest change. Each watch delivers in order, so a scheduler that binds the probe has
//! seen everything written before it, of all four kinds. The probe takes no room on any node of
//! the trace and has the lowest priority, so it is decided last.

use std::time::Duration;

use quiesce_api::{GangId, Group, Membership, Node, Pod, PodName, Quantity, Queue, ResourceName};
use serde_json::json;

use super::api::{Grace, Kind};
use super::objects::NAME;
use super::{Error, Stage};

/// The label that only the probe's node has, and the taint that keeps other pods off it.
const PROBE: &str = "conform.quiesce.dev/probe";
const PRIORITY: i32 = -1_000_000_000;

impl Stage {
    /// Returns once the scheduler has bound a new probe, and the record has caught up with that.
    pub(super) async fn probe(&mut self) -> Result<(), Error> {
        self.probes += 1;
        let name = format!("zz-probe-{}", self.probes);
        let (objects, client) = (self.objects.clone(), self.client.clone());
        self.ensure_namespace("probe").await?;
        self.ensure_priority(PRIORITY, false).await?;

        let allocatable = [(ResourceName::PODS, Quantity(110))].into_iter().collect();
        let mut node = objects.node(&Node { allocatable, ..Node::default() });
        node["metadata"]["labels"][PROBE] = name.as_str().into();
        node["spec"]["taints"][0]["key"] = PROBE.into();
        self.put(&objects.global(Kind::NODE, "zz-probe"), node).await?;

        let gang = GangId::within("probe", &name);
        let queue = Queue { name: name.as_str().into(), ..Queue::default() };
        let mut made = Vec::new();
        if let Some(address) = objects.queue_address(&queue.name) {
            self.put(&address, objects.queue(&queue)).await?;
            made.push(address);
        }
        if objects.profile.has_pod_groups() {
            let (address, priority) = (objects.group_address(&gang), Some(PRIORITY));
            let group = Group { queue: queue.name, min: 1, priority, ..Group::default() };
            self.put(&address, objects.group(&group)).await?;
            made.push(address);
        }
        let pod = Pod {
            name: PodName::within("probe", &name),
            membership: Membership::Group { gang },
            priority: PRIORITY,
            ..Pod::default()
        };
        let mut body = objects.pod(&pod, Duration::ZERO);
        body["metadata"]["annotations"].as_object_mut().map(|notes| notes.remove(NAME));
        body["spec"]["nodeSelector"][PROBE] = name.as_str().into();
        body["spec"]["tolerations"] = json!([{"key": PROBE, "operator": "Exists"}]);
        let address = objects.pod_address(&pod.name);
        self.put(&address, body).await?;
        made.push(address);

        let what =
            format!("no scheduler named {} bound a probe pod", objects.profile.scheduler_name());
        self.wait(&what, |state| state.probed.as_ref() == Some(&name)).await?;
        for address in made.iter().rev() {
            address.delete(&client, None, Grace::None).await?;
            self.created.retain(|other| other != address);
        }
        Ok(())
    }
}
