//! What Volcano's queues say about other objects.

use super::*;

fn parents(told: &Told) -> Vec<String> {
    let queues = told.objects.values().filter_map(|(_, object)| match object {
        Object::Queue(queue) => Some(queue),
        _ => None,
    });
    queues.map(|it| format!("{}/{}", it.parent.clone().unwrap_or_default(), it.name)).collect()
}

#[test]
fn root_is_above_all_queues_while_it_has_a_capability() {
    let root = |cpu| object(Source::VolcanoQueues, "root", json!({"capability": {"cpu": cpu}}));
    let mut told = Told::listing(&[
        object(Source::VolcanoQueues, "a", json!({"parent": "root"})),
        object(Source::VolcanoQueues, "b", json!({"parent": "a"})),
        object(Source::Queues, "c", json!({})),
    ]);
    told.see(&root(2));
    assert_eq!(parents(&told), ["root/a", "a/b", "root/c", "root/default", "/root"]);
    told.see(&root(0));
    assert_eq!(parents(&told), ["/a", "a/b", "/c"]);
}

#[test]
fn a_queues_affinity_confines_the_pods_below_it() {
    let required = |group| json!({"requiredDuringSchedulingIgnoredDuringExecution": [group]});
    let parent = |affinity| object(Source::VolcanoQueues, "parent", json!({"affinity": affinity}));
    let mut told = Told::listing(&[
        parent(json!({"nodeGroupAffinity": required("a")})),
        object(Source::VolcanoQueues, "q", json!({"parent": "parent"})),
        pod("alone", "quiesce", json!({"quiesce.dev/queue": "q"})),
        pod("member", "quiesce", json!({"scheduling.k8s.io/group-name": "g"})),
        pod("outside", "quiesce", json!({})),
    ]);
    told.see(&object(Source::VolcanoGroups, "g", json!({"queue": "q"})));
    let allowed = |told: &Told, group: &str| {
        let labels = [("volcano.sh/nodegroup-name".into(), group.into())].into_iter().collect();
        ["alone", "member", "outside"]
            .map(|it| told.pod(it).constraints.node_selector.matches(&labels))
    };
    assert_eq!([allowed(&told, "a"), allowed(&told, "b")], [[true; 3], [false, false, true]]);
    told.see(&parent(json!({"nodeGroupAntiAffinity": required("a")})));
    assert_eq!([allowed(&told, "a"), allowed(&told, "b")], [[false, false, true], [true; 3]]);
}
