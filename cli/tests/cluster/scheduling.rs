//! `quiesce run` in Volcano's place, on Volcano's objects.

use std::time::Duration;

use quiesce_api::{Pod, Queue};
use quiesce_conformance::cluster::{Job, Profile, Stage};

use crate::harness::{Cluster, Process, cpu, node};

async fn start(cluster: &Cluster, nodes: &[(&str, u32)]) -> (Process, Stage) {
    let scheduler = cluster.quiesce(&["--scheduler-name=volcano"]);
    let mut stage = Stage::open(cluster.client.clone(), Profile::Volcano).await.unwrap();
    for (name, cpus) in nodes {
        stage.put_node(&node(name, *cpus)).await.unwrap();
    }
    (scheduler, stage)
}

#[tokio::test]
async fn mutual_reclaim_comes_to_rest_at_two_to_one_after_one_eviction() {
    let cluster = Cluster::take().await;
    let (_scheduler, mut stage) = start(&cluster, &[("n1", 10), ("n2", 10), ("n3", 10)]).await;
    stage.put_queue(&Queue { name: "a".into(), ..Queue::default() }).await.unwrap();
    let awaiting_admission = |name, queue| {
        let mut job = Job::gang(name, queue, 1, 5, &cpu(7));
        job.group.as_mut().unwrap().awaits_admission = true;
        job.group.as_mut().unwrap().min_resources = cpu(7);
        job
    };

    stage.submit(awaiting_admission("first", "default")).await.unwrap();
    stage.until(|record| record.running("first") == 3).await.unwrap();
    stage.submit(awaiting_admission("second", "a")).await.unwrap();
    stage.until(|record| record.running("second") > 0).await.unwrap();
    stage.rest().await.unwrap();

    let record = stage.record();
    assert_eq!((record.running("first"), record.running("second")), (2, 1));
    assert_eq!(record.evictions().count(), 1);
    assert_eq!(record.members("first").count(), 5, "the victim is back, and waits");
}

#[tokio::test]
async fn a_gang_gets_nothing_until_all_of_it_fits() {
    let cluster = Cluster::take().await;
    let (_scheduler, mut stage) = start(&cluster, &[("n1", 2), ("n2", 1)]).await;

    stage.submit(Job::gang("wide", "default", 4, 4, &cpu(1))).await.unwrap();
    stage.rest().await.unwrap();
    assert_eq!(stage.record().binds().count(), 0);

    stage.put_node(&node("n3", 1)).await.unwrap();
    stage.rest().await.unwrap();
    assert_eq!(stage.record().running("wide"), 4);
}

#[tokio::test]
async fn a_preemptor_runs_when_its_victim_was_deleted_first() {
    let cluster = Cluster::take().await;
    let (_scheduler, mut stage) = start(&cluster, &[("n1", 1)]).await;
    let mut low = Job::gang("low", "default", 1, 1, &cpu(1));
    (low.recreates, low.exit) = (false, Duration::from_secs(2));
    stage.submit(low).await.unwrap();
    stage.rest().await.unwrap();
    let victim = Pod::clone(stage.record().binds().next().unwrap());

    stage.delete_pod(&victim.uid).await.unwrap();
    stage.submit(Job::gang("high", "default", 1, 1, &cpu(1)).with_priority(10)).await.unwrap();
    stage.until(|record| record.running("high") == 1).await.unwrap();

    let record = stage.record();
    assert_eq!(record.members("low").count(), 0, "the preemptor waited for the room");
    assert_eq!(record.evictions().count(), 0);
}
