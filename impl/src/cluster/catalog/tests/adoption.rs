//! Groups that arrive after their pods.

use super::*;

fn derived_name() -> String {
    format!("podgroup-{OWNER}")
}

fn derived() -> (Source, Value) {
    object(Source::VolcanoGroups, &derived_name(), json!({"minMember": 1, "queue": "team"}))
}

/// A group that the controller made for some other owner.
fn unrelated() -> (Source, Value) {
    object(Source::VolcanoGroups, "podgroup-0a1b2c3d-0000-4000-8000-000000000000", json!({}))
}

fn adopted(name: &str, scheduler: &str) -> (Source, Value) {
    pod(name, scheduler, json!({"scheduling.k8s.io/group-name": derived_name()}))
}

fn bare(name: &str) -> (Source, Value) {
    let mut pod = pod(name, "quiesce", json!({}));
    pod.1["metadata"]["ownerReferences"] = Value::Null;
    pod
}

fn is_alone(told: &Told, pod: &str) -> bool {
    matches!(told.pod(pod).membership, Membership::Solo { .. })
}

#[test]
fn a_pod_is_in_its_group_before_the_group_or_the_annotation_comes() {
    let mut told = Told::new();
    let min = "scheduling.volcano.sh/group-min-member";
    told.see(&pod("p", "volcano", json!({min: "4"})));
    let first = told.pod("p").clone();
    assert_eq!((&first.membership, first.min), (&member_of(&derived_name()), 4));
    told.see(&derived());
    assert_eq!(told.catalog.deadline(), None);
    assert_eq!(told.catalog.queue(&first), Some("team".into()));
    told.at(3_600_000);
    assert_eq!(*told.pod("p"), first);
    told.see(&pod(
        "p",
        "volcano",
        json!({min: "4", "scheduling.k8s.io/group-name": derived_name()}),
    ));
    assert_eq!(*told.pod("p"), first);
}

#[test]
fn the_wait_is_as_long_as_the_controller_is_likely_and_always_ends() {
    let mut witness = Told::new();
    witness.see(&unrelated());
    let heir = Told::listing(&[unrelated()]);
    for (mut told, patience) in [(Told::new(), 10_000), (heir, 60_000), (witness, 600_000)] {
        told.see(&pod("p", "volcano", json!({})));
        told.at(patience - 1);
        assert!(!is_alone(&told, "p"));
        assert_eq!(told.catalog.deadline(), Some(time(patience)));
        told.at(patience);
        assert!(is_alone(&told, "p"));

        told.see(&pod("next", "volcano", json!({})));
        assert_eq!(told.catalog.deadline(), Some(time(patience + 10_000)), "it is taken for gone");
        told.see(&derived());
        assert!(!is_alone(&told, "p"), "a late group still counts");
    }
}

#[test]
fn nothing_waits_without_the_crd_or_once_bound_or_again_after_a_restart() {
    let mut told = Told::new();
    told.see(&bound(pod("bound", "volcano", json!({}))));
    told.see(&pod("p", "volcano", json!({})));
    assert!(is_alone(&told, "bound") && !is_alone(&told, "p"));
    told.apply(Source::VolcanoGroups, Update::Uninstalled);
    assert!(is_alone(&told, "p"));

    let mut old = pod("old", "volcano", json!({}));
    old.1["metadata"]["creationTimestamp"] = "2027-01-15T07:00:00Z".into();
    let told = Told::listing(&[old, pod("young", "volcano", json!({}))]);
    assert!(is_alone(&told, "old") && !is_alone(&told, "young"));
}

#[test]
fn another_scheduler_name_waits_once_the_controller_has_adopted_a_pod_of_it() {
    let mut told = Told::listing(&[unrelated()]);
    told.see(&pod("p", "quiesce", json!({})));
    assert!(is_alone(&told, "p"));
    told.see(&derived());
    assert_eq!(told.pod("p").membership, member_of(&derived_name()));
    told.see(&adopted("p", "quiesce"));
    told.see(&bare("bare"));
    assert_eq!(told.pod("bare").membership, member_of("podgroup-bare"));

    told.at(600_000);
    told.see(&bound(adopted("p", "quiesce")));
    told.see(&bare("next"));
    assert!(is_alone(&told, "next"), "an old adoption counted again after a wait in vain");
}

#[test]
fn a_group_that_was_made_for_another_schedulers_pods_makes_none_of_ours_wait() {
    let mut told = Told::listing(&[derived(), bound(adopted("old", "other"))]);
    told.see(&pod("new", "quiesce", json!({})));
    told.see(&bare("bare"));
    assert!(is_alone(&told, "bare"));
}

#[test]
fn a_pod_that_was_free_to_start_is_not_called_back_to_wait() {
    let mut told = Told::new();
    told.apply(Source::VolcanoGroups, Update::Uninstalled);
    told.see(&pod("p", "volcano", json!({})));
    told.list(Source::VolcanoGroups, &[]);
    assert!(is_alone(&told, "p"));
    told.at(10_000);
    assert_eq!(told.waits_in("p"), "statefulset:web");
}

#[test]
fn an_adoption_takes_the_owners_other_pods_along_even_before_its_group_is_seen() {
    let mut told = Told::listing(&["a", "b"].map(|name| pod(name, "quiesce", json!({}))));
    told.see(&adopted("a", "quiesce"));
    assert_eq!(told.waits_in("b"), derived_name());
}

#[test]
fn a_pod_that_is_put_into_a_group_by_hand_takes_no_other_with_it() {
    let [a, b] = ["a", "b"].map(|name| pod(name, "quiesce", json!({})));
    let moved = pod("a", "quiesce", json!({"scheduling.x-k8s.io/pod-group": "mistyped"}));
    for relist in [false, true] {
        let mut told = Told::listing(&[a.clone(), b.clone()]);
        if relist {
            told.list(Source::Pods, &[moved.clone(), b.clone()]);
        } else {
            told.see(&moved);
        }
        assert_eq!(["a", "b"].map(|it| told.waits_in(it)), ["mistyped", "statefulset:web"]);
        told.see(&a);
        assert_eq!(told.waits_in("a"), "statefulset:web");
    }
}

#[test]
fn adoption_does_not_split_a_gang_of_another_dialect() {
    let marks = json!({
        "scheduling.x-k8s.io/pod-group": "g",
        "scheduling.k8s.io/group-name": derived_name(),
    });
    let told = Told::listing(&[derived(), pod("p", "volcano", marks)]);
    assert_eq!(told.pod("p").membership, member_of("g"));
    assert!(!told.group(&derived_name()).awaits_admission);
}
