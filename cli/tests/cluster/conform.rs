//! `quiesce conform --kubeconfig`, as its user runs it.

use std::process::Command;

use serde_json::{Value, json};

use crate::faults::REPLICA;
use crate::harness::{Cluster, Process, QUIESCE, eventually};

const TRACES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../conformance/traces");
const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../conformance/cases");

/// The exit status, the JSON report and the error messages.
fn quiesce(arguments: &[&str]) -> (i32, Value, String) {
    let output = Command::new(QUIESCE).args(arguments).arg("--json").output().unwrap();
    let report = serde_json::from_slice(&output.stdout).unwrap_or_default();
    (output.status.code().unwrap(), report, String::from_utf8(output.stderr).unwrap())
}

fn conform(cluster: &Cluster, profile: &str, rest: &[&str]) -> (i32, Value, String) {
    let kubeconfig = format!("--kubeconfig={}", cluster.kubeconfig().display());
    quiesce(&[&["conform", &kubeconfig, "--profile", profile], rest].concat())
}

fn assert_conforms((status, report, errors): (i32, Value, String), least_passes: u64) {
    let results = report["results"].as_array().expect(&errors).iter();
    let bad: Vec<_> = results
        .filter(|result| result["verdict"] != "pass" && result["verdict"] != "unsupported")
        .collect();
    assert_eq!(status, 0, "{:#}", json!(bad));
    println!("{}", report["totals"]);
    assert!(report["totals"]["pass"].as_u64().unwrap() >= least_passes);
}

/// The names of all objects of the kinds that a run creates.
fn inventory(cluster: &Cluster) -> String {
    let kinds = "nodes,pods,namespaces,serviceaccounts,configmaps,priorityclasses,\
                 podgroups.scheduling.volcano.sh,queues.quiesce.dev";
    cluster.kubectl(&["get", kinds, "--all-namespaces", "--output=name"], "")
}

#[tokio::test]
async fn quiesce_passes_the_suite_and_the_known_loops() {
    let cluster = Cluster::take().await;
    let _scheduler = cluster.quiesce(REPLICA);
    let before = inventory(&cluster);
    assert_conforms(conform(&cluster, "quiesce", &[]), 40);
    let cases = ["mutual-reclaim", "kueue-slow-victims", "kueue-spared-victim", "kueue-overshoot"];
    let cases = cases.map(|name| format!("{CASES}/{name}.json"));
    assert_conforms(conform(&cluster, "quiesce", &cases.each_ref().map(String::as_str)), 4);
    assert_eq!(inventory(&cluster), before);
}

#[tokio::test]
async fn kube_scheduler_passes_what_it_supports() {
    let cluster = Cluster::take().await;
    let _scheduler = cluster.kube_scheduler();
    assert_conforms(conform(&cluster, "kube-scheduler", &[]), 10);
}

#[tokio::test]
async fn a_scheduler_without_gangs_fails_a_gang_trace_live_and_offline() {
    let cluster = Cluster::take().await;
    let _scheduler = cluster.kube_scheduler_named("quiesce");
    let folder = tempfile::tempdir().unwrap();
    let (trace, saved) =
        (format!("{TRACES}/gang-does-not-fit.json"), folder.path().to_str().unwrap());

    let (status, live, errors) = conform(&cluster, "quiesce", &[&trace, "--save", saved]);
    assert_eq!(status, 1, "{live:#}{errors}");
    let histories = format!("{saved}/histories");
    let (status, offline, _) = quiesce(&["judge", &histories]);
    assert_eq!((status, &offline["results"]), (1, &live["results"]));
}

#[tokio::test]
async fn no_scheduler_is_an_error_and_leaves_nothing() {
    let cluster = Cluster::take().await;
    let before = inventory(&cluster);
    let (status, _, errors) = conform(&cluster, "kube-scheduler", &["--patience=1"]);
    assert_eq!(status, 2);
    assert!(errors.contains("did not start a probe"), "{errors}");
    assert_eq!(inventory(&cluster), before);
}

#[tokio::test]
async fn real_nodes_are_refused_and_never_used() {
    let cluster = Cluster::take().await;
    let _scheduler = cluster.kube_scheduler();
    let room = json!({"allocatable": {"cpu": 64, "pods": 110}});
    let node =
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "real"}, "status": room});
    cluster.apply(&node.to_string());
    let (before, trace) = (inventory(&cluster), format!("{TRACES}/pods-too-large.json"));

    let (status, _, errors) = conform(&cluster, "kube-scheduler", &[&trace]);
    assert_eq!(status, 2);
    assert!(errors.contains("real nodes") && errors.contains("--allow-real-nodes"), "{errors}");

    assert_conforms(conform(&cluster, "kube-scheduler", &[&trace, "--allow-real-nodes"]), 1);
    assert_eq!(inventory(&cluster), before);
}

#[tokio::test]
async fn an_interrupted_run_cleans_up_and_is_inconclusive() {
    let cluster = Cluster::take().await;
    let before = inventory(&cluster);
    let kubeconfig = format!("--kubeconfig={}", cluster.kubeconfig().display());
    let mut run = Process::start(QUIESCE, &["conform", &kubeconfig, "--profile=quiesce"]);
    eventually("it has created a pod", async || inventory(&cluster).contains("pod/").then_some(()))
        .await;

    run.signal("INT");
    let status = eventually("it has ended", async || run.ended()).await;
    assert_eq!(status.code(), Some(3));
    assert_eq!(inventory(&cluster), before);
}
