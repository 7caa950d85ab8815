//! Devices and claims, as drivers publish and users write them.

use serde_json::{Value, json};

pub const DRA: &str = "resource.k8s.io/v1";
pub const DRIVER: &str = "gpu.example.com";

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": DRA, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn namespaced(mut object: Value) -> Value {
    object["metadata"]["namespace"] = "default".into();
    object
}

/// `GPU` in the expression stands for the driver's attributes.
pub fn selector(expression: &str) -> Value {
    json!({"cel": {"expression": expression.replace("GPU", &format!("device.attributes['{DRIVER}']"))}})
}

pub fn class(name: &str, expression: &str) -> Value {
    object("DeviceClass", name, json!({"selectors": [selector(expression)]}))
}

/// `gpu` has both models, `h100` one of them, and `link` is something else.
pub fn classes() -> [Value; 3] {
    [
        class("gpu", "GPU.model != 'link'"),
        class("h100", "GPU.model == 'H100'"),
        class("link", "GPU.model == 'link'"),
    ]
}

/// A pool of one slice, whose devices take turns on two NUMA nodes. `reach` says where they are.
pub fn slice(name: &str, mut reach: Value, models: &[&str]) -> Value {
    let device = |(at, model): (usize, &&str)| {
        let memory = if *model == "H100" { "80Gi" } else { "24Gi" };
        json!({
            "name": format!("d{at}"),
            "attributes": {"model": {"string": model}, "numa": {"int": at % 2}},
            "capacity": {"memory": {"value": memory}},
        })
    };
    reach["driver"] = DRIVER.into();
    reach["pool"] = json!({"name": name, "generation": 1, "resourceSliceCount": 1});
    reach["devices"] = models.iter().enumerate().map(device).collect();
    object("ResourceSlice", name, reach)
}

/// The reach of devices that a network attaches to the nodes with a label.
pub fn near(key: &str, value: &str) -> Value {
    let requirement = json!({"key": key, "operator": "In", "values": [value]});
    json!({"nodeSelector": {"nodeSelectorTerms": [{"matchExpressions": [requirement]}]}})
}

pub fn node(name: &str, labels: Value) -> Value {
    let mut node = crate::testbed::node(name, 64);
    node["metadata"]["labels"] = labels;
    node
}

/// A node with devices of its own.
pub fn gpu_node(name: &str, labels: Value, models: &[&str]) -> [Value; 2] {
    [node(name, labels), slice(name, json!({"nodeName": name}), models)]
}

/// The `devices` of a claim with one request.
pub fn some(class: &str, count: usize) -> Value {
    json!({"requests": [{"name": "main", "exactly": {"deviceClassName": class, "count": count}}]})
}

pub fn claim(name: &str, devices: Value) -> Value {
    namespaced(object("ResourceClaim", name, json!({"devices": devices})))
}

pub fn template(name: &str, devices: Value) -> Value {
    namespaced(object("ResourceClaimTemplate", name, json!({"spec": {"devices": devices}})))
}

/// A pod's `resourceClaims`.
pub fn uses(templates: &[&str], claims: &[&str]) -> Value {
    let made = templates.iter().map(|it| json!({"name": it, "resourceClaimTemplateName": it}));
    made.chain(claims.iter().map(|it| json!({"name": it, "resourceClaimName": it}))).collect()
}

/// A pod that needs no kubelet to go.
pub fn pod(name: &str, claims: Value) -> Value {
    let spec = json!({
        "schedulerName": "quiesce",
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "main", "image": "none"}],
        "resourceClaims": claims,
    });
    namespaced(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}))
}

/// The pods `NAME-0` and so on, which start together.
pub fn gang(name: &str, size: usize, claims: &Value) -> Vec<Value> {
    let member = |at| {
        let mut pod = pod(&format!("{name}-{at}"), claims.clone());
        pod["metadata"]["labels"] = json!({"kueue.x-k8s.io/pod-group-name": name});
        pod["metadata"]["annotations"] =
            json!({"kueue.x-k8s.io/pod-group-total-count": size.to_string()});
        pod
    };
    (0..size).map(member).collect()
}
