//! Random small clusters, as manifests.

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

const KUEUE: &str = "kueue.x-k8s.io/v1beta2";
const PRIORITIES: u32 = 3;

pub struct Dice(pub ChaCha8Rng);

fn object(api: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    (rest["apiVersion"], rest["kind"]) = (api.into(), kind.into());
    rest["metadata"]["name"] = name.into();
    rest
}

fn priority_classes() -> Vec<Value> {
    let class = |value: u32| {
        object(
            "scheduling.k8s.io/v1",
            "PriorityClass",
            &format!("p{value}"),
            json!({"value": value}),
        )
    };
    (0..PRIORITIES).map(class).collect()
}

fn template(class: &str, requests: &Value) -> Value {
    let containers = json!([{"name": "main", "resources": {"requests": requests}}]);
    json!({"spec": {"priorityClassName": class, "containers": containers}})
}

impl Dice {
    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options.choose(&mut self.0).expect("there are options").clone()
    }

    fn between(&mut self, low: u32, high: u32) -> u32 {
        self.0.random_range(low..=high)
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.0.random_ratio(1, count)
    }

    /// Amounts of processor time and, if it plays a part, of memory.
    fn amounts(&mut self, low: u32, high: u32, memory: bool) -> Value {
        let mut amounts = json!({"cpu": self.between(low, high)});
        if memory {
            amounts["memory"] = format!("{}Gi", self.between(low, high)).into();
        }
        amounts
    }

    /// Up to three nodes, two queues, and two or three jobs of up to three pods.
    pub fn volcano(&mut self) -> Vec<Value> {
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
            objects.push(object(
                "scheduling.volcano.sh/v1beta1",
                "Queue",
                name,
                json!({"spec": spec}),
            ));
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

    /// Two or three ClusterQueues in a cohort or a tree of two, and three or four Jobs.
    pub fn kueue(&mut self) -> Vec<Value> {
        let (queues, memory, nested) = (self.pick(&[2, 2, 3]), self.one_in(4), self.one_in(5));
        let mut objects = priority_classes();
        objects.push(object(KUEUE, "ResourceFlavor", "any", json!({})));
        if nested {
            objects.push(object(KUEUE, "Cohort", "inner", json!({"spec": {"parentName": "lab"}})));
        }
        let mut total = 0;
        for at in 0..queues {
            let (name, cpu) = (format!("q{at}"), self.between(u32::from(at == 0), 4));
            total += cpu;
            let mut resources = vec![json!({"name": "cpu", "nominalQuota": cpu})];
            if self.one_in(8) {
                resources[0]["borrowingLimit"] = self.between(1, 3).into();
            }
            if self.one_in(8) {
                resources[0]["lendingLimit"] = self.between(0, cpu).into();
            }
            if memory {
                let quota = format!("{}Gi", self.between(0, 4));
                resources.push(json!({"name": "memory", "nominalQuota": quota}));
            }
            let covered: Vec<_> = resources.iter().map(|quota| &quota["name"]).collect();
            let flavors = json!([{"name": "any", "resources": resources}]);
            let spec = json!({
                "cohortName": if nested && at < queues - 1 { "inner" } else { "lab" },
                "namespaceSelector": {},
                "queueingStrategy": if self.one_in(6) { "StrictFIFO" } else { "BestEffortFIFO" },
                "fairSharing": {"weight": self.pick(&["1", "1", "1", "2", "0.5", "0"])},
                "preemption": self.preemption(),
                "resourceGroups": [{"coveredResources": covered, "flavors": flavors}],
            });
            objects.push(object(KUEUE, "ClusterQueue", &name, json!({"spec": spec})));
            objects.push(object(
                KUEUE,
                "LocalQueue",
                &name,
                json!({"spec": {"clusterQueue": name}}),
            ));
        }
        for at in 0..self.pick(&[3, 4, 4]) {
            let class = format!("p{}", self.between(0, PRIORITIES - 1));
            let queue = format!("q{}", self.between(0, queues - 1));
            let job = json!({
                "metadata": {"labels": {"kueue.x-k8s.io/queue-name": queue}},
                "spec": {"template": template(&class, &self.amounts(1, total, memory))},
            });
            objects.push(object("batch/v1", "Job", &format!("w{at}"), job));
        }
        objects
    }

    fn preemption(&mut self) -> Value {
        let reclaim = self.pick(&["Any", "Any", "Any", "LowerPriority", "Never"]);
        let borrow = match self.between(0, 5) {
            _ if reclaim == "Never" => json!({"policy": "Never"}),
            0 | 1 => json!({"policy": "Never"}),
            2 => json!({"policy": "LowerPriority", "maxPriorityThreshold": 0}),
            _ => json!({"policy": "LowerPriority"}),
        };
        let within =
            self.pick(&["LowerPriority", "LowerPriority", "LowerOrNewerEqualPriority", "Never"]);
        json!({"withinClusterQueue": within, "reclaimWithinCohort": reclaim, "borrowWithinCohort": borrow})
    }
}
