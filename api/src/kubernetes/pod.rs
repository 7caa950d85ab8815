//! Pods and pod templates.

use std::sync::Arc;

use serde::de::IgnoredAny;
use smol_str::format_smolstr;

use super::constraints::{Affinity, Port, Spread, Toleration, Volume};
use super::devices::PodClaim;
use super::requests::{RawAmounts, RequestError, Requirements};
use super::{Metadata, constraints, membership, present, requests, slices};
use crate::{
    DeviceNeed, Labels, Membership, NodeName, Phase, PodName, Resources, Text, Timestamp, Topology,
};

/// The priority from which Kubernetes treats a pod as critical.
pub(super) const SYSTEM_CRITICAL: i32 = 2_000_000_000;

/// Volcano's webhook adds this gate, and only Volcano's scheduler removes it.
const QUEUE_GATE: &str = "scheduling.volcano.sh/queue-allocation-gate";

/// Shares of a GPU. Their device plugins need Volcano's scheduler to choose the device.
const SHARED_GPUS: [&str; 3] =
    ["volcano.sh/vgpu-", "volcano.sh/gpu-memory", "volcano.sh/gpu-number"];

lenient! {
    /// A `v1` Pod, or a pod template, which is a pod without a status.
    pub struct Pod {
        /// Its metadata.
        pub metadata: Metadata,
        /// Its spec.
        pub spec: PodSpec,
        pub(super) status: Status,
    }

    /// A pod's `spec`.
    pub struct PodSpec {
        /// Its scheduler; `default-scheduler` if empty.
        pub scheduler_name: Text,
        /// The node it is bound to; none if empty.
        pub node_name: Text,
        /// Its priority. In a template, its class sets it.
        pub priority: Option<i32>,
        /// Its priority class; none if empty.
        pub priority_class_name: Text,
        /// Labels that its node must have.
        pub node_selector: Labels,
        pub(super) preemption_policy: Text,
        pub(super) containers: Vec<Container>,
        pub(super) init_containers: Vec<Container>,
        pub(super) resources: Requirements,
        pub(super) overhead: RawAmounts,
        pub(super) affinity: Affinity,
        pub(super) tolerations: Vec<Toleration>,
        pub(super) topology_spread_constraints: Vec<Spread>,
        pub(super) host_network: bool,
        pub(super) volumes: Vec<Volume>,
        pub(super) scheduling_gates: Vec<Gate>,
        pub(super) resource_claims: Vec<PodClaim>,
        pub(super) scheduling_group: Option<IgnoredAny>,
        pub(super) workload_ref: Option<IgnoredAny>,
    }

    pub(super) struct Gate {
        pub name: Text,
    }

    pub(super) struct Container {
        pub name: Text,
        pub resources: Requirements,
        pub restart_policy: Text,
        pub ports: Vec<Port>,
    }

    pub(super) struct Status {
        pub phase: Text,
        pub nominated_node_name: Text,
        pub conditions: Vec<Condition>,
        pub resource_claim_statuses: Vec<PodClaim>,
        pub container_statuses: Vec<ContainerStatus>,
        pub init_container_statuses: Vec<ContainerStatus>,
        pub resources: Option<Requirements>,
        pub allocated_resources: RawAmounts,
    }

    pub(super) struct Condition {
        pub r#type: Text,
        pub reason: Text,
        pub last_transition_time: Text,
    }

    /// What the kubelet has given a container.
    pub(super) struct ContainerStatus {
        pub name: Text,
        pub resources: Option<Requirements>,
        pub allocated_resources: RawAmounts,
    }
}

impl Container {
    /// Whether this init container keeps running beside the others.
    pub(super) fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl PodSpec {
    /// The name of its scheduler.
    pub fn scheduler(&self) -> &str {
        if self.scheduler_name.is_empty() { "default-scheduler" } else { &self.scheduler_name }
    }

    pub(super) fn is_served_by(&self, schedulers: &[impl AsRef<str>]) -> bool {
        schedulers.iter().any(|name| name.as_ref() == self.scheduler())
    }
}

impl Pod {
    /// The annotation that a bind leaves for [`bound_with`](crate::Pod::bound_with).
    pub const BOUND_WITH: &str = "quiesce.dev/bound-with";

    /// What it takes from its node as the kubelet counts, with one of the node's `pods`.
    pub fn requests(&self) -> Result<Resources, RequestError> {
        match requests::effective(self) {
            (requests, None) => Ok(requests),
            (_, Some(error)) => Err(error),
        }
    }

    /// The pod, which is foreign unless it names one of `schedulers`. Once another scheduler has
    /// bound it, it is protected, and belongs to the PodGroup or queue that it names, if any.
    ///
    /// This cannot fail, because even a pod that cannot be understood takes room. What is wrong
    /// with it is named in [`Constraints::unsupported`](crate::Constraints::unsupported).
    pub fn translate(&self, schedulers: &[impl AsRef<str>]) -> crate::Pod {
        let served = self.spec.is_served_by(schedulers);
        let mut pod = self.read(served);
        if !served {
            if pod.node.is_some() {
                pod.membership = membership::charged(&self.metadata, pod.priority);
                pod.protected |= pod.gang().is_some();
            }
            return pod;
        }
        pod.started = pod.node.as_ref().map(|_| self.started());
        pod.cooldown = membership::cooldown(&self.metadata);
        if !self.spec.resource_claims.is_empty() {
            // Whoever knows the claims puts them in place of this.
            let unread =
                DeviceNeed { waits: Some("its claims are not read".into()), ..Default::default() };
            Arc::make_mut(&mut pod.constraints).devices.push(unread);
        }
        pod.precedence = membership::precedence(&self.metadata);
        if let Some(label) = pod.topology.required.as_ref().or(pod.topology.preferred.as_ref()) {
            pod.topology.set = membership::pod_set(self, label);
        }
        let gates = &self.spec.scheduling_gates;
        // Nobody will lift that gate, so the pod must say more than that it has one.
        pod.gated = gates.iter().any(|gate| gate.name != QUEUE_GATE);
        let gate = gates.iter().any(|gate| gate.name == QUEUE_GATE);
        let gate = gate.then(|| format_smolstr!("spec.schedulingGates[{QUEUE_GATE}]"));
        let is_shared = |name: &str| SHARED_GPUS.iter().any(|prefix| name.starts_with(prefix));
        let gpu = (pod.requests.iter().find(|(resource, _)| is_shared(resource.as_str())))
            .map(|(resource, _)| format_smolstr!("resources.limits[{resource}]"));
        let min = membership::min(&self.metadata);
        pod.min = *min.as_ref().unwrap_or(&0);
        if let Some(field) = gate.or(gpu).or(min.err()) {
            Arc::make_mut(&mut pod.constraints).unsupported.get_or_insert(field);
        }
        pod
    }

    /// When a bound pod was bound. One that was created on its node has no condition at first.
    fn started(&self) -> Timestamp {
        let condition = self.status.conditions.iter().find(|it| it.r#type == "PodScheduled");
        let time = condition.and_then(|it| it.last_transition_time.parse::<jiff::Timestamp>().ok());
        time.map_or(self.metadata.created(), |time| Timestamp(time.as_second()))
    }

    /// What the pod asks of whichever scheduler serves it, as a check of manifests reads that.
    pub(crate) fn describe(&self, ours: bool) -> crate::Pod {
        let mut pod = self.read(ours);
        if !self.spec.resource_claims.is_empty() {
            Arc::make_mut(&mut pod.constraints).unsupported = Some("spec.resourceClaims".into());
        }
        pod
    }

    fn read(&self, ours: bool) -> crate::Pod {
        let Self { metadata, spec, status } = self;
        let priority = spec.priority.unwrap_or(0);
        let (requests, bad_request) = requests::effective(self);
        let (membership, bad_gang) =
            if ours { membership::of(metadata, priority) } else { (Membership::Foreign, None) };
        let mut constraints = constraints::of(self);
        let bad_request = bad_request.map(|error| error.field.into());
        constraints.unsupported = constraints.unsupported.or(bad_request).or(bad_gang);
        let domains = slices::of(self).unwrap_or_else(|field| {
            constraints.unsupported.get_or_insert(field);
            Vec::new()
        });
        let node = present(&spec.node_name).map(NodeName::new);
        let nominated = present(&status.nominated_node_name).filter(|_| node.is_none());
        crate::Pod {
            name: PodName::within(metadata.namespace(), &metadata.name),
            uid: metadata.uid.clone(),
            created: metadata.created(),
            membership,
            role: membership::role(metadata),
            index: membership::index(metadata),
            priority,
            requests,
            node,
            nominated: nominated.map(NodeName::new),
            bound_with: metadata
                .annotations
                .get(Self::BOUND_WITH)
                .map(|uid| crate::Uid::new(uid.clone())),
            phase: match status.phase.as_str() {
                "Succeeded" => Phase::Succeeded,
                "Failed" => Phase::Failed,
                _ => Phase::Active,
            },
            terminating: metadata.deletion_timestamp.is_some(),
            gated: !spec.scheduling_gates.is_empty(),
            never_evicts: spec.preemption_policy == "Never",
            protected: priority >= SYSTEM_CRITICAL || !membership::preemptable(metadata),
            labels: metadata.labels.clone(),
            topology: Topology { domains, ..membership::topology(metadata) },
            constraints: Arc::new(constraints),
            ..crate::Pod::default()
        }
    }
}
