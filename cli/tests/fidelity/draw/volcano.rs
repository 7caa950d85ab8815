//! Clusters for Volcano.

use serde_json::{Value, json};

use super::{Dice, object, priority_classes, template};

impl Dice {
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
}
