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

use super::Error;
use super::api::{Address, Kind};
use super::labels::{EXIT_MS, HOSTNAME, NAME, PROBE_NAME, RUN, RUN_PREFIX, START_BARRIER};
use super::profile::{Definition, Template, as_object, variables};

/// The name of a profile's topology object.
const TOPOLOGY: &str = "any";

/// An object and where it goes, unless the profile has no such object.
type Written = Result<Option<(Address, Value)>, Error>;

/// One test bed's names and objects. Every name that is not inside one of its namespaces starts
/// with the run's own prefix, so nothing that exists is ever touched, and names keep their order.
#[derive(Clone, Debug)]
pub(super) struct Objects {
    pub profile: Arc<Definition>,
    pub run: String,
    pub queue_specs: Arc<BTreeMap<QueueName, Map<String, Value>>>,
    pub queue_annotations: Arc<BTreeMap<QueueName, BTreeMap<String, String>>>,
    /// The tasks of a test bed hold copies from before the trace is known, so they share this.
    pub gang_annotations: Arc<OnceLock<BTreeMap<GangId, BTreeMap<String, String>>>>,
}

impl Objects {
    pub fn new(profile: Definition) -> Self {
        let run = format!("{RUN_PREFIX}{:08x}", RandomState::new().hash_one(0) as u32);
        let (queue_specs, queue_annotations, gang_annotations) = Default::default();
        Self { profile: Arc::new(profile), run, queue_specs, queue_annotations, gang_annotations }
    }

    /// A queue's object with the fields that the trace gives in the scheduler's own terms.
    pub fn with_spec(&self, queue: &QueueName, mut body: Value) -> Value {
        for (field, value) in self.queue_specs.get(queue).into_iter().flatten() {
            let parent = value.as_str().filter(|_| field == "parent");
            body["spec"][field] =
                parent.map_or_else(|| value.clone(), |it| self.prefixed(it).into());
        }
        annotate(body, self.queue_annotations.get(queue))
    }

    fn annotated(&self, gang: Option<&GangId>, body: Value) -> Value {
        annotate(body, gang.and_then(|gang| self.gang_annotations.get()?.get(gang)))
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

    /// Where a gang's object of some kind goes.
    pub fn gang_address(&self, kind: &Kind, name: &GangId) -> Address {
        kind.named(Some(self.prefixed(name.namespace())), name.name().to_owned())
    }

    pub fn group_address(&self, name: &GangId) -> Option<Address> {
        Some(self.gang_address(&self.profile.group.as_ref()?.kind, name))
    }

    pub fn queue_address(&self, name: &QueueName) -> Option<Address> {
        Some(self.global(self.profile.queue.as_ref()?.kind.clone(), name.as_str()))
    }

    fn fill(&self, name: &str, template: &Template, mut given: Value) -> Result<Value, Error> {
        given["run"] = json!(variables::Run {
            name: self.run.clone(),
            topology: self.prefixed(TOPOLOGY),
            barrier_affinity: anti_affinity(json!({"matchLabels": {START_BARRIER: self.run}})),
        });
        let filled = template.fill(&given).and_then(as_object);
        filled.map_err(|fault| Error::Template(fault.within(name)))
    }

    pub fn node(&self, node: &Node) -> Result<Value, Error> {
        let mut room = node.allocatable.clone();
        if room.named(&ResourceName::PODS).is_none() {
            room.set(&ResourceName::PODS, Quantity(110));
        }
        let name = self.prefixed(node.name.as_str());
        let mut labels = json!(node.labels);
        labels[RUN] = self.run.as_str().into();
        if self.profile.is_kueue {
            labels[HOSTNAME] = name.as_str().into();
        }
        let ready = json!({"type": "Ready", "status": "True"});
        let mut body = json!({
            "metadata": {"labels": labels},
            "spec": {
                "unschedulable": node.cordoned,
                "taints": [{"key": RUN, "value": self.run, "effect": "NoSchedule"}],
            },
            "status": {"allocatable": room, "capacity": room, "conditions": [ready]},
        });
        if let Some(template) = &self.profile.node {
            let node = variables::Node { name, probe: node.name.as_str() == PROBE_NAME };
            add_missing(&mut body, self.fill("node", template, json!({"node": node}))?);
        }
        Ok(body)
    }

    pub fn queue(&self, queue: &Queue) -> Written {
        let Some(template) = &self.profile.queue else { return Ok(None) };
        let namespaces = queue.namespaces.as_ref();
        let given = variables::Queue {
            name: self.prefixed(queue.name.as_str()),
            parent: queue.parent.as_ref().map(|parent| self.prefixed(parent.as_str())),
            weight: queue.weight,
            reserved: named(&queue.reserved),
            guaranteed: named(&queue.guaranteed),
            limit: named(&queue.limit),
            reclaimable: queue.reclaimable,
            closed: queue.closed,
            namespaces: namespaces.map(|all| all.iter().map(|it| self.prefixed(it)).collect()),
            probe: queue.name.as_str().starts_with(PROBE_NAME),
        };
        let body = self.fill("queue", &template.body, json!({"queue": given}))?;
        Ok(self.queue_address(&queue.name).zip(Some(self.with_spec(&queue.name, body))))
    }

    pub fn topology(&self, levels: Vec<String>) -> Written {
        let Some(template) = &self.profile.topology else { return Ok(None) };
        let given = json!({"topology": variables::Topology { levels }});
        let body = self.fill("topology", &template.body, given)?;
        Ok(Some((self.global(template.kind.clone(), TOPOLOGY), body)))
    }

    pub fn priority_class(&self, priority: i32, never_evicts: bool) -> (Address, Value) {
        let (policy, mark) =
            if never_evicts { ("Never", "n") } else { ("PreemptLowerPriority", "p") };
        let address = self.global(Kind::PRIORITY_CLASS, &format!("{mark}{priority}"));
        (address, json!({"value": priority, "preemptionPolicy": policy}))
    }

    /// The gang that a group or any of its members stands for. Another scheduler's pod has none.
    fn gang(&self, group: Option<&Group>, member: &Pod) -> Option<variables::Gang> {
        let (kind, name, queue, min) = match (group, &member.membership) {
            (Some(group), _) => ("group", &group.name, &group.queue, group.min),
            (None, Membership::Group { gang }) => ("group", gang, &QueueName::DEFAULT, 1),
            (None, Membership::Labelled { gang, queue, min }) => ("labelled", gang, queue, *min),
            (None, Membership::Solo { gang, queue }) => ("solo", gang, queue, 1),
            (None, Membership::Foreign) => return None,
        };
        let priority = group.map_or(Some(member.priority), |group| group.priority);
        let never_evicts = group.is_none() && member.never_evicts;
        Some(variables::Gang {
            name: name.name().to_owned(),
            namespace: self.prefixed(name.namespace()),
            kind,
            queue: self.prefixed(queue.as_str()),
            min,
            role_min: group.filter(|it| !it.role_min.is_empty()).map(|it| json!(it.role_min)),
            min_resources: group.and_then(|group| named(&group.min_resources)),
            priority: priority.unwrap_or(member.priority),
            priority_class: priority.map(|it| self.priority_class(it, never_evicts).0.name),
            protected: member.protected,
            required_topology: member.topology.required.clone().map(Into::into),
            preferred_topology: member.topology.preferred.clone().map(Into::into),
        })
    }

    pub fn group(&self, group: &Group, members: &[Pod]) -> Written {
        let Some(template) = &self.profile.group else { return Ok(None) };
        let gang = self.gang(Some(group), members.first().unwrap_or(&Pod::default()));
        let body = self.fill("group", &template.body, json!({"gang": gang}))?;
        Ok(self.group_address(&group.name).zip(Some(self.annotated(Some(&group.name), body))))
    }

    /// Whether the scheduler has admitted a group with this `status`.
    pub fn is_admitted(&self, status: &Value) -> Result<bool, Error> {
        let Some(template) = &self.profile.admitted else { return Ok(true) };
        let answer = template.fill(&json!({"status": status}));
        let answer = answer.map_err(|fault| Error::Template(fault.within("admitted")))?;
        Ok(minijinja::Value::from_serialize(answer).is_true())
    }

    pub fn pod(&self, pod: &Pod, group: Option<&Group>, exit: Duration) -> Result<Value, Error> {
        let mut labels = json!(pod.labels);
        labels[RUN] = self.run.as_str().into();
        if let Some(index) = pod.index {
            labels["batch.kubernetes.io/job-completion-index"] = index.to_string().into();
        }
        let annotations = json!({NAME: pod.name, EXIT_MS: exit.as_millis().to_string()});
        let metadata = json!({"labels": labels, "annotations": annotations});
        let mut body = json!({"metadata": metadata, "spec": self.pod_spec(pod)});
        if let Some((template, gang)) = self.profile.pod.as_ref().zip(self.gang(group, pod)) {
            let role = Some(pod.role.to_string()).filter(|role| !role.is_empty());
            let own = variables::Pod { name: pod.name.name().to_owned(), role, index: pod.index };
            add_missing(&mut body, self.fill("pod", template, json!({"gang": gang, "pod": own}))?);
        }
        Ok(self.annotated(pod.gang(), body))
    }

    /// What a pod's `spec` has under any profile.
    pub fn pod_spec(&self, pod: &Pod) -> Value {
        let asked = pod.requests.positive().filter(|(name, _)| **name != ResourceName::PODS);
        let asked: Resources = asked.map(|(name, amount)| (name.clone(), amount)).collect();
        let resources = json!({"requests": asked, "limits": asked});
        let mut spec = json!({
            "schedulerName": pod.gang().map_or("nobody", |_| &self.profile.scheduler_name),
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
        if pod.gated {
            spec["schedulingGates"] = json!([{"name": RUN}]);
        }
        spec
    }
}

fn named(resources: &Resources) -> Option<Resources> {
    (!resources.is_empty()).then(|| resources.clone())
}

fn annotate(mut body: Value, annotations: Option<&BTreeMap<String, String>>) -> Value {
    for (key, value) in annotations.into_iter().flatten() {
        body["metadata"]["annotations"][key] = value.as_str().into();
    }
    body
}

/// Adds the fields that `body` lacks, at any depth. What keeps a run to itself thus always stays.
fn add_missing(body: &mut Value, further: Value) {
    let (Some(body), Value::Object(further)) = (body.as_object_mut(), further) else { return };
    for (key, value) in further {
        match body.get_mut(&key) {
            Some(own) => add_missing(own, value),
            None => drop(body.insert(key, value)),
        }
    }
}

/// Makes `body` a merge patch that also removes what only `before` has.
pub(super) fn add_removals(body: &mut Value, before: &Value) {
    let (Some(body), Some(before)) = (body.as_object_mut(), before.as_object()) else { return };
    for (key, value) in before {
        add_removals(body.entry(key).or_insert(Value::Null), value);
    }
}

/// An `affinity` that keeps a pod off all nodes of a test bed while any of these pods is on one.
pub(super) fn anti_affinity(pods: Value) -> Value {
    let term = json!({"topologyKey": RUN, "namespaceSelector": {}, "labelSelector": pods});
    json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
}

#[cfg(test)]
mod tests;
