//! `quiesce run` in Volcano's place, on Volcano's objects.

use std::time::Duration;

use quiesce_api::{Pod, Queue};
use quiesce_conformance::live::{Job, Profile, TestBed};

use crate::harness::{Cluster, Process, cpu, node};

async fn start(cluster: &Cluster, nodes: &[(&str, u32)]) -> (Process, TestBed) {
    let scheduler = cluster.quiesce(&["--scheduler-name=volcano"]);
    let mut bed = TestBed::open(cluster.client.clone(), Profile::Volcano).await.unwrap();
    for (name, cpus) in nodes {
        bed.put_node(&node(name, *cpus)).await.unwrap();
    }
    (scheduler, bed)
}

#[tokio::test]
async fn mutual_reclaim_comes_to_rest_at_two_to_one_after_one_eviction() {
    let cluster = Cluster::take().await;
    let (_scheduler, mut bed) = start(&cluster, &[("n1", 10), ("n2", 10), ("n3", 10)]).await;
    bed.put_queue(&Queue { name: "a".into(), ..Queue::default() }).await.unwrap();
    let awaiting_admission = |name, queue| {
        let mut job = Job::gang(name, queue, 1, 5, &cpu(7));
        job.group.as_mut().unwrap().awaits_admission = true;
        job.group.as_mut().unwrap().min_resources = cpu(7);
        job
    };

    bed.submit(awaiting_admission("first", "default")).await.unwrap();
    bed.until(|record| record.running("first") == 3).await.unwrap();
    bed.submit(awaiting_admission("second", "a")).await.unwrap();
    bed.until(|record| record.running("second") > 0).await.unwrap();
    bed.rest().await.unwrap();

    let record = bed.record();
    assert_eq!((record.running("first"), record.running("second")), (2, 1));
    assert_eq!(record.evictions().count(), 1);
    assert_eq!(record.members("first").count(), 5, "the victim is back, and waits");
}

#[tokio::test]
async fn a_gang_gets_nothing_until_all_of_it_fits() {
    let cluster = Cluster::take().await;
    let (_scheduler, mut bed) = start(&cluster, &[("n1", 2), ("n2", 1)]).await;

    bed.submit(Job::gang("wide", "default", 4, 4, &cpu(1))).await.unwrap();
    bed.rest().await.unwrap();
    assert_eq!(bed.record().binds().count(), 0);

    bed.put_node(&node("n3", 1)).await.unwrap();
    bed.rest().await.unwrap();
    assert_eq!(bed.record().running("wide"), 4);
}

#[tokio::test]
async fn a_preemptor_runs_when_its_victim_was_deleted_first() {
    let cluster = Cluster::take().await;
    let (_scheduler, mut bed) = start(&cluster, &[("n1", 1)]).await;
    let mut low = Job::gang("low", "default", 1, 1, &cpu(1));
    (low.recreates, low.exit) = (false, Duration::from_secs(2));
    bed.submit(low).await.unwrap();
    bed.rest().await.unwrap();
    let victim = Pod::clone(bed.record().binds().next().unwrap());

    bed.delete_pod(&victim.uid).await.unwrap();
    bed.submit(Job::gang("high", "default", 1, 1, &cpu(1)).with_priority(10)).await.unwrap();
    bed.until(|record| record.running("high") == 1).await.unwrap();

    let record = bed.record();
    assert_eq!(record.members("low").count(), 0, "the preemptor waited for the room");
    assert_eq!(record.evictions().count(), 0);
}
