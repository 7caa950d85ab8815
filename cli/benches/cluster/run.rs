//! One contender on one workload.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, ResourceExt};
use serde::Serialize;
use serde_json::json;
use tokio::time::sleep;

use crate::audit::{self, Change, Tenant};
use crate::contender::{Contender, Programs};
use crate::harness::{Cluster, Process};
use crate::measure::Measure;
use crate::observer::Observer;
use crate::workload::{NODE_MILLICORES, Plan, RESIDENT_MILLICORES, Workload};
use crate::writes::{self, Writes};
use crate::{devices, objects};

/// A contender has finished once it has written nothing for this long. That is more than the
/// second for which each of them may put a write off.
const QUIET_PERIOD: Duration = Duration::from_millis(1500);

/// What else vc-scheduler lists before it starts, as group, kind and plural.
const VOLCANO_KINDS: [[&str; 3]; 3] = [
    ["nodeinfo.volcano.sh", "Numatopology", "numatopologies"],
    ["shard.volcano.sh", "NodeShard", "nodeshards"],
    ["topology.volcano.sh", "HyperNode", "hypernodes"],
];

/// What was measured.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub contender: Contender,
    #[serde(flatten)]
    pub measure: Measure,
    /// Until it fell silent, so that work which is put off still counts. The same goes for memory,
    /// evictions and writes.
    pub cpu_seconds: f64,
    pub peak_mib: f64,
    /// The API server's and etcd's, until the last bind.
    pub server_cpu_seconds: f64,
    pub evictions: usize,
    pub writes: Writes,
    /// Those of `writes` that came after the last bind.
    pub late_writes: u64,
    /// Why the run does not count.
    pub faults: Vec<String>,
}

/// The clock starts with the contender's process, when every object already exists.
pub async fn run(plan: &Plan, contender: Contender, programs: &Programs, limit: Duration) -> Run {
    let cluster = Cluster::fresh().await;
    let client = &cluster.client;
    if contender == Contender::Volcano {
        cluster.install_crds(&volcano_crds());
    }
    // Volcano sees only pods in groups, and its controller makes one for a pod that has none.
    objects::create(client, plan, contender == Contender::Volcano).await;
    let has_claims = plan.workload == Workload::BacklogClaims;
    if has_claims {
        devices::create(&cluster, plan).await;
    }
    let mut observer = Observer::start(client.clone()).await;
    let (before, server_before) = (writes::scrape(client).await, cluster.cpu());

    let started = Instant::now();
    let mut process = programs.start(contender, &cluster, plan);
    let pods = plan.newcomers.len();
    tokio::select! {
        seen = observer.record.wait_for(|it| it.bound == pods) => drop(seen.expect("a watch")),
        () = sleep(limit) => {}
        () = panic_on_exit(&mut process) => {}
    }
    let server = cluster.cpu() - server_before;
    let timely = writes::scrape(client).await;

    let (mut after, waited) = (timely.clone(), Instant::now());
    while observer.record.borrow().bound == pods && waited.elapsed() < limit {
        sleep(QUIET_PERIOD).await;
        if std::mem::replace(&mut after, writes::scrape(client).await) == after {
            break;
        }
    }
    let (cpu, peak_kib) = (process.cpu(), process.peak_kib());
    drop(process);

    let record = observer.record.borrow().clone();
    let binds = record.changes.iter().filter(|(.., change)| *change == Change::Bound);
    let measure = Measure::of(binds.map(|(time, ..)| *time - started), pods, limit);
    let changes = record.changes.iter().map(|(_, name, change)| (name.as_str(), *change));
    let mut faults = audit::faults(&tenants(client, plan).await, changes, NODE_MILLICORES);
    if has_claims {
        faults.extend(devices::faults(client).await);
    }
    faults.extend((measure.bound < pods).then(|| format!("not done in {} s", limit.as_secs())));
    Run {
        contender,
        measure,
        cpu_seconds: cpu.as_secs_f64(),
        peak_mib: peak_kib as f64 / 1024.0,
        server_cpu_seconds: server.as_secs_f64(),
        evictions: record.evicted,
        writes: writes::between(&before, &after, record.removed),
        late_writes: writes::between(&timely, &after, 0).values().sum(),
        faults,
    }
}

/// Ends the benchmark if the contender ends, and never returns.
async fn panic_on_exit(process: &mut Process) {
    loop {
        assert!(process.ended().is_none(), "the contender has ended");
        sleep(Duration::from_secs(1)).await;
    }
}

/// The newcomers' nodes come from a fresh list, so the watch alone cannot make a run count.
async fn tenants(client: &Client, plan: &Plan) -> BTreeMap<String, Tenant> {
    let listed = Api::<Pod>::default_namespaced(client.clone()).list(&Default::default()).await;
    let place = |pod: Pod| Some((pod.name_any(), pod.spec?.node_name?));
    let mut nodes: BTreeMap<_, _> = listed.unwrap().into_iter().filter_map(place).collect();
    let residents = plan.residents.iter().map(|(name, node)| {
        let node = Some(node.clone());
        (name.clone(), Tenant { node, millicores: RESIDENT_MILLICORES, resident: true })
    });
    let newcomers = plan.newcomers.iter().map(|newcomer| {
        let (node, millicores) = (nodes.remove(&newcomer.name), plan.newcomer_millicores);
        (newcomer.name.clone(), Tenant { node, millicores, resident: false })
    });
    residents.chain(newcomers).collect()
}

fn volcano_crds() -> String {
    let any = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"openAPIV3Schema": any});
    let items = VOLCANO_KINDS.map(|[group, kind, plural]| {
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "names": {"kind": kind, "plural": plural},
                "scope": "Cluster",
                "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
            },
        })
    });
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}
