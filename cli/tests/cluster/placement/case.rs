//! Seeded cases for the differential test.
//!
//! A case has three nodes, some pods on them and one probe. Only its first node can seat the
//! probe, so each verdict is about one pod and one node. Cases share one cluster, and cannot see
//! each other because each has topology labels of its own.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

/// The probes are in the first. The second has the label `team: blue`.
pub const NAMESPACES: [&str; 2] = ["placement", "placement-blue"];
pub const RUNTIME_CLASS: &str = "placement";
const SEAT: &str = "example.com/seat";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

const FAMILIES: [fn(&mut Case); 12] = [
    Case::requests,
    Case::requests,
    Case::taints,
    Case::node_affinity,
    Case::ports,
    Case::pod_affinity,
    Case::anti_affinity,
    Case::spread,
    Case::spread,
    Case::bound_volumes,
    Case::unbound_volumes,
    Case::attach_limits,
];

#[derive(Debug)]
pub struct Case {
    random: ChaCha8Rng,
    pub name: String,
    pub nodes: Vec<Value>,
    pub residents: Vec<Value>,
    pub storage: Vec<Value>,
    pub probe: Value,
}

pub fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}

impl Case {
    pub fn new(seed: usize) -> Self {
        let mut case = Self {
            random: ChaCha8Rng::seed_from_u64(seed as u64),
            name: format!("case-{seed}"),
            nodes: Vec::new(),
            residents: Vec::new(),
            storage: Vec::new(),
            probe: Value::Null,
        };
        for index in 0..3 {
            case.add_node(index);
        }
        case.probe = case.pod(&case.name.clone(), NAMESPACES[0]);
        case.probe["spec"]["nodeSelector"] = json!({"case": case.name});
        case.probe["spec"]["containers"][0]["resources"]["limits"] = json!({SEAT: 1});
        FAMILIES[seed % FAMILIES.len()](&mut case);
        if case.chance(0.2) {
            case.pick(&[Self::taints, Self::node_affinity])(&mut case);
        }
        case
    }

    /// Its objects, in the order in which they are created.
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.nodes.iter().chain(&self.residents).chain([&self.probe]).chain(&self.storage)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).unwrap().clone()
    }

    pub fn chance(&mut self, chance: f64) -> bool {
        self.random.random_bool(chance)
    }

    pub fn node_name(&self, index: usize) -> String {
        format!("{}-{index}", self.name)
    }

    pub fn zone_key(&self) -> String {
        format!("zone-{}", self.name)
    }

    fn topology_key(&mut self) -> String {
        self.pick(&[self.zone_key(), format!("host-{}", self.name)])
    }

    fn add_node(&mut self, index: usize) {
        let mut labels =
            json!({"case": self.name, format!("host-{}", self.name): index.to_string()});
        if self.chance(0.9) {
            labels[self.zone_key()] = self.pick(&["a", "b"]).into();
        }
        if self.chance(0.8) {
            labels["generation"] = self.pick(&["1", "2", "3", "new"]).into();
        }
        let seats = u8::from(index == 0);
        self.nodes.push(json!({
            "apiVersion": "v1", "kind": "Node",
            "metadata": {"name": self.node_name(index), "labels": labels},
            "status": {"allocatable": {"cpu": 64, "memory": "64Gi", "pods": 110, SEAT: seats}},
        }));
    }

    fn pod(&mut self, name: &str, namespace: &str) -> Value {
        let labels = json!({"app": self.pick(&["x", "x", "y"]), "run": self.pick(&["1", "2"])});
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "namespace": namespace, "labels": labels},
            "spec": {"containers": [{"name": "main", "image": "none"}]},
        })
    }

    /// Adds another scheduler's pod to a node. Some are leaving, and some have ended.
    pub fn resident(&mut self, node: usize, namespace: &str) -> &mut Value {
        let mut pod = self.pod(&format!("{}-r{}", self.name, self.residents.len()), namespace);
        pod["spec"]["nodeName"] = self.node_name(node).into();
        pod["spec"]["schedulerName"] = "other".into();
        if self.chance(0.15) {
            pod["metadata"]["deletionGracePeriodSeconds"] = 3600.into();
        } else if self.chance(0.1) {
            pod["status"]["phase"] = self.pick(&["Succeeded", "Failed"]).into();
        }
        self.residents.push(pod);
        self.residents.last_mut().unwrap()
    }

    fn scattered_resident(&mut self) -> &mut Value {
        let namespace = self.pick(&[0, 0, 0, 1]);
        let node = self.pick(&[0, 0, 1, 2]);
        self.resident(node, NAMESPACES[namespace])
    }

    fn container(&mut self, name: String) -> Value {
        let cpu = self.pick(&["100m", "0.2", "3e-1", "400m", "0"]);
        let memory = self.pick(&["0", "1Gi", "0.5Gi", "1G", "1073741824100m"]);
        let side = self.pick(&["requests", "requests", "limits"]);
        json!({"name": name, "image": "none", "resources": {side: {"cpu": cpu, "memory": memory}}})
    }

    fn add_containers(&mut self, spec: &mut Value) {
        push(&mut spec["containers"], self.container("extra".into()));
        for index in 0..self.pick(&[0, 1, 2, 3]) {
            let mut init = self.container(format!("init-{index}"));
            if self.chance(0.4) {
                init["restartPolicy"] = "Always".into();
            }
            push(&mut spec["initContainers"], init);
        }
        if self.chance(0.3) {
            spec["runtimeClassName"] = RUNTIME_CLASS.into();
        }
        if self.chance(0.15) {
            spec["resources"] = json!({"requests": {"cpu": "1600m"}});
        }
    }

    fn requests(&mut self) {
        let room = match self.pick(&["cpu", "cpu", "cpu", "memory", "pods"]) {
            "cpu" => ("cpu", format!("{}00m", self.random.random_range(5..=16))),
            "memory" => ("memory", self.pick(&["2Gi", "3Gi", "3G"]).into()),
            pods => (pods, self.pick(&["1", "2"]).into()),
        };
        self.nodes[0]["status"]["allocatable"][room.0] = room.1.into();
        let mut spec = self.probe["spec"].take();
        self.add_containers(&mut spec);
        self.probe["spec"] = spec;

        let mut pod = self.resident(0, NAMESPACES[0]).take();
        self.add_containers(&mut pod["spec"]);
        if self.chance(0.4) {
            let [actual, allocated] = [(); 2].map(|()| self.pick(&["100m", "600m"]));
            pod["status"]["containerStatuses"] = json!([{
                "name": "extra", "image": "none", "imageID": "", "ready": true, "restartCount": 0,
                "resources": {"requests": {"cpu": actual}}, "allocatedResources": {"cpu": allocated},
            }]);
            let reason = self.pick(&["Infeasible", "Deferred"]);
            pod["status"]["conditions"] =
                json!([{"type": "PodResizePending", "status": "True", "reason": reason}]);
        }
        *self.residents.last_mut().unwrap() = pod;
    }

    fn taints(&mut self) {
        let effects = ["NoSchedule", "NoExecute", "PreferNoSchedule"];
        let cordon = self.chance(0.3);
        let key = if cordon { "node.kubernetes.io/unschedulable" } else { "dedicated" };
        self.nodes[0]["spec"] = if cordon {
            json!({"unschedulable": true})
        } else {
            let (value, effect) = (self.pick(&["", "gpu"]), self.pick(&effects));
            json!({"taints": [{"key": key, "value": value, "effect": effect}]})
        };
        for _ in 0..self.pick(&[1, 2]) {
            let mut toleration = match self.pick(&[0, 1, 1, 2, 2, 3]) {
                0 => json!({"operator": "Exists"}),
                1 => json!({"key": key, "operator": "Exists"}),
                2 => json!({"key": key, "value": self.pick(&["", "gpu"])}),
                _ => json!({"key": "other", "operator": "Exists"}),
            };
            if self.chance(0.6) {
                toleration["effect"] = self.pick(&effects).into();
            }
            push(&mut self.probe["spec"]["tolerations"], toleration);
        }
    }

    pub fn node_terms(&mut self) -> Value {
        let mut terms = Value::Null;
        for _ in 0..self.pick(&[1, 1, 2]) {
            let mut term = json!({});
            for _ in 0..self.pick(&[1, 1, 2]) {
                let operator = self.pick(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
                let values: &[&str] = match operator {
                    "In" | "NotIn" => &["1", "new"],
                    "Gt" | "Lt" => &["2"],
                    _ => &[],
                };
                let expression =
                    json!({"key": "generation", "operator": operator, "values": values});
                push(&mut term["matchExpressions"], expression);
            }
            push(&mut terms, term);
        }
        json!({"nodeSelectorTerms": terms})
    }

    fn node_affinity(&mut self) {
        let terms = match self.pick(&[0, 1, 2, 3, 3, 3, 3]) {
            0 => {
                let key = self.zone_key();
                return self.probe["spec"]["nodeSelector"][key] = "a".into();
            }
            1 => json!({"nodeSelectorTerms": [{}]}),
            2 => {
                let (operator, node) = (self.pick(&["In", "NotIn"]), self.pick(&[0, 1]));
                let values = [self.node_name(node)];
                let field = json!({"key": "metadata.name", "operator": operator, "values": values});
                json!({"nodeSelectorTerms": [{"matchFields": [field]}]})
            }
            _ => self.node_terms(),
        };
        self.probe["spec"]["affinity"]["nodeAffinity"][REQUIRED] = terms;
    }

    fn add_port(&mut self, spec: &mut Value) {
        let mut port = json!({
            "containerPort": self.pick(&[80, 80, 80, 81]),
            "protocol": self.pick(&["TCP", "TCP", "TCP", "UDP"]),
            "hostIP": self.pick(&["", "0.0.0.0", "192.0.2.1", "192.0.2.2"]),
        });
        if self.chance(0.2) {
            spec["hostNetwork"] = true.into();
        } else if self.chance(0.9) {
            port["hostPort"] = port["containerPort"].clone();
        }
        if self.chance(0.3) {
            let policy = self.pick(&[None, Some("Always")]);
            spec["initContainers"] = json!([{"name": "init", "image": "none", "ports": [port], "restartPolicy": policy}]);
        } else {
            spec["containers"][0]["ports"] = json!([port]);
        }
    }

    fn ports(&mut self) {
        for node in [0, 0, 1] {
            let mut pod = self.resident(node, NAMESPACES[1]).take();
            self.add_port(&mut pod["spec"]);
            *self.residents.last_mut().unwrap() = pod;
        }
        let mut spec = self.probe["spec"].take();
        self.add_port(&mut spec);
        self.probe["spec"] = spec;
    }

    /// A term's or spread constraint's way to select pods.
    fn pod_selection(&mut self) -> Value {
        let not_y = json!({"key": "app", "operator": "NotIn", "values": ["y"]});
        let selector = match self.pick(&[0, 1, 2, 2, 3, 3, 3, 3, 3]) {
            0 => Value::Null,
            1 => json!({}),
            2 => json!({"matchExpressions": [not_y]}),
            _ => json!({"matchLabels": {"app": self.pick(&["x", "x", "y"])}}),
        };
        let mut selection = json!({"labelSelector": selector, "topologyKey": self.topology_key()});
        if !selector.is_null() && self.chance(0.2) {
            selection["matchLabelKeys"] = json!(["run"]);
        }
        selection
    }

    fn pod_terms(&mut self) -> Value {
        let mut terms = Value::Null;
        for _ in 0..self.pick(&[1, 1, 2]) {
            let mut term = self.pod_selection();
            match self.pick(&[0, 1, 2, 3, 4, 4, 4]) {
                0 => term["namespaces"] = json!([self.pick(&NAMESPACES)]),
                1 => term["namespaceSelector"] = json!({}),
                2 => term["namespaceSelector"] = json!({"matchLabels": {"team": "blue"}}),
                3 if term["labelSelector"].is_object() && term["matchLabelKeys"].is_null() => {
                    term["mismatchLabelKeys"] = json!(["run"]);
                }
                _ => {}
            }
            push(&mut terms, term);
        }
        json!({REQUIRED: terms})
    }

    fn pod_affinity(&mut self) {
        for _ in 0..self.pick(&[0, 2, 4]) {
            self.scattered_resident();
        }
        self.probe["spec"]["affinity"]["podAffinity"] = self.pod_terms();
    }

    fn anti_affinity(&mut self) {
        let own = self.chance(0.5);
        if own {
            self.probe["spec"]["affinity"]["podAntiAffinity"] = self.pod_terms();
        }
        for _ in 0..3 {
            let terms = if own { Value::Null } else { self.pod_terms() };
            self.scattered_resident()["spec"]["affinity"]["podAntiAffinity"] = terms;
        }
    }

    fn spread(&mut self) {
        for _ in 0..self.pick(&[3, 5]) {
            self.scattered_resident();
        }
        if self.chance(0.4) {
            self.nodes[2]["spec"] = json!({"taints": [{"key": "far", "effect": "NoSchedule"}]});
        }
        if self.chance(0.4) {
            self.nodes[1]["metadata"]["labels"]["case"] = "none".into();
        }
        let mut spread = self.pod_selection();
        spread["maxSkew"] = self.pick(&[1, 1, 1, 2]).into();
        spread["nodeAffinityPolicy"] = self.pick(&[None, Some("Ignore")]).into();
        spread["nodeTaintsPolicy"] = self.pick(&[None, Some("Honor")]).into();
        spread["whenUnsatisfiable"] = "ScheduleAnyway".into();
        if self.chance(0.9) {
            spread["whenUnsatisfiable"] = "DoNotSchedule".into();
            spread["minDomains"] = self.pick(&[None, Some(3)]).into();
        }
        self.probe["spec"]["topologySpreadConstraints"] = json!([spread]);
    }
}
