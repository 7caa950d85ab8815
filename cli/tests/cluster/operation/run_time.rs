//! Minimum run times and cooldowns. Every time here is the API server's own record.

use jiff::{SignedDuration, Timestamp};

use super::*;

fn time(written: &Value) -> Timestamp {
    written.as_str().unwrap().parse().unwrap()
}

async fn bound_at(cluster: &Cluster, pod: &str) -> Timestamp {
    bound(cluster, pod).await;
    time(&field(cluster, &format!("{PODS}/{pod}"), "/status/conditions/0/lastTransitionTime").await)
}

async fn evicted_at(cluster: &Cluster, pod: &str) -> Timestamp {
    let path = format!("{PODS}/{pod}");
    let deadline = time(&field(cluster, &path, "/metadata/deletionTimestamp").await);
    let grace = field(cluster, &path, "/metadata/deletionGracePeriodSeconds").await;
    deadline - SignedDuration::from_secs(grace.as_i64().unwrap())
}

fn teams(min_run_time: Value) -> [Value; 3] {
    let owner = object(OURS, "Queue", "owner", json!({"guaranteed": {"cpu": 1}}));
    [node("n", 1), owner, object(OURS, "Queue", "borrower", json!({"minRunTime": min_run_time}))]
}

#[tokio::test]
async fn a_claimant_is_told_when_its_wait_ends_and_a_restart_does_not_move_that() {
    let cluster = Cluster::take().await;
    create(&cluster, &[&teams("1h".into())[..], &[in_queue("victim", "borrower")]].concat());
    let mut first = cluster.quiesce(&[]);
    let until = (bound_at(&cluster, "victim").await + SignedDuration::from_hours(1)).to_string();
    create(&cluster, &[in_queue("claimant", "owner")]);
    assert!(waits_as(&cluster, "claimant", "Unschedulable").await.contains(&until));
    first.kill();

    let second = cluster.quiesce(&["--lease-name=second"]);
    let young = r#"quiesce_queue_resources{queue="borrower",resource="cpu",amount="young"} 1"#;
    served(&second, "/metrics", young).await;
    let explained = command(&cluster, &["explain", "claimant"], 0);
    assert!(explained.contains(&format!("minimum run time until {until}")), "{explained}");
    let queues = command(&cluster, &["queues"], 0);
    assert!(queues.contains("borrower has a minimum run time of 1h, which shields"), "{queues}");
    assert!(
        get(&cluster, &format!("{PODS}/victim")).await["metadata"]["deletionTimestamp"].is_null()
    );

    create(&cluster, &teams("1s".into())[2..]);
    evicted_at(&cluster, "victim").await;
    end(&cluster, "victim");
    bound(&cluster, "claimant").await;
}

#[tokio::test]
async fn a_victim_goes_once_its_cooldown_is_over_and_not_before() {
    let cluster = Cluster::take().await;
    let marks = json!({"quiesce.dev/queue": "borrower", "volcano.sh/cooldown-time": "4s"});
    create(&cluster, &[&teams(Value::Null)[..], &[pod("victim", marks)]].concat());
    let _scheduler = cluster.quiesce(&[]);
    let started = bound_at(&cluster, "victim").await;
    create(&cluster, &[in_queue("claimant", "owner")]);
    assert!(evicted_at(&cluster, "victim").await >= started + SignedDuration::from_secs(4));
}
