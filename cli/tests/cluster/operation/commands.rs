//! `quiesce run` as a process, and the commands that look at a cluster.

use super::*;

/// A UID that is the same for the same short name.
fn uid(name: &str) -> String {
    let digits: String = name.bytes().map(|byte| format!("{:x}", byte % 16)).collect();
    format!("00000000-0000-4000-8000-{digits:0>12}")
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

#[tokio::test]
async fn explain_finds_a_gang_by_its_workload_when_volcano_names_the_group() {
    let cluster = Cluster::take().await;
    let owned = |mut object: Value, api: &str, kind: &str, name: &str| {
        let owner = json!({"apiVersion": api, "kind": kind, "name": name, "uid": uid(name), "controller": true});
        object["metadata"]["ownerReferences"] = json!([owner]);
        object
    };
    let group = |name: &str| object(VOLCANO, "PodGroup", name, json!({"minMember": 2}));
    let podless = group(&format!("train-{}", uid("train")));
    let mut objects = vec![owned(podless, "batch.volcano.sh/v1alpha1", "Job", "train")];
    let owners = [
        ("batch/v1", "Job", "etl"),
        ("apps/v1", "StatefulSet", "db"),
        ("apps/v1", "ReplicaSet", "web-5d9c"),
        ("apps/v1", "ReplicaSet", "web-api-5d9c"),
    ];
    for (api, kind, name) in owners {
        let derived = format!("podgroup-{}", uid(name));
        let mut pod = under("volcano", in_group(&format!("{name}-0"), &derived));
        pod["metadata"]["labels"] = json!({"pod-template-hash": "5d9c"});
        objects.extend([group(&derived), pod].map(|it| owned(it, api, kind, name)));
    }
    create(&cluster, &objects);
    for (name, owner) in [("train", "train"), ("etl", "etl"), ("db", "db"), ("web", "web-5d9c")] {
        let words = command(&cluster, &["explain", name, "--scheduler-name=volcano"], 0);
        assert!(words.contains(&uid(owner)) && words.matches("minimum 2").count() == 1, "{words}");
    }
    let words = command(&cluster, &["explain", "web"], 2);
    assert!(words.contains("--scheduler-name volcano"), "{words}");
}

#[tokio::test]
async fn queues_shows_the_use_of_other_schedulers_or_says_what_it_left_out() {
    let cluster = Cluster::take().await;
    let group = object(VOLCANO, "PodGroup", "g", json!({"minMember": 1, "queue": "team"}));
    create(&cluster, &[node("n", 8), object(VOLCANO, "Queue", "team", json!({})), group]);
    let pods = [on("n", in_group("a", "g")), in_group("b", "g"), on("n", pod("c", json!({})))];
    create(&cluster, &pods.map(|pod| under("volcano", pod)));
    let table = command(&cluster, &["queues"], 0);
    assert!(table.lines().any(|row| row.starts_with("team") && row.contains("1 cpu")), "{table}");
    assert!(table.contains("scheduler volcano, 1 pending and 1 running with 1 cpu"), "{table}");
    let json: Value = serde_json::from_str(&command(&cluster, &["queues", "--json"], 0)).unwrap();
    assert_eq!(json["leftOut"][0]["scheduler"], "volcano");
    assert!(!command(&cluster, &["queues", "--scheduler-name=volcano"], 0).contains("Left out"));
}

#[tokio::test]
async fn a_dry_run_warns_of_the_evictions_for_a_job_that_is_not_admitted_yet() {
    let cluster = Cluster::take().await;
    let queue = |name, cpu| object(VOLCANO, "Queue", name, json!({"deserved": {"cpu": cpu}}));
    let spec = json!({"minMember": 2, "queue": "owner", "minResources": {"cpu": 2, "pods": 2}});
    let job = object(VOLCANO, "PodGroup", "job", spec);
    create(&cluster, &[node("n", 2), queue("owner", 2), queue("borrower", 0), job]);
    create(&cluster, &["a", "b"].map(|name| under("volcano", on("n", in_queue(name, "borrower")))));
    let everything = ["get", "pods,podgroups.scheduling.volcano.sh", "--output=yaml"];
    let before = cluster.kubectl(&everything, "");
    let mut scheduler = cluster.quiesce(&["--dry-run", "--scheduler-name=volcano"]);
    assert_eq!(logged(&scheduler, "evict").await["claimant"], "default/job");
    stop(&mut scheduler).await;
    assert_eq!(scheduler.log().matches(r#""message":"evict""#).count(), 2);
    assert_eq!(cluster.kubectl(&everything, ""), before);
}
