//! Conditions and status: true, and written only when they change.

use super::*;

#[tokio::test]
async fn only_a_lack_of_nodes_is_unschedulable() {
    let cluster = Cluster::take().await;
    let full = object(VOLCANO, "Queue", "full", json!({"capability": {"cpu": "500m"}}));
    let group = object(VOLCANO, "PodGroup", "pair", json!({"minMember": 2}));
    create(&cluster, &[node("n", 1), full, group, in_queue("over-quota", "full")]);
    create(&cluster, &[in_group("pair-0", "pair"), in_group("pair-1", "pair")]);
    let _scheduler = cluster.quiesce(&[]);
    for member in ["pair-0", "pair-1"] {
        let path = format!("{PODS}/{member}");
        expect(&cluster, &path, "/status/conditions/0/reason", "Unschedulable").await;
    }
    let reason = waiting(&cluster, "over-quota").await["reason"].clone();
    assert!(reason.is_string() && reason != "Unschedulable", "{reason}");
    let group = format!("{GROUPS}/pair");
    expect(&cluster, &group, "/status/conditions/0/type", "Unschedulable").await;

    create(&cluster, &[node("bought", 1)]);
    expect(&cluster, &format!("{PODS}/pair-0"), "/status/conditions/0/status", "True").await;
    expect(&cluster, &group, "/status/conditions/0/type", "Scheduled").await;
    expect(&cluster, &group, "/status/phase", "Running").await;
}

#[tokio::test]
async fn status_follows_usage_and_an_idle_scheduler_writes_only_its_lease() {
    let cluster = Cluster::take().await;
    cluster.install_crds(CRDS);
    let ours =
        object(OURS, "Queue", "ours", json!({"guaranteed": {"cpu": 1}, "limit": {"cpu": 2}}));
    let group = object(VOLCANO, "PodGroup", "g", json!({"minMember": 1, "queue": "volcano"}));
    create(&cluster, &[node("n", 8), ours, object(VOLCANO, "Queue", "volcano", json!({})), group]);
    create(&cluster, &["a", "b", "c"].map(|name| in_queue(name, "ours")));
    create(&cluster, &[in_group("member", "g")]);
    let scheduler = cluster.quiesce(&["--status-interval=10ms", "--retry-period=100ms"]);
    let (ours, volcano) =
        (format!("/apis/{OURS}/queues/ours"), format!("/apis/{VOLCANO}/queues/volcano"));
    for (amount, cpu) in [("used", "2"), ("borrowed", "1"), ("waiting", "1")] {
        expect(&cluster, &ours, &format!("/status/{amount}/cpu"), cpu).await;
    }
    expect(&cluster, &volcano, "/status/allocated/cpu", "1").await;
    expect(&cluster, &format!("{GROUPS}/g"), "/status/phase", "Running").await;

    // Changes that mean nothing make it look again, and it must find nothing to write.
    let patches = async || {
        let metrics = served(&scheduler, "/metrics", "quiesce_reports_total").await;
        let counts = metrics.lines().filter(|line| line.starts_with("quiesce_reports_total"));
        counts.collect::<String>()
    };
    let lease = "/apis/coordination.k8s.io/v1/namespaces/default/leases/quiesce";
    let at_rest = async || {
        let before = (patches().await, get(&cluster, lease).await);
        for round in 0..5 {
            cluster.kubectl(&["annotate", "--overwrite", "node/n", &format!("round={round}")], "");
        }
        (before.0 == patches().await && before.1 != get(&cluster, lease).await).then_some(())
    };
    eventually("only the Lease is written", at_rest).await;

    cluster.kubectl(&["delete", "pods", "--all", "--grace-period=0", "--force"], "");
    expect(&cluster, &ours, "/status/used", json!({})).await;
    expect(&cluster, &volcano, "/status/allocated", json!({})).await;
}
