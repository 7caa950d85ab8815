//! Clusters for Kueue.
//!
//! They have no admission checks. A workload that is preempted while it waits for one never starts
//! its Job, so only Kueue's `Preempted` events would show such a loop.

use rand::seq::SliceRandom;
use serde_json::{Value, json};

use super::{Dice, Feature, PRIORITIES, object, priority_classes, template};

const KUEUE: &str = "kueue.x-k8s.io/v1beta2";

impl Dice {
    /// Two or three ClusterQueues in a cohort or a tree of two, and three or four Jobs.
    pub fn kueue(&mut self, features: &[Feature]) -> Vec<Value> {
        let (queues, memory, nested) = (self.pick(&[2, 2, 3]), self.one_in(4), self.one_in(5));
        let uses = |feature| features.contains(&feature);
        let flavors = if uses(Feature::Flavors) { &["east", "west"][..] } else { &["any"] };
        let namespaces =
            if uses(Feature::Usage) { &["default", "other"][..] } else { &["default"] };
        let mut objects = priority_classes();
        objects.extend(flavors.iter().map(|name| self.flavor(name, features)));
        if nested {
            objects.push(object(KUEUE, "Cohort", "inner", json!({"spec": {"parentName": "lab"}})));
        }
        let mut totals = vec![0; flavors.len()];
        for at in 0..queues {
            let quotas = flavors.iter().zip(&mut totals).map(|(name, total)| {
                let cpu = self.between(u32::from(at == 0), 4);
                *total += cpu;
                json!({"name": name, "resources": self.quotas(cpu, memory)})
            });
            let mut quotas: Vec<_> = quotas.collect();
            let covered = if memory { &["cpu", "memory"][..] } else { &["cpu"] };
            let mut spec = json!({
                "cohortName": if nested && at < queues - 1 { "inner" } else { "lab" },
                "namespaceSelector": {},
                "queueingStrategy": if self.one_in(6) { "StrictFIFO" } else { "BestEffortFIFO" },
                "fairSharing": {"weight": self.pick(&["1", "1", "1", "2", "0.5", "0"])},
                "preemption": self.preemption(),
            });
            if uses(Feature::Flavors) {
                quotas.shuffle(&mut self.0);
                spec["flavorFungibility"] = self.fungibility();
            }
            if uses(Feature::Usage) {
                spec["admissionScope"]["admissionMode"] = "UsageBasedAdmissionFairSharing".into();
            }
            spec["resourceGroups"] = json!([{"coveredResources": covered, "flavors": quotas}]);
            let name = format!("q{at}");
            objects.push(object(KUEUE, "ClusterQueue", &name, json!({"spec": spec})));
            for namespace in namespaces {
                let local =
                    json!({"metadata": {"namespace": namespace}, "spec": {"clusterQueue": name}});
                objects.push(object(KUEUE, "LocalQueue", &name, local));
            }
        }
        let total = totals.into_iter().max().unwrap_or(1);
        for at in 0..self.pick(&[3, 4, 4]) {
            let class = format!("p{}", self.between(0, PRIORITIES - 1));
            let queue = format!("q{}", self.between(0, queues - 1));
            let mut job = json!({
                "metadata": {"labels": {"kueue.x-k8s.io/queue-name": queue}},
                "spec": {"template": template(&class, &self.amounts(1, total, memory))},
            });
            if uses(Feature::Partial) && self.one_in(2) {
                let count = self.between(2, total + 1);
                let fewest = self.between(1, count - 1).to_string();
                job["metadata"]["annotations"]["kueue.x-k8s.io/job-min-parallelism"] =
                    fewest.into();
                job["spec"] = json!({"parallelism": count, "template": template(&class, &self.amounts(1, 1, memory))});
            }
            if uses(Feature::Flavors) {
                let pod = &mut job["spec"]["template"]["spec"];
                pod["nodeSelector"] = self.pick(&[
                    json!({}),
                    json!({}),
                    json!({"zone": "east"}),
                    json!({"zone": "west"}),
                ]);
                pod["tolerations"] =
                    if self.one_in(4) { json!([]) } else { json!([{"operator": "Exists"}]) };
            }
            if uses(Feature::Usage) {
                job["metadata"]["namespace"] = self.pick(namespaces).into();
            }
            objects.push(object("batch/v1", "Job", &format!("w{at}"), job));
        }
        objects
    }

    fn flavor(&mut self, name: &str, features: &[Feature]) -> Value {
        let mut spec = json!({});
        if features.contains(&Feature::Flavors) {
            spec["nodeLabels"]["zone"] = name.into();
            if self.one_in(3) {
                spec["nodeTaints"] = json!([{"key": "spot", "effect": "NoSchedule"}]);
            }
        }
        if features.contains(&Feature::Topology) {
            spec["topologyName"] = "hosts".into();
        }
        object(KUEUE, "ResourceFlavor", name, json!({"spec": spec}))
    }

    fn quotas(&mut self, cpu: u32, memory: bool) -> Vec<Value> {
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
        resources
    }

    /// Kueue takes a preference only if both policies go on to the next flavor.
    fn fungibility(&mut self) -> Value {
        let policies = ["MayStopSearch", "TryNextFlavor"];
        let (borrow, preempt) = (self.pick(&policies), self.pick(&policies));
        let prefers = [borrow, preempt] == [policies[1]; 2] && self.one_in(2);
        let preference = prefers.then_some("PreemptionOverBorrowing");
        json!({"whenCanBorrow": borrow, "whenCanPreempt": preempt, "preference": preference})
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
