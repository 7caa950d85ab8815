//! Pods that are stuck, another scheduler's, or unreadable.

use super::*;

fn slots(told: &Told) -> Quantity {
    match &told.objects[&Key::Node("n".into())].1 {
        Object::Node(node) => node.allocatable.get(&ResourceName::PODS),
        other => panic!("unexpected {other:?}"),
    }
}

#[test]
fn a_bound_pod_of_any_scheduler_is_stuck_half_a_minute_after_its_grace_period() {
    let terminating = |mut pod: (Source, Value)| {
        pod.1["metadata"]["deletionTimestamp"] = "2027-01-15T08:00:05Z".into();
        pod
    };
    let mut told = Told::listing(&[
        terminating(bound(pod("ours", "quiesce", json!({})))),
        terminating(bound(pod("foreign", "other", json!({})))),
        terminating(pod("unbound", "quiesce", json!({}))),
    ]);
    told.at(34_999);
    assert!(told.pods().all(|pod| !pod.stuck));
    assert_eq!(told.catalog.deadline(), Some(time(35_000)));
    told.at(35_000);
    assert_eq!(["ours", "foreign", "unbound"].map(|it| told.pod(it).stuck), [true, true, false]);
    assert_eq!(told.catalog.deadline(), None);
}

#[test]
fn another_schedulers_nomination_is_passed_on() {
    let (mut told, mut nominee) = (Told::new(), pod("p", "other", json!({})));
    told.see(&nominee);
    nominee.1["status"] = json!({"nominatedNodeName": "n"});
    told.see(&nominee);
    assert_eq!(told.pod("p").nominated, Some("n".into()));
}

#[test]
fn another_schedulers_pod_is_charged_once_bound_and_counts_towards_its_groups_minimum() {
    let marks = || json!({"scheduling.k8s.io/group-name": "g"});
    let mut told = Told::new();
    told.see(&pod("waits", "other", marks()));
    told.see(&bound(pod("runs", "other", marks())));
    assert_eq!(told.pod("runs").membership, Membership::Foreign);
    told.see(&object(Source::VolcanoGroups, "g", json!({"minMember": 4, "queue": "team"})));
    assert_eq!(told.pod("waits").membership, Membership::Foreign);
    let alone = Membership::Solo { gang: "default/podgroup:g".into(), queue: "team".into() };
    assert!(told.pod("runs").protected && told.pod("runs").membership == alone);
    assert!(!told.catalog.find(Kind::Pod, "default/runs").unwrap().1.is_ours());
    assert!(!told.group("g").awaits_admission);
    told.see(&pod("ours", "quiesce", marks()));
    let rest = Membership::Labelled { gang: "default/g".into(), queue: "team".into(), min: 3 };
    assert_eq!([&told.pod("ours").membership, &told.pod("runs").membership], [&rest, &alone]);
    told.see(&object(Source::VolcanoGroups, "g", json!({"minMember": 2, "queue": "team"})));
    assert!(matches!(told.pod("ours").membership, Membership::Labelled { min: 1, .. }));
    told.delete(&pod("runs", "other", marks()));
    assert_eq!(told.pod("ours").membership, member_of("g"));

    told.see(&bound(pod("queued", "other", json!({"kueue.x-k8s.io/queue-name": "q"}))));
    assert_eq!(told.pod("queued").membership, Membership::Foreign);
    told.see(&object(Source::Queues, "q", json!({})));
    assert_eq!(told.catalog.queue(told.pod("queued")), Some("q".into()));
}

#[test]
fn another_schedulers_pod_is_not_in_the_gang_of_its_owners_other_pods() {
    let marks =
        || json!({"quiesce.dev/queue": "default", "scheduling.volcano.sh/group-min-member": "2"});
    let told =
        Told::listing(&[bound(pod("old", "other", marks())), pod("new", "quiesce", marks())]);
    assert_eq!(told.catalog.queue(told.pod("old")), Some(QueueName::DEFAULT));
    assert_ne!(told.pod("old").gang(), told.pod("new").gang());
}

#[test]
fn a_bound_pod_that_cannot_be_decoded_takes_its_requests_or_else_its_whole_node() {
    let mut node = object(Source::Nodes, "n", json!({}));
    node.1["status"] = json!({"allocatable": {"cpu": 4, "pods": 9}});
    let mut told = Told::listing(&[node, pod("p", "quiesce", json!({}))]);
    let mut odd = bound(pod("p", "quiesce", json!({})));
    odd.1["spec"]["tolerations"] = "none".into();
    told.see(&odd);
    let requests = told.pod("p").requests.get(&ResourceName::CPU);
    assert_eq!((&told.pod("p").node, requests), (&Some("n".into()), Quantity(1000)));
    assert_eq!(slots(&told), Quantity(9));

    for containers in [json!("some"), json!([{"resources": {"requests": {"cpu": "lots"}}}])] {
        let mut opaque = bound(pod("opaque", "other", json!({})));
        opaque.1["spec"]["containers"] = containers;
        told.see(&opaque);
        assert_eq!(slots(&told), Quantity::ZERO);
        told.list(Source::Pods, &[]);
        assert_eq!(slots(&told), Quantity(9));
    }
}
