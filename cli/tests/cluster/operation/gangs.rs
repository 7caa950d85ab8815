//! Gangs that pods alone do not define.

use super::*;

fn in_kueue_group(name: &str, size: u32) -> Value {
    let mut pod = pod(name, json!({"kueue.x-k8s.io/pod-group-total-count": size.to_string()}));
    pod["metadata"]["labels"] = json!({"kueue.x-k8s.io/pod-group-name": "g"});
    pod
}

#[tokio::test]
async fn gangs_of_three_dialects_with_one_name_are_three_gangs() {
    let cluster = Cluster::take().await;
    let plugins = |name| pod(name, json!({"scheduling.x-k8s.io/pod-group": "g"}));
    let groups = [VOLCANO, "scheduling.x-k8s.io/v1alpha1"];
    create(&cluster, &groups.map(|api| object(api, "PodGroup", "g", json!({"minMember": 2}))));
    create(
        &cluster,
        &[node("n", 8), in_group("v-0", "g"), plugins("p-0"), in_kueue_group("k-0", 2)],
    );
    let _scheduler = cluster.quiesce(&[]);
    for pod in ["v-0", "p-0", "k-0"] {
        assert!(waits_as(&cluster, pod, "WaitingForGang").await.contains("1 of the 2"));
    }
    assert_eq!(command(&cluster, &["explain", "g"], 0).matches("1 pending").count(), 3);
    create(&cluster, &[plugins("p-1")]);
    bound(&cluster, "p-0").await;
    bound(&cluster, "p-1").await;
    waiting(&cluster, "v-0").await;
    waiting(&cluster, "k-0").await;
}

#[tokio::test]
async fn a_kueue_group_whose_pods_come_one_at_a_time_starts() {
    let cluster = Cluster::take().await;
    create(&cluster, &[node("n", 8)]);
    let _scheduler = cluster.quiesce(&[]);
    // Kueue marks a StatefulSet's pods with both, and a LeaderWorkerSet's with the second.
    for (group, key) in [("set", "fast-admission"), ("leader", "serving")] {
        for index in 0..3 {
            let name = format!("{group}-{index}");
            let mut pod = in_kueue_group(&name, 3);
            pod["metadata"]["labels"]["kueue.x-k8s.io/pod-group-name"] = group.into();
            pod["metadata"]["annotations"][format!("kueue.x-k8s.io/pod-group-{key}")] =
                "true".into();
            create(&cluster, &[pod]);
            bound(&cluster, &name).await;
        }
    }
}

#[tokio::test]
async fn the_pod_sets_of_a_kueue_group_may_be_in_different_racks() {
    let cluster = Cluster::take().await;
    for rack in ["a", "b"] {
        let (mut node, mut pod) = (node(rack, 8), in_kueue_group(rack, 2));
        node["metadata"]["labels"] = json!({"rack": rack});
        pod["metadata"]["annotations"]["kueue.x-k8s.io/podset-required-topology"] = "rack".into();
        pod["metadata"]["annotations"]["kueue.x-k8s.io/role-hash"] = rack.into();
        pod["spec"]["nodeSelector"] = json!({"rack": rack});
        create(&cluster, &[node, pod]);
    }
    let _scheduler = cluster.quiesce(&[]);
    assert_eq!([bound(&cluster, "a").await, bound(&cluster, "b").await], ["a", "b"]);
}

#[tokio::test]
async fn without_volcanos_controller_a_pod_waits_for_its_group_and_then_runs_alone() {
    let cluster = Cluster::take().await;
    create(&cluster, &[node("n", 1)]);
    let scheduler = cluster.quiesce(&["--scheduler-name=volcano"]);
    served(&scheduler, "/readyz", "leading").await;
    create(&cluster, &[under("volcano", pod("p", json!({})))]);
    event(&cluster, "p", "FailedScheduling").await;
    bound(&cluster, "p").await;
}

#[tokio::test]
async fn a_group_that_moves_from_another_scheduler_is_completed_and_never_released() {
    let cluster = Cluster::take().await;
    let group = object(VOLCANO, "PodGroup", "g", json!({"minMember": 3}));
    let theirs = under("volcano", on("n", in_group("theirs", "g")));
    create(&cluster, &[node("n", 2), group, theirs, in_group("a", "g"), in_group("b", "g")]);
    let scheduler = cluster.quiesce(&["--grace=1ms"]);
    assert!(waits_as(&cluster, "a", "Unschedulable").await.contains("1 of the 2"));
    create(&cluster, &[node("m", 1)]);
    assert_ne!(bound(&cluster, "a").await, bound(&cluster, "b").await);
    assert!(!scheduler.log().contains(r#""message":"evict""#));
}
