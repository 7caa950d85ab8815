//! The cases that are about volumes.

use serde_json::{Value, json};

use super::case::{Case, NAMESPACES, push};

const ZONE: &str = "topology.kubernetes.io/zone";

fn mount(pod: &mut Value, claim: &str) {
    let volume = json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}});
    push(&mut pod["spec"]["volumes"], volume);
}

impl Case {
    fn add(&mut self, kind: &str, name: &str, mut object: Value) -> &mut Value {
        let core = kind.starts_with("PersistentVolume");
        object["apiVersion"] = if core { "v1" } else { "storage.k8s.io/v1" }.into();
        object["kind"] = kind.into();
        object["metadata"]["name"] = name.into();
        if ["PersistentVolumeClaim", "CSIStorageCapacity"].contains(&kind) {
            object["metadata"]["namespace"] = NAMESPACES[0].into();
        }
        self.storage.push(object);
        self.storage.last_mut().unwrap()
    }

    /// The case's class and its driver are named after it.
    fn volume(&mut self, name: &str, size: &str) -> &mut Value {
        let spec = json!({
            "storageClassName": self.name, "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": size}, "csi": {"driver": self.name, "volumeHandle": name},
        });
        self.add("PersistentVolume", name, json!({"spec": spec}))
    }

    fn claim(&mut self, name: &str, size: &str) -> &mut Value {
        let spec = json!({
            "storageClassName": self.name, "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": size}},
        });
        self.add("PersistentVolumeClaim", name, json!({"spec": spec}))
    }

    fn bound_claim(&mut self, name: &str) -> &mut Value {
        let claim = self.claim(name, "1Gi");
        claim["spec"]["volumeName"] = name.into();
        claim["metadata"]["annotations"] = json!({"pv.kubernetes.io/bind-completed": "yes"});
        claim
    }

    fn class(&mut self, provisioner: &str) -> &mut Value {
        let class =
            json!({"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"});
        self.add("StorageClass", &self.name.clone(), class)
    }

    pub fn bound_volumes(&mut self) {
        let name = self.name.clone();
        mount(&mut self.probe, &name);
        let kind = self.pick(&["near", "near", "zone", "zone", "sole", "sole", "broken", "broken"]);
        let (terms, zones) = (self.node_terms(), self.pick(&["a", "b", "b", "a__b"]));
        let volume = self.volume(&name, "1Gi");
        match kind {
            "near" => volume["spec"]["nodeAffinity"]["required"] = terms,
            "zone" => volume["metadata"]["labels"][ZONE] = zones.into(),
            _ => {}
        }
        if self.chance(0.8) {
            self.nodes[0]["metadata"]["labels"][ZONE] = "a".into();
        }
        if kind == "sole" {
            let mode = self.pick(&["ReadWriteOncePod", "ReadWriteOncePod", "ReadWriteOnce"]);
            self.bound_claim(&name)["spec"]["accessModes"] = json!([mode]);
            return mount(self.resident(1, NAMESPACES[0]), &name);
        }
        match if kind == "broken" { self.pick(&[0, 1, 2, 3, 4]) } else { 5 } {
            0 => {}
            1 => _ = self.claim(&name, "1Gi"),
            2 => self.bound_claim(&name)["spec"]["volumeName"] = "missing".into(),
            3 => self.bound_claim(&name)["status"]["phase"] = "Lost".into(),
            4 => self.bound_claim(&name)["metadata"]["deletionGracePeriodSeconds"] = 0.into(),
            _ => _ = self.bound_claim(&name),
        }
    }

    pub fn unbound_volumes(&mut self) {
        if self.chance(0.5) { self.volumes_made_by_hand() } else { self.provisioned_volumes() }
    }

    fn volumes_made_by_hand(&mut self) {
        self.class("kubernetes.io/no-provisioner");
        for index in 0..self.pick(&[1, 2]) {
            let (name, size) = (format!("{}-{index}", self.name), self.pick(&["1Gi", "2Gi"]));
            mount(&mut self.probe, &name);
            self.claim(&name, size);
        }
        for index in 0..3 {
            let (name, size) =
                (format!("{}-{index}", self.name), self.pick(&["1Gi", "2Gi", "3Gi"]));
            let (terms, flaw) = (self.node_terms(), self.pick(&[0, 1, 2, 3, 4, 5, 6, 6, 6]));
            let volume = self.volume(&name, size);
            volume["status"]["phase"] = "Available".into();
            let meant_for = |claim: &str| json!({"namespace": NAMESPACES[0], "name": claim});
            match flaw {
                0 => volume["status"]["phase"] = "Released".into(),
                1 => volume["spec"]["volumeMode"] = "Block".into(),
                2 => volume["spec"]["accessModes"] = json!(["ReadOnlyMany"]),
                3 => volume["spec"]["nodeAffinity"]["required"] = terms,
                4 => volume["spec"]["claimRef"] = meant_for("another"),
                5 => volume["spec"]["claimRef"] = meant_for(&name),
                _ => {}
            }
        }
    }

    fn provisioned_volumes(&mut self) {
        let (name, zone) = (self.name.clone(), self.zone_key());
        mount(&mut self.probe, &name);
        let pinned = self.pick(&[None, None, None, Some(0), Some(1)]).map(|it| self.node_name(it));
        let claim = self.claim(&name, "2Gi");
        if let Some(node) = pinned {
            claim["metadata"]["annotations"] = json!({"volume.kubernetes.io/selected-node": node});
        }
        let topology = json!([{"matchLabelExpressions": [{"key": zone, "values": ["a"]}]}]);
        let topology = self.pick(&[None, None, Some(topology)]);
        self.class(&name)["allowedTopologies"] = topology.into();
        let reports = self.chance(0.6);
        self.add("CSIDriver", &name, json!({"spec": {"storageCapacity": reports}}));
        let capacity = json!({
            "storageClassName": name,
            "nodeTopology": self.pick(&[json!({}), json!({"matchLabels": {zone: "a"}})]),
            "capacity": self.pick(&["1Gi", "2Gi", "9Gi"]),
            "maximumVolumeSize": self.pick(&[None, None, Some("1Gi")]),
        });
        self.add("CSIStorageCapacity", &name, capacity);
    }

    pub fn attach_limits(&mut self) {
        let (driver, node) = (self.name.clone(), self.node_name(0));
        let count = self.pick(&[None, Some(1), Some(2), Some(2), Some(3)]);
        let drivers = json!([{"name": driver, "nodeID": node, "allocatable": {"count": count}}]);
        self.add("CSINode", &node, json!({"spec": {"drivers": drivers}}));
        self.class(&driver);
        let [own, others, left] = ["own", "others", "left"].map(|it| format!("{driver}-{it}"));
        for name in [&others, &left] {
            self.volume(name, "1Gi");
            self.bound_claim(name);
        }
        mount(self.resident(0, NAMESPACES[0]), &others);
        if self.chance(0.6) {
            let source = json!({"persistentVolumeName": self.pick(&[&left, &left, &others])});
            let spec = json!({"attacher": driver, "nodeName": node, "source": source});
            self.add("VolumeAttachment", &left, json!({"spec": spec}));
        }
        let mounted = self.pick(&[&own, &own, &own, &others]);
        mount(&mut self.probe, mounted);
        if self.chance(0.5) {
            self.volume(&own, "1Gi");
            self.bound_claim(&own);
        } else {
            self.claim(&own, "1Gi");
        }
    }
}
