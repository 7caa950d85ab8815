//! HyperNodes, `networkTopology` and subgroups.

use super::*;

fn node(name: &str, labels: Value) -> (Resource, Value) {
    let mut node = object(Resource::Nodes, name, json!({}));
    node.1["metadata"]["labels"] = labels;
    node
}

fn hyper_node(name: &str, tier: u32, kind: &str, selector: Value) -> (Resource, Value) {
    let members = json!([{"type": kind, "selector": selector}]);
    let spec = json!({"tier": tier, "tierName": format!("t{tier}"), "members": members});
    object(Resource::HyperNodes, name, spec)
}

fn matching(pattern: &str) -> Value {
    json!({"regexMatch": {"pattern": pattern}})
}

/// Two racks under a spine, and one that hangs from the core itself.
fn fabric() -> Vec<(Resource, Value)> {
    vec![
        node("a1", json!({})),
        node("b1", json!({})),
        node("c1", json!({"rack": "c"})),
        node("loose", json!({})),
        hyper_node("rack-a", 1, "Node", json!({"exactMatch": {"name": "a1"}})),
        hyper_node("rack-b", 1, "Node", matching("^b[0-9]")),
        hyper_node("rack-c", 1, "Node", json!({"labelMatch": {"matchLabels": {"rack": "c"}}})),
        hyper_node("empty", 1, "Node", json!({"labelMatch": {}})),
        hyper_node("broken", 1, "Node", matching("(")),
        hyper_node("spine", 2, "HyperNode", matching("rack-[ab]")),
        hyper_node("core", 4, "HyperNode", matching("spine|rack-c|core")),
    ]
}

/// A node's HyperNodes, by tier.
fn path(fixture: &Fixture, node: &str) -> String {
    let Object::Node(node) = &fixture.objects[&Key::Node(node.into())].1 else { unreachable!() };
    let tiers = node.labels.iter().filter(|(key, _)| key.starts_with("HyperNode"));
    Vec::from_iter(tiers.map(|(_, value)| value.as_str())).join(" ")
}

#[test]
fn a_node_is_labelled_with_its_highest_hyper_node_up_to_each_tier() {
    let (listed, mut watched) = (Fixture::listing(&fabric()), Fixture::new());
    for object in fabric().iter().rev() {
        watched.see(object);
    }
    for fixture in [listed, watched] {
        let paths = ["a1", "b1", "c1", "loose"].map(|node| path(&fixture, node));
        assert_eq!(paths, ["rack-a spine core", "rack-b spine core", "rack-c rack-c core", ""]);
    }
}

#[test]
fn a_node_moves_with_its_labels_and_with_the_hyper_nodes() {
    let mut fixture = Fixture::listing(&fabric());
    fixture.see(&node("loose", json!({"rack": "c"})));
    assert_eq!(path(&fixture, "loose"), "rack-c rack-c core");
    fixture.see(&hyper_node("spine", 2, "HyperNode", matching("rack-[ac]")));
    assert_eq!(
        [path(&fixture, "loose"), path(&fixture, "b1")],
        ["rack-c spine core", "rack-b rack-b rack-b"]
    );
    fixture.delete(&hyper_node("rack-a", 1, "Node", Value::Null));
    assert_eq!(path(&fixture, "a1"), "");
    fixture.apply(Resource::HyperNodes, Update::Uninstalled);
    assert_eq!(path(&fixture, "c1"), "");
}

fn member() -> (Resource, Value) {
    let mut pod = pod("p", "quiesce", json!({"scheduling.k8s.io/group-name": "g"}));
    pod.1["metadata"]["labels"] = json!({"volcano.sh/task-spec": "worker", "part": "7"});
    pod
}

/// The tiers that the member asks for, with `?` on a preference, or else why it waits.
fn asked(fixture: &mut Fixture, spec: Value) -> String {
    fixture.see(&object(Resource::VolcanoGroups, "g", spec));
    described(fixture.pod("p"))
}

fn described(pod: &Pod) -> String {
    let domains = pod.topology.domains.iter().map(|it| {
        let set = if it.set == "podgroup:" { String::new() } else { format!("{}@", it.set) };
        let tier = it.label.trim_start_matches("HyperNode of tier ");
        format!("{set}{tier}{}", if it.preferred { "?" } else { "" })
    });
    pod.constraints.unsupported.as_ref().map_or(Vec::from_iter(domains).join(" "), Text::to_string)
}

#[test]
fn a_network_topology_requires_its_highest_tier_and_prefers_the_lower() {
    let mut fixture = Fixture::listing(&[fabric(), vec![member()]].concat());
    for (topology, expected) in [
        (json!({"highestTierAllowed": 1}), "1"),
        (json!({"mode": "hard", "highestTierAllowed": 3}), "1? 2"),
        (json!({"highestTierName": "t4"}), "1? 2? 4"),
        (json!({"highestTierAllowed": 5}), "1? 2? 4?"),
        (json!({"mode": "soft", "highestTierAllowed": 1}), "1? 2? 4?"),
        (
            json!({"highestTierName": "t9"}),
            "networkTopology with the tier t9, which no HyperNode has,",
        ),
        (Value::Null, ""),
    ] {
        assert_eq!(asked(&mut fixture, json!({"networkTopology": topology})), expected);
    }
}

#[test]
fn a_hard_topology_waits_for_hyper_nodes_and_a_soft_one_does_not() {
    let mut fixture = Fixture::listing(&[member()]);
    let spec = |mode| json!({"networkTopology": {"mode": mode, "highestTierAllowed": 1}});
    assert_eq!(asked(&mut fixture, spec("soft")), "");
    assert!(asked(&mut fixture, spec("hard")).contains("no HyperNode"));
    fixture.see(&hyper_node("rack", 1, "Node", matching(".")));
    assert_eq!(described(fixture.pod("p")), "1");
}

#[test]
fn the_first_policy_that_selects_a_pod_gives_its_subgroup() {
    let mut fixture = Fixture::listing(&[fabric(), vec![member()]].concat());
    let mut spec = json!({"minMember": 4, "subGroupPolicy": [
        {"name": "other", "matchLabelKeys": ["absent"]},
        {"name": "unselected", "labelSelector": {"matchLabels": {"part": "8"}}},
        {"name": "decode", "matchLabelKeys": ["part"], "subGroupSize": 2, "minSubGroups": 1,
         "networkTopology": {"highestTierAllowed": 1}},
    ]});
    assert_eq!(asked(&mut fixture, spec.clone()), "subgroup:decode/7@1");
    let pod = fixture.pod("p");
    assert_eq!((pod.role.as_str(), pod.topology.subgroup.as_ref().unwrap().size), ("decode", 2));
    spec["minTaskMember"] = json!({"worker": 2});
    assert!(asked(&mut fixture, spec).contains("beside minTaskMember"));
}

#[test]
fn a_minimum_is_whole_subgroups_though_their_pods_have_no_index() {
    for parts in [["0", "1"], ["left", "right"]] {
        let policy =
            json!({"name": "s", "matchLabelKeys": ["part"], "subGroupSize": 2, "minSubGroups": 1});
        let mut objects = vec![
            object(Resource::VolcanoGroups, "g", json!({"subGroupPolicy": [policy]})),
            object(Resource::Nodes, "n", json!({})),
        ];
        objects[1].1["status"] = json!({"allocatable": {"cpu": 3, "pods": 9}});
        for (at, part) in parts.iter().cycle().take(4).enumerate() {
            let mut pod =
                pod(&format!("p{at}"), "quiesce", json!({"scheduling.k8s.io/group-name": "g"}));
            pod.1["metadata"]["labels"] = json!({"part": part});
            objects.push(pod);
        }
        let started = Fixture::listing(&objects).decisions();
        assert!(["bind p0 p2", "bind p1 p3"].contains(&&*started), "{started}");
    }
}
