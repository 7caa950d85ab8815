//! Writes the shared vocabulary as Kubernetes objects.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use quiesce_api::{
    GangId, Group, Membership, Node, Operator, Pod, PodName, Quantity, Queue, QueueName,
    ResourceName, Resources,
};
use serde_json::{Map, Value, json};

use super::Profile;
use super::api::{Address, Kind};
use super::labels::{EXIT_MS, HOSTNAME, NAME, RUN, START_BARRIER};

/// One test bed's names and objects. Every name that is not inside one of its namespaces starts
/// with the run's own prefix, so nothing that exists is ever touched, and names keep their order.
#[derive(Clone, Debug)]
pub(super) struct Objects {
    pub profile: Profile,
    pub run: String,
    pub queue_specs: Arc<BTreeMap<QueueName, Map<String, Value>>>,
    pub queue_annotations: Arc<BTreeMap<QueueName, BTreeMap<String, String>>>,
    /// The tasks of a test bed hold copies from before the trace is known, so they share this.
    pub gang_annotations: Arc<OnceLock<BTreeMap<GangId, BTreeMap<String, String>>>>,
}

impl Objects {
    pub fn new(profile: Profile) -> Self {
        let run = format!("quiesce-{:08x}", RandomState::new().hash_one(0) as u32);
        let (queue_specs, queue_annotations, gang_annotations) = Default::default();
        Self { profile, run, queue_specs, queue_annotations, gang_annotations }
    }

    /// A queue's object with the fields that the trace gives in the scheduler's own terms.
    pub fn with_spec(&self, queue: &QueueName, mut body: Value) -> Value {
        for (field, value) in self.queue_specs.get(queue).into_iter().flatten() {
            let parent = value.as_str().filter(|_| field == "parent");
            body["spec"][field] =
                parent.map_or_else(|| value.clone(), |it| self.prefixed(it).into());
        }
        if let Some(annotations) = self.queue_annotations.get(queue) {
            body["metadata"]["annotations"] = json!(annotations);
        }
        body
    }

    fn annotated(&self, gang: Option<&GangId>, mut body: Value) -> Value {
        let annotations = gang.and_then(|gang| self.gang_annotations.get()?.get(gang));
        for (key, value) in annotations.into_iter().flatten() {
            body["metadata"]["annotations"][key] = value.as_str().into();
        }
        body
    }

    pub fn selector(&self) -> String {
        format!("{RUN}={}", self.run)
    }

    pub fn prefixed(&self, name: &str) -> String {
        format!("{}-{name}", self.run)
    }

    pub fn unprefixed<'a>(&self, name: &'a str) -> &'a str {
        name.strip_prefix(&self.run).and_then(|rest| rest.strip_prefix('-')).unwrap_or(name)
    }

    pub fn global(&self, kind: Kind, name: &str) -> Address {
        kind.named(None, self.prefixed(name))
    }

    pub fn pod_address(&self, name: &PodName) -> Address {
        Kind::POD.named(Some(self.prefixed(name.namespace())), name.name().to_owned())
    }

    pub fn group_address(&self, name: &GangId) -> Address {
        Kind::POD_GROUP.named(Some(self.prefixed(name.namespace())), name.name().to_owned())
    }

    pub fn node(&self, node: &Node) -> Value {
        let mut room = node.allocatable.clone();
        if room.named(&ResourceName::PODS).is_none() {
            room.set(&ResourceName::PODS, Quantity(110));
        }
        let mut labels = json!(node.labels);
        labels[RUN] = self.run.as_str().into();
        if self.profile == Profile::Kueue {
            labels[HOSTNAME] = self.prefixed(node.name.as_str()).into();
        }
        let ready = json!({"type": "Ready", "status": "True"});
        json!({
            "metadata": {"labels": labels},
            "spec": {
                "unschedulable": node.cordoned,
                "taints": [{"key": RUN, "value": self.run, "effect": "NoSchedule"}],
            },
            "status": {"allocatable": room, "capacity": room, "conditions": [ready]},
        })
    }

    /// The queue's object, where a profile has exactly one for each queue.
    pub fn queue(&self, queue: &Queue) -> Option<(Address, Value)> {
        let parent = queue.parent.as_ref().map(|parent| self.prefixed(parent.as_str()));
        let mut spec =
            json!({"parent": parent, "weight": queue.weight, "reclaimable": queue.reclaimable});
        let named = |resources: &Resources| (!resources.is_empty()).then(|| json!(resources));
        let (kind, body) = match self.profile {
            Profile::Quiesce => {
                spec["reserved"] = named(&queue.reserved).into();
                spec["guaranteed"] = named(&queue.guaranteed).into();
                spec["limit"] = named(&queue.limit).into();
                let allowed =
                    if queue.closed { Some(&[][..]) } else { queue.namespaces.as_deref() };
                let allowed = allowed.map(|all| all.iter().map(|name| self.prefixed(name)));
                spec["allowedNamespaces"] = allowed.map(Vec::from_iter).into();
                (Kind::QUEUE, json!({"spec": spec}))
            }
            Profile::Volcano => {
                spec["deserved"] = named(&queue.guaranteed).into();
                spec["capability"] = named(&queue.limit).into();
                spec["guarantee"] =
                    named(&queue.reserved).map(|all| json!({"resource": all})).into();
                let state = if queue.closed { "Closed" } else { "Open" };
                (Kind::VOLCANO_QUEUE, json!({"spec": spec, "status": {"state": state}}))
            }
            Profile::Kueue | Profile::KubeScheduler => return None,
        };
        Some((self.global(kind, queue.name.as_str()), self.with_spec(&queue.name, body)))
    }

    pub fn priority_class(&self, priority: i32, never_evicts: bool) -> (Address, Value) {
        let (policy, mark) =
            if never_evicts { ("Never", "n") } else { ("PreemptLowerPriority", "p") };
        let address = self.global(Kind::PRIORITY_CLASS, &format!("{mark}{priority}"));
        (address, json!({"value": priority, "preemptionPolicy": policy}))
    }

    pub fn group(&self, group: &Group) -> Value {
        let mut spec =
            json!({"minMember": group.min, "queue": self.prefixed(group.queue.as_str())});
        if let Some(priority) = group.priority {
            spec["priorityClassName"] = self.priority_class(priority, false).0.name.into();
        }
        if !group.role_min.is_empty() {
            spec["minTaskMember"] = json!(group.role_min);
        }
        if !group.min_resources.is_empty() {
            spec["minResources"] = json!(group.min_resources);
        }
        self.annotated(Some(&group.name), json!({"spec": spec, "status": {"phase": "Pending"}}))
    }

    pub fn pod(&self, pod: &Pod, exit: Duration) -> Value {
        let mut labels = json!(pod.labels);
        labels[RUN] = self.run.as_str().into();
        let mut annotations = json!({NAME: pod.name, EXIT_MS: exit.as_millis().to_string()});
        let mut scheduler = self.profile.scheduler_name();
        let mut queue_name = None;
        match &pod.membership {
            Membership::Foreign => scheduler = "nobody",
            Membership::Group { gang } => {
                annotations["scheduling.k8s.io/group-name"] = gang.name().into();
            }
            Membership::Labelled { gang, queue, min } => {
                labels["kueue.x-k8s.io/pod-group-name"] = gang.name().into();
                annotations["kueue.x-k8s.io/pod-group-total-count"] = min.to_string().into();
                queue_name = Some(queue);
            }
            Membership::Solo { queue, .. } => queue_name = Some(queue),
        }
        let optional = [
            ("scheduling.volcano.sh/queue-name", queue_name.map(|q| self.prefixed(q.as_str()))),
            ("volcano.sh/task-spec", Some(pod.role.to_string()).filter(|role| !role.is_empty())),
            ("volcano.sh/preemptable", pod.protected.then(|| "false".to_owned())),
            (
                "kueue.x-k8s.io/podset-required-topology",
                pod.topology.required.clone().map(Into::into),
            ),
            (
                "kueue.x-k8s.io/podset-preferred-topology",
                pod.topology.preferred.clone().map(Into::into),
            ),
        ];
        for (key, value) in optional.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            annotations[key] = value.into();
        }
        if self.profile == Profile::Kueue && pod.gang().is_some() {
            // Kueue charges a node for any pod without this mark, on top of the pod's Workload.
            annotations["kueue.x-k8s.io/podset-unconstrained-topology"] = "true".into();
        }
        if let Some(index) = pod.index {
            labels["batch.kubernetes.io/job-completion-index"] = index.to_string().into();
        }

        let asked = pod.requests.positive().filter(|(name, _)| **name != ResourceName::PODS);
        let asked: Resources = asked.map(|(name, amount)| (name.clone(), amount)).collect();
        let resources = json!({"requests": asked, "limits": asked});
        let mut spec = json!({
            "schedulerName": scheduler,
            "priorityClassName": self.priority_class(pod.priority, pod.never_evicts).0.name,
            "nodeSelector": {RUN: self.run},
            "tolerations": [{"key": RUN, "value": self.run}],
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "containers": [{"name": "main", "image": "never-pulled", "resources": resources}],
        });
        for requirement in &pod.constraints.node_selector.0 {
            if let (Operator::In, [value]) = (requirement.operator, &requirement.values[..]) {
                spec["nodeSelector"][requirement.key.as_str()] = value.as_str().into();
            }
        }
        if let Some(node) = &pod.node {
            spec["nodeName"] = self.prefixed(node.as_str()).into();
        }
        if self.profile == Profile::KubeScheduler && pod.gang().is_some() {
            // When the start barrier is deleted, kube-scheduler 1.34 tries again only the pods
            // whose own terms it matched, and not those that its terms kept out.
            spec["affinity"] = anti_affinity(json!({"matchLabels": {START_BARRIER: self.run}}));
        }
        if pod.gated {
            spec["schedulingGates"] = json!([{"name": RUN}]);
        }
        let metadata = json!({"labels": labels, "annotations": annotations});
        self.annotated(pod.gang(), json!({"metadata": metadata, "spec": spec}))
    }
}

/// An `affinity` that keeps a pod off all nodes of a test bed while any of these pods is on one.
pub(super) fn anti_affinity(pods: Value) -> Value {
    let term = json!({"topologyKey": RUN, "namespaceSelector": {}, "labelSelector": pods});
    json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
}
