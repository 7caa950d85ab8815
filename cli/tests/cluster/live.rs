//! The test bed itself, with the real kube-scheduler as the scheduler.

use quiesce_conformance::live::{Job, Profile, TestBed};

use crate::harness::{Cluster, cpu, node};

#[tokio::test]
async fn a_victim_exits_and_is_created_again() {
    let cluster = Cluster::take().await;
    let kinds = "nodes,pods,priorityclasses,namespaces";
    let inventory = || cluster.kubectl(&["get", kinds, "--all-namespaces", "--output=name"], "");
    let before = inventory();
    let _scheduler = cluster.kube_scheduler();
    let mut bed = TestBed::open(cluster.client.clone(), Profile::KubeScheduler).await.unwrap();
    let low = Job::gang("low", "default", 1, 1, &cpu(1));
    let high = Job::gang("high", "default", 1, 1, &cpu(1)).with_priority(10);
    bed.put_node(&node("n", 1)).await.unwrap();

    bed.submit(low).await.unwrap();
    bed.rest().await.unwrap();
    assert_eq!(bed.record().running("low"), 1);

    bed.submit(high).await.unwrap();
    bed.until(|record| record.running("high") == 1).await.unwrap();
    bed.rest().await.unwrap();
    let record = bed.record();
    assert_eq!((record.evictions().count(), record.running("low")), (1, 0));
    assert_eq!(record.members("low").count(), 1);

    bed.close().await.unwrap();
    assert_eq!(inventory(), before);
}
