//! A claim's `status.allocation`, as the kubelet and the drivers read it.

use quiesce_api::kubernetes::ClaimState;
use quiesce_api::{Device, DeviceRequest, NodeTerm, Text};
use serde_json::{Value, json};

use crate::cluster::watch::Cache;
use crate::engine::Allocation;

pub fn to_json(allocation: &Allocation, claim: &ClaimState, cache: &Cache) -> Value {
    let (mut results, mut config) = (Vec::new(), Vec::new());
    let mut classes: Vec<&Text> = Vec::new();
    for (request, devices) in &allocation.requests {
        results.extend(devices.iter().map(|id| {
            let (driver, pool, device) = Device::parts(id);
            json!({"request": request.name, "driver": driver, "pool": pool, "device": device})
        }));
        if !classes.contains(&&request.class) {
            classes.push(&request.class);
        }
    }
    let requests = || allocation.requests.iter().map(|(request, _)| request);
    // Drivers let later entries override earlier ones, so the classes' come first.
    for name in classes {
        let names: Vec<_> = requests().filter(|it| it.class == *name).map(|it| &it.name).collect();
        for entry in cache.device_class(name).into_iter().flat_map(|class| class.config()) {
            config.push(with(&with(entry, "source", "FromClass"), "requests", json!(names)));
        }
    }
    for entry in &claim.config {
        let names: Vec<Text> =
            serde_json::from_value(entry["requests"].clone()).unwrap_or_default();
        if requests().any(|it: &DeviceRequest| it.is_among(&names)) {
            config.push(with(entry, "source", "FromClaim"));
        }
    }
    let term = |NodeTerm { labels, fields }: &NodeTerm| json!({"nodeSelectorTerms": [{"matchExpressions": labels, "matchFields": fields}]});
    json!({
        "devices": {"results": results, "config": config},
        "nodeSelector": allocation.nodes.as_ref().map(term),
    })
}

fn with(entry: &Value, field: &str, value: impl Into<Value>) -> Value {
    let mut entry = entry.as_object().cloned().unwrap_or_default();
    entry.insert(field.into(), value.into());
    entry.into()
}
