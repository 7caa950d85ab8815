//! Inputs on which a scheduler can evict for ever.

use super::*;

#[tokio::test]
async fn a_stateful_set_of_three_with_room_for_two_runs_two() {
    let mut bed = TestCluster::start(&[2]).await;
    bed.run(Workload::new("db", 3).stateful_set(), 2).await;
    bed.rests_having_evicted(&[]).await;

    // Its replacement again has no group at first, and meets a scheduler that has seen no other.
    bed.restart_scheduler("TERM").await;
    let third = bed.read(|store| store.get(Kind::POD, "db-2").unwrap().clone());
    bed.send(Write::delete(&third)).await;
    let is_back = |pod: &Object| pod.uid() != third.uid() && pod.waits_because().is_some();
    bed.until("the third pod waits again", |store| store.pods("db").any(is_back)).await;
    bed.rests_having_evicted(&[]).await;
    assert_eq!(bed.read(|store| (store.serving("db"), store.bound("db"))), (2, 2));
}

#[tokio::test]
async fn room_that_kube_scheduler_frees_is_left_to_its_nominee() {
    let mut bed = TestCluster::start(&[2]).await;
    let _kube_scheduler = bed.cluster.kube_scheduler();
    let first = bed.run(Workload::new("first", 1).never_exits().pod(), 1).await;
    let second = bed.run(Workload::new("second", 1).never_exits().pod(), 1).await;
    next_second().await;
    bed.create(Workload::new("ours", 1).pod()).await;
    bed.waits("ours", 1).await;

    let theirs = Workload::new("theirs", 1).cpu("2").priority("high");
    bed.create(theirs.spec("schedulerName", "default-scheduler").deployment()).await;
    bed.until("kube-scheduler has preempted both", |store| {
        store.serving("first") + store.serving("second") == 0
            && store.pods("theirs").any(|pod| pod["status"]["nominatedNodeName"] == "n1")
    })
    .await;
    bed.end(&first, 143).await;
    bed.rest().await;
    assert_eq!(bed.read(|store| store.bound("ours")), 0, "half of the nominee's room is free");

    bed.end(&second, 143).await;
    bed.serves("theirs", 1).await;
    assert_eq!(bed.read(|store| (store.bound("ours"), store.evictions.len())), (0, 0));
}
