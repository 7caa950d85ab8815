//! Pods that are stuck, another scheduler's, or unreadable.

use super::*;

fn slots(fixture: &Fixture) -> Quantity {
    match &fixture.objects[&Key::Node("n".into())].1 {
        Object::Node(node) => node.allocatable.get(&ResourceName::PODS),
        other => panic!("unexpected {other:?}"),
    }
}

#[test]
fn a_bound_pod_of_any_scheduler_is_stuck_half_a_minute_after_its_grace_period() {
    let terminating = |mut pod: (Resource, Value)| {
        pod.1["metadata"]["deletionTimestamp"] = "2027-01-15T08:00:05Z".into();
        pod
    };
    let mut fixture = Fixture::listing(&[
        terminating(bound(pod("ours", "quiesce", json!({})))),
        terminating(bound(pod("foreign", "other", json!({})))),
        terminating(pod("unbound", "quiesce", json!({}))),
    ]);
    fixture.at(34_999);
    assert!(fixture.pods().all(|pod| !pod.stuck));
    assert_eq!(fixture.cache.deadline(), Some(time(35_000)));
    fixture.at(35_000);
    assert_eq!(["ours", "foreign", "unbound"].map(|it| fixture.pod(it).stuck), [true, true, false]);
    assert_eq!(fixture.cache.deadline(), None);
}

#[test]
fn another_schedulers_nomination_is_passed_on() {
    let (mut fixture, mut nominee) = (Fixture::new(), pod("p", "other", json!({})));
    fixture.see(&nominee);
    nominee.1["status"] = json!({"nominatedNodeName": "n"});
    fixture.see(&nominee);
    assert_eq!(fixture.pod("p").nominated, Some("n".into()));
}

#[test]
fn another_schedulers_pod_is_charged_once_bound_and_counts_towards_its_groups_minimum() {
    let marks = || json!({"scheduling.k8s.io/group-name": "g"});
    let mut fixture = Fixture::new();
    fixture.see(&pod("waits", "other", marks()));
    fixture.see(&bound(pod("runs", "other", marks())));
    assert_eq!(fixture.pod("runs").membership, Membership::Foreign);
    fixture.see(&object(Resource::VolcanoGroups, "g", json!({"minMember": 4, "queue": "team"})));
    assert_eq!(fixture.pod("waits").membership, Membership::Foreign);
    let alone = Membership::Solo { gang: "default/podgroup:g".into(), queue: "team".into() };
    assert!(fixture.pod("runs").protected && fixture.pod("runs").membership == alone);
    assert!(!fixture.cache.find(Kind::Pod, "default/runs").unwrap().1.is_ours());
    assert!(!fixture.group("g").awaits_admission);
    fixture.see(&pod("ours", "quiesce", marks()));
    let rest = Membership::Labelled { gang: "default/g".into(), queue: "team".into(), min: 3 };
    assert_eq!([&fixture.pod("ours").membership, &fixture.pod("runs").membership], [&rest, &alone]);
    fixture.see(&object(Resource::VolcanoGroups, "g", json!({"minMember": 2, "queue": "team"})));
    assert!(matches!(fixture.pod("ours").membership, Membership::Labelled { min: 1, .. }));
    fixture.delete(&pod("runs", "other", marks()));
    assert_eq!(fixture.pod("ours").membership, member_of("g"));

    fixture.see(&bound(pod("queued", "other", json!({"kueue.x-k8s.io/queue-name": "q"}))));
    assert_eq!(fixture.pod("queued").membership, Membership::Foreign);
    fixture.see(&object(Resource::Queues, "q", json!({})));
    assert_eq!(fixture.cache.queue(fixture.pod("queued")), Some("q".into()));
}

#[test]
fn another_schedulers_pod_is_not_in_the_gang_of_its_owners_other_pods() {
    let marks =
        || json!({"quiesce.dev/queue": "default", "scheduling.volcano.sh/group-min-member": "2"});
    let fixture =
        Fixture::listing(&[bound(pod("old", "other", marks())), pod("new", "quiesce", marks())]);
    assert_eq!(fixture.cache.queue(fixture.pod("old")), Some(QueueName::DEFAULT));
    assert_ne!(fixture.pod("old").gang(), fixture.pod("new").gang());
}

#[test]
fn a_bound_pod_that_cannot_be_decoded_takes_its_requests_or_else_its_whole_node() {
    let mut node = object(Resource::Nodes, "n", json!({}));
    node.1["status"] = json!({"allocatable": {"cpu": 4, "pods": 9}});
    let mut fixture = Fixture::listing(&[node, pod("p", "quiesce", json!({}))]);
    let mut odd = bound(pod("p", "quiesce", json!({})));
    odd.1["spec"]["tolerations"] = "none".into();
    fixture.see(&odd);
    let requests = fixture.pod("p").requests.get(&ResourceName::CPU);
    assert_eq!((&fixture.pod("p").node, requests), (&Some("n".into()), Quantity(1000)));
    assert_eq!(slots(&fixture), Quantity(9));

    for containers in [json!("some"), json!([{"resources": {"requests": {"cpu": "lots"}}}])] {
        let mut opaque = bound(pod("opaque", "other", json!({})));
        opaque.1["spec"]["containers"] = containers;
        fixture.see(&opaque);
        assert_eq!(slots(&fixture), Quantity::ZERO);
        fixture.list(Resource::Pods, &[]);
        assert_eq!(slots(&fixture), Quantity(9));
    }
}
