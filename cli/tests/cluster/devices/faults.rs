//! No device is given twice and none leaks, whatever becomes of the writes.

use super::*;
use crate::harness::{Proxy, Treatment, Webhook};

/// Three finalizers, three allocations and two binds.
const WRITES: usize = 8;

/// A node with three GPUs, and what [`early`] needs to take them all.
async fn set_up(cluster: &Cluster) {
    create_all(cluster, classes().into_iter().chain(gpu_node("a", json!({}), &["L4"; 3]))).await;
    create_all(cluster, [template("one", some("gpu", 1)), template("all", some("gpu", 3))]).await;
    let mut high = Kind::PRIORITY_CLASS.manifest("high", Value::Null);
    high["value"] = 10.into();
    create_all(cluster, [claim("shared", some("gpu", 1)), high]).await;
}

/// A gang with a claim for each member, and one for both.
fn early() -> Vec<Value> {
    gang("early", 2, &uses(&["one"], &["shared"]))
}

fn is_about_a_claim(path: &str) -> bool {
    path.contains("/resourceclaims/") && !path.contains("dryRun")
}

#[tokio::test]
async fn a_kill_between_any_two_writes_gives_no_device_twice_and_leaks_none() {
    let cluster = Cluster::take().await;
    let (_controllers, audit) = (cluster.kube_controller_manager(), Audit::start(&cluster));
    set_up(&cluster).await;
    for landed in 0..WRITES {
        let proxy = Proxy::start(&cluster).await;
        let (held, mut is_held) = tokio::sync::mpsc::unbounded_channel();
        let mut passed = BTreeSet::new();
        proxy.rule(move |path| {
            let counts = is_about_a_claim(path) || path.ends_with("/binding");
            if !counts
                || passed.contains(path)
                || passed.len() < landed && passed.insert(path.to_owned())
            {
                return Treatment::Pass;
            }
            _ = held.send(());
            Treatment::Hold
        });
        create_all(&cluster, early()).await;
        let mut leader = cluster.quiesce_with(&proxy.kubeconfig, &[]);
        eventually("a write is held", async || is_held.try_recv().ok()).await;
        leader.kill();

        let mut urgent = pod("urgent", uses(&["all"], &[]));
        urgent["spec"]["priorityClassName"] = "high".into();
        create(&cluster, &urgent).await;
        eventually("its claim is made", async || {
            let pod = send(&cluster, "GET", &format!("{PODS}/urgent"), &Value::Null).await;
            pod["status"].get("resourceClaimStatuses").map(drop)
        })
        .await;
        expire_lease(&cluster).await;
        let successor = cluster.quiesce(&["--grace=1s"]);
        bound(&cluster, "urgent").await;

        // What the dead leader had sent arrives only now.
        proxy.release();
        eventually("the held writes are answered", async || proxy.is_idle().then_some(())).await;
        let given = reserved(&cluster).await;
        assert_eq!(Vec::from_iter(given.keys()), ["urgent"], "after {landed} writes");
        nothing_leaks(&cluster).await;
        audit.assert_none_given_twice();

        drop(successor);
        expire_lease(&cluster).await;
        let shared = format!("/apis/{DRA}/namespaces/default/resourceclaims/shared");
        send(&cluster, "PATCH", &shared, &json!({"metadata": {"finalizers": null}})).await;
    }
}

/// Spares the next leader its wait.
async fn expire_lease(cluster: &Cluster) {
    let lease = "/apis/coordination.k8s.io/v1/namespaces/default/leases/quiesce";
    send(cluster, "PATCH", lease, &json!({"spec": {"holderIdentity": null}})).await;
}

#[tokio::test]
async fn writes_that_fail_or_get_no_answer_are_seen_through() {
    let cluster = Cluster::take().await;
    let (_controllers, audit) = (cluster.kube_controller_manager(), Audit::start(&cluster));
    set_up(&cluster).await;
    let proxy = Proxy::start(&cluster).await;
    let mut sent = BTreeMap::<String, usize>::new();
    proxy.rule(move |path| {
        let count = sent.entry(path.to_owned()).and_modify(|it| *it += 1).or_default();
        let faults = [Treatment::Throttle, Treatment::TimeOut, Treatment::LoseReply];
        faults.get(*count).copied().filter(|_| is_about_a_claim(path)).unwrap_or(Treatment::Pass)
    });
    let _scheduler = cluster.quiesce_with(&proxy.kubeconfig, &[]);
    create_all(&cluster, early()).await;
    for member in ["early-0", "early-1"] {
        bound(&cluster, member).await;
        assert_eq!(reserved(&cluster).await[member].len(), 2);
    }
    assert_eq!(proxy.count("/status", Treatment::LoseReply), 3);
    nothing_leaks(&cluster).await;
    audit.assert_none_given_twice();
}

#[tokio::test]
async fn a_gang_whose_bind_is_refused_gives_its_devices_back() {
    let cluster = Cluster::take().await;
    let (_controllers, audit) = (cluster.kube_controller_manager(), Audit::start(&cluster));
    set_up(&cluster).await;
    let webhook = Webhook::refusing_binds_of(&cluster, "early-1").await;
    let _scheduler = cluster.quiesce(&[]);
    create_all(&cluster, early()).await;
    eventually("the bind is refused", async || (webhook.refusals() > 0).then_some(())).await;
    create(&cluster, &pod("next", uses(&["all"], &[]))).await;
    bound(&cluster, "next").await;
    assert_eq!(Vec::from_iter(reserved(&cluster).await.keys()), ["next"]);
    audit.assert_none_given_twice();
}

#[tokio::test]
async fn a_device_that_another_scheduler_took_first_is_given_up() {
    let cluster = Cluster::take().await;
    set_up(&cluster).await;
    let proxy = Proxy::start(&cluster).await;
    proxy.hold_after("/shared/status", 0);
    let _scheduler = cluster.quiesce_with(&proxy.kubeconfig, &[]);
    create(&cluster, &pod("ours", uses(&[], &["shared"]))).await;
    let is_held = async || (proxy.count("/shared/status", Treatment::Hold) > 0).then_some(());
    eventually("the allocation is sent", is_held).await;

    let mut theirs = claim("theirs", some("gpu", 1));
    let result = json!({"request": "main", "driver": DRIVER, "pool": "a", "device": "d0"});
    theirs["status"] = json!({"allocation": {"devices": {"results": [result]}}});
    create(&cluster, &theirs).await;
    proxy.rule(|_| Treatment::Pass);
    proxy.release();
    bound(&cluster, "ours").await;
    assert_eq!(reserved(&cluster).await["ours"], ["a/d1"]);
}
