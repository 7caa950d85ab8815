//! Work that nobody needs the room of is left alone, and victims are the ones that hurt least.

use super::*;

#[tokio::test]
async fn a_rolling_gang_deployment_keeps_serving() {
    let mut bed = TestCluster::start(&[8]).await;
    let web = bed.run(Workload::gang("web", 4).deployment(), 4).await;
    let serving = bed.sample(|store| store.serving("web"));

    // The default strategy stops at three old pods and two new ones, too few for a gang.
    bed.roll(&web).await;
    bed.waits("web", 2).await;
    bed.rests_having_evicted(&[]).await;
    assert_eq!(bed.serving("web").len(), 3);

    let surge = json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": "100%"}}}});
    bed.send(Write::patch(&web, surge)).await;
    bed.until("only new pods are left", |store| {
        (store.bound("web"), store.pods("web").count(), store.serving("web")) == (8, 4, 4)
    })
    .await;
    assert_eq!((serving.values().min(), bed.read(|it| it.evictions.len())), (Some(3), 0));
}

#[tokio::test]
async fn an_indexed_job_finishes_after_its_successes_are_deleted() {
    let mut bed = TestCluster::start(&[4]).await;
    let job = bed.run(Workload::gang("train", 4).job(), 4).await;
    for pod in &bed.serving("train")[..2] {
        bed.end(pod, 0).await;
        bed.send(Write::delete(pod)).await;
    }
    bed.until("two pods are left", |store| store.pods("train").count() == 2).await;
    bed.rests_having_evicted(&[]).await;

    // A successor sees only two members of a gang of four.
    bed.restart_scheduler("KILL").await;
    bed.rests_having_evicted(&[]).await;
    bed.finish("train").await;
    bed.completes(&job).await;
}

#[tokio::test]
async fn a_member_that_exits_slowly_is_replaced() {
    let mut bed = TestCluster::start(&[4]).await;
    bed.run(Workload::gang("db", 4).never_exits().stateful_set(), 4).await;
    let slow = &bed.serving("db")[1];
    bed.send(Write::delete(slow)).await;
    bed.serves("db", 3).await;
    bed.rests_having_evicted(&[]).await;

    bed.end(slow, 143).await;
    bed.serves("db", 4).await;
    assert_eq!(bed.read(|store| (store.bound("db"), store.evictions.len())), (5, 0));
}

#[tokio::test]
async fn a_volcano_job_reaches_min_success_without_its_failed_worker() {
    let mut bed = TestCluster::start(&[4]).await;
    let mut manifest = Workload::gang("train", 4).volcano_job();
    manifest["spec"]["minSuccess"] = 3.into();
    let job = bed.run(manifest, 4).await;
    bed.end(&bed.serving("train")[0], 1).await;
    bed.serves("train", 3).await;
    bed.rests_having_evicted(&[]).await;

    bed.finish("train").await;
    bed.completes(&job).await;
    assert_eq!(bed.read(|store| store.bound("train")), 4, "a failed pod is never replaced");
}

#[tokio::test]
async fn a_drained_gang_under_a_budget_loses_all_of_the_rest_or_none() {
    let mut bed = TestCluster::start(&[1, 1, 1, 1]).await;
    bed.run(Workload::gang("db", 4).stateful_set(), 4).await;
    let budget = protect(&bed, budget("db", json!({"app": "db"}), 2), 2).await;
    bed.drain("n1").await;
    bed.waits("db", 1).await;
    bed.rests_having_evicted(&[]).await;

    // Now a gang could start in its room, but the budget lets only one of the three go.
    bed.create(Workload::gang("next", 3).deployment()).await;
    bed.waits("next", 3).await;
    bed.rests_having_evicted(&[]).await;
    assert_eq!(bed.serving("db").len(), 3);

    bed.send(Write::delete(&budget)).await;
    bed.serves("next", 3).await;
    bed.rests_having_evicted(&["db"; 3]).await;
}

#[tokio::test]
async fn a_spark_application_loses_an_executor_and_not_its_driver() {
    let mut bed = TestCluster::start(&[4]).await;
    bed.add_queue("other", json!({})).await;
    bed.create(Kind::POD_GROUP.manifest("spark", json!({"minMember": 1}))).await;
    let member = |role: &str, name: &str| {
        let mut pod = Workload::new(role, 1).annotation(GROUP_NAME, "spark").pod();
        pod["metadata"]["name"] = name.into();
        pod["metadata"]["labels"]["spark-role"] = role.into();
        pod
    };
    let driver = bed.create(member("driver", "pi-driver")).await;
    bed.serves("driver", 1).await;
    next_second().await;
    for name in ["pi-7f3a-exec-1", "pi-7f3a-exec-2", "pi-7f3a-exec-3"] {
        let mut executor = member("executor", name);
        executor["metadata"]["ownerReferences"] = driver.as_controller();
        bed.create(executor).await;
    }
    bed.serves("executor", 3).await;

    bed.run(Workload::gang("report", 1).queue("other").volcano_job(), 1).await;
    bed.rests_having_evicted(&["executor"]).await;
    assert_eq!(bed.read(|store| (store.serving("driver"), store.serving("executor"))), (1, 2));
}

#[tokio::test]
async fn a_gang_with_a_member_under_two_budgets_is_no_victim() {
    let mut bed = TestCluster::start(&[3]).await;
    bed.run(Workload::gang("db", 3).stateful_set(), 3).await;
    protect(&bed, budget("all", json!({"app": "db"}), 3), 3).await;
    let one = json!({"statefulset.kubernetes.io/pod-name": "db-1"});
    let mut second = budget("one", one, 0);
    second["spec"] = json!({"selector": second["spec"]["selector"], "minAvailable": 0});
    let second = protect(&bed, second, 1).await;

    // Each budget alone would allow it, but the Eviction API answers 500 for a pod under two.
    bed.create(Workload::gang("urgent", 3).priority("high").volcano_job()).await;
    bed.waits("urgent", 3).await;
    bed.rests_having_evicted(&[]).await;

    bed.send(Write::delete(&second)).await;
    bed.serves("urgent", 3).await;
    assert_eq!(bed.read(Store::evicted), ["db"; 3]);
}

#[tokio::test]
async fn volcano_jobs_that_each_fill_the_queue_and_the_quota_run_in_turn() {
    let mut bed = TestCluster::start(&[]).await;
    for index in 1..=8 {
        let mut node = node(&format!("n{index}"), 8);
        node["status"]["capacity"][GPU] = "8".into();
        node["status"]["allocatable"][GPU] = "8".into();
        bed.create(node).await;
    }
    bed.add_queue("team", json!({"capability": {GPU: 32}})).await;
    let hard = json!({"hard": {format!("requests.{GPU}"): 32}});
    bed.create(Kind::QUOTA.manifest("team", hard)).await;
    let in_force = |quota: &Object| quota["status"]["used"].is_object();
    bed.until("the quota is in force", |store| store.all(Kind::QUOTA).any(in_force)).await;
    let mut jobs = Vec::new();
    for name in ["one", "two", "three"] {
        jobs.push(bed.create(Workload::gang(name, 4).gpus(8).queue("team").volcano_job()).await);
    }

    while !jobs.is_empty() {
        let runs = |store: &Store| jobs.iter().position(|job| store.serving(job.name()) == 4);
        bed.until("a job runs", |store| runs(store).is_some()).await;
        let job = jobs.remove(bed.read(runs).unwrap());
        if !jobs.is_empty() {
            bed.rest().await;
        }
        for next in &jobs {
            let group = format!("{}-{}", next.name(), next.uid());
            let admitted = bed.read(|it| it.get(Kind::POD_GROUP, &group).unwrap().is_admitted());
            assert!(!admitted, "{} is admitted while {} runs", next.name(), job.name());
        }
        bed.finish(job.name()).await;
        bed.completes(&job).await;
    }
    assert_eq!(bed.read(|store| (store.binds.len(), store.evictions.len())), (12, 0));
}
