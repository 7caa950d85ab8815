//! Clusters for Kueue.

use serde_json::{Value, json};

use super::{Dice, PRIORITIES, object, priority_classes, template};

const KUEUE: &str = "kueue.x-k8s.io/v1beta2";

impl Dice {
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
