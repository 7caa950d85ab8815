//! What counts against a queue, and what Volcano's queues demand.

use super::*;

fn queue(name: &str, spec: Value) -> Value {
    object(VOLCANO, "Queue", name, spec)
}

#[tokio::test]
async fn pods_that_another_scheduler_bound_fill_their_queue_and_are_never_evicted() {
    let cluster = Cluster::take().await;
    let team = queue("team", json!({"capability": {"cpu": 2}}));
    let owner = queue("owner", json!({"deserved": {"cpu": 3}}));
    let old = object(VOLCANO, "PodGroup", "old", json!({"minMember": 3, "queue": "team"}));
    create(&cluster, &[node("n", 3), team, owner, old, in_queue("new", "team")]);
    let theirs = [in_group("old-0", "old"), in_queue("single", "team")];
    create(&cluster, &theirs.map(|pod| under("volcano", on("n", pod))));
    let _scheduler = cluster.quiesce(&["--own-queue=team", "--grace=1ms"]);
    waits_as(&cluster, "new", "QuotaExceeded").await;
    expect(&cluster, &format!("/apis/{VOLCANO}/queues/team"), "/status/allocated/cpu", "2").await;

    create(&cluster, &[in_queue("first", "owner")]);
    bound(&cluster, "first").await;
    create(&cluster, &[in_queue("second", "owner")]);
    waits_as(&cluster, "second", "Unschedulable").await;
    for pod in ["old-0", "single"] {
        let pod = get(&cluster, &format!("{PODS}/{pod}")).await;
        assert!(
            pod["metadata"]["deletionTimestamp"].is_null() && pod["status"]["conditions"].is_null()
        );
    }
    end(&cluster, "old-0");
    create(&cluster, &[node("m", 1)]);
    bound(&cluster, "new").await;
}

#[tokio::test]
async fn a_capability_on_root_caps_all_queues_and_one_of_zero_caps_nothing() {
    let cluster = Cluster::take().await;
    let capability = |cpu| json!({"capability": {"cpu": cpu}});
    create(&cluster, &[node("n", 8), queue("root", capability(2)), queue("zero", capability(0))]);
    create(&cluster, &[queue("other", json!({"parent": "root"}))]);
    create(&cluster, &[in_queue("a", "zero"), in_queue("b", "other")]);
    let _scheduler = cluster.quiesce(&[]);
    bound(&cluster, "a").await;
    bound(&cluster, "b").await;
    create(&cluster, &[pod("c", json!({}))]);
    assert!(waits_as(&cluster, "c", "QuotaExceeded").await.contains("root"));
    create(&cluster, &[queue("root", capability(0))]);
    bound(&cluster, "c").await;
}

#[tokio::test]
async fn a_queues_affinity_keeps_its_pods_to_its_node_groups() {
    let cluster = Cluster::take().await;
    let grouped = |name: &str| {
        let mut node = node(name, 1);
        node["metadata"]["labels"] = json!({"volcano.sh/nodegroup-name": name});
        node
    };
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": ["own"]});
    let team = queue("team", json!({"affinity": {"nodeGroupAffinity": required}}));
    let group = object(VOLCANO, "PodGroup", "g", json!({"minMember": 1, "queue": "team"}));
    create(&cluster, &[grouped("other"), team, group, in_group("p", "g")]);
    let _scheduler = cluster.quiesce(&[]);
    waits_as(&cluster, "p", "Unschedulable").await;
    create(&cluster, &[grouped("own")]);
    assert_eq!(bound(&cluster, "p").await, "own");
}

#[tokio::test]
async fn a_shared_gpu_and_volcanos_own_gate_are_unsupported() {
    let cluster = Cluster::take().await;
    let (gpu, gate) = ("volcano.sh/vgpu-number", "scheduling.volcano.sh/queue-allocation-gate");
    let (mut node, mut shared, mut gated) =
        (node("n", 8), pod("shared", json!({})), pod("gated", json!({})));
    node["status"]["allocatable"][gpu] = 10.into();
    shared["spec"]["containers"][0]["resources"]["limits"] = json!({gpu: 1});
    gated["spec"]["schedulingGates"] = json!([{"name": gate}]);
    create(&cluster, &[node, shared, gated]);
    let _scheduler = cluster.quiesce(&[]);
    assert!(waits_as(&cluster, "shared", "Unsupported").await.contains(gpu));
    assert!(waits_as(&cluster, "gated", "Unsupported").await.contains(gate));
}
