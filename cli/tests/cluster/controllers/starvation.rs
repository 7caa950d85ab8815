//! Work that could run does not wait for ever.

use std::process::Command;

use super::*;
use crate::harness::QUIESCE;

/// Whenever one of four small jobs ends, a younger one is already waiting for its part of the limit.
async fn a_gang_is_not_passed_by_a_stream_of_small_jobs(form: Form) {
    let bed = TestCluster::start(&[8]).await;
    bed.add_queue("team", json!({"capability": {"cpu": 4}})).await;
    let small = |name: &str| Workload::new(name, 1).queue("team").job();
    let old = ["old-1", "old-2", "old-3", "old-4"];
    for name in old {
        bed.run(small(name), 1).await;
    }
    bed.create(form(&Workload::gang("wide", 4).queue("team"))).await;
    let is_wide = |group: &Object| group["spec"]["minMember"] == 4;
    bed.until("the gang has a group", |store| store.all(Kind::POD_GROUP).any(is_wide)).await;
    next_second().await;

    for (round, name) in old.into_iter().enumerate() {
        let young = format!("new-{round}");
        bed.create(small(&young)).await;
        bed.until("it is judged", |it| it.waiting(&young) + it.bound(&young) > 0).await;
        assert_eq!(bed.read(|store| store.binds.len()), 4, "a younger job has passed the gang");
        bed.finish(name).await;
    }
    bed.serves("wide", 4).await;
    assert_eq!(bed.read(|store| (store.binds.len(), store.evictions.len())), (8, 0));

    bed.finish("wide").await;
    bed.serves("new-3", 1).await;
}

#[tokio::test]
async fn a_gang_that_waits_for_its_limit_keeps_its_place() {
    a_gang_is_not_passed_by_a_stream_of_small_jobs(Workload::job).await;
}

#[tokio::test]
async fn a_volcano_job_that_waits_for_admission_keeps_its_place() {
    a_gang_is_not_passed_by_a_stream_of_small_jobs(Workload::volcano_job).await;
}

#[tokio::test]
async fn a_claimant_turns_to_another_victim_when_the_first_never_exits() {
    let mut bed = TestCluster::start(&[1, 1]).await;
    for name in ["one", "other"] {
        let low = Workload::new(name, 1).never_exits().spec("terminationGracePeriodSeconds", 2);
        bed.run(low.stateful_set(), 1).await;
    }
    bed.create(Workload::gang("urgent", 1).priority("high").volcano_job()).await;
    bed.until("a second victim is evicted", |store| store.evictions.len() == 2).await;
    let [stuck, second] = bed.read(|store| [0, 1].map(|index| store.evictions[index].clone()));
    bed.end(&second.pod, 143).await;
    bed.serves("urgent", 1).await;

    let waited = |until: jiff::Timestamp| until.duration_since(stuck.at).as_secs();
    assert!(waited(second.at) >= 2, "the first victim gets its grace period");
    assert!(waited(jiff::Timestamp::now()) < 90);
    assert_eq!(bed.serving("urgent")[0].node(), second.pod.node());
    bed.rests_having_evicted(&[stuck.pod.workload(), second.pod.workload()]).await;
}

#[tokio::test]
async fn a_member_that_terminates_on_a_lost_node_stops_taking_quota() {
    let bed = TestCluster::start(&[1, 1, 1]).await;
    bed.add_queue("team", json!({"capability": {"cpu": 2}})).await;
    let web = Workload::gang("web", 2).queue("team").spec("terminationGracePeriodSeconds", 2);
    bed.run(web.deployment(), 2).await;

    // This is what the controllers of nodes and taints do when heartbeats stop.
    let lost = &bed.serving("web")[0];
    let node = bed.read(|store| store.get(Kind::NODE, lost.node().unwrap()).unwrap().clone());
    let unknown = json!({"conditions": [{"type": "Ready", "status": "Unknown"}]});
    bed.send(Write::status(&node, unknown)).await;
    let taints = ["NoSchedule", "NoExecute"]
        .map(|effect| json!({"key": "node.kubernetes.io/unreachable", "effect": effect}));
    bed.send(Write::patch(&node, json!({"spec": {"taints": taints}}))).await;
    bed.until("its kubelet has stopped", |it| it.all(Kind::NODE).any(|it| !it.is("Ready"))).await;
    bed.send(Write::delete(lost)).await;

    bed.until("it is replaced", |it| (it.bound("web"), it.serving("web")) == (3, 2)).await;
    assert_eq!(bed.read(|store| (store.pods("web").count(), store.evictions.len())), (3, 0));
}

/// The CPU that `quiesce queues` shows a queue to use.
fn used(bed: &TestCluster, queue: &str) -> Option<Value> {
    let mut command = Command::new(QUIESCE);
    command.args(["queues", "--json", "--scheduler-name", SCHEDULER, "--kubeconfig"]);
    let output = command.arg(bed.cluster.kubeconfig()).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    items(&report["queues"]).find(|it| it["name"] == queue).map(|it| it["used"]["cpu"].clone())
}

/// A borrower fills the cluster, something happens to its queue, and the owner wants its guarantee.
async fn a_borrower_is_still_reclaimed(change: impl AsyncFnOnce(&TestCluster, &Object)) {
    let mut bed = TestCluster::start(&[4]).await;
    bed.add_queue("owner", json!({"deserved": {"cpu": 4}})).await;
    let borrower = bed.add_queue("borrower", json!({})).await;
    bed.run(Workload::gang("borrowed", 4).queue("borrower").deployment(), 4).await;
    change(&bed, &borrower).await;
    assert_eq!(used(&bed, "borrower"), Some(json!("4")));
    assert_eq!(bed.read(|store| store.evictions.len()), 0);

    bed.run(Workload::gang("owed", 4).queue("owner").volcano_job(), 4).await;
    bed.rests_having_evicted(&["borrowed"; 4]).await;
}

#[tokio::test]
async fn work_in_a_deleted_queue_is_shown_and_reclaimed() {
    a_borrower_is_still_reclaimed(async |bed, queue| drop(bed.send(Write::delete(queue)).await))
        .await;
}

#[tokio::test]
async fn work_in_a_queue_that_got_a_child_is_shown_and_reclaimed() {
    a_borrower_is_still_reclaimed(async |bed, queue| {
        bed.add_queue("child", json!({"parent": queue.name()})).await;
    })
    .await;
}

#[tokio::test]
async fn idle_min_resources_do_not_shut_another_queue_out_of_its_share() {
    let mut bed = TestCluster::start(&[4, 4]).await;
    for name in ["greedy", "modest"] {
        bed.add_queue(name, json!({})).await;
    }
    let spec = json!({"queue": "greedy", "minMember": 1, "minResources": {"cpu": 8}});
    bed.create(Kind::POD_GROUP.manifest("everything", spec)).await;
    bed.run(Workload::new("tiny", 1).cpu("10m").annotation(GROUP_NAME, "everything").pod(), 1)
        .await;

    bed.run(Workload::gang("half", 4).queue("modest").volcano_job(), 4).await;
    bed.rests_having_evicted(&[]).await;
}

#[tokio::test]
async fn the_task_of_the_highest_priority_is_in_an_elastic_jobs_minimum() {
    let mut bed = TestCluster::start(&[2]).await;
    let mut job = Workload::new("train", 2).min(2).volcano_job();
    // It is last by name and in the list of tasks, and its pods may well be created last.
    let needed = Workload::new("train", 2).annotation("volcano.sh/task-priority", 10);
    job["spec"]["tasks"].as_array_mut().unwrap().push(needed.task("zookeeper"));
    bed.run(job, 2).await;
    bed.waits("train", 2).await;
    bed.rests_having_evicted(&[]).await;

    let serving = Vec::from_iter(bed.serving("train").iter().map(|pod| pod.name().to_owned()));
    assert_eq!(serving, ["train-zookeeper-0", "train-zookeeper-1"]);
}
