//! Volcano's controllers: the real ones, or a stand-in for what the tests use of version 1.15.

mod job;
mod pod_group;

use std::collections::BTreeMap;

use kube::Client;
use quiesce_api::{Quantity, ResourceName};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::object::{Kind, Object, items, text};
use super::write::reconcile;
use super::{Store, Write};
use crate::harness::{Cluster, Process};

/// The environment variable that names the binary of Volcano's controller manager.
const REAL: &str = "QUIESCE_VOLCANO_CONTROLLERS";

/// The controllers of Jobs, PodGroups and Queues. They stop when dropped.
pub enum Volcano {
    Real { _process: Process },
    StandIn { _task: JoinSet<()> },
}

impl Volcano {
    pub fn start(cluster: &Cluster, client: &Client, store: watch::Receiver<Store>) -> Self {
        let Ok(program) = std::env::var(REAL) else {
            let mut task = JoinSet::new();
            task.spawn(reconcile(client.clone(), store, plan));
            return Self::StandIn { _task: task };
        };
        assert!(std::path::Path::new(&program).is_file(), "{REAL} names no file: {program}");
        let arguments = [
            &format!("--kubeconfig={}", cluster.kubeconfig().display()),
            "--leader-elect=false",
            "--controllers=job-controller,pg-controller,queue-controller,gc-controller",
        ];
        Self::Real { _process: Process::start(&program, &arguments) }
    }
}

fn plan(store: &Store) -> Vec<Write> {
    let queues = store.all(Kind::QUEUE).filter_map(reconcile_queue);
    let jobs = store.all(Kind::VOLCANO_JOB).flat_map(|job| job::plan(store, job));
    queues.chain(jobs).chain(pod_group::plan(store)).collect()
}

/// A new queue is put under `root` and opened.
fn reconcile_queue(queue: &Object) -> Option<Write> {
    if queue.name() != "root" && queue["spec"]["parent"].is_null() {
        return Some(Write::patch(queue, json!({"spec": {"parent": "root"}})));
    }
    let is_new = queue["status"]["state"].is_null();
    is_new.then(|| Write::status(queue, json!({"state": "Open"})))
}

/// A PodGroup's `minResources` for pods with these specs: what a ResourceQuota would count.
fn min_resources<'a>(specs: impl Iterator<Item = &'a Value>) -> Value {
    // Amounts are parsed in thousandths, which is how CPU is counted.
    let (mut sums, unit) = (BTreeMap::<String, Quantity>::new(), &ResourceName::CPU);
    let mut add = |name: String, amount: &str| {
        *sums.entry(name).or_default() += Quantity::parse(amount, unit).unwrap();
    };
    for spec in specs {
        add("pods".into(), "1");
        add("count/pods".into(), "1");
        for resources in items(&spec["containers"]).map(|container| &container["resources"]) {
            for (name, amount) in resources["requests"].as_object().into_iter().flatten() {
                add(name.clone(), text(amount));
                add(format!("requests.{name}"), text(amount));
            }
        }
    }
    sums.into_iter().map(|(name, sum)| (name, sum.format(unit))).collect()
}
