//! What autoscalers are told.

use super::*;

/// Five gangs of 32 GPUs wait in a queue that is limited to 32, and there is no node.
async fn only_what_the_limit_allows_is_unschedulable(form: Form, pods: usize) {
    let mut bed = TestCluster::start(&[]).await;
    bed.add_queue("team", json!({"capability": {GPU: 32}})).await;
    for name in ["a", "b", "c", "d", "e"] {
        bed.create(form(&Workload::gang(name, 4).gpus(8).queue("team"))).await;
    }
    let judged = |store: &Store| store.all(Kind::POD).filter_map(Object::waits_because).count();
    bed.until("every pod is judged", |store| judged(store) >= pods).await;
    bed.rest().await;

    let wanted: Vec<_> = bed.read(|store| {
        let all = store.all(Kind::POD).filter(|pod| pod.waits_because() == Some("Unschedulable"));
        all.map(|pod| pod.workload().to_owned()).collect()
    });
    assert_eq!(wanted.len(), 4, "nodes are asked for one gang, and all of it: {wanted:?}");
    assert!(wanted.iter().all(|gang| *gang == wanted[0]), "{wanted:?}");
    assert_eq!(bed.read(judged), pods);
}

#[tokio::test]
async fn of_five_jobs_in_a_limited_queue_one_is_unschedulable() {
    only_what_the_limit_allows_is_unschedulable(Workload::job, 20).await;
}

#[tokio::test]
async fn of_five_volcano_jobs_in_a_limited_queue_one_gets_pods() {
    only_what_the_limit_allows_is_unschedulable(Workload::volcano_job, 4).await;
}
