//! Groups that arrive after their pods.

use super::*;

fn derived_name() -> String {
    format!("podgroup-{OWNER}")
}

fn derived() -> (Resource, Value) {
    object(Resource::VolcanoGroups, &derived_name(), json!({"minMember": 1, "queue": "team"}))
}

/// A group that the controller made for some other owner.
fn unrelated() -> (Resource, Value) {
    object(Resource::VolcanoGroups, "podgroup-0a1b2c3d-0000-4000-8000-000000000000", json!({}))
}

fn adopted(name: &str, scheduler: &str) -> (Resource, Value) {
    pod(name, scheduler, json!({"scheduling.k8s.io/group-name": derived_name()}))
}

fn bare(name: &str) -> (Resource, Value) {
    let mut pod = pod(name, "quiesce", json!({}));
    pod.1["metadata"]["ownerReferences"] = Value::Null;
    pod
}

fn is_alone(fixture: &Fixture, pod: &str) -> bool {
    matches!(fixture.pod(pod).membership, Membership::Solo { .. })
}

#[test]
fn a_pod_is_in_its_group_before_the_group_or_the_annotation_comes() {
    let mut fixture = Fixture::new();
    let min = "scheduling.volcano.sh/group-min-member";
    fixture.see(&pod("p", "volcano", json!({min: "4"})));
    let first = fixture.pod("p").clone();
    assert_eq!((&first.membership, first.min), (&member_of(&derived_name()), 4));
    fixture.see(&derived());
    assert_eq!(fixture.cache.deadline(), None);
    assert_eq!(fixture.cache.queue(&first), Some("team".into()));
    fixture.at(3_600_000);
    assert_eq!(*fixture.pod("p"), first);
    fixture.see(&pod(
        "p",
        "volcano",
        json!({min: "4", "scheduling.k8s.io/group-name": derived_name()}),
    ));
    assert_eq!(*fixture.pod("p"), first);
}

#[test]
fn the_wait_is_as_long_as_the_controller_is_likely_and_always_ends() {
    let mut witnessed = Fixture::new();
    witnessed.see(&unrelated());
    let inherited = Fixture::listing(&[unrelated()]);
    for (mut fixture, timeout) in
        [(Fixture::new(), 10_000), (inherited, 60_000), (witnessed, 600_000)]
    {
        fixture.see(&pod("p", "volcano", json!({})));
        fixture.at(timeout - 1);
        assert!(!is_alone(&fixture, "p"));
        assert_eq!(fixture.cache.deadline(), Some(time(timeout)));
        fixture.at(timeout);
        assert!(is_alone(&fixture, "p"));

        fixture.see(&pod("next", "volcano", json!({})));
        assert_eq!(fixture.cache.deadline(), Some(time(timeout + 10_000)), "it is taken for gone");
        fixture.see(&derived());
        assert!(!is_alone(&fixture, "p"), "a late group still counts");
    }
}

#[test]
fn nothing_waits_without_the_crd_or_once_bound_or_again_after_a_restart() {
    let mut fixture = Fixture::new();
    fixture.see(&bound(pod("bound", "volcano", json!({}))));
    fixture.see(&pod("p", "volcano", json!({})));
    assert!(is_alone(&fixture, "bound") && !is_alone(&fixture, "p"));
    fixture.apply(Resource::VolcanoGroups, Update::Uninstalled);
    assert!(is_alone(&fixture, "p"));

    let mut old = pod("old", "volcano", json!({}));
    old.1["metadata"]["creationTimestamp"] = "2027-01-15T07:00:00Z".into();
    let fixture = Fixture::listing(&[old, pod("young", "volcano", json!({}))]);
    assert!(is_alone(&fixture, "old") && !is_alone(&fixture, "young"));
}

#[test]
fn another_scheduler_name_waits_once_the_controller_has_adopted_a_pod_of_it() {
    let mut fixture = Fixture::listing(&[unrelated()]);
    fixture.see(&pod("p", "quiesce", json!({})));
    assert!(is_alone(&fixture, "p"));
    fixture.see(&derived());
    assert_eq!(fixture.pod("p").membership, member_of(&derived_name()));
    fixture.see(&adopted("p", "quiesce"));
    fixture.see(&bare("bare"));
    assert_eq!(fixture.pod("bare").membership, member_of("podgroup-bare"));

    fixture.at(600_000);
    fixture.see(&bound(adopted("p", "quiesce")));
    fixture.see(&bare("next"));
    assert!(is_alone(&fixture, "next"), "an old adoption counted again after a wait in vain");
}

#[test]
fn a_group_that_was_made_for_another_schedulers_pods_makes_none_of_ours_wait() {
    let mut fixture = Fixture::listing(&[derived(), bound(adopted("old", "other"))]);
    fixture.see(&pod("new", "quiesce", json!({})));
    fixture.see(&bare("bare"));
    assert!(is_alone(&fixture, "bare"));
}

#[test]
fn a_pod_that_was_free_to_start_is_not_called_back_to_wait() {
    let mut fixture = Fixture::new();
    fixture.apply(Resource::VolcanoGroups, Update::Uninstalled);
    fixture.see(&pod("p", "volcano", json!({})));
    fixture.list(Resource::VolcanoGroups, &[]);
    assert!(is_alone(&fixture, "p"));
    fixture.at(10_000);
    assert_eq!(fixture.waits_in("p"), "statefulset:web");
}

#[test]
fn an_adoption_takes_the_owners_other_pods_along_even_before_its_group_is_seen() {
    let mut fixture = Fixture::listing(&["a", "b"].map(|name| pod(name, "quiesce", json!({}))));
    fixture.see(&adopted("a", "quiesce"));
    assert_eq!(fixture.waits_in("b"), derived_name());
}

#[test]
fn a_pod_that_is_put_into_a_group_by_hand_takes_no_other_with_it() {
    let [a, b] = ["a", "b"].map(|name| pod(name, "quiesce", json!({})));
    let moved = pod("a", "quiesce", json!({"scheduling.x-k8s.io/pod-group": "mistyped"}));
    for relist in [false, true] {
        let mut fixture = Fixture::listing(&[a.clone(), b.clone()]);
        if relist {
            fixture.list(Resource::Pods, &[moved.clone(), b.clone()]);
        } else {
            fixture.see(&moved);
        }
        assert_eq!(["a", "b"].map(|it| fixture.waits_in(it)), ["mistyped", "statefulset:web"]);
        fixture.see(&a);
        assert_eq!(fixture.waits_in("a"), "statefulset:web");
    }
}

#[test]
fn adoption_does_not_split_a_gang_of_another_dialect() {
    let marks = json!({
        "scheduling.x-k8s.io/pod-group": "g",
        "scheduling.k8s.io/group-name": derived_name(),
    });
    let fixture = Fixture::listing(&[derived(), pod("p", "volcano", marks)]);
    assert_eq!(fixture.pod("p").membership, member_of("g"));
    assert!(!fixture.group(&derived_name()).awaits_admission);
}
