//! HyperNodes, subgroups and slices.

use super::*;

fn hyper_node(name: &str, tier: u32, kind: &str, pattern: &str) -> Value {
    let members = json!([{"type": kind, "selector": {"regexMatch": {"pattern": pattern}}}]);
    object(
        "topology.volcano.sh/v1alpha1",
        "HyperNode",
        name,
        json!({"tier": tier, "members": members}),
    )
}

/// A rack for each of the nodes `a` to `d`, with `a` and `b` under one spine and the rest under another.
/// Spines come first, since tier 2 is the whole cluster while there are only racks.
fn fabric() -> Vec<Value> {
    let rack = |it| hyper_node(&format!("rack-{it}"), 1, "Node", &format!("^{it}"));
    let spine = |it| hyper_node(&format!("spine-{it}"), 2, "HyperNode", &format!("^rack-[{it}]$"));
    ["ab", "cd"].map(spine).into_iter().chain(["a", "b", "c", "d"].map(rack)).collect()
}

fn racks(cpus: [u32; 4]) -> Vec<Value> {
    let in_rack = |(name, cpu)| {
        let mut node = node(name, cpu);
        node["metadata"]["labels"] = json!({"rack": name});
        node
    };
    ["a", "b", "c", "d"].into_iter().zip(cpus).map(in_rack).collect()
}

/// The nodes of the pods `job-0` and up, in their order.
async fn nodes_of_job(cluster: &Cluster, count: usize) -> String {
    let mut nodes = String::new();
    for at in 0..count {
        nodes += bound(cluster, &format!("job-{at}")).await.as_str().unwrap();
    }
    nodes
}

#[tokio::test]
async fn a_job_waits_for_hyper_nodes_and_gets_one_spine_and_a_rack_for_each_partition() {
    let cluster = Cluster::take().await;
    let tier = |tier| json!({"mode": "hard", "highestTierAllowed": tier});
    let policy = json!({
        "name": "worker", "matchLabelKeys": ["volcano.sh/partition-id"],
        "subGroupSize": 2, "minSubGroups": 2, "networkTopology": tier(1),
    });
    let spec = json!({"minMember": 4, "networkTopology": tier(2), "subGroupPolicy": [policy]});
    let member = |at: usize| {
        let mut pod = in_group(&format!("job-{at}"), "job");
        pod["metadata"]["labels"] = json!({"volcano.sh/partition-id": (at / 2).to_string()});
        pod
    };
    create(
        &cluster,
        &[racks([3, 1, 3, 2]), vec![object(VOLCANO, "PodGroup", "job", spec)]].concat(),
    );
    create(&cluster, &Vec::from_iter((0..4).map(member)));
    let _scheduler = cluster.quiesce(&[]);
    assert!(waits_as(&cluster, "job-0", "Unsupported").await.contains("no HyperNode"));
    create(&cluster, &fabric());
    assert_eq!(nodes_of_job(&cluster, 4).await, "ddcc");
}

#[tokio::test]
async fn a_guarantee_is_reclaimed_in_the_one_rack_that_costs_least() {
    let cluster = Cluster::take().await;
    let owner = object(OURS, "Queue", "owner", json!({"guaranteed": {"cpu": 8}}));
    let borrower = object(OURS, "Queue", "borrower", json!({}));
    create(&cluster, &[racks([2, 2, 2, 1]), fabric(), vec![owner, borrower]].concat());
    let loans = ["a0", "b0", "b1", "c0", "c1"];
    create(&cluster, &loans.map(|name| on(&name[..1], in_queue(name, "borrower"))));
    // Borrowers that have all run for years lose the same each, whichever second they were created in.
    for loan in loans {
        let scheduled = json!({"type": "PodScheduled", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"});
        let patch = format!("--patch={}", json!({"status": {"conditions": [scheduled]}}));
        cluster
            .kubectl(&["patch", "pod", loan, "--subresource=status", "--type=merge", &patch], "");
    }
    let spec =
        json!({"minMember": 2, "queue": "owner", "networkTopology": {"highestTierAllowed": 1}});
    create(
        &cluster,
        &[
            object(VOLCANO, "PodGroup", "job", spec),
            in_group("job-0", "job"),
            in_group("job-1", "job"),
        ],
    );
    let scheduler = cluster.quiesce(&[]);
    field(&cluster, &format!("{PODS}/a0"), "/metadata/deletionTimestamp").await;
    end(&cluster, "a0");
    assert_eq!(nodes_of_job(&cluster, 2).await, "aa");
    assert_eq!(scheduler.log().matches(r#""message":"evict""#).count(), 1);
}

#[tokio::test]
async fn kueues_slices_wait_until_each_has_a_rack() {
    let cluster = Cluster::take().await;
    let member = |at: usize| {
        let marks = json!({
            "kueue.x-k8s.io/pod-group-name": "job",
            "kueue.x-k8s.io/pod-group-total-count": "4",
            "kueue.x-k8s.io/pod-group-pod-index": at.to_string(),
            "kueue.x-k8s.io/podset-slice-required-topology": "rack",
            "kueue.x-k8s.io/podset-slice-size": "2",
        });
        pod(&format!("job-{at}"), marks)
    };
    let nodes = racks([3, 1, 1, 2]);
    create(&cluster, &[&nodes[..3], &Vec::from_iter((0..4).map(member))].concat());
    let scheduler = cluster.quiesce(&[]);
    waits_as(&cluster, "job-0", "NoDomain").await;
    served(&scheduler, "/metrics", r#"quiesce_waiting_gangs{queue="default",reason="NoDomain"} 1"#)
        .await;
    create(&cluster, &nodes[3..]);
    assert_eq!(nodes_of_job(&cluster, 4).await, "ddaa");
}
