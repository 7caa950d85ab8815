//! What the differential test cannot see: histories, and pods that are placed together.

use quiesce_api::{Access, Constraints, Operator, PodTerm, Requirement, Selector, Spread};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;

fn read<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn node(name: &str, zone: &str) -> Arc<Node> {
    read(json!({"name": name, "labels": {"zone": zone, "host": name}}))
}

fn pod(name: &str, constraints: &Constraints) -> Arc<Pod> {
    read(json!({"name": name, "uid": name, "labels": {"app": "x"}, "constraints": constraints}))
}

fn mounting(name: &str, claim: &str) -> Arc<Pod> {
    pod(name, &read(json!({"mounts": [{"claim": claim}]})))
}

fn knowing(objects: impl IntoIterator<Item = Object>) -> Filters {
    let mut filters = Filters::default();
    for object in objects {
        filters.handle(&Event::Seen { object });
    }
    filters
}

fn inter_pod_constraints() -> [Constraints; 3] {
    let app = Requirement { key: "app".into(), operator: Operator::Exists, values: Vec::new() };
    let (selector, zone) = (Some(Selector(vec![app])), Text::new("zone"));
    let term = PodTerm {
        selector: selector.clone(),
        namespaces: vec!["default".into()],
        namespace_selector: None,
        topology_key: zone.clone(),
    };
    let spread = Spread { selector, topology_key: zone, max_skew: 1, ..Spread::default() };
    [
        Constraints { affinity: vec![term.clone()], ..Constraints::default() },
        Constraints { anti_affinity: vec![term], ..Constraints::default() },
        Constraints { spread: vec![spread], ..Constraints::default() },
    ]
}

/// Every history of five steps, each of which toggles a pod or moves, adds or removes a node.
#[test]
fn answers_depend_on_the_contents_and_not_on_the_history() {
    let [near, apart, even] = inter_pod_constraints();
    let probes = [&near, &apart, &even, &Constraints::default()].map(|it| pod("probe", it));
    let residents = [(pod("plain", &Constraints::default()), "a"), (pod("shy", &apart), "b")];
    let variants = [None, Some(node("a", "east")), Some(node("a", "west"))];
    let fixed = [node("b", "west"), node("c", "north")];
    let answers = |filters: &Filters| {
        probes.each_ref().map(|probe| fixed.each_ref().map(|node| filters.admits(probe, node)))
    };
    for history in 0..5u32.pow(5) {
        let mut filters = knowing(fixed.clone().map(Object::Node));
        let (mut present, mut variant) = ([false; 2], None);
        for step in (0..5).map(|digit| (history / 5u32.pow(digit) % 5) as usize) {
            if let Some((pod, node)) = residents.get(step) {
                present[step] = !present[step];
                let toggle = if present[step] { Filters::insert } else { Filters::remove };
                toggle(&mut filters, pod, &(*node).into());
            } else {
                variant.clone_from(&variants[step - 2]);
                let objects = fixed.iter().chain(&variant).cloned().map(Object::Node).collect();
                filters.handle(&Event::Listed { kind: Kind::Node, objects });
            }
            let mut fresh = knowing(fixed.iter().chain(&variant).cloned().map(Object::Node));
            for ((pod, node), _) in residents.iter().zip(present).filter(|(_, present)| *present) {
                fresh.insert(pod, &(*node).into());
            }
            assert_eq!(filters, fresh);
            assert!(filters.memo_is_current(), "history {history}");
            assert_eq!(answers(&filters), answers(&fresh), "history {history}");
        }
    }
}

#[test]
fn a_memo_that_has_missed_a_pod_is_found_in_a_clone_too() {
    let here = node("a", "east");
    let inter_pod = inter_pod_constraints().map(|it| pod("asker", &it));
    for asker in inter_pod.into_iter().chain([mounting("asker", "first")]) {
        let mut filters = storage(None, Access::ReadWriteOnce, &[("only-a", &["a"])]);
        _ = filters.admits(&asker, &here);
        let memo = filters.memo.clone();
        filters.insert(&mounting("missed", "second"), &here.name);
        assert!(filters.memo_is_current());
        filters.memo = memo;
        assert!(!filters.clone().memo_is_current(), "{asker:?}");
    }
}

#[test]
fn only_exclusions_are_clashes() {
    let [near, apart, even] = inter_pod_constraints();
    let (here, there) = (node("a", "east"), node("b", "west"));
    let mut filters = knowing([&here, &there].map(|node| Object::Node(node.clone())));
    filters.insert(&pod("leaving", &Constraints::default()), &here.name);
    for (constraints, node, clashes) in
        [(apart, &here, true), (even, &here, false), (near, &there, false)]
    {
        let pod = pod("claimant", &constraints);
        assert!(filters.admits(&pod, node).is_err());
        assert_eq!(filters.clashes(&pod, node), clashes);
    }
}

fn storage(provisioner: Option<&str>, access: Access, volumes: &[(&str, &[&str])]) -> Filters {
    let wants = json!({"class": "slow", "access": [access]});
    let claims =
        ["first", "second", "third"].map(|it| json!({"volumeClaim": {"name": it, "wants": wants}}));
    let volumes = volumes.iter().map(|(name, hosts)| {
        let near = json!([{"labels": [{"key": "host", "operator": "In", "values": hosts}]}]);
        json!({"volume": {"name": name, "offers": wants, "available": true, "nodeAffinity": near}})
    });
    let class =
        json!({"storageClass": {"name": "slow", "waits": true, "provisioner": provisioner}});
    let nodes = ["a", "b"].map(|name| Object::Node(node(name, "east")));
    knowing(volumes.chain(claims).chain([class]).map(read).chain(nodes))
}

#[test]
fn pods_placed_together_never_get_the_same_volume() {
    let volumes: [(_, &[_]); 2] = [("both", &["a", "b"]), ("only-a", &["a"])];
    let mut filters = storage(None, Access::ReadWriteOnce, &volumes);
    let (a, b) = (node("a", "east"), node("b", "east"));
    // The claim that sorts first comes second, and must not take the other's only choice.
    let placed = [(mounting("p", "second"), &b), (mounting("q", "first"), &a)];
    for (pod, node) in &placed {
        assert_eq!(filters.admits(pod, node), Ok(()));
        filters.insert(pod, &node.name);
    }
    let got = placed.map(|(pod, node)| filters.bindings(&pod, node).unwrap().remove(0).volume);
    assert_eq!(got, [Some("both".into()), Some("only-a".into())]);
    assert_eq!(filters.admits(&mounting("r", "third"), &a), Err(Misfit::NoVolume("third".into())));
}

#[test]
fn an_unbound_claim_keeps_its_pods_on_one_node_unless_many_may_mount_it() {
    for (access, apart) in [(Access::ReadWriteOnce, false), (Access::ReadWriteMany, true)] {
        let mut filters = storage(Some("driver"), access, &[]);
        filters.insert(&mounting("p", "first"), &"a".into());
        let fits = |name| filters.admits(&mounting("q", "first"), &node(name, "east")).is_ok();
        assert_eq!((fits("a"), fits("b")), (true, apart));
    }
}
