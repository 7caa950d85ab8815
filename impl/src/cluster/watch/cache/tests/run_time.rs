//! Minimum run times and cooldowns.

use super::*;

/// A pod of the queue `leaf` that was bound a minute after the start.
fn running(annotations: Value) -> (Resource, Value) {
    let mut pod = bound(pod("p", "quiesce", annotations));
    pod.1["metadata"]["labels"] = json!({"quiesce.dev/queue": "leaf"});
    let scheduled = json!({"type": "PodScheduled", "lastTransitionTime": "2027-01-15T08:01:00Z"});
    pod.1["status"] = json!({"conditions": [{"type": "Ready"}, scheduled]});
    pod
}

fn times(fixture: &Fixture) -> [u32; 2] {
    [fixture.pod("p").min_run_time, fixture.pod("p").cooldown]
}

#[test]
fn each_time_counts_from_the_bind_and_ends_by_itself() {
    let mut fixture = Fixture::listing(&[
        object(Resource::Queues, "top", json!({"minRunTime": "2m"})),
        object(Resource::Queues, "leaf", json!({"parent": "top"})),
        running(json!({"volcano.sh/cooldown-time": "30s"})),
    ]);
    for (due, before, after) in [(90_000, [120, 30], [120, 0]), (180_000, [120, 0], [0, 0])] {
        assert_eq!(fixture.cache.deadline(), Some(time(due)));
        fixture.at(due - 1);
        assert_eq!(times(&fixture), before);
        fixture.at(due);
        assert_eq!(times(&fixture), after);
    }
    assert_eq!(fixture.cache.deadline(), None);
}

#[test]
fn an_edit_of_a_queue_applies_to_the_pods_that_run() {
    let top = object(Resource::Queues, "top", json!({"minRunTime": "1h"}));
    let mut fixture = Fixture::listing(&[top, running(json!({}))]);
    fixture.at(300_000);
    for (own, left) in [(Value::Null, 3600), (json!("0s"), 0), (json!("5m"), 300), (json!("4m"), 0)]
    {
        fixture.see(&object(Resource::Queues, "leaf", json!({"parent": "top", "minRunTime": own})));
        assert_eq!(times(&fixture), [left, 0], "{own}");
    }
}
