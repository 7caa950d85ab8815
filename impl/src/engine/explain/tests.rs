//! Each cause, as a user reads it.

use quiesce_api::{Event, Kind, Scheduler};
use serde_json::{Value, json};

use crate::{Engine, Settings};

/// An engine that has decided on two nodes of 4 cpu, in two racks, and on these objects.
fn engine(objects: impl IntoIterator<Item = Value>) -> Engine {
    engine_with(Settings::default(), objects)
}

fn engine_with(settings: Settings, objects: impl IntoIterator<Item = Value>) -> Engine {
    let mut engine = Engine::new(settings);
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
}

#[test]
fn pods_that_fit_the_nodes_ask_for_none() {
    let racked = gang("g", "default", 2, 3, json!({"topology": {"required": "rack"}}));
    expect(&[racked], "NoDomain", "No one rack");
    let idle = queue(json!({"name": "idle", "reserved": {"cpu": 6}}));
    expect(&[idle, gang("g", "default", 1, 3, json!({}))], "RoomReserved", "reserved");
}

#[test]
fn the_switch_that_keeps_a_gang_waiting_is_named() {
    let off = Settings { reclaim: false, preemption: false, ..Settings::default() };
    let full = |node| gang(node, "default", 1, 4, json!({"node": node}));
    let blocker = |settings: &Settings, name, priority| {
        let claimant = gang("g", name, 1, 4, json!({"priority": priority}));
        let objects = [queue(json!({"name": "q"})), full("a"), full("b"), claimant];
        let engine = engine_with(settings.clone(), objects.concat());
        engine.explain(&"n/g".into()).unwrap().blocker.map(|it| it.to_string())
    };
    let words = |rule| Some(format!("It would evict others, but {rule} is switched off"));
    assert_eq!(blocker(&off, "q", 0), words("reclaim"));
    assert_eq!(blocker(&off, "default", 1), words("preemption"));
    assert_eq!(blocker(&off, "default", 0), None);
    assert_eq!(blocker(&Settings { reclaim: true, ..off }, "q", 0), None);
}

#[test]
fn the_gist_ignores_who_holds_the_room() {
    let explain = |holder, budget: Option<Value>| {
        let old = gang(holder, "default", 1, 4, json!({"node": "a"}));
        let new = gang("g", "default", 2, 4, json!({"priority": i32::from(budget.is_some())}));
        engine([old, new, Vec::from_iter(budget)].concat()).explain(&"n/g".into()).unwrap()
    };
    let (one, other) = (explain("a", None), explain("b", None));
    assert_ne!(one.to_string(), other.to_string());
    assert_eq!(one.gist(), other.gist());
    assert_ne!(one.gist(), explain("a", Some(json!({"budget": {"name": "n/all"}}))).gist());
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

#[test]
fn a_pod_that_is_stuck_in_the_way_is_named() {
    let stuck = |node| {
        gang(node, "default", 1, 4, json!({"node": node, "terminating": true, "stuck": true}))
    };
    let wanted = json!([{"key": "rack", "operator": "In", "values": ["b"]}]);
    let new = gang("g", "default", 1, 4, json!({"constraints": {"nodeSelector": wanted}}));
    let explanation = engine([stuck("a"), stuck("b"), new].concat()).explain(&"n/g".into());
    let words = "It waits for pod n/b-0, which is stuck terminating on node b.";
    assert!(
        explanation.as_ref().is_some_and(|it| it.to_string().contains(words)),
        "{explanation:?}"
    );
}

#[test]
fn a_group_that_is_not_admitted_says_whom_it_waits_behind() {
    let limited = queue(json!({"name": "q", "limit": {"cpu": 20}}));
    let group = |cpu: u32| {
        let group = json!({"name": "n/g", "queue": "q", "min": 1, "created": 1,
            "awaitsAdmission": true, "minResources": {"cpu": cpu}});
        vec![json!({ "group": group })]
    };
    let ahead = gang("first", "q", 1, 20, json!({}));
    expect(
        &[limited.clone(), ahead.clone(), group(21)],
        "QuotaExceeded",
        "uses 0 cpu of its limit",
    );
    let mut engine = engine([limited, ahead].concat());
    engine.handle(&Event::Seen { object: serde_json::from_value(group(1).remove(0)).unwrap() });
    let explanation = engine.explain(&"n/g".into()).unwrap().to_string();
    assert!(explanation.contains("goes first to n/first"), "{explanation}");
}

#[test]
fn a_backlog_asks_for_no_more_than_its_limit_and_only_its_head_is_blocked() {
    let limited = queue(json!({"name": "q", "limit": {"cpu": 400}}));
    let full = |node| gang(node, "q", 1, 4, json!({"node": node}));
    let budget = vec![json!({"budget": {"name": "n/all"}})];
    let waiting = |at: u32| gang(&format!("g{at:04}"), "q", 2, 2, json!({"priority": 1}));
    let objects = [limited, full("a"), full("b"), budget].into_iter().chain((0..3000).map(waiting));
    let engine = engine(objects.flatten());
    let gangs = engine.gangs();
    let wanting: Vec<_> = gangs.iter().filter(|it| it.wants_nodes).collect();
    assert_eq!((wanting.len(), wanting[97].gang.as_str()), (98, "n/g0097"));
    let blocked = gangs.iter().filter(|it| it.explanation.iter().any(|it| it.blocker.is_some()));
    assert_eq!(Vec::from_iter(blocked.map(|it| it.gang.as_str())), ["n/g0000", "n/g0001"]);
    for status in gangs.iter().step_by(1000) {
        assert_eq!(engine.gang(&status.gang).as_ref(), Some(status));
    }
}

#[test]
fn an_engine_that_has_not_decided_on_an_event_can_still_be_asked() {
    let full = |node| gang(node, "default", 1, 4, json!({"node": node}));
    let mut engine = engine([full("a"), full("b"), gang("g", "default", 1, 4, json!({}))].concat());
    let object = serde_json::from_value(json!({"queue": {"name": "another"}})).unwrap();
    let before = engine.gangs();
    engine.handle(&Event::Seen { object });
    assert_eq!(engine.gangs(), before);
}

#[test]
fn pods_share_a_cause_only_if_the_same_terms_select_them() {
    let selector = json!([{"key": "app", "operator": "In", "values": ["x"]}]);
    let term = json!({"selector": selector, "namespaces": ["n"], "topologyKey": "rack"});
    let repels = json!({"node": "a", "constraints": {"antiAffinity": [term]}});
    let labelled = |name, app| gang(name, "default", 3, 3, json!({"labels": {"app": app}}));
    let objects = [gang("old", "default", 1, 1, repels), labelled("g", "x"), labelled("h", "y")];
    let engine = engine(objects.concat());
    for (id, words) in [("n/g", "1 of the 3 pods"), ("n/h", "2 of the 3 pods")] {
        let explanation = engine.explain(&id.into()).unwrap().to_string();
        assert!(explanation.contains(words), "{explanation}");
    }
}
