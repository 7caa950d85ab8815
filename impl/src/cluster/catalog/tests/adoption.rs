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
    let mut bare = pod("bare", "quiesce", json!({}));
    bare.1["metadata"]["ownerReferences"] = Value::Null;
    let mut told = Told::listing(&[unrelated()]);
    told.see(&pod("p", "quiesce", json!({})));
    assert!(is_alone(&told, "p"));
    told.see(&derived());
    told.see(&bare);
    assert_eq!(told.pod("p").membership, member_of(&derived_name()));
    assert_eq!(told.pod("bare").membership, member_of("podgroup-bare"));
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
