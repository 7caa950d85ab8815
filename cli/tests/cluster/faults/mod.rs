//! `quiesce run` under faults. Each test ends at rest, and its whole record is judged.

mod connection;
mod evictions;
mod takeover;

use std::time::Duration;

use quiesce_api::{Membership, Pod};
use quiesce_conformance::live::{Job, Profile, TestBed};
use serde_json::{Value, json};

use crate::harness::{
    Cluster, Process, Proxy, TIMEOUT, Treatment, Webhook, assert_holds, cpu, eventually,
    is_write_to, node,
};

/// The arguments of a replica whose Lease and whose patience with a partial gang are short.
pub const REPLICA: &[&str] =
    &["--lease-duration=4s", "--renew-deadline=3s", "--retry-period=300ms", "--grace=8s"];

/// A cluster with one node of four CPUs.
async fn start() -> (Cluster, Proxy, TestBed) {
    let cluster = Cluster::take().await;
    let proxy = Proxy::start(&cluster).await;
    let mut bed = TestBed::open(cluster.client.clone(), Profile::Quiesce).await.unwrap();
    bed.put_node(&node("n", 4)).await.unwrap();
    (cluster, proxy, bed)
}

fn gang(name: &str, size: u32) -> Job {
    Job::gang(name, "default", size, size, &cpu(1))
}

async fn runs(bed: &TestBed, gang: &str, count: usize) {
    bed.until(|record| record.running(gang) == count).await.unwrap();
}

async fn logs(scheduler: &Process, words: &str) {
    let look = async || scheduler.log().contains(words).then_some(());
    eventually(&format!("{words:?} is logged"), look).await;
}

/// Lets two of a gang's four binds land, and kills the scheduler.
async fn crash_while_binding(cluster: &Cluster, proxy: &Proxy, bed: &mut TestBed) {
    proxy.hold_after("/binding", 2);
    let mut scheduler = cluster.quiesce_with(&proxy.kubeconfig, REPLICA);
    bed.submit(gang("wide", 4)).await.unwrap();
    runs(bed, "wide", 2).await;
    scheduler.kill();
}

/// Another scheduler's pod, already on the node.
fn foreign(cpus: u32) -> Job {
    let pod = Pod {
        name: "default/foreign".into(),
        membership: Membership::Foreign,
        requests: cpu(cpus),
        node: Some("n".into()),
        ..Pod::default()
    };
    Job::new("default/foreign".into(), None, vec![pod])
}

#[tokio::test]
async fn a_gang_half_bound_at_a_crash_is_completed() {
    let (cluster, proxy, mut bed) = start().await;
    crash_while_binding(&cluster, &proxy, &mut bed).await;

    let _scheduler = cluster.quiesce(REPLICA);
    runs(&bed, "wide", 4).await;
    assert_eq!(assert_holds(&mut bed).await.evictions().count(), 0);
}

#[tokio::test]
async fn a_gang_half_bound_at_a_crash_is_released_if_its_room_is_taken() {
    let (cluster, proxy, mut bed) = start().await;
    crash_while_binding(&cluster, &proxy, &mut bed).await;
    bed.submit(foreign(1)).await.unwrap();

    let _scheduler = cluster.quiesce(REPLICA);
    runs(&bed, "wide", 0).await;
    let record = assert_holds(&mut bed).await;
    assert_eq!((record.binds().count(), record.evictions().count()), (2, 2));
}

#[tokio::test]
async fn a_gang_half_evicted_at_a_crash_loses_each_member_once() {
    let (cluster, proxy, mut bed) = start().await;
    let mut scheduler = cluster.quiesce_with(&proxy.kubeconfig, REPLICA);
    bed.submit(gang("low", 4)).await.unwrap();
    runs(&bed, "low", 4).await;
    proxy.hold_after("/eviction", 2);
    bed.submit(gang("high", 3).with_priority(10)).await.unwrap();
    runs(&bed, "low", 2).await;
    scheduler.kill();

    let _scheduler = cluster.quiesce(REPLICA);
    runs(&bed, "high", 3).await;
    let record = assert_holds(&mut bed).await;
    assert_eq!((record.running("low"), record.evictions().count()), (0, 4));
}

/// Starts a leader behind the proxy, and then a second replica.
async fn two_replicas(cluster: &Cluster, proxy: &Proxy, bed: &mut TestBed) -> [Process; 2] {
    let leader = cluster.quiesce_with(&proxy.kubeconfig, REPLICA);
    bed.rest().await.unwrap();
    [leader, cluster.quiesce(REPLICA)]
}

#[tokio::test]
async fn the_second_replica_completes_what_a_killed_leader_began() {
    let (cluster, proxy, mut bed) = start().await;
    let [mut leader, _standby] = two_replicas(&cluster, &proxy, &mut bed).await;
    proxy.hold_after("/binding", 2);
    bed.submit(gang("wide", 4)).await.unwrap();
    eventually("the leader has sent every bind", async || {
        (proxy.count("/binding", Treatment::Hold) == 2).then_some(())
    })
    .await;
    runs(&bed, "wide", 2).await;
    leader.kill();

    runs(&bed, "wide", 4).await;
    assert_eq!(assert_holds(&mut bed).await.evictions().count(), 0);
}

#[tokio::test]
async fn a_leader_paused_past_its_lease_overfills_nothing() {
    let (cluster, proxy, mut bed) = start().await;
    let [mut leader, _standby] = two_replicas(&cluster, &proxy, &mut bed).await;
    proxy.hold_after("/binding", 0);
    bed.submit(gang("early", 4)).await.unwrap();
    eventually("the leader has sent every bind", async || {
        (proxy.count("/binding", Treatment::Hold) == 4).then_some(())
    })
    .await;
    leader.signal("STOP");

    // The next leader gives the same room to another gang, and only then do the old binds arrive.
    bed.submit(gang("urgent", 4).with_priority(10)).await.unwrap();
    runs(&bed, "urgent", 4).await;
    proxy.rule(|_| Treatment::Pass);
    proxy.release();
    leader.signal("CONT");
    eventually("the old leader has stepped down", async || leader.ended()).await;

    let record = assert_holds(&mut bed).await;
    assert_eq!((record.running("early"), record.running("urgent")), (0, 4));
}

#[tokio::test]
async fn scheduling_goes_on_after_the_api_server_restarts() {
    let (mut cluster, proxy, mut bed) = start().await;
    let _scheduler = cluster.quiesce_with(&proxy.kubeconfig, REPLICA);
    proxy.hold_after("/binding", 2);
    bed.submit(gang("low", 4)).await.unwrap();
    runs(&bed, "low", 2).await;

    cluster.restart_api_server().await;
    proxy.rule(|_| Treatment::Pass);
    proxy.release();
    runs(&bed, "low", 4).await;
    let before = bed.record().evictions().count();
    bed.submit(gang("high", 4).with_priority(10)).await.unwrap();
    runs(&bed, "high", 4).await;
    assert_eq!(assert_holds(&mut bed).await.evictions().count() - before, 4);
}

#[tokio::test]
async fn deletions_lost_with_a_watch_are_found_by_the_relist() {
    let (cluster, proxy, mut bed) = start().await;
    let _scheduler = cluster.quiesce_with(&proxy.kubeconfig, REPLICA);
    for (name, priority) in [("running", 10), ("ghost", 5), ("next", 0)] {
        bed.submit(gang(name, 4).with_priority(priority)).await.unwrap();
        bed.rest().await.unwrap();
    }

    proxy.mute_watches();
    for name in ["default/ghost", "default/running"] {
        bed.withdraw(&name.into()).await.unwrap();
    }
    bed.until(|record| record.pods().count() == 4).await.unwrap();
    assert_eq!(bed.record().running("next"), 0, "the scheduler has not been told");
    proxy.expire_watches();

    runs(&bed, "next", 4).await;
    assert_eq!(assert_holds(&mut bed).await.evictions().count(), 0);
}

#[tokio::test]
async fn throttling_timeouts_and_lost_replies_repeat_no_eviction() {
    let (cluster, proxy, mut bed) = start().await;
    let treatments =
        [Treatment::Throttle, Treatment::LoseReply, Treatment::TimeOut, Treatment::Pass];
    let mut turns = std::collections::BTreeMap::new();
    proxy.rule(move |path| {
        if !["/binding", "/eviction"].iter().any(|end| is_write_to(path, end)) {
            return Treatment::Pass;
        }
        let last = [Treatment::LoseReply, Treatment::Pass][turns.len() % 2];
        let target = path.split('?').next().unwrap_or(path).to_owned();
        // One pod loses two binds, which count as a refusal, while the rest of its gang is bound.
        let lost = vec![Treatment::TimeOut; if turns.is_empty() { 2 } else { 1 }];
        let treatments = [vec![Treatment::Throttle], lost, vec![last]].concat();
        let own = turns.entry(target).or_insert(treatments.into_iter());
        own.next().unwrap_or(Treatment::Pass)
    });
    let with_default_grace = REPLICA.split_last().unwrap().1;
    let _scheduler = cluster.quiesce_with(&proxy.kubeconfig, with_default_grace);

    bed.submit(gang("low", 4)).await.unwrap();
    runs(&bed, "low", 4).await;
    bed.submit(gang("high", 4).with_priority(10)).await.unwrap();
    runs(&bed, "high", 4).await;

    let record = assert_holds(&mut bed).await;
    assert_eq!((record.binds().count(), record.evictions().count()), (8, 4));
    for treatment in treatments {
        assert!(proxy.count("/binding", treatment) > 0 && proxy.count("/eviction", treatment) > 0);
    }
}

#[tokio::test]
async fn a_gang_with_a_refused_bind_is_released_and_blocks_nobody() {
    let (cluster, _, mut bed) = start().await;
    let webhook = Webhook::refusing_binds_of(&cluster, "doomed-2").await;
    let _scheduler = cluster.quiesce(REPLICA);

    bed.submit(gang("doomed", 3).with_priority(10)).await.unwrap();
    eventually("a bind is refused", async || (webhook.refusals() > 0).then_some(())).await;
    bed.submit(gang("other", 4)).await.unwrap();
    runs(&bed, "other", 4).await;
    let (before, asked) = (bed.record().evictions().count(), webhook.refusals());
    eventually("it is tried again", async || (webhook.refusals() > asked).then_some(())).await;

    let record = assert_holds(&mut bed).await;
    assert_eq!((record.running("doomed"), record.running("other")), (0, 4));
    assert_eq!(record.evictions().count(), before, "nobody is evicted for a gang that cannot bind");
}

#[tokio::test]
async fn undecodable_objects_stop_nothing_else() {
    let (cluster, _, mut bed) = start().await;
    let garbage = |name: &str| {
        let group = json!({
            "apiVersion": "scheduling.volcano.sh/v1beta1",
            "kind": "PodGroup",
            "metadata": {"name": name, "namespace": "default"},
            "spec": {"minMember": "several", "minResources": {"cpu": "lots"}},
        });
        cluster.apply(&group.to_string());
    };
    bed.submit(gang("listed", 2)).await.unwrap();
    garbage("in-the-list");
    let scheduler = cluster.quiesce(REPLICA);
    runs(&bed, "listed", 2).await;

    garbage("in-the-watch");
    bed.submit(gang("watched", 2)).await.unwrap();
    runs(&bed, "watched", 2).await;
    assert_holds(&mut bed).await;
    let log = scheduler.log();
    assert!(log.contains("in-the-list") && log.contains("in-the-watch"), "both are reported");
}
