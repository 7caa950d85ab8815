//! A run beside a cluster's own controllers, and beside what another run has left.

use std::fs;
use std::process::Command;

use quiesce_conformance::live::{Profile, TestBed};
use serde_json::json;
use tempfile::NamedTempFile;

use super::{assert_conforms, conform};
use crate::faults::REPLICA;
use crate::harness::{Cluster, Process, QUIESCE, eventually, node};

/// A trace in which a gang can start only once its victim has taken this long to exit.
fn slow_preemption(exit_ms: u32) -> NamedTempFile {
    let gang = |name, priority| {
        let members = json!([{"count": 1, "requests": {"cpu": 1}}]);
        json!({"name": name, "priority": priority, "members": members})
    };
    let scenario = json!({
        "version": 1,
        "name": "slow-preemption",
        "nodes": [{"name": "n1", "allocatable": {"cpu": 1}}],
        "gangs": [gang("low", 0), gang("high", 9)],
        "script": [{"submit": "low"}, {"submit": "high"}],
        "expect": {"running": {"high": 1}},
    });
    let trace =
        json!({"version": 1, "scenario": scenario, "cluster": {"exitMs": {"low": exit_ms}}});
    let file = NamedTempFile::with_suffix(".json").unwrap();
    fs::write(&file, trace.to_string()).unwrap();
    file
}

/// The objects that have a run's name in their own or in their namespace's, labelled or not.
fn objects_of_runs(cluster: &Cluster) -> Vec<String> {
    let kinds = "nodes,pods,namespaces,serviceaccounts,configmaps,priorityclasses,leases,\
                 podgroups.scheduling.volcano.sh,queues.quiesce.dev";
    let columns = "--output=custom-columns=:.kind,:.metadata.namespace,:.metadata.name";
    let all = cluster.kubectl(&["get", kinds, "--all-namespaces", columns], "");
    let is_of_run = |word: &str| {
        let id = word.strip_prefix("quiesce-").and_then(|rest| rest.get(..8));
        id.is_some_and(|id| u32::from_str_radix(id, 16).is_ok())
    };
    let lines = all.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    lines.filter(|words| words.iter().copied().any(is_of_run)).map(|it| it.join(" ")).collect()
}

/// Runs `--clean-up`, and returns what it says. Earlier tests may have left namespaces too.
fn clean_up(cluster: &Cluster) -> String {
    let mut command = Command::new(QUIESCE);
    command.args(["conform", "--clean-up", "--kubeconfig"]).arg(cluster.kubeconfig());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn traces_pass_beside_every_controller_and_the_usual_admission() {
    let mut cluster = Cluster::take().await;
    clean_up(&cluster);
    cluster.restart_api_server_with(&["--disable-admission-plugins="]).await;
    let _controllers = cluster.kube_controller_manager_with(&[
        "--node-monitor-period=1s",
        "--node-monitor-grace-period=8s",
        "--node-startup-grace-period=8s",
    ]);
    let _scheduler = cluster.quiesce(REPLICA);
    // This node sends no heartbeats, so it shows when the node controller has run out of patience.
    let silent = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "silent"}});
    cluster.apply(&silent.to_string());
    eventually("the node controller gives up a silent node", async || {
        let taints = ["get", "node/silent", "--output=jsonpath={.spec.taints}"];
        cluster.kubectl(&taints, "").contains("unreachable").then_some(())
    })
    .await;

    let slow = slow_preemption(12_000);
    let arguments = [slow.path().to_str().unwrap(), "gang-fits", "--allow-real-nodes"];
    assert_conforms(conform(&cluster, "quiesce", &arguments), 2);
    assert_eq!(objects_of_runs(&cluster), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_command_removes_what_a_killed_run_left_and_nothing_else() {
    let cluster = Cluster::take().await;
    clean_up(&cluster);
    let _scheduler = cluster.quiesce(REPLICA);
    let mut living = TestBed::open(cluster.client.clone(), Profile::Quiesce).await.unwrap();
    living.put_node(&node("n", 1)).await.unwrap();
    let labels = json!({"conform.quiesce.dev/run": "quiesce-0badc0de"});
    let metadata = json!({"name": "copied-label", "labels": labels});
    cluster.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata}).to_string());
    let before = objects_of_runs(&cluster);

    let (kubeconfig, slow) =
        (format!("--kubeconfig={}", cluster.kubeconfig().display()), slow_preemption(600_000));
    let trace = slow.path().to_str().unwrap();
    let mut run = Process::start(QUIESCE, &["conform", &kubeconfig, "--profile=quiesce", trace]);
    eventually("a victim is exiting", async || {
        cluster
            .kubectl(&["get", "pods", "--all-namespaces"], "")
            .contains("Terminating")
            .then_some(())
    })
    .await;
    run.kill();
    // As Kueue does, which need not be running any more.
    let queues = cluster.kubectl(&["get", "queues.quiesce.dev", "--output=name"], "");
    let hold = r#"--patch={"metadata": {"finalizers": ["example.com/in-use"]}}"#;
    cluster.kubectl(&["patch", queues.lines().next().unwrap(), "--type=merge", hold], "");

    let said = clean_up(&cluster);
    assert_eq!((said.matches("Removed").count(), said.matches("left alone").count()), (1, 1));
    assert_eq!(objects_of_runs(&cluster), before);

    living.close().await.unwrap();
    assert_eq!(clean_up(&cluster), "There was nothing to remove.\n");
    cluster.kubectl(&["get", "node/copied-label"], "");
}
