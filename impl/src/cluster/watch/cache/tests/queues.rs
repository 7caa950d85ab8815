//! What Volcano's queues say about other objects.

use super::*;

fn parents(fixture: &Fixture) -> Vec<String> {
    let queues = fixture.objects.values().filter_map(|(_, object)| match object {
        Object::Queue(queue) => Some(queue),
        _ => None,
    });
    queues.map(|it| format!("{}/{}", it.parent.clone().unwrap_or_default(), it.name)).collect()
}

#[test]
fn root_is_above_all_queues_while_it_has_a_capability() {
    let root = |cpu| object(Resource::VolcanoQueues, "root", json!({"capability": {"cpu": cpu}}));
    let mut fixture = Fixture::listing(&[
        object(Resource::VolcanoQueues, "a", json!({"parent": "root"})),
        object(Resource::VolcanoQueues, "b", json!({"parent": "a"})),
        object(Resource::Queues, "c", json!({})),
    ]);
    fixture.see(&root(2));
    assert_eq!(parents(&fixture), ["root/a", "a/b", "root/c", "root/default", "/root"]);
    fixture.see(&root(0));
    assert_eq!(parents(&fixture), ["/a", "a/b", "/c"]);
}

#[test]
fn a_queues_affinity_confines_the_pods_below_it() {
    let required = |group| json!({"requiredDuringSchedulingIgnoredDuringExecution": [group]});
    let parent =
        |affinity| object(Resource::VolcanoQueues, "parent", json!({"affinity": affinity}));
    let mut fixture = Fixture::listing(&[
        parent(json!({"nodeGroupAffinity": required("a")})),
        object(Resource::VolcanoQueues, "q", json!({"parent": "parent"})),
        pod("alone", "quiesce", json!({"quiesce.dev/queue": "q"})),
        pod("member", "quiesce", json!({"scheduling.k8s.io/group-name": "g"})),
        pod("outside", "quiesce", json!({})),
    ]);
    fixture.see(&object(Resource::VolcanoGroups, "g", json!({"queue": "q"})));
    let allowed = |fixture: &Fixture, group: &str| {
        let labels = [("volcano.sh/nodegroup-name".into(), group.into())].into_iter().collect();
        ["alone", "member", "outside"]
            .map(|it| fixture.pod(it).constraints.node_selector.matches(&labels))
    };
    assert_eq!([allowed(&fixture, "a"), allowed(&fixture, "b")], [[true; 3], [false, false, true]]);
    fixture.see(&parent(json!({"nodeGroupAntiAffinity": required("a")})));
    assert_eq!([allowed(&fixture, "a"), allowed(&fixture, "b")], [[false, false, true], [true; 3]]);
}

#[test]
fn a_queues_preferred_node_groups_are_ranked_as_in_volcano() {
    let lists = |required: &[&str], preferred: &[&str]| {
        json!({
            "requiredDuringSchedulingIgnoredDuringExecution": required,
            "preferredDuringSchedulingIgnoredDuringExecution": preferred,
        })
    };
    for (near, far, order) in [
        (lists(&["c", "d"], &["b", "d"]), lists(&[], &["a"]), "dcba"),
        (lists(&[], &["c"]), lists(&["d"], &["a"]), "cba"),
        (lists(&["b", "c"], &[]), lists(&[], &[]), "bc"),
    ] {
        let affinity = json!({"nodeGroupAffinity": near, "nodeGroupAntiAffinity": far});
        let mut objects =
            vec![object(Resource::VolcanoQueues, "default", json!({"affinity": affinity}))];
        for name in ["a", "b", "c", "d"] {
            let mut node = object(Resource::Nodes, name, json!({}));
            node.1["metadata"]["labels"] = json!({"volcano.sh/nodegroup-name": name});
            node.1["status"] = json!({"allocatable": {"cpu": 1, "pods": 1}});
            objects.extend([node, pod(name, "quiesce", json!({}))]);
        }
        let (mut engine, mut nodes) = (Fixture::listing(&objects).engine, String::new());
        while engine.has_work() {
            for action in engine.poll() {
                if let Action::Bind { places } = action {
                    nodes += places[0].node.as_str();
                }
            }
        }
        assert_eq!(nodes, order);
    }
}
