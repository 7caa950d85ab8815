//! Conditions and status: true, and written only when they change.

use super::*;

#[tokio::test]
async fn only_a_lack_of_nodes_is_unschedulable() {
    let cluster = Cluster::take().await;
    let full = object(VOLCANO, "Queue", "full", json!({"capability": {"cpu": "500m"}}));
    let group = object(VOLCANO, "PodGroup", "pair", json!({"minMember": 2}));
    create(&cluster, &[node("n", 1), full, group, in_queue("over-quota", "full")]);
    create(&cluster, &[in_group("pair-0", "pair"), in_group("pair-1", "pair")]);
    let _scheduler = cluster.quiesce(&[]);
    for member in ["pair-0", "pair-1"] {
        let path = format!("{PODS}/{member}");
        expect(&cluster, &path, "/status/conditions/0/reason", "Unschedulable").await;
    }
    let reason = waiting(&cluster, "over-quota").await["reason"].clone();
    assert!(reason.is_string() && reason != "Unschedulable", "{reason}");
    let group = format!("{GROUPS}/pair");
    expect(&cluster, &group, "/status/conditions/0/type", "Unschedulable").await;

    create(&cluster, &[node("bought", 1)]);
    expect(&cluster, &format!("{PODS}/pair-0"), "/status/conditions/0/status", "True").await;
    expect(&cluster, &group, "/status/conditions/0/type", "Scheduled").await;
    expect(&cluster, &group, "/status/phase", "Running").await;
}

#[tokio::test]
async fn status_follows_usage_and_an_idle_scheduler_writes_only_its_lease() {
    let cluster = Cluster::take().await;
    cluster.install_crds(CRDS);
    let ours =
        object(OURS, "Queue", "ours", json!({"guaranteed": {"cpu": 1}, "limit": {"cpu": 2}}));
    let group = object(VOLCANO, "PodGroup", "g", json!({"minMember": 1, "queue": "volcano"}));
    create(&cluster, &[node("n", 8), ours, object(VOLCANO, "Queue", "volcano", json!({})), group]);
    create(&cluster, &["a", "b", "c"].map(|name| in_queue(name, "ours")));
    create(&cluster, &[in_group("member", "g")]);
    let scheduler = cluster.quiesce(&["--status-interval=10ms", "--retry-period=100ms"]);
    let (ours, volcano) =
        (format!("/apis/{OURS}/queues/ours"), format!("/apis/{VOLCANO}/queues/volcano"));
    for (amount, cpu) in [("used", "2"), ("borrowed", "1"), ("waiting", "1")] {
        expect(&cluster, &ours, &format!("/status/{amount}/cpu"), cpu).await;
    }
    expect(&cluster, &volcano, "/status/allocated/cpu", "1").await;
    expect(&cluster, &format!("{GROUPS}/g"), "/status/phase", "Running").await;

    // Changes that mean nothing make it look again, and it must find nothing to write.
    let patches = async || {
        let metrics = served(&scheduler, "/metrics", "quiesce_reports_total").await;
        let counts = metrics.lines().filter(|line| line.starts_with("quiesce_reports_total"));
        counts.collect::<String>()
    };
    let lease = "/apis/coordination.k8s.io/v1/namespaces/default/leases/quiesce";
    let at_rest = async || {
        let before = (patches().await, get(&cluster, lease).await);
        for round in 0..5 {
            cluster.kubectl(&["annotate", "--overwrite", "node/n", &format!("round={round}")], "");
        }
        (before.0 == patches().await && before.1 != get(&cluster, lease).await).then_some(())
    };
    eventually("only the Lease is written", at_rest).await;

    cluster.kubectl(&["delete", "pods", "--all", "--grace-period=0", "--force"], "");
    expect(&cluster, &ours, "/status/used", json!({})).await;
    expect(&cluster, &volcano, "/status/allocated", json!({})).await;
}

#[tokio::test]
async fn a_group_is_unknown_while_it_runs_in_part_and_completed_once_its_pods_have_failed() {
    let cluster = Cluster::take().await;
    let group = object(VOLCANO, "PodGroup", "g", json!({"minMember": 2}));
    create(&cluster, &[node("n", 2), group, in_group("a", "g"), in_group("b", "g")]);
    let _scheduler = cluster.quiesce(&["--status-interval=10ms"]);
    let group = format!("{GROUPS}/g");
    expect(&cluster, &group, "/status/phase", "Running").await;
    set_phase(&cluster, "a", "Running");
    set_phase(&cluster, "b", "Failed");
    expect(&cluster, &group, "/status/phase", "Unknown").await;
    set_phase(&cluster, "a", "Failed");
    expect(&cluster, &group, "/status/phase", "Completed").await;
    expect(&cluster, &group, "/status/failed", 2).await;
}

#[tokio::test]
async fn a_waiting_pod_gets_an_event_when_its_cause_changes_and_not_when_its_holders_do() {
    let cluster = Cluster::take().await;
    let mut large = in_queue("large", "team");
    large["spec"]["containers"][0]["resources"]["requests"]["cpu"] = 8.into();
    let team = |spec| object(VOLCANO, "Queue", "team", spec);
    create(
        &cluster,
        &[node("n", 8), team(json!({})), on("n", in_queue("holder-0", "team")), large],
    );
    let _scheduler = cluster.quiesce(&["--status-interval=10ms"]);
    event(&cluster, "large", "FailedScheduling").await;
    for round in 1..=3 {
        let holder = format!("holder-{round}");
        create(&cluster, &[on("n", in_queue(&holder, "team"))]);
        end(&cluster, &format!("holder-{}", round - 1));
        let names_it = async || {
            waiting(&cluster, "large").await["message"].as_str()?.contains(&holder).then_some(())
        };
        eventually("the condition names the new holder", names_it).await;
    }
    create(&cluster, &[team(json!({"capability": {"cpu": 4}}))]);
    let path = "/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=large";
    let events = eventually("the limit is announced", async || {
        let events = get(&cluster, path).await["items"].take();
        events.to_string().contains("limit").then_some(events)
    });
    let events = events.await;
    assert_eq!(events.as_array().unwrap().len(), 2, "{events:#}");
}

#[tokio::test]
async fn the_status_that_another_scheduler_keeps_is_left_to_it() {
    let cluster = Cluster::take().await;
    let group = |name, status: Value| {
        let mut group = object(VOLCANO, "PodGroup", name, json!({"minMember": 1}));
        group["status"] = status;
        group
    };
    let unschedulable =
        json!({"phase": "Inqueue", "conditions": [{"type": "Unschedulable", "status": "True"}]});
    let signed = json!({
        "phase": "Running",
        "conditions": [{"type": "Scheduled", "status": "True", "reason": "ready", "transitionID": "1"}],
    });
    let kept =
        [("a-theirs", unschedulable.clone()), ("b-shared", unschedulable), ("c-signed", signed)];
    create(&cluster, &kept.clone().map(|(name, status)| group(name, status)));
    let theirs = [in_group("t", "a-theirs"), on("n", in_group("s", "b-shared"))];
    create(&cluster, &theirs.map(|pod| under("volcano", pod)));
    create(&cluster, &[node("n", 8), in_group("b", "b-shared"), in_group("c", "c-signed")]);
    let _scheduler = cluster.quiesce(&["--status-interval=10ms"]);
    bound(&cluster, "b").await;
    bound(&cluster, "c").await;
    // Statuses are written in order of name, so this one comes last.
    create(&cluster, &[group("d-ours", json!({})), in_group("d", "d-ours")]);
    expect(&cluster, &format!("{GROUPS}/d-ours"), "/status/phase", "Running").await;
    for (name, status) in kept {
        assert_eq!(get(&cluster, &format!("{GROUPS}/{name}")).await["status"], status, "{name}");
    }
}

#[tokio::test]
async fn a_backlog_gets_no_events_for_the_pods_that_leave_ahead_of_it() {
    const BACKLOG: usize = 20;
    let cluster = Cluster::take().await;
    let holders = ["holder-0", "holder-1", "holder-2"];
    create(&cluster, &[node("n", 3)]);
    create(&cluster, &holders.map(|name| on("n", pod(name, json!({})))));
    let name = |index| format!("waits-{index:02}");
    create(&cluster, &Vec::from_iter((0..BACKLOG).map(|index| pod(&name(index), json!({})))));
    let _scheduler = cluster.quiesce(&["--status-interval=10ms"]);
    let last = name(BACKLOG - 1);
    event(&cluster, &last, "FailedScheduling").await;
    for (index, holder) in holders.into_iter().enumerate() {
        cluster.kubectl(&["delete", "pod", holder, "--wait=false"], "");
        waits_as(&cluster, &name(index), "WaitingForVictims").await;
        end(&cluster, holder);
        event(&cluster, &name(index), "Scheduled").await;
    }
    let path =
        format!("/api/v1/namespaces/default/events?fieldSelector=involvedObject.name={last}");
    let events = get(&cluster, &path).await["items"].take();
    assert_eq!(events.as_array().unwrap().len(), 1, "{events:#}");
}
