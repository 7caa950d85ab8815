//! What a new leader makes of what its predecessor left.

use super::*;

#[tokio::test]
async fn throttling_delays_the_fence_and_does_not_skip_it() {
    let (cluster, proxy, mut bed) = start().await;
    let mut leader = cluster.quiesce_with(&proxy.kubeconfig, REPLICA);
    proxy.hold_after("/binding", 0);
    bed.submit(gang("early", 4)).await.unwrap();
    eventually("the leader has sent every bind", async || {
        (proxy.count("/binding", Treatment::Hold) == 4).then_some(())
    })
    .await;
    leader.kill();
    bed.submit(gang("urgent", 4).with_priority(10)).await.unwrap();

    let busy = Proxy::start(&cluster).await;
    busy.rule(
        |path| if is_write_to(path, "/status") { Treatment::Throttle } else { Treatment::Pass },
    );
    let _successor = cluster.quiesce_with(&busy.kubeconfig, REPLICA);
    eventually("each pod was tried five times", async || {
        (busy.count("/status", Treatment::Throttle) >= 40).then_some(())
    })
    .await;
    assert_eq!(busy.count("/binding", Treatment::Pass), 0, "it decided with binds unfenced");

    busy.rule(|_| Treatment::Pass);
    runs(&bed, "urgent", 4).await;
    proxy.release();
    let record = assert_holds(&mut bed).await;
    assert_eq!((record.running("early"), record.running("urgent")), (0, 4));
}

#[tokio::test]
async fn a_nomination_that_is_not_restored_is_cleared_unless_the_pod_is_foreign() {
    let (cluster, _, _stage) = start().await;
    let nominated = |pod: &str| {
        cluster.kubectl(&["get", "pod", pod, "--output=jsonpath={.status.nominatedNodeName}"], "")
    };
    for scheduler in ["another", "quiesce"] {
        let container =
            json!({"name": "c", "image": "none", "resources": {"requests": {"cpu": 9}}});
        let spec = json!({"schedulerName": scheduler, "containers": [container]});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": scheduler}, "spec": spec});
        cluster.apply(&pod.to_string());
        let patch = r#"--patch={"status": {"nominatedNodeName": "elsewhere"}}"#;
        cluster.kubectl(&["patch", "pod", scheduler, "--subresource=status", patch], "");
        assert_eq!(nominated(scheduler), "elsewhere");
    }
    let _scheduler = cluster.quiesce(REPLICA);
    eventually("ours is cleared", async || nominated("quiesce").is_empty().then_some(())).await;
    assert_eq!(nominated("another"), "elsewhere");
}

#[tokio::test]
async fn demand_is_recorded_before_an_eviction_and_lasts_until_the_owner_gives_up() {
    let (cluster, proxy, mut bed) = start().await;
    let arguments = [REPLICA, &["--owner-interval=100ms", "--status-interval=10ms"]].concat();
    let mut first = cluster.quiesce_with(&proxy.kubeconfig, &arguments);
    let mut low = gang("low", 4);
    low.recreates = false;
    bed.submit(low).await.unwrap();
    runs(&bed, "low", 4).await;

    // No controller manages this Job, so it is one that is slow to replace its pods.
    let namespace = format!("--namespace={}", bed.cluster_name("default"));
    let kubectl = |arguments: &[&str]| cluster.kubectl(&[arguments, &[&namespace]].concat(), "");
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": "none"}]});
    let spec =
        json!({"managedBy": "example.com/nobody", "parallelism": 4, "template": {"spec": pod}});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "slow"}, "spec": spec});
    let create = ["create", "--filename=-", "--output=jsonpath={.metadata.uid}", &namespace];
    let uid = cluster.kubectl(&create, &job.to_string());
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "slow", "uid": uid, "controller": true});
    let patch = format!("--patch={}", json!({"metadata": {"ownerReferences": [owner]}}));
    for member in bed.record().members("low") {
        kubectl(&["patch", "pod", member.name.name(), &patch]);
    }
    bed.rest().await.unwrap();

    let recorded =
        || cluster.kubectl(&["get", "lease/quiesce", "--output=json"], "").contains(&uid);
    proxy.hold_after("/eviction", 0);
    bed.submit(gang("high", 4).with_priority(10)).await.unwrap();
    eventually("the evictions are sent", async || {
        (proxy.count("/eviction", Treatment::Hold) == 4).then_some(())
    })
    .await;
    assert!(recorded(), "a crash now would lose the victims' demand");
    proxy.release();
    runs(&bed, "high", 4).await;
    first.kill();

    let (asked, reads) = tokio::sync::mpsc::unbounded_channel();
    proxy.rule(move |path| {
        _ = path.ends_with("/jobs/slow").then(|| asked.send(()));
        Treatment::Pass
    });
    let second = cluster.quiesce_with(&proxy.kubeconfig, &arguments);
    eventually("the successor keeps reading the owner", async || (reads.len() > 4).then_some(()))
        .await;
    assert!(recorded());

    kubectl(&["patch", "job/slow", r#"--patch={"spec": {"suspend": true}}"#]);
    logs(&second, "its evicted members are not coming back").await;
    eventually("the record is empty", async || (!recorded()).then_some(())).await;
}
