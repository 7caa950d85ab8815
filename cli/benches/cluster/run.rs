//! One contender on one workload.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::future::OptionFuture;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde::Serialize;
use serde_json::json;
use tokio::time::sleep;

use crate::audit::{self, Change, Tenant};
use crate::contender::{Contender, Programs};
use crate::harness::{Cluster, Process};
use crate::measure::Measure;
use crate::observer::Observer;
use crate::probes::{Probed, Prober};
use crate::workload::{NODE_MILLICORES, Newcomer, Plan, Resident, Workload};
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probes: Option<Probed>,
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

/// The clock starts with the contender's process, when every object already exists. For noise, the
/// contender is started first and paused while the newcomers are created, so they come at once.
pub async fn run(plan: &Plan, contender: Contender, programs: &Programs, limit: Duration) -> Run {
    let cluster = Cluster::fresh().await;
    let client = &cluster.client;
    if contender == Contender::Volcano {
        cluster.install_crds(&volcano_crds());
    }
    // Volcano sees only pods in groups, and its controller makes one for a pod that has none.
    let group_each = contender == Contender::Volcano || plan.workload == Workload::Reclaim;
    objects::create(client, plan, group_each).await;
    let (is_noisy, has_claims) =
        (plan.workload.is_noisy(), plan.workload == Workload::BacklogClaims);
    if !is_noisy {
        objects::submit(client, plan, group_each).await;
    }
    if has_claims {
        devices::create(&cluster, plan).await;
    }
    let mut observer = Observer::start(client.clone()).await;
    let mut prober = is_noisy.then(|| Prober::new(client.clone(), observer.record.clone(), limit));
    let mut paused = None;
    if let Some(prober) = &mut prober {
        let process = paused.insert(programs.start(contender, &cluster, plan));
        prober.probe().await;
        process.signal("STOP");
        objects::submit(client, plan, group_each).await;
    }
    let (before, server_before) = (writes::scrape(client).await, cluster.cpu());

    let started = Instant::now();
    let resumed = paused.inspect(|process| process.signal("CONT"));
    let mut process = resumed.unwrap_or_else(|| programs.start(contender, &cluster, plan));
    let pods = plan.binds_needed();
    let last_bind = async {
        tokio::select! {
            seen = observer.record.wait_for(|it| it.bound >= pods) => drop(seen.expect("a watch")),
            () = sleep(limit) => {}
            () = panic_on_exit(&mut process) => {}
        }
        (cluster.cpu() - server_before, writes::scrape(client).await)
    };
    let probing = OptionFuture::from(prober.as_mut().map(|it| it.probe_until(pods)));
    let ((server, timely), _) = tokio::join!(last_bind, probing);

    let (mut after, waited) = (timely.clone(), Instant::now());
    while observer.record.borrow().bound == pods && waited.elapsed() < limit {
        sleep(QUIET_PERIOD).await;
        if std::mem::replace(&mut after, writes::scrape(client).await) == after {
            break;
        }
    }
    let (cpu, peak_kib) = (process.cpu(), process.peak_kib());
    let probes = OptionFuture::from(prober.map(|it| it.finish(&process))).await;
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
    let late = probes.as_ref().map_or(0, |it| it.count - it.bound);
    faults.extend((late > 0).then(|| format!("probes unbound: {late}")));
    Run {
        contender,
        measure,
        probes,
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
    let (pods, mut nodes) = (Api::<Pod>::default_namespaced(client.clone()), BTreeMap::new());
    let mut page = ListParams::default().limit(5000);
    loop {
        let listed = pods.list(&page).await.unwrap();
        let place = |pod: Pod| Some((pod.name_any(), pod.spec?.node_name?));
        nodes.extend(listed.items.into_iter().filter_map(place));
        page.continue_token = listed.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            break;
        }
    }
    let residents = plan.residents.iter().map(|Resident { name, millicores, node }| {
        (name.clone(), Tenant { node: Some(node.clone()), millicores: *millicores, resident: true })
    });
    // Pods that repel each other each count as a whole node, and any of them may be left waiting.
    let repel = plan.workload == Workload::NoisyAffinity;
    let newcomers = plan.newcomers.iter().filter_map(|Newcomer { name, millicores, .. }| {
        let node = nodes.remove(name);
        let millicores = if repel { NODE_MILLICORES } else { *millicores };
        (node.is_some() || !repel)
            .then(|| (name.clone(), Tenant { node, millicores, resident: false }))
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
