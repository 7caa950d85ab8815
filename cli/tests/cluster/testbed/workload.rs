//! Manifests, as the users of Volcano write them.

use serde_json::{Value, json};

use super::kubelet::{EXIT_CODE, EXIT_MS, RUN_MS};
use super::object::Kind;

/// The name under which Quiesce runs.
pub const SCHEDULER: &str = "volcano";
pub const MIN_MEMBER: &str = "scheduling.volcano.sh/group-min-member";
pub const QUEUE_NAME: &str = "scheduling.volcano.sh/queue-name";
pub const GPU: &str = "nvidia.com/gpu";

/// The PriorityClasses that every test bed has.
pub const PRIORITIES: [(&str, i32); 3] = [("low", 0), ("middle", 10), ("high", 20)];

/// Equal pods with the label `app: NAME`. They ask for one CPU unless told otherwise.
#[derive(Clone)]
pub struct Workload {
    name: String,
    replicas: usize,
    min: Option<usize>,
    queue: Option<String>,
    template: Value,
}

impl Workload {
    pub fn new(name: &str, replicas: usize) -> Self {
        let container =
            json!({"name": "main", "image": "none", "resources": {"requests": {"cpu": "1"}}});
        let template = json!({
            "metadata": {"labels": {"app": name}},
            "spec": {
                "schedulerName": SCHEDULER,
                "terminationGracePeriodSeconds": 600,
                "containers": [container],
            },
        });
        Self { name: name.to_owned(), replicas, min: None, queue: None, template }
    }

    /// A gang whose minimum is all of its pods.
    pub fn gang(name: &str, replicas: usize) -> Self {
        Self::new(name, replicas).min(replicas)
    }

    /// States a minimum on the pods' owner, where Volcano reads it.
    pub fn min(mut self, min: usize) -> Self {
        self.min = Some(min);
        self
    }

    pub fn queue(mut self, queue: &str) -> Self {
        self.queue = Some(queue.to_owned());
        self
    }

    pub fn cpu(self, amount: &str) -> Self {
        self.resources(json!({"requests": {"cpu": amount}}))
    }

    pub fn gpus(self, count: usize) -> Self {
        let gpus = json!({GPU: count.to_string()});
        self.resources(json!({"requests": gpus, "limits": gpus}))
    }

    fn resources(mut self, resources: Value) -> Self {
        self.template["spec"]["containers"][0]["resources"] = resources;
        self
    }

    /// One of [`PRIORITIES`].
    pub fn priority(self, class: &str) -> Self {
        self.spec("priorityClassName", class)
    }

    /// Sets a field of the pods' spec.
    pub fn spec(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.template["spec"][field] = value.into();
        self
    }

    pub fn annotation(mut self, key: &str, value: impl ToString) -> Self {
        self.template["metadata"]["annotations"][key] = value.to_string().into();
        self
    }

    pub fn succeeds_after_ms(self, ms: u64) -> Self {
        self.annotation(RUN_MS, ms)
    }

    pub fn exits_after_ms(self, ms: u64) -> Self {
        self.annotation(EXIT_MS, ms)
    }

    /// A deleted pod stays until the test [ends](super::TestCluster::end) it.
    pub fn never_exits(self) -> Self {
        self.exits_after_ms(u64::MAX)
    }

    /// A deleted pod exits 0, and so is `Succeeded` while it terminates.
    pub fn exits_cleanly(self) -> Self {
        self.annotation(EXIT_CODE, 0)
    }

    /// One pod without an owner, which has the workload's name.
    pub fn pod(&self) -> Value {
        let mut template = self.template_in_queue();
        let mut pod = Kind::POD.manifest(&self.name, template["spec"].take());
        pod["metadata"] = template["metadata"].take();
        pod["metadata"]["name"] = self.name.as_str().into();
        pod
    }

    pub fn deployment(&self) -> Value {
        self.owner(Kind::DEPLOYMENT, self.replicated())
    }

    /// One that is no gang creates its pods one at a time, which is the default.
    pub fn stateful_set(&self) -> Value {
        let mut spec = self.replicated();
        spec["podManagementPolicy"] = self.min.map_or("OrderedReady", |_| "Parallel").into();
        self.owner(Kind::STATEFUL_SET, spec)
    }

    /// An Indexed Job that runs all its pods at once.
    pub fn job(&self) -> Value {
        let spec = json!({
            "completionMode": "Indexed",
            "completions": self.replicas,
            "parallelism": self.replicas,
            "backoffLimit": 1000,
            "template": self.clone().spec("restartPolicy", "Never").template_in_queue(),
        });
        self.owner(Kind::JOB, spec)
    }

    /// A Job with the one task `worker`, and the defaults that Volcano's webhook would fill in.
    pub fn volcano_job(&self) -> Value {
        let mut spec = json!({
            "schedulerName": SCHEDULER,
            "queue": self.queue.as_deref().unwrap_or("default"),
            "minAvailable": self.min.unwrap_or(self.replicas),
            "maxRetry": 3,
            "tasks": [self.task("worker")],
        });
        if let Some(class) = self.template["spec"].get("priorityClassName") {
            spec["priorityClassName"] = class.clone();
        }
        Kind::VOLCANO_JOB.manifest(&self.name, spec)
    }

    /// A task of a Volcano Job.
    pub fn task(&self, name: &str) -> Value {
        let template = self.clone().spec("restartPolicy", "Never").template;
        let replicas = self.replicas;
        json!({"name": name, "replicas": replicas, "minAvailable": replicas, "template": template})
    }

    fn template_in_queue(&self) -> Value {
        match &self.queue {
            Some(queue) => self.clone().annotation(QUEUE_NAME, queue).template,
            None => self.template.clone(),
        }
    }

    fn replicated(&self) -> Value {
        json!({
            "replicas": self.replicas,
            "selector": {"matchLabels": {"app": self.name}},
            "template": self.template_in_queue(),
        })
    }

    fn owner(&self, kind: Kind, spec: Value) -> Value {
        let mut owner = kind.manifest(&self.name, spec);
        if let Some(min) = self.min {
            owner["metadata"]["annotations"][MIN_MEMBER] = min.to_string().into();
        }
        owner
    }
}

/// A node that is ready.
pub fn node(name: &str, cpus: usize) -> Value {
    let room = json!({"cpu": cpus.to_string(), "memory": "64Gi", "pods": "110"});
    let ready = json!([{"type": "Ready", "status": "True"}]);
    let mut node = Kind::NODE.manifest(name, json!({}));
    node["status"] = json!({"capacity": room, "allocatable": room, "conditions": ready});
    node
}

/// A Volcano Queue, of weight 1.
pub fn queue(name: &str, mut spec: Value) -> Value {
    spec["weight"] = 1.into();
    Kind::QUEUE.manifest(name, spec)
}

/// A disruption budget for the pods with these labels.
pub fn budget(name: &str, labels: Value, max_unavailable: usize) -> Value {
    let spec = json!({"selector": {"matchLabels": labels}, "maxUnavailable": max_unavailable});
    Kind::BUDGET.manifest(name, spec)
}
