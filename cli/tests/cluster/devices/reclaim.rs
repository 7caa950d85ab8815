//! Evicting for devices, beside the controllers that bring the victims back.

use super::*;
use crate::testbed::{TestCluster, Workload};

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
