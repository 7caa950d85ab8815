//! Each cause, as a user reads it.

use quiesce_api::{Event, Kind, Scheduler};
use serde_json::{Value, json};

use crate::{Engine, Settings};

/// An engine that has decided on two nodes of 4 cpu, in two racks, and on these objects.
fn engine(objects: impl IntoIterator<Item = Value>) -> Engine {
    let mut engine = Engine::new(Settings::default());
    for kind in Kind::REQUIRED {
        engine.handle(&Event::Listed { kind, objects: Vec::new() });
    }
    let node =
        |it| json!({"node": {"name": it, "allocatable": {"cpu": 4}, "labels": {"rack": it}}});
    for object in ["a", "b"].map(node).into_iter().chain(objects) {
        engine.handle(&Event::Seen { object: serde_json::from_value(object).unwrap() });
    }
    engine.poll();
    engine
}

fn pod(gang: &str, index: u32, cpu: u32, mut fields: Value) -> Value {
    fields["name"] = format!("n/{gang}-{index}").into();
    fields["uid"] = fields["name"].clone();
    fields["membership"] = json!({"type": "group", "gang": format!("n/{gang}")});
    fields["requests"] = json!({"cpu": cpu});
    json!({"pod": fields})
}

fn gang(name: &str, queue: &str, min: u32, cpu: u32, fields: Value) -> Vec<Value> {
    let group = json!({"group": {"name": format!("n/{name}"), "queue": queue, "min": min}});
    (0..min).map(|index| pod(name, index, cpu, fields.clone())).chain([group]).collect()
}

fn queue(fields: Value) -> Vec<Value> {
    vec![json!({"queue": fields})]
}

#[track_caller]
fn expect(objects: &[Vec<Value>], reason: &str, words: &str) {
    let explanation = engine(objects.concat()).explain(&"n/g".into()).unwrap();
    assert_eq!(explanation.cause.reason(), reason, "{explanation}");
    assert!(explanation.to_string().contains(words), "{explanation}");
}

#[test]
fn a_lack_of_room_asks_for_nodes_and_names_the_holders() {
    let old = gang("old", "default", 1, 3, json!({"node": "a"}));
    let words = "1 of the 2 pods that must start together fit. For the next, 0/2 nodes are available: \
        less than 3 cpu free (2). Held by n/old in queue default (3 cpu).";
    expect(&[old, gang("g", "default", 2, 3, json!({}))], "Unschedulable", words);
    let racked = gang("g", "default", 2, 3, json!({"topology": {"required": "rack"}}));
    expect(&[racked], "Unschedulable", "No one rack");
    let idle = queue(json!({"name": "idle", "reserved": {"cpu": 6}}));
    expect(&[idle, gang("g", "default", 1, 3, json!({}))], "Unschedulable", "reserved");
}

#[test]
fn a_limit_binds_before_a_lack_of_room_and_buys_no_nodes() {
    let queues =
        [json!({"name": "top", "limit": {"cpu": 5}}), json!({"name": "q", "parent": "top"})];
    let old = gang("old", "q", 1, 3, json!({"node": "a"}));
    let words = "It needs 6 cpu, and queue top uses 3 cpu of its limit of 5 cpu. Held by n/old";
    expect(
        &[queues.map(queue).concat(), old, gang("g", "q", 2, 3, json!({}))],
        "QuotaExceeded",
        words,
    );
}

#[test]
fn what_no_node_can_mend_buys_none() {
    let one = |queue, fields| gang("g", queue, 1, 1, fields);
    let lone = vec![pod("g", 0, 1, json!({}))];
    let group = |fields| [lone.clone(), vec![json!({"group": fields})]];
    expect(std::slice::from_ref(&lone), "WaitingForGang", "PodGroup does not exist");
    expect(
        &group(json!({"name": "n/g", "queue": "default", "min": 3})),
        "WaitingForGang",
        "1 of the 3",
    );
    let hard = json!({"name": "n/g", "queue": "default", "unsupported": "spec.networkTopology"});
    expect(&group(hard), "Unsupported", "spec.networkTopology");
    let claims = json!({"constraints": {"unsupported": "spec.resourceClaims"}});
    expect(&[one("default", claims)], "Unsupported", "spec.resourceClaims");
    expect(&[one("default", json!({"gated": true}))], "SchedulingGated", "gates");
    let mounts = json!({"constraints": {"mounts": [{"claim": "n/data"}]}});
    expect(&[one("default", mounts)], "WaitingForVolume", "n/data is missing");
    let private = queue(json!({"name": "q", "namespaces": ["other"]}));
    expect(&[private.clone(), one("q", json!({}))], "QueueUnavailable", "namespace");
    expect(&[private, one("typo", json!({}))], "QueueUnavailable", "typo does not exist");
}

#[test]
fn anti_affinity_to_one_member_holds_back_its_gang() {
    let shunned = json!([{"key": "part", "operator": "Exists"}]);
    let term = json!({"selector": shunned, "namespaces": ["n"], "topologyKey": "rack"});
    let shy = |it| {
        gang(it, "default", 1, 1, json!({"node": it, "constraints": {"antiAffinity": [term]}}))
    };
    let mut members = gang("g", "default", 2, 1, json!({}));
    members[1]["pod"]["labels"] = json!({"part": "last"});
    expect(&[shy("a"), shy("b"), members], "Unschedulable", "has anti-affinity to it (2)");
}

#[test]
fn a_claimant_waits_for_its_victims() {
    let old = gang("old", "default", 1, 3, json!({"node": "a"}));
    expect(&[old, gang("g", "default", 2, 3, json!({"priority": 1}))], "WaitingForVictims", "held");
}

#[test]
fn use_adds_up_the_tree() {
    let top = queue(json!({"name": "all", "guaranteed": {"cpu": 4}}));
    let leaf = queue(json!({"name": "q", "parent": "all", "guaranteed": {"cpu": 1}}));
    let gangs = [gang("old", "q", 1, 3, json!({"node": "a"})), gang("g", "q", 1, 9, json!({}))];
    let engine = engine([top, leaf, gangs.concat()].concat());
    let table = "\
QUEUE     GUARANTEED   LIMIT   USED    BORROWED   WAITING
all       4 cpu        -       3 cpu   -          9 cpu
  q       1 cpu        -       3 cpu   2 cpu      9 cpu
default   -            -       -       -          -";
    assert_eq!(engine.queues().to_string(), table);
    assert_eq!(engine.explain(&"n/old".into()), None);
    assert_eq!(engine.find("n/g-0"), ["n/g".into()]);
}
