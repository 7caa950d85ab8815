//! Gangs start whole and limits hold, although a pod's group arrives after the pod.

use super::*;

/// A Deployment and a Job, each a gang of four, meet room for two and then room for both.
async fn none_is_bound_until_all_fit(gang: fn(&str) -> Workload) {
    let mut bed = TestCluster::start(&[2]).await;
    bed.create(gang("web").deployment()).await;
    bed.create(gang("train").job()).await;
    let is_judged = |pod: &&Object| pod.node().is_some() || pod.waits_because().is_some();
    bed.until("every pod is judged", |it| it.all(Kind::POD).filter(is_judged).count() == 8).await;
    bed.rest().await;
    assert_eq!(bed.read(|store| store.binds.len()), 0);

    bed.create(node("n2", 6)).await;
    bed.serves("web", 4).await;
    bed.serves("train", 4).await;
    assert_eq!(bed.read(|store| store.evictions.len()), 0);
}

#[tokio::test]
async fn a_minimum_on_the_owner_holds() {
    none_is_bound_until_all_fit(|name| Workload::gang(name, 4)).await;
}

#[tokio::test]
async fn a_minimum_on_the_template_holds_in_a_pod_group_of_one() {
    none_is_bound_until_all_fit(|name| Workload::new(name, 4).annotation(MIN_MEMBER, 4)).await;
}

#[tokio::test]
async fn the_limit_of_a_queue_that_only_the_later_pod_group_names_holds() {
    let mut bed = TestCluster::start(&[4]).await;
    bed.add_queue("small", json!({"capability": {"cpu": 1}})).await;

    // Volcano's webhook gives a new PodGroup its namespace's queue. No webhook runs here, so the
    // test creates the group before the controller can.
    bed.run_volcano(false);
    let job = bed.create(Workload::new("train", 4).job()).await;
    bed.until("the pods exist", |store| store.pods("train").count() == 4).await;
    let spec = json!({"minMember": 1, "queue": "small"});
    let mut group = Kind::POD_GROUP.manifest(&format!("podgroup-{}", job.uid()), spec);
    group["metadata"]["ownerReferences"] = job.as_controller();
    bed.create(group).await;
    bed.run_volcano(true);

    let has_joined = |pod: &Object| pod.annotation(GROUP_NAME).is_some();
    bed.until("the pods have joined", |store| store.pods("train").all(has_joined)).await;
    bed.until("a pod serves", |store| store.serving("train") > 0).await;
    bed.rests_having_evicted(&[]).await;
    assert_eq!(bed.read(|store| (store.bound("train"), store.serving("train"))), (1, 1));
}

/// A gang of four is evicted for three pods, which leaves room for one.
async fn victims_that_exit_zero_have_not_succeeded(form: Form) {
    let mut bed = TestCluster::start(&[4]).await;
    bed.run(form(&Workload::gang("low", 4).exits_cleanly().exits_after_ms(500)), 4).await;
    bed.run(Workload::gang("high", 3).priority("high").volcano_job(), 3).await;
    bed.rests_having_evicted(&["low"; 4]).await;
    assert_eq!(bed.read(|store| store.bound("low")), 4, "no replacement is bound");

    bed.finish("high").await;
    bed.serves("low", 4).await;
}

#[tokio::test]
async fn a_volcano_job_whose_victims_exit_zero_comes_back_whole() {
    victims_that_exit_zero_have_not_succeeded(Workload::volcano_job).await;
}

#[tokio::test]
async fn a_deployment_whose_victims_exit_zero_comes_back_whole() {
    victims_that_exit_zero_have_not_succeeded(Workload::deployment).await;
}
