//! Writes a plan into an empty cluster.

use futures::{StreamExt, stream};
use kube::Client;
use kube::api::Patch;
use serde_json::{Value, json};

use crate::harness::eventually;
use crate::probes;
use crate::workload::{
    GPUS_PER_NODE, NODE_MILLICORES, Newcomer, Plan, Resident, SCHEDULER, Workload,
};

pub const PODS: &str = "/api/v1/namespaces/default/pods";

const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";
const GROUPS: &str = "/apis/scheduling.volcano.sh/v1beta1/namespaces/default/podgroups";
const VOLCANO: &str = "scheduling.volcano.sh/v1beta1";
const DRIVER: &str = "disk.csi.example.com";
const GPU: &str = "nvidia.com/gpu";
const CONCURRENCY: usize = 16;

/// The queue that reclaims.
const OWNER: &str = "owner";

/// Creates everything but the newcomers. With `group_each`, a pod gets a PodGroup of its own.
pub async fn create(client: &Client, plan: &Plan, group_each: bool) {
    let classes = [("low", 1), ("high", 1000)];
    let classes = classes.map(|(name, value)| json!({"metadata": {"name": name}, "value": value}));
    create_all(client, "/apis/scheduling.k8s.io/v1/priorityclasses", classes, None).await;
    let open = Some(json!({"state": "Open"}));
    create_all(client, &format!("/apis/{VOLCANO}/queues"), queues(plan), open).await;
    create_all(client, "/api/v1/nodes", nodes(plan), None).await;
    if plan.workload == Workload::PreemptionPvs {
        create_volumes(client, plan).await;
    }
    // Admission learns of a class through a watch of its own.
    for class in ["low", "high"] {
        let trial = pod("trial", class, 1, None);
        let admitted = async || try_post(client, &format!("{PODS}?dryRun=All"), &trial).await.ok();
        eventually("admission knows the priority classes", admitted).await;
    }

    let groups = plan.residents.iter().filter(|_| group_each).map(|Resident { name, .. }| {
        group(name, "default", "low", 1, json!({"phase": "Running", "running": 1}))
    });
    create_all(client, GROUPS, groups, None).await;
    let residents = plan.residents.iter().map(|Resident { name, millicores, node }| {
        let mut pod = pod(name, "low", *millicores, group_each.then_some(name));
        pod["spec"]["nodeName"] = json!(node);
        if plan.workload == Workload::Reclaim {
            add_gpu(&mut pod);
        }
        pod
    });
    let running = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    // Only victims have to run, and the status takes longer to write than the pod.
    create_all(client, PODS, residents, (plan.evictions_needed() > 0).then_some(running)).await;
}

/// Creates the newcomers. With `group_each`, one outside a gang gets a PodGroup of its own.
pub async fn submit(client: &Client, plan: &Plan, group_each: bool) {
    let (queue, class) =
        if plan.workload == Workload::Reclaim { (OWNER, "low") } else { ("default", "high") };
    let group_of = |it: &Newcomer| it.gang.clone().or_else(|| group_each.then(|| it.name.clone()));
    let names: Vec<_> = plan.newcomers.iter().filter_map(group_of).collect();
    let groups = (names.chunk_by(|a, b| a == b))
        .map(|names| group(&names[0], queue, class, names.len(), json!({"phase": "Pending"})));
    create_all(client, GROUPS, groups, None).await;
    let newcomers = plan.newcomers.iter().map(|newcomer @ Newcomer { name, millicores, .. }| {
        let mut pod = pod(name, class, *millicores, group_of(newcomer).as_ref());
        match plan.workload {
            Workload::BacklogClaims => {
                pod["spec"]["resourceClaims"] =
                    json!([{"name": "gpu", "resourceClaimTemplateName": "gpu"}]);
            }
            Workload::PreemptionPvs => {
                let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": name}});
                pod["spec"]["volumes"] = json!([volume]);
            }
            Workload::Reclaim => add_gpu(&mut pod),
            Workload::NoisyAffinity => {
                // Like the pods of a Job or a StatefulSet, each also has a label of its own.
                pod["metadata"]["labels"] = json!({"app": "loner", "name": name});
                let term = json!({
                    "labelSelector": {"matchLabels": {"app": "loner"}},
                    "topologyKey": "kubernetes.io/hostname",
                });
                let terms = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
                pod["spec"]["affinity"] = json!({"podAntiAffinity": terms});
            }
            _ => {}
        }
        pod
    });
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

/// The two that Volcano's installation makes, and the workload's own.
fn queues(plan: &Plan) -> Vec<Value> {
    let mut queues =
        vec![queue("root", None, Value::Null), queue("default", Some("root"), Value::Null)];
    if plan.workload == Workload::Reclaim {
        let nodes = plan.nodes.len();
        let all = json!({
            "cpu": format!("{}m", nodes * NODE_MILLICORES as usize),
            "memory": format!("{}Gi", nodes * 32),
            GPU: (nodes * GPUS_PER_NODE).to_string(),
        });
        queues.push(queue(OWNER, Some("root"), all));
    }
    queues.extend(plan.workload.is_noisy().then(probes::queue));
    queues
}

pub fn queue(name: &str, parent: Option<&str>, deserved: Value) -> Value {
    let spec = json!({"weight": 1, "reclaimable": true, "parent": parent, "deserved": deserved});
    json!({"apiVersion": VOLCANO, "kind": "Queue", "metadata": {"name": name}, "spec": spec})
}

fn nodes(plan: &Plan) -> impl Iterator<Item = Value> {
    let nodes = plan.nodes.iter().map(|name| {
        let mut node = node(name);
        if plan.workload == Workload::Reclaim {
            for room in ["allocatable", "capacity"] {
                node["status"][room][GPU] = GPUS_PER_NODE.to_string().into();
            }
        }
        node
    });
    nodes.chain(plan.workload.is_noisy().then(probes::node))
}

pub fn node(name: &str) -> Value {
    let room = json!({"cpu": format!("{NODE_MILLICORES}m"), "memory": "32Gi", "pods": "110"});
    let ready = json!({"type": "Ready", "status": "True"});
    json!({
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"allocatable": room, "capacity": room, "conditions": [ready]},
    })
}

fn group(name: &str, queue: &str, class: &str, min: usize, status: Value) -> Value {
    json!({
        "apiVersion": VOLCANO,
        "kind": "PodGroup",
        "metadata": {"name": name},
        "spec": {"minMember": min, "queue": queue, "priorityClassName": class},
        "status": status,
    })
}

fn add_gpu(pod: &mut Value) {
    pod["spec"]["containers"][0]["resources"]["limits"] = json!({GPU: "1"});
}

pub fn pod(name: &str, class: &str, millicores: u32, group: Option<&String>) -> Value {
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
