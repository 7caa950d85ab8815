//! Probes, which show from outside that a scheduler has caught up.
//!
//! A probe is a new pod, in a new group, in a new queue, that fits only one node and only after
//! that node's newest change. Each watch delivers in order, so a scheduler that binds the probe has
//! seen everything written before it, of all four kinds. The probe takes no room on any node of
//! the trace and has the lowest priority, so it is decided last. For Kueue it is a Job.

use std::time::Duration;

use quiesce_api::manifest::volcano::NODE_GROUP;
use quiesce_api::{GangId, Group, Membership, Node, Pod, PodName, Queue};
use serde_json::json;

use super::api::{Address, Kind};
use super::{Error, Job, Profile, TestBed, objects};

/// The probes' namespace and node, and the start of their names.
pub(super) const NAME: &str = "zz-probe";
/// The label that only a probe and its node have, and the taint that keeps other pods off it.
pub(super) const MARK: &str = "conform.quiesce.dev/probe";
const PRIORITY: i32 = -1_000_000_000;

impl TestBed {
    /// Returns once the scheduler has started a new probe, and the record has caught up with that.
    pub(super) async fn probe(&mut self) -> Result<(), Error> {
        self.probes += 1;
        let name = format!("{NAME}-{}", self.probes);
        self.ensure_namespace(NAME).await?;
        self.ensure_priority(PRIORITY, false).await?;

        let gang = GangId::within(NAME, &name);
        let pod = Pod {
            name: PodName::within(NAME, &name),
            membership: Membership::Group { gang: gang.clone() },
            priority: PRIORITY,
            ..Pod::default()
        };
        let (queue, priority) = (name.as_str().into(), Some(PRIORITY));
        let group = Group { name: gang.clone(), queue, min: 1, priority, ..Group::default() };
        let made = if self.objects.profile == Profile::Kueue {
            self.put_kueue_probe(Job::new(gang, Some(group), vec![pod])).await?
        } else {
            self.put_probe(&group, &pod).await?
        };

        let what = format!("{} did not start a probe", self.objects.profile.name());
        self.wait(&what, |state| state.probed.as_ref() == Some(&name)).await?;
        for address in made.iter().rev() {
            self.remove(address).await?;
        }
        Ok(())
    }

    async fn put_probe(&mut self, group: &Group, pod: &Pod) -> Result<Vec<Address>, Error> {
        let (objects, name) = (self.objects.clone(), pod.name.name());
        let mut node = objects.node(&Node::default());
        node["metadata"]["labels"][MARK] = name.into();
        node["metadata"]["labels"][NODE_GROUP] = NAME.into();
        node["spec"]["taints"][0]["key"] = MARK.into();
        self.put(&objects.global(Kind::NODE, NAME), node).await?;

        let mut body = objects.pod(pod, Duration::ZERO);
        body["metadata"]["annotations"].as_object_mut().map(|notes| notes.remove(objects::NAME));
        body["metadata"]["labels"][MARK] = name.into();
        body["spec"]["affinity"].take();
        body["spec"]["nodeSelector"][MARK] = name.into();
        body["spec"]["tolerations"] = json!([{"key": MARK, "operator": "Exists"}]);

        let mut queue = objects.queue(&Queue { name: group.queue.clone(), ..Queue::default() });
        // Volcano's nodegroup plugin gives a queue only the nodes that it names.
        if let Some((_, queue)) = queue.as_mut().filter(|_| objects.profile == Profile::Volcano) {
            queue["spec"]["affinity"]["nodeGroupAffinity"] =
                json!({"requiredDuringSchedulingIgnoredDuringExecution": [NAME]});
        }
        let has_groups = objects.profile.has_pod_groups();
        let group = has_groups.then(|| (objects.group_address(&group.name), objects.group(group)));
        let pod = Some((objects.pod_address(&pod.name), body));
        let mut made = Vec::new();
        for (address, body) in [queue, group, pod].into_iter().flatten() {
            self.put(&address, body).await?;
            made.push(address);
        }
        Ok(made)
    }
}
