//! What Volcano's controllers write. The real ones and the stand-in must both pass this.

use super::*;

/// A pod's PodGroup.
fn group_of(bed: &TestCluster, pod: &Object) -> Option<Object> {
    bed.read(|store| store.get(Kind::POD_GROUP, pod.annotation(GROUP_NAME)?).cloned())
}

#[tokio::test]
async fn the_controllers_write_what_the_other_tests_assume() {
    let bed = TestCluster::start(&[16]).await;
    bed.add_queue("team", json!({})).await;
    let parent = bed.read(|it| it.get(Kind::QUEUE, "team").unwrap()["spec"]["parent"].clone());
    assert_eq!(parent, "root");
    let amounts =
        |count| json!({"cpu": count, "requests.cpu": count, "pods": count, "count/pods": count});
    let has_group = |pod: &Object| pod.annotation(GROUP_NAME).is_some();

    let on_owner = Workload::gang("db", 2).queue("team").priority("high").stateful_set();
    let db = bed.run(on_owner, 2).await;
    bed.run(Workload::new("web", 2).annotation(MIN_MEMBER, 2).deployment(), 2).await;
    let train = bed.run(Workload::new("train", 3).min(2).queue("team").volcano_job(), 3).await;
    bed.until("every pod has a group", |store| {
        store.all(Kind::POD).all(has_group) && store.all(Kind::POD_GROUP).count() == 3
    })
    .await;
    let [of_db, of_web, of_train] =
        ["db", "web", "train"].map(|name| group_of(&bed, &bed.serving(name)[0]).unwrap());

    assert_eq!(of_db.name(), format!("podgroup-{}", db.uid()));
    assert_eq!(of_db["metadata"]["ownerReferences"], db.as_controller());
    let spec = json!({
        "minMember": 2,
        "minResources": amounts("2"),
        "queue": "team",
        "priorityClassName": "high",
    });
    assert_eq!(of_db["spec"], spec);
    assert_eq!(
        of_web["spec"],
        json!({"minMember": 1, "minResources": amounts("1"), "queue": "default"})
    );
    assert_eq!(of_train.name(), format!("train-{}", train.uid()));
    let spec = json!({
        "minMember": 2,
        "minTaskMember": {"worker": 3},
        "minResources": amounts("2"),
        "queue": "team",
    });
    assert_eq!(of_train["spec"], spec);

    let worker = &bed.serving("train")[2];
    assert_eq!(worker.name(), "train-worker-2");
    assert_eq!(worker["metadata"]["ownerReferences"], train.as_controller());
    let labels = json!({
        "app": "train",
        "volcano.sh/job-name": "train",
        "volcano.sh/job-namespace": NAMESPACE,
        "volcano.sh/queue-name": "team",
        "volcano.sh/task-index": "2",
        "volcano.sh/task-spec": "worker",
    });
    assert_eq!(worker["metadata"]["labels"], labels);
    bed.send(Write::delete(worker)).await;
    bed.until("it is replaced", |it| (it.bound("train"), it.serving("train")) == (4, 3)).await;

    bed.finish("train").await;
    bed.completes(&train).await;
    bed.send(Write::patch(&db, json!({"spec": {"replicas": 0}}))).await;
    bed.until("only the Deployment has a group", |it| it.all(Kind::POD_GROUP).count() == 1).await;
    assert_eq!(bed.read(|store| store.pods("train").count()), 3, "pods that succeeded are kept");
}
