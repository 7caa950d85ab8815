//! Evicting for devices, beside the controllers that bring the victims back.

use super::*;
use crate::testbed::{GROUP_NAME, TestCluster, Workload};

/// A claim for GPUs of one model, which only a selector tells from the others.
fn of_model(model: &str, count: usize) -> Value {
    let mut devices = some("gpu", count);
    devices["requests"][0]["exactly"]["selectors"] =
        json!([selector(&format!("GPU.model == '{model}'"))]);
    devices
}

fn using(workload: Workload, template: &str) -> Workload {
    workload.spec("resourceClaims", uses(&[template], &[])).exits_after_ms(300)
}

#[tokio::test]
async fn a_higher_priority_preempts_only_the_pod_that_has_the_device_it_needs() {
    let mut bed = TestCluster::start(&[]).await;
    let audit = Audit::start(&bed.cluster);
    create_all(&bed.cluster, classes()).await;
    create_all(&bed.cluster, gpu_node("a", json!({}), &["H100", "L4", "L4"])).await;
    create_all(
        &bed.cluster,
        [template("big", of_model("H100", 1)), template("small", of_model("L4", 1))],
    )
    .await;
    bed.run(using(Workload::new("dear", 1), "big").priority("middle").job(), 1).await;
    bed.run(using(Workload::new("cheap", 1), "small").priority("low").job(), 1).await;

    // A GPU is free and a cheaper victim is at hand, but neither is an H100.
    bed.run(using(Workload::new("urgent", 1), "big").priority("high").job(), 1).await;
    bed.waits("dear", 1).await;
    bed.rests_having_evicted(&["dear"]).await;
    bed.finish("urgent").await;
    bed.serves("dear", 1).await;
    audit.assert_none_given_twice();
}

#[tokio::test]
async fn a_team_reclaims_its_devices_for_a_gang_in_one_rack_with_the_fewest_victims() {
    let mut bed = TestCluster::start(&[]).await;
    let audit = Audit::start(&bed.cluster);
    create_all(&bed.cluster, classes().into_iter().chain([class("l4", "GPU.model == 'L4'")])).await;
    for rack in ["r1", "r2"] {
        for (host, model) in [("a", "H100"), ("b", "H100"), ("c", "L4")] {
            let name = format!("{rack}-{host}");
            let labels = json!({"rack": rack, "kubernetes.io/hostname": name});
            create_all(&bed.cluster, gpu_node(&name, labels, &[model; 8])).await;
        }
    }
    create_all(
        &bed.cluster,
        [template("host", some("h100", 8)), template("half", some("h100", 4))],
    )
    .await;
    create(&bed.cluster, &template("cheap", some("l4", 8))).await;
    bed.add_queue("owner", json!({"deserved": {"deviceclass/h100": 16, "deviceclass/l4": 8}}))
        .await;
    bed.add_queue("borrower", json!({})).await;

    // The borrower has four pods on the H100s of one rack, two on those of the other, and some L4s.
    let borrow = |name, pods, template, rack| {
        let workload = using(Workload::new(name, pods), template).queue("borrower");
        workload.spec("nodeSelector", json!({"rack": rack})).job()
    };
    bed.run(borrow("many", 4, "half", "r1"), 4).await;
    crate::testbed::next_second().await;
    bed.run(borrow("few", 2, "host", "r2"), 2).await;
    bed.run(borrow("other", 1, "cheap", "r2"), 1).await;

    let train = using(Workload::gang("train", 2), "host").queue("owner");
    bed.run(train.annotation("kueue.x-k8s.io/podset-required-topology", "rack").job(), 2).await;
    bed.waits("few", 2).await;
    bed.rests_having_evicted(&["few"; 2]).await;
    assert!(bed.scheduler.decisions().iter().all(|decision| decision.rule == "reclaim"));
    let given = reserved(&bed.cluster).await;
    for pod in bed.serving("train") {
        let node = pod.node().unwrap();
        assert!(["r2-a", "r2-b"].contains(&node), "{node}");
        assert_eq!(given[pod.name()], Vec::from_iter((0..8).map(|at| format!("{node}/d{at}"))));
    }

    bed.restart_scheduler("KILL").await;
    bed.rests_having_evicted(&["few"; 2]).await;
    assert_eq!(reserved(&bed.cluster).await, given);
    audit.assert_none_given_twice();
}

/// As NVIDIA's driver has it: one class for all models, which a label and an attribute tell apart.
#[tokio::test]
async fn a_team_reclaims_its_model_out_of_one_class_for_a_gang_in_one_hyper_node() {
    const MODEL: &str = "nvidia.com/gpu.product";
    let (h100, l4) = ("deviceclass/gpu@H100", "deviceclass/gpu@L4");
    let mut bed = TestCluster::start(&[]).await;
    let audit = Audit::start(&bed.cluster);
    create_all(&bed.cluster, classes()).await;
    for rack in ["r1", "r2"] {
        for (host, model) in [("a", "H100"), ("b", "H100"), ("c", "L4"), ("d", "L4")] {
            let labels = json!({"rack": rack, MODEL: model});
            create_all(&bed.cluster, gpu_node(&format!("{rack}-{host}"), labels, &[model; 8]))
                .await;
        }
        let selector = json!({"labelMatch": {"matchLabels": {"rack": rack}}});
        let spec = json!({"tier": 1, "members": [{"type": "Node", "selector": selector}]});
        let mut hyper_node = Kind("topology.volcano.sh/v1alpha1", "HyperNode").manifest(rack, spec);
        hyper_node["metadata"] = json!({"name": rack});
        create(&bed.cluster, &hyper_node).await;
    }
    let templates =
        [("host", some("gpu", 8)), ("half", some("gpu", 4)), ("best", of_model("H100", 8))];
    create_all(&bed.cluster, templates.map(|(name, devices)| template(name, devices))).await;
    bed.add_queue("owner", json!({"deserved": {h100: 16, l4: 8}})).await;
    // By count, the borrower is within its guarantee.
    bed.add_queue("borrower", json!({"deserved": {l4: 24}})).await;

    let borrow = |name, pods, template, rack| {
        let workload = using(Workload::new(name, pods), template).queue("borrower");
        workload.spec("nodeSelector", json!({"rack": rack, MODEL: "H100"})).deployment()
    };
    bed.run(borrow("many", 4, "half", "r1"), 4).await;
    crate::testbed::next_second().await;
    bed.run(borrow("few", 2, "host", "r2"), 2).await;

    // Each rack has idle L4s enough for this gang. Only its claims say that it wants H100s.
    let topology = json!({"mode": "hard", "highestTierAllowed": 1});
    let group = json!({"minMember": 2, "queue": "owner", "networkTopology": topology});
    bed.create(Kind::POD_GROUP.manifest("train", group)).await;
    bed.run(using(Workload::new("train", 2), "best").annotation(GROUP_NAME, "train").job(), 2)
        .await;
    bed.waits("few", 2).await;
    bed.rests_having_evicted(&["few"; 2]).await;
    let given = reserved(&bed.cluster).await;
    let trained = bed.serving("train").into_iter().flat_map(|pod| given[pod.name()].clone());
    let rack = ["a", "b"].into_iter().flat_map(|it| (0..8).map(move |at| format!("r2-{it}/d{at}")));
    assert_eq!(BTreeSet::from_iter(trained), BTreeSet::from_iter(rack));

    let queues: Value =
        serde_json::from_str(&ask(&bed.cluster, &["queues", "--json", "--scheduler-name=volcano"]))
            .unwrap();
    let of = |name| items(&queues["queues"]).find(|it| it["name"] == name).unwrap();
    assert_eq!([&of("owner")["used"][h100], &of("borrower")["borrowed"][h100]], ["16", "16"]);
    audit.assert_none_given_twice();
}

#[tokio::test]
async fn pods_that_share_a_claim_give_its_quota_up_together_and_once() {
    let mut bed = TestCluster::start(&[]).await;
    create_all(&bed.cluster, classes().into_iter().chain(gpu_node("a", json!({}), &["L4"; 2])))
        .await;
    create_all(&bed.cluster, [claim("shared", some("gpu", 1)), template("own", some("gpu", 1))])
        .await;
    bed.add_queue("team", json!({"capability": {"deviceclass/gpu": 1}})).await;
    let sharers = Workload::new("serve", 3).spec("resourceClaims", uses(&[], &["shared"]));
    bed.run(sharers.queue("team").exits_after_ms(300).deployment(), 3).await;

    // A device is free, and one pod is charged for the other. Evicting that pod would free nothing.
    bed.run(using(Workload::new("urgent", 1), "own").queue("team").priority("high").job(), 1).await;
    bed.waits("serve", 3).await;
    bed.rests_having_evicted(&["serve"; 3]).await;
    bed.finish("urgent").await;
    bed.serves("serve", 3).await;
}
