//! `quiesce conform --kubeconfig`, as its user runs it.

mod generated;
mod neighbours;
mod profiles;

use std::fs;
use std::process::Command;

use quiesce_api::{Event, Key, Object};
use quiesce_conformance::{ClusterEvent, History, Observed, Trace};
use serde_json::{Value, json};

use crate::faults::REPLICA;
use crate::harness::{Cluster, Process, Proxy, QUIESCE, Treatment, eventually};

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
    let cases = [
        "mutual-reclaim",
        "kueue-slow-victims",
        "kueue-spared-victim",
        "kueue-overshoot",
        "kai-namesake-groups",
        "volcano-hopeless-gang",
        "volcano-reserved-room",
        "volcano-stale-nomination",
        "volcano-two-resources",
    ];
    let cases = cases.map(|name| format!("{CASES}/{name}.json"));
    assert_conforms(conform(&cluster, "quiesce", &cases.each_ref().map(String::as_str)), 9);
    assert_eq!(inventory(&cluster), before);
}

#[tokio::test]
async fn kube_scheduler_passes_what_it_supports_but_preempts_another_schedulers_pod() {
    let cluster = Cluster::take().await;
    let _scheduler = cluster.kube_scheduler();
    let (status, report, errors) = conform(&cluster, "kube-scheduler", &["--no-reduce"]);
    let results = report["results"].as_array().expect(&errors).iter();
    let bad = results.filter(|it| it["verdict"] != "pass" && it["verdict"] != "unsupported");
    let bad: Vec<_> = bad.map(|it| json!([it["trace"], it["rule"]])).collect();
    assert_eq!((status, bad), (1, vec![json!(["preempt-foreign", "eviction-permitted"])]));
    assert!(report["totals"]["pass"].as_u64() >= Some(10));
}

#[tokio::test]
async fn a_scheduler_without_gangs_fails_a_gang_trace_live_and_offline() {
    let cluster = Cluster::take().await;
    let _scheduler = cluster.kube_scheduler_named("quiesce");
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().to_str().unwrap();

    let arguments = ["gang-does-not-fit", "--reruns=0", "--save", saved];
    let (status, live, errors) = conform(&cluster, "quiesce", &arguments);
    assert_eq!(status, 1, "{live:#}{errors}");
    let histories = format!("{saved}/histories");
    let (status, offline, _) = quiesce(&["judge", &histories]);
    assert_eq!((status, &offline["results"]), (1, &live["results"]));
}

#[tokio::test]
async fn a_failure_is_cut_down_within_its_reruns_to_a_trace_that_still_fails() {
    let cluster = Cluster::take().await;
    let _scheduler = cluster.kube_scheduler_named("quiesce");
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let gang =
        |name, count| json!({"name": name, "members": [{"count": count, "requests": {"cpu": 1}}]});
    let scenario = json!({
        "version": 1,
        "name": "padded",
        "nodes": [{"name": "n1", "allocatable": {"cpu": 1}}, {"name": "n2", "allocatable": {}}],
        "gangs": [gang("a", 3), gang("idle", 1)],
        "script": [{"submit": "a"}, {"submit": "idle"}],
    });
    fs::write(path("padded.json"), json!({"version": 1, "scenario": scenario}).to_string())
        .unwrap();
    // How many nodes are left, and how many members of each gang.
    let cut_down = |trace: &str, reruns: &str| {
        let arguments = [&path(trace), reruns, "--save", &path("out")];
        let (status, report, errors) = conform(&cluster, "quiesce", &arguments);
        let failure = &report["results"][0];
        assert_eq!((status, &failure["rule"]), (1, &json!("gang-start")), "{report:#}{errors}");
        let minimal = fs::read_to_string(path("out/failures/padded.json")).unwrap();
        let left = Trace::parse(&minimal).unwrap().scenario;
        let sizes: Vec<_> = left.gangs.iter().map(|gang| gang.size()).collect();
        (left.nodes.len(), sizes)
    };
    assert_eq!(cut_down("padded.json", "--reruns=1"), (2, vec![3]));
    assert_eq!(cut_down("out/failures/padded.json", "--reruns=20"), (1, vec![2]));
}

#[tokio::test]
async fn a_saved_order_is_imposed_on_exits_and_replacements() {
    let cluster = Cluster::take().await;
    let _scheduler = cluster.quiesce(REPLICA);
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let gang = |name, priority, cpu| {
        let members = json!([{"count": 1, "requests": {"cpu": cpu}}]);
        json!({"name": name, "priority": priority, "arrives": "anyTime", "members": members})
    };
    let pod = |slot| json!({"name": "any", "uid": format!("{slot}.0")});
    let evict = |slot| json!({"land": {"type": "evict", "pod": pod(slot)}});
    let exit = |slot| json!({"exit": {"slot": slot, "life": 0}});
    for (first, second) in [(0, 1), (1, 0)] {
        let trace = json!({
            "version": 1,
            "scenario": {
                "version": 1,
                "name": "ordered",
                "nodes": [{"name": "n1", "allocatable": {"cpu": 2}}],
                "gangs": [gang("v0", 0, 1), gang("v1", 0, 1), gang("big", 9, 2)],
                "bounds": {"lag": 0},
            },
            "order": [
                {"arrive": 0}, {"arrive": 1}, {"decide": 0}, {"arrive": 2}, evict(0), evict(1),
                exit(first), exit(second), {"land": {"type": "bind", "pod": pod(2), "node": "n1"}},
                {"create": second}, {"create": first},
            ],
        });
        fs::write(path("trace.json"), trace.to_string()).unwrap();
        let arguments = [&path("trace.json"), "--save", &path("out")];
        assert_conforms(conform(&cluster, "quiesce", &arguments), 1);

        let history = fs::read_to_string(path("out/histories/ordered.json")).unwrap();
        let Observed::Cluster(entries) = History::parse(&history).unwrap().observed else {
            panic!("a cluster's history");
        };
        let ending = entries.iter().filter_map(|entry| match &entry.event {
            ClusterEvent::Change(Event::Gone { key: Key::Pod(pod) }) => Some(pod.name.to_string()),
            ClusterEvent::Change(Event::Seen { object: Object::Pod(pod) }) => {
                Some(pod.name.to_string()).filter(|name| name.ends_with("-r1"))
            }
            _ => None,
        });
        let expected = format!("v{first}-0 v{second}-0 v{second}-0-r1 v{first}-0-r1");
        assert_eq!(ending.collect::<Vec<_>>().join(" "), expected);
    }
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

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_clean_up_is_an_error_that_keeps_the_results() {
    let cluster = Cluster::take().await;
    let _scheduler = cluster.quiesce(REPLICA);
    let proxy = Proxy::start(&cluster).await;
    // Only the clean-up addresses a PriorityClass by name.
    proxy.rule(|path| {
        if path.contains("/priorityclasses/") { Treatment::LoseReply } else { Treatment::Pass }
    });
    let kubeconfig = format!("--kubeconfig={}", proxy.kubeconfig.display());
    let (status, report, errors) =
        quiesce(&["conform", &kubeconfig, "--profile=quiesce", "gang-fits"]);
    assert_eq!((status, &report["results"][0]["verdict"]), (2, &json!("pass")), "{errors}");
    assert!(errors.contains("gang-fits left objects with the label"), "{errors}");
    assert!(inventory(&cluster).contains("node/quiesce-"));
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
