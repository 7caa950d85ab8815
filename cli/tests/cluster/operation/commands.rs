//! `quiesce run` as a process, and the commands that look at a cluster.

use assert_cmd::Command;

use super::*;
use crate::harness::QUIESCE;

fn command(cluster: &Cluster, arguments: &[&str], status: i32) -> String {
    let mut command = Command::new(QUIESCE);
    let ended = command.args(arguments).arg("--kubeconfig").arg(cluster.kubeconfig()).assert();
    let output = ended.code(status).get_output().clone();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

async fn stop(scheduler: &mut Process) {
    scheduler.signal("TERM");
    assert!(eventually("it has stopped", async || scheduler.ended()).await.success());
}

#[tokio::test]
async fn explain_says_what_describe_says_and_queues_shows_the_tree() {
    let cluster = Cluster::take().await;
    cluster.install_crds(CRDS);
    let research = object(OURS, "Queue", "research", json!({"limit": {"cpu": 2}}));
    let vision =
        object(OURS, "Queue", "vision", json!({"parent": "research", "guaranteed": {"cpu": 1}}));
    create(
        &cluster,
        &[node("n", 8), research, vision, in_queue("a", "vision"), in_queue("b", "vision")],
    );
    let _scheduler = cluster.quiesce(&[]);
    bound(&cluster, "a").await;
    bound(&cluster, "b").await;
    create(&cluster, &[in_queue("late", "vision")]);
    let words = event(&cluster, "late", "FailedScheduling").await;
    assert!(words.contains("research"), "{words}");
    assert!(command(&cluster, &["explain", "default/late"], 0).contains(&words));
    assert!(cluster.kubectl(&["describe", "pod", "late"], "").contains(&words));
    let json = |arguments| serde_json::from_str::<Value>(&command(&cluster, arguments, 0)).unwrap();
    assert_eq!(json(&["explain", "late", "--json"])["version"], 1);
    assert!(command(&cluster, &["explain", "default/nobody"], 2).contains("default/nobody"));

    let table = command(&cluster, &["queues"], 0);
    assert!(table.contains("\nresearch") && table.contains("\n  vision"), "{table}");
    let queues = json(&["queues", "--json"]);
    let vision = queues["queues"].as_array().unwrap().iter().find(|it| it["name"] == "vision");
    let cpu = ["guaranteed", "used", "borrowed", "waiting"].map(|it| &vision.unwrap()[it]["cpu"]);
    assert_eq!(cpu, ["1", "2", "1", "1"]);
}

#[tokio::test]
async fn a_dry_run_decides_and_writes_nothing() {
    let cluster = Cluster::take().await;
    let group = object(VOLCANO, "PodGroup", "podless", json!({"minMember": 1}));
    create(&cluster, &[node("n", 1), group, pod("a", json!({})), pod("b", json!({}))]);
    let everything = ["get", "pods,podgroups.scheduling.volcano.sh,leases,events", "--output=yaml"];
    let before = cluster.kubectl(&everything, "");
    let mut scheduler = cluster.quiesce(&["--dry-run"]);
    let decision = logged(&scheduler, "bind").await;
    assert_eq!((&decision["pod"], &decision["node"]), (&json!("default/a"), &json!("n")));
    served(&scheduler, "/readyz", "dry run").await;
    served(&scheduler, "/metrics", "quiesce_gangs{state=\"waiting\"}").await;
    stop(&mut scheduler).await;
    assert_eq!(cluster.kubectl(&everything, ""), before);
}

#[tokio::test]
async fn sigterm_hands_the_lease_over_without_waiting_for_it_to_expire() {
    let cluster = Cluster::take().await;
    let timings = ["--lease-duration=1h", "--retry-period=100ms"];
    create(&cluster, &[pod("p", json!({}))]);
    let mut leader = cluster.quiesce(&timings);
    served(&leader, "/readyz", "leading").await;
    let standby = cluster.quiesce(&timings);
    served(&standby, "/readyz", "standing by").await;
    served(&standby, "/healthz", "ok").await;
    served(&standby, "/metrics", "quiesce_leader 0\n").await;

    stop(&mut leader).await;
    served(&standby, "/readyz", "leading").await;
    let fence = "/metadata/annotations/quiesce.dev~1fence";
    assert!(get(&cluster, &format!("{PODS}/p")).await.pointer(fence).is_some());
    create(&cluster, &[node("n", 1)]);
    bound(&cluster, "p").await;
}

#[tokio::test]
async fn bad_usage_exits_2_and_names_the_cause() {
    let cluster = Cluster::take().await;
    let occupied = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = format!("--listen={}", occupied.local_addr().unwrap());
    for (argument, cause) in [
        (listen.as_str(), "cannot listen"),
        ("--lease-duration=5s", "renew deadline"),
        ("--retry-period=2", "such as 15s"),
        ("--concurrency=0", "zero"),
    ] {
        let message = command(&cluster, &["run", argument], 2);
        assert!(message.contains(cause), "{message}");
    }
    let missing = Command::new(QUIESCE).args(["run", "--kubeconfig=missing.yaml"]).assert().code(2);
    assert!(String::from_utf8_lossy(&missing.get_output().stderr).contains("missing.yaml"));
}
