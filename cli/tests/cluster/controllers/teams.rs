//! A day on a shared cluster.

use std::collections::BTreeSet;

use super::*;

#[tokio::test]
async fn services_and_two_teams_come_to_rest_with_no_eviction_but_the_reclaims() {
    let mut bed = TestCluster::start(&[4; 6]).await;
    for (name, cpus) in [("services", 12), ("vision", 4), ("speech", 7)] {
        bed.add_queue(name, json!({"deserved": {"cpu": cpus}})).await;
    }
    let service = |workload: Workload| workload.queue("services").exits_cleanly();
    bed.run(service(Workload::new("db", 3)).exits_after_ms(3000).stateful_set(), 3).await;
    let mut web = service(Workload::gang("web", 4)).exits_after_ms(500).deployment();
    web["spec"]["strategy"] = json!({"rollingUpdate": {"maxSurge": "100%"}});
    let web = bed.run(web, 4).await;
    let job = |name, pods, team| {
        Workload::gang(name, pods).queue(team).exits_after_ms(3000).volcano_job()
    };
    let within = bed.run(job("within", 4, "vision"), 4).await;
    let borrowed = bed.run(job("borrowed", 8, "vision"), 8).await;
    let serving = bed.sample(|store| store.serving("web"));

    // Five CPUs are free. The update needs four of them and the other team is owed seven.
    bed.roll(&web).await;
    let owed = bed.run(job("owed", 7, "speech"), 7).await;
    bed.until("the update is done", |store| {
        (store.bound("web"), store.pods("web").count(), store.serving("web")) == (8, 4, 4)
    })
    .await;
    bed.rests_having_evicted(&["borrowed"; 8]).await;

    // The borrower waits at the head of the line, while the displaced need the free room.
    protect(&bed, budget("web", json!({"app": "web"}), 1), 1).await;
    let running = [("db", 3), ("web", 4), ("within", 4), ("owed", 7)];
    let nodes = running.map(|(name, _)| bed.serving(name)[0].node().unwrap().to_owned());
    for node in BTreeSet::from(nodes) {
        bed.drain(&node).await;
        for (name, pods) in running {
            bed.serves(name, pods).await;
        }
        bed.cordon(&node, false).await;
    }
    bed.rests_having_evicted(&["borrowed"; 8]).await;
    assert_eq!(serving.values().min(), Some(3));
    assert!(bed.scheduler.decisions().iter().all(|decision| decision.rule == "reclaim"));

    for (job, pods) in [(owed, 7), (borrowed, 8), (within, 4)] {
        bed.serves(job.name(), pods).await;
        bed.finish(job.name()).await;
        bed.completes(&job).await;
    }
    assert_eq!(bed.read(|it| (it.serving("db"), it.serving("web"), it.evictions.len())), (3, 4, 8));
}
