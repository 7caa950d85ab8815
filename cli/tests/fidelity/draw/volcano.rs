//! Clusters for Volcano.

use quiesce_api::manifest::Manifests;
use quiesce_api::{Quantity, ResourceName};
use quiesce_conformance::Trace;
use serde_json::{Value, json};

use super::{Dice, object, priority_classes, template};

type Twist = fn(&mut Dice, &mut Vec<Value>);

impl Dice {
    /// A cluster that uses those further settings which the configuration's text mentions.
    pub fn volcano(&mut self, config: &str) -> Vec<Value> {
        let mut objects = self.plain_volcano();
        let twists: [(_, Twist); 9] = [
            ("capacity, enableHierarchy", Self::capacity_tree),
            ("drf, enableHierarchy", Self::drf_tree),
            ("nodegroup", Self::node_groups),
            ("name: sla", |dice, all| dice.annotate_jobs(all, "sla-waiting-time")),
            ("name: cdp", |dice, all| dice.annotate_jobs(all, "volcano.sh/cooldown-time")),
            ("PodEvicted", |dice, all| dice.policies(all)),
            ("name: pdb", Self::budget),
            ("name: resourcequota", Self::resource_quota),
            ("name: task-topology", |dice, all| dice.second_roles(all)),
        ];
        for (_, twist) in twists.into_iter().filter(|(words, _)| config.contains(words)) {
            twist(self, &mut objects);
        }
        objects
    }

    /// The rules take budgets, quotas and the order of roles as free choices, so a replay gets any.
    pub fn stage_volcano(&mut self, manifests: &Manifests, trace: &mut Trace) {
        let staging = trace.cluster.get_or_insert_default();
        for workload in &manifests.workloads {
            if workload.roles.iter().any(|role| role.has_budget) {
                staging.disruptions_allowed = Some(self.between(0, 2));
            }
            if workload.has_resource_quota {
                let cpu = Quantity(1000 * u128::from(self.between(3, 12)));
                staging.resource_quota = Some([(ResourceName::CPU, cpu)].into_iter().collect());
            }
            if workload.roles.len() > 1 {
                let (key, roles) = ("volcano.sh/task-topology-affinity", ["v", "w", "v,w"]);
                let notes = staging.gang_annotations.entry(workload.name.clone()).or_default();
                notes.insert(key.into(), self.pick(&roles).into());
            }
        }
    }

    /// Up to three nodes, two queues, and two or three jobs of up to three pods.
    fn plain_volcano(&mut self) -> Vec<Value> {
        let (count, size, memory) =
            (self.pick(&[1, 1, 2, 3]), self.pick(&[4, 6, 10]), self.one_in(4));
        let mut objects = priority_classes();
        let room = json!({"status": {"allocatable": {"cpu": size, "memory": format!("{size}Gi")}}});
        objects.extend((0..count).map(|at| object("v1", "Node", &format!("n{at}"), room.clone())));
        for name in ["a", "b"] {
            let deserved = self.amounts(1, count * size, memory);
            let mut spec = json!({"weight": self.pick(&[1, 1, 2, 3]), "deserved": deserved});
            spec["reclaimable"] = (!self.one_in(8)).into();
            spec["priority"] = u32::from(self.one_in(6)).into();
            let cpu = deserved["cpu"].as_u64().unwrap_or(1) as u32;
            if self.one_in(6) {
                spec["capability"] = json!({"cpu": self.between(cpu, count * size)});
            }
            if self.one_in(6) {
                spec["guarantee"] =
                    json!({"resource": {"cpu": self.between(1, cpu.min(size / 2))}});
            }
            objects.push(queue(name, spec));
        }
        let jobs = self.pick(&[2, 2, 3]);
        for at in 0..jobs {
            let replicas = self.between(1, if jobs == 2 { 3 } else { 2 });
            let class = format!("p{}", self.pick(&[0, 0, 1]));
            let template = template(&class, &self.amounts(1, size, memory));
            let spec = json!({
                "queue": if (at == 0) != self.one_in(5) { "a" } else { "b" },
                "priorityClassName": class,
                "minAvailable": self.pick(&[1, 1, replicas]),
                "tasks": [{"name": "w", "replicas": replicas, "minAvailable": 0, "template": template}],
            });
            objects.push(object(
                "batch.volcano.sh/v1alpha1",
                "Job",
                &format!("j{at}"),
                json!({"spec": spec}),
            ));
        }
        objects
    }

    /// A third queue, which may take over the third job.
    fn third_queue(&mut self, objects: &mut Vec<Value>) {
        let deserved = self.amounts(1, processors(objects), false);
        objects.push(queue("c", json!({"deserved": deserved})));
        for job in all(objects, "Job").skip(2).filter(|_| !self.one_in(4)) {
            job["spec"]["queue"] = "c".into();
        }
    }

    /// Two parents, each with some of the three queues, and at times a limit on `root`.
    fn capacity_tree(&mut self, objects: &mut Vec<Value>) {
        self.third_queue(objects);
        for leaf in all(objects, "Queue") {
            leaf["spec"]["parent"] = self.pick(&["x", "x", "y", "y", "root"]).into();
        }
        let total = processors(objects);
        for name in ["x", "y"] {
            let deserved = self.between(1, total);
            let mut spec = json!({"deserved": {"cpu": deserved}});
            if self.one_in(3) {
                spec["capability"] = json!({"cpu": self.between(deserved, total)});
            }
            objects.push(queue(name, spec));
        }
        if self.one_in(4) {
            let limit = json!({"cpu": self.between(total / 2, total), "memory": "1Ti"});
            objects.push(queue("root", json!({"capability": limit})));
        }
    }

    fn drf_tree(&mut self, objects: &mut Vec<Value>) {
        self.third_queue(objects);
        let branches = [("x", self.between(1, 3)), ("y", self.between(1, 3))];
        for queue in all(objects, "Queue") {
            let ((branch, weight), own) = (self.pick(&branches), self.between(1, 3));
            let name = queue["metadata"]["name"].as_str().unwrap_or_default();
            queue["metadata"]["annotations"] = json!({
                "volcano.sh/hierarchy": format!("root/{branch}/{name}"),
                "volcano.sh/hierarchy-weights": format!("1/{weight}/{own}"),
            });
        }
    }

    /// Two groups of nodes. A queue has an affinity of its own, or that of its parent or of `root`.
    fn node_groups(&mut self, objects: &mut Vec<Value>) {
        for node in all(objects, "Node") {
            let group = self.pick(&["east", "east", "west"]);
            node["metadata"]["labels"] = json!({"volcano.sh/nodegroup-name": group});
        }
        for leaf in all(objects, "Queue") {
            leaf["spec"]["parent"] = "x".into();
        }
        objects.extend(["x", "root"].map(|name| queue(name, json!({}))));
        for queue in all(objects, "Queue") {
            let groups =
                self.pick(&[&["east", "west"][..], &["east", "west"], &["east"], &["west"]]);
            let kind = self.pick(&["required", "preferred"]);
            let affinity = json!({format!("{kind}DuringSchedulingIgnoredDuringExecution"): groups});
            if queue["metadata"]["name"] == "root" || self.one_in(2) {
                queue["spec"]["affinity"]["nodeGroupAffinity"] = affinity;
            }
            if self.one_in(8) {
                queue["spec"]["affinity"]["nodeGroupAntiAffinity"] =
                    json!({"requiredDuringSchedulingIgnoredDuringExecution": ["west"]});
            }
        }
    }

    /// Gives most jobs, and their pods, a time.
    fn annotate_jobs(&mut self, objects: &mut [Value], key: &str) {
        for job in all(objects, "Job").filter(|_| !self.one_in(3)) {
            job["metadata"]["annotations"][key] = "1s".into();
            job["spec"]["tasks"][0]["template"]["metadata"]["annotations"][key] = "1s".into();
        }
    }

    fn budget(&mut self, objects: &mut Vec<Value>) {
        let labels = json!({"guarded": "true"});
        for job in all(objects, "Job") {
            job["spec"]["tasks"][0]["template"]["metadata"]["labels"] = labels.clone();
        }
        let spec = json!({"spec": {"maxUnavailable": 1, "selector": {"matchLabels": labels}}});
        let budget = object("policy/v1", "PodDisruptionBudget", "all", spec);
        objects.extend((!self.one_in(3)).then_some(budget));
    }

    fn resource_quota(&mut self, objects: &mut Vec<Value>) {
        let quota = object("v1", "ResourceQuota", "all", json!({"spec": {"hard": {"cpu": 100}}}));
        objects.extend(self.one_in(2).then_some(quota));
    }

    /// Of a job with several pods, one gets a role and a size of its own.
    fn second_roles(&mut self, objects: &mut [Value]) {
        for job in all(objects, "Job") {
            let Some(tasks) = job["spec"]["tasks"].as_array_mut() else { continue };
            let Some(replicas) = tasks[0]["replicas"].as_u64().filter(|it| *it > 1) else {
                continue;
            };
            let mut second = tasks[0].clone();
            (tasks[0]["replicas"], second["replicas"]) = ((replicas - 1).into(), 1.into());
            second["name"] = "v".into();
            second["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] =
                self.between(1, 4).into();
            tasks.push(second);
        }
    }

    fn policies(&mut self, objects: &mut [Value]) {
        for job in all(objects, "Job") {
            if self.one_in(5) {
                continue;
            }
            let action = self.pick(&["RestartJob", "RestartJob", "RestartTask", "AbortJob"]);
            job["spec"]["policies"] = json!([{"event": "PodEvicted", "action": action}]);
            job["spec"]["maxRetry"] = self.pick(&[2, 1000, 1000]).into();
        }
    }
}

fn all<'a>(objects: &'a mut [Value], kind: &'a str) -> impl Iterator<Item = &'a mut Value> {
    objects.iter_mut().filter(move |object| object["kind"] == kind)
}

fn processors(objects: &mut [Value]) -> u32 {
    let sizes =
        all(objects, "Node").filter_map(|node| node["status"]["allocatable"]["cpu"].as_u64());
    sizes.sum::<u64>() as u32
}

fn queue(name: &str, spec: Value) -> Value {
    object("scheduling.volcano.sh/v1beta1", "Queue", name, json!({"spec": spec}))
}
