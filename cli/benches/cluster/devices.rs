//! The GPUs and claims of a plan, and the check that each pod got a GPU of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kube::Client;
use serde_json::{Value, json};

use crate::harness::{Cluster, eventually};
use crate::objects::{PODS, create_all};
use crate::workload::{GPUS_PER_NODE, Plan};

const DRA: &str = "/apis/resource.k8s.io/v1";
const DRIVER: &str = "gpu.example.com";

/// Publishes the GPUs, and runs kube-controller-manager until every pod has its claim.
pub async fn create(cluster: &Cluster, plan: &Plan) {
    let client = &cluster.client;
    let selectors = |expression: String| json!([{"cel": {"expression": expression}}]);
    let class = json!({"selectors": selectors(format!("device.driver == '{DRIVER}'"))});
    let named = |name: &str, spec| json!({"metadata": {"name": name}, "spec": spec});
    create_all(client, &format!("{DRA}/deviceclasses"), [named("gpu", class)], None).await;
    let slices = plan.nodes.iter().map(|node| {
        let gpu =
            |at| json!({"name": format!("gpu-{at}"), "attributes": {"model": {"string": "H100"}}});
        let devices: Vec<_> = (0..GPUS_PER_NODE).map(gpu).collect();
        let pool = json!({"name": node, "generation": 1, "resourceSliceCount": 1});
        named(node, json!({"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices}))
    });
    create_all(client, &format!("{DRA}/resourceslices"), slices, None).await;
    let h100 = selectors(format!("device.attributes['{DRIVER}'].model == 'H100'"));
    let request = json!({"name": "gpu", "exactly": {"deviceClassName": "gpu", "selectors": h100}});
    let template = named("gpu", json!({"spec": {"devices": {"requests": [request]}}}));
    let templates = format!("{DRA}/namespaces/default/resourceclaimtemplates");
    create_all(client, &templates, [template], None).await;

    let _controller =
        cluster.kube_controller_manager_with(&["--controllers=resource-claim-controller"]);
    eventually("every pod has its claim", async || {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let has_claim = |pod: &Value| pod["status"]["resourceClaimStatuses"].is_array();
        list(client, PODS).await.iter().all(has_claim).then_some(())
    })
    .await;
}

/// What is wrong with the GPUs that the pods have.
pub async fn faults(client: &Client) -> Option<String> {
    let (mut given, mut nodes) = (BTreeSet::new(), BTreeMap::new());
    for claim in list(client, &format!("{DRA}/resourceclaims")).await {
        let status = &claim["status"];
        let gpu = &status["allocation"]["devices"]["results"][0];
        if given.insert((gpu["pool"].to_string(), gpu["device"].to_string())) {
            nodes.insert(status["reservedFor"][0]["uid"].to_string(), gpu["pool"].clone());
        }
    }
    let lacks = |pod: &&Value| {
        nodes.get(&pod["metadata"]["uid"].to_string()) != Some(&pod["spec"]["nodeName"])
    };
    let count = list(client, PODS).await.iter().filter(lacks).count();
    (count > 0).then(|| format!("pods without a GPU of their own: {count}"))
}

async fn list(client: &Client, path: &str) -> Vec<Value> {
    let request = http::Request::get(path).body(Vec::new()).unwrap();
    let mut list: Value = client.request(request).await.unwrap();
    serde_json::from_value(list["items"].take()).unwrap()
}
