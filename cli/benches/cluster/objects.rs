//! Writes a plan into an empty cluster.

use futures::{StreamExt, stream};
use kube::Client;
use kube::api::Patch;
use serde_json::{Value, json};

use crate::harness::eventually;
use crate::workload::{
    GANG_SIZE, NODE_MILLICORES, Newcomer, Plan, RESIDENT_MILLICORES, SCHEDULER, Workload,
};

pub const PODS: &str = "/api/v1/namespaces/default/pods";

const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";
const VOLCANO: &str = "scheduling.volcano.sh/v1beta1";
const DRIVER: &str = "disk.csi.example.com";
const CONCURRENCY: usize = 16;

/// Creates everything. With `group_each`, a pod outside a gang gets a PodGroup of its own.
pub async fn create(client: &Client, plan: &Plan, group_each: bool) {
    let classes = [("low", 1), ("high", 1000)];
    let classes = classes.map(|(name, value)| json!({"metadata": {"name": name}, "value": value}));
    create_all(client, "/apis/scheduling.k8s.io/v1/priorityclasses", classes, None).await;
    let open = Some(json!({"state": "Open"}));
    create_all(client, &format!("/apis/{VOLCANO}/queues"), queues(), open).await;
    create_all(client, "/api/v1/nodes", plan.nodes.iter().map(|name| node(name)), None).await;
    if plan.workload == Workload::PreemptionPvs {
        create_volumes(client, plan).await;
    }
    // Admission learns of a class through a watch of its own.
    for class in ["low", "high"] {
        let probe = pod("probe", class, 1, None);
        let admitted = async || try_post(client, &format!("{PODS}?dryRun=All"), &probe).await.ok();
        eventually("admission knows the priority classes", admitted).await;
    }

    let mut groups: Vec<_> = plan.gangs.iter().map(|it| group(it, "high", GANG_SIZE)).collect();
    let mut alone = |name: &String, class| {
        groups.extend(group_each.then(|| group(name, class, 1)));
        group_each.then(|| name.clone())
    };
    let resident = |(name, node): &(String, String)| {
        let mut pod = pod(name, "low", RESIDENT_MILLICORES, alone(name, "low"));
        pod["spec"]["nodeName"] = json!(node);
        pod
    };
    let residents: Vec<_> = plan.residents.iter().map(resident).collect();
    let newcomer = |Newcomer { name, gang, .. }: &Newcomer| {
        let group = gang.clone().or_else(|| alone(name, "high"));
        let mut pod = pod(name, "high", plan.newcomer_millicores, group);
        if plan.workload == Workload::BacklogClaims {
            pod["spec"]["resourceClaims"] =
                json!([{"name": "gpu", "resourceClaimTemplateName": "gpu"}]);
        }
        if plan.workload == Workload::PreemptionPvs {
            let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": name}});
            pod["spec"]["volumes"] = json!([volume]);
        }
        pod
    };
    let newcomers: Vec<_> = plan.newcomers.iter().map(newcomer).collect();
    let path = format!("/apis/{VOLCANO}/namespaces/default/podgroups");
    create_all(client, &path, groups, None).await;
    let running = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    create_all(client, PODS, residents, Some(running)).await;
    create_all(client, PODS, newcomers, None).await;
}

/// A bound claim for each newcomer, and a limit on attachments for each node.
async fn create_volumes(client: &Client, plan: &Plan) {
    let limits = plan.nodes.iter().map(|name| {
        let driver = json!({"name": DRIVER, "nodeID": name, "allocatable": {"count": 39}});
        json!({"metadata": {"name": name}, "spec": {"drivers": [driver]}})
    });
    create_all(client, "/apis/storage.k8s.io/v1/csinodes", limits, None).await;
    let (size, bound) = (json!({"storage": "1Gi"}), Some(json!({"phase": "Bound"})));
    let volumes = plan.newcomers.iter().map(|Newcomer { name, .. }| {
        json!({
            "metadata": {"name": name},
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "capacity": size,
                "csi": {"driver": DRIVER, "volumeHandle": name},
                "claimRef": {"namespace": "default", "name": name},
            },
        })
    });
    create_all(client, "/api/v1/persistentvolumes", volumes, bound.clone()).await;
    let claims = plan.newcomers.iter().map(|Newcomer { name, .. }| {
        json!({
            "metadata": {"name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": size},
                "volumeName": name,
            },
        })
    });
    create_all(client, CLAIMS, claims, bound).await;
}

/// The two that Volcano's installation makes.
fn queues() -> [Value; 2] {
    [("root", None), ("default", Some("root"))].map(|(name, parent)| {
        let spec = json!({"weight": 1, "reclaimable": true, "parent": parent});
        json!({"apiVersion": VOLCANO, "kind": "Queue", "metadata": {"name": name}, "spec": spec})
    })
}

fn node(name: &str) -> Value {
    let room = json!({"cpu": format!("{NODE_MILLICORES}m"), "memory": "32Gi", "pods": "110"});
    let ready = json!({"type": "Ready", "status": "True"});
    json!({
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"allocatable": room, "capacity": room, "conditions": [ready]},
    })
}

fn group(name: &str, class: &str, min: usize) -> Value {
    let mut group = json!({
        "apiVersion": VOLCANO,
        "kind": "PodGroup",
        "metadata": {"name": name},
        "spec": {"minMember": min, "queue": "default", "priorityClassName": class},
    });
    group["status"] = match class {
        "low" => json!({"phase": "Running", "running": min}),
        _ => json!({"phase": "Pending"}),
    };
    group
}

fn pod(name: &str, class: &str, millicores: u32, group: Option<String>) -> Value {
    let requests = json!({"cpu": format!("{millicores}m"), "memory": "500Mi"});
    let container = json!({"name": "main", "image": "pause", "resources": {"requests": requests}});
    let annotations = group.map(|group| json!({"scheduling.k8s.io/group-name": group}));
    json!({
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"schedulerName": SCHEDULER, "priorityClassName": class, "containers": [container]},
    })
}

/// Creates objects, and gives each the status that its controller would.
pub async fn create_all(
    client: &Client,
    path: &str,
    objects: impl IntoIterator<Item = Value>,
    status: Option<Value>,
) {
    let patch = &status.map(|status| Patch::Merge(json!({"status": status})));
    let create = async |object: Value| {
        post(client, path, &object).await;
        if let Some(patch) = patch {
            let name = object["metadata"]["name"].as_str().unwrap();
            let request = kube::core::Request::new(path);
            let request = request.patch_subresource("status", name, &Default::default(), patch);
            client.request_text(request.unwrap()).await.unwrap();
        }
    };
    stream::iter(objects).for_each_concurrent(CONCURRENCY, create).await;
}

/// Sends a request that must succeed.
pub async fn post(client: &Client, path: &str, body: &Value) {
    try_post(client, path, body).await.unwrap_or_else(|error| panic!("{path}: {error}"));
}

async fn try_post(client: &Client, path: &str, body: &Value) -> kube::Result<String> {
    let request = http::Request::post(path).header(http::header::CONTENT_TYPE, "application/json");
    client.request_text(request.body(body.to_string().into_bytes()).unwrap()).await
}
