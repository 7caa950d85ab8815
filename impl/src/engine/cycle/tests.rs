//! What a poll costs under contention, counted and not timed.

use std::collections::BTreeMap;

use quiesce_api::{Kind, Pod, Scheduler};
use serde_json::{Value, json};

use super::*;
use crate::Engine;

fn see(engine: &mut Engine, object: Value) {
    engine.handle(&Event::Seen { object: serde_json::from_value(object).unwrap() });
}

fn pod(queue: &str, name: &str, millis: usize, more: Value) -> Value {
    let membership = json!({"type": "solo", "gang": name, "queue": queue});
    let mut pod = json!({"name": format!("ns/{name}"), "uid": name, "membership": membership,
        "requests": {"cpu": format!("{millis}m")}});
    pod.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"pod": pod})
}

/// Nodes of 4 CPUs for the queue `busy`, and a small one that only `probe` tolerates.
fn cluster(nodes: usize) -> Engine {
    let mut engine = Engine::default();
    for kind in Kind::REQUIRED {
        engine.handle(&Event::Listed { kind, objects: Vec::new() });
    }
    for name in (0..nodes).map(|at| format!("n{at}")) {
        let node = json!({"name": name, "labels": {"host": name}, "allocatable": {"cpu": 4}});
        see(&mut engine, json!({"node": node}));
    }
    let taints = json!([{"key": "probe", "effect": "NoSchedule"}]);
    let node = json!({"name": "own", "labels": {"probe": ""}, "taints": taints, "allocatable": {"cpu": 1}});
    see(&mut engine, json!({"node": node}));
    see(&mut engine, json!({"queue": {"name": "busy"}}));
    see(&mut engine, json!({"queue": {"name": "probe", "guaranteed": {"cpu": 1}}}));
    engine
}

/// The same with four pods of 900m on each node. Neighbours in age are on different nodes.
fn filled(nodes: usize) -> Engine {
    let mut engine = cluster(nodes);
    for at in 0..4 * nodes {
        let place = json!({"node": format!("n{}", at * 7 % nodes), "created": at});
        see(&mut engine, pod("busy", &format!("low-{at}"), 900, place));
    }
    engine.poll();
    engine
}

fn probe(name: &str) -> Value {
    let selector = json!([{"key": "probe", "operator": "Exists"}]);
    let constraints = json!({"nodeSelector": selector, "tolerations": [{"key": "probe"}]});
    pod("probe", name, 100, json!({"constraints": constraints, "created": 1 << 20}))
}

fn remove(engine: &mut Engine, object: &Value) {
    let pod: Pod = serde_json::from_value(object["pod"].clone()).unwrap();
    engine.handle(&Event::Gone { key: Key::Pod(pod.reference()) });
}

fn large_gang(engine: &mut Engine, members: usize, millis: impl Fn(usize) -> usize) {
    let membership = json!({"type": "labelled", "gang": "large", "queue": "busy", "min": members});
    for at in 0..members {
        let more = json!({"membership": membership, "priority": 1});
        see(engine, pod("busy", &format!("member-{at}"), millis(at), more));
    }
}

fn count(actions: &[Action], kind: fn(&Action) -> bool) -> usize {
    actions.iter().filter(|action| kind(action)).count()
}

fn is_bind(action: &Action) -> bool {
    matches!(action, Action::Bind { .. })
}

fn is_claim(action: &Action) -> bool {
    matches!(action, Action::Claim { .. })
}

/// The work of the searches for nodes while some events are decided, and the actions.
fn work_of(engine: &mut Engine, events: impl FnOnce(&mut Engine)) -> (usize, Vec<Action>) {
    let before = engine.placement.work();
    events(engine);
    let actions = engine.poll();
    assert_eq!(engine.miscount(), None);
    (engine.placement.work() - before, actions)
}

fn many_claimants(engine: &mut Engine, count: usize) {
    for at in 0..count {
        see(engine, pod("busy", &format!("high-{at}"), 3000, json!({"priority": 1})));
    }
}

#[test]
fn the_first_claims_leave_before_the_last_are_decided() {
    let mut engine = filled(500);
    many_claimants(&mut engine, 500);
    let first = count(&engine.poll_within_budget(), is_claim);
    assert!((1..500).contains(&first), "{first}");
    assert!(engine.has_work());
    assert_eq!(first + count(&engine.poll(), is_claim), 500);
    assert!(!engine.has_work());
}

#[test]
fn many_claims_cost_no_more_each_than_few() {
    let [few, many] = [40, 400].map(|nodes| {
        let (work, actions) = work_of(&mut filled(nodes), |engine| many_claimants(engine, nodes));
        let victims = actions.iter().flat_map(Action::writes).count();
        assert_eq!((count(&actions, is_claim), victims), (nodes, 3 * nodes));
        work / nodes
    });
    assert!(many <= 2 * few, "{few} and {many}");
}

#[test]
fn another_tenant_is_bound_before_a_long_search_is_made() {
    let mut engine = filled(200);
    large_gang(&mut engine, 2000, |at| [170, 360, 550][at % 3]);
    see(&mut engine, probe("probe"));
    let first = engine.poll_within_budget();
    assert_eq!((count(&first, is_bind), count(&first, is_claim)), (1, 0));
    assert_eq!(count(&engine.poll_within_budget(), is_claim), 1);
    assert_eq!(engine.miscount(), None);
}

#[test]
fn a_large_gang_of_equal_members_spares_every_victim_that_it_can() {
    let (mut engine, members) = (filled(400), 1500);
    let (_, actions) = work_of(&mut engine, |engine| large_gang(engine, members, |_| 700));
    let Some(Action::Claim { victims, .. }) = actions.iter().find(|it| is_claim(it)) else {
        panic!("there is no claim")
    };
    let mut freed = BTreeMap::<_, usize>::new();
    for victim in victims {
        *freed.entry(engine.cache.pod(&victim.pod.uid).pod.node.clone()).or_default() += 1;
    }
    let takes = |victims: usize| (400 + 900 * victims) / 700;
    let all: usize = freed.values().map(|count| takes(*count)).sum();
    assert!(all >= members);
    assert!(freed.values().all(|count| all - takes(*count) + takes(count - 1) < members));
}

/// Each has a label of its own, and with `unlike` a constraint of its own too.
fn pods_apart(engine: &mut Engine, count: usize, unlike: bool) {
    let selector = json!([{"key": "app", "operator": "Exists"}]);
    let term = json!({"selector": selector, "namespaces": ["ns"], "topologyKey": "host"});
    for name in (0..count).map(|at| format!("apart-{at}")) {
        let tolerations = if unlike { json!([{"key": name}]) } else { json!([]) };
        let constraints = json!({"antiAffinity": [term], "tolerations": tolerations});
        let more = json!({"labels": {"app": "", "name": name}, "constraints": constraints});
        see(engine, pod("busy", &name, 100, more));
    }
}

#[test]
fn a_bind_with_anti_affinity_costs_no_more_in_a_large_cluster() {
    let [few, many] = [40, 400].map(|nodes| {
        let (work, actions) = work_of(&mut cluster(nodes), |it| pods_apart(it, 4 * nodes, false));
        assert_eq!(count(&actions, is_bind), nodes);
        work / nodes
    });
    assert!(many <= 2 * few, "{few} and {many}");
}

#[test]
fn pods_that_find_no_node_are_tried_again_only_if_that_could_help() {
    let mut engine = cluster(30);
    pods_apart(&mut engine, 120, true);
    assert_eq!(count(&engine.poll(), is_bind), 30);
    for probe in ["one", "two"].map(probe) {
        let (work, actions) = work_of(&mut engine, |engine| see(engine, probe.clone()));
        assert_eq!(count(&actions, is_bind), 1);
        assert!(work < 40, "{work}");
        assert_eq!(work_of(&mut engine, |engine| remove(engine, &probe)).0, 0);
    }
    let (_, actions) =
        work_of(&mut engine, |it| remove(it, &pod("busy", "apart-0", 100, json!({}))));
    assert_eq!(count(&actions, is_bind), 1);
}

#[test]
fn a_lane_that_misses_its_hint_is_found() {
    let mut engine = cluster(1);
    pods_apart(&mut engine, 2, true);
    engine.poll();
    let unaware = engine.cycle.requeue.clone();
    remove(&mut engine, &pod("busy", "apart-0", 100, json!({})));
    assert_eq!(engine.miscount(), None);
    engine.queues.ranking(&engine.cache).take_news();
    engine.cycle.requeue = unaware;
    assert_eq!(engine.miscount(), Some("shortcuts"));
}

#[test]
fn an_unschedulable_gang_can_move_to_another_queue() {
    let mut engine = cluster(1);
    see(&mut engine, pod("busy", "large", 9000, json!({})));
    engine.poll();
    see(&mut engine, pod("probe", "large", 9000, json!({})));
    assert_eq!(work_of(&mut engine, |_| {}).1, []);
}

#[test]
fn a_stream_of_small_pods_does_not_starve_a_long_search() {
    let mut engine = filled(200);
    large_gang(&mut engine, 2000, |at| [170, 360, 550][at % 3]);
    let claims = (0..8).map(|at| {
        see(&mut engine, probe(&format!("probe-{at}")));
        count(&engine.poll_within_budget(), is_claim)
    });
    assert_eq!(claims.sum::<usize>(), 1);
}

#[test]
fn a_gang_that_no_poll_has_come_to_is_not_said_to_wait_for_victims() {
    let mut engine = cluster(1);
    see(&mut engine, pod("busy", "small", 100, json!({})));
    let explanation = engine.explain(&"small".into()).unwrap().to_string();
    assert!(explanation.contains("Nothing is in its way"), "{explanation}");
}

fn group(queue: &str, awaits_admission: bool) -> Value {
    let group = json!({"name": "ns/job", "uid": "job", "queue": queue, "min": 2,
        "awaitsAdmission": awaits_admission});
    json!({"group": group})
}

#[test]
fn only_an_admission_that_is_news_has_every_claim_reviewed() {
    for (is_ours, wake_up) in [(true, WakeUp::RoomFreed), (false, WakeUp::Changed)] {
        let mut engine = cluster(1);
        engine.poll();
        see(&mut engine, group("busy", true));
        engine.cycle.wake_up = WakeUp::None;
        if is_ours {
            let admit = Write::Admit { gang: "ns/job".into() };
            assert_eq!(engine.poll(), [Action::Send { write: admit }]);
        }
        see(&mut engine, group("busy", false));
        assert_eq!(engine.cycle.wake_up, wake_up);
    }
}

#[test]
fn a_group_is_admitted_in_the_poll_that_evicts_the_gang_ahead_of_it() {
    let mut engine = cluster(1);
    let declare = |name: &str, queue: &str, cpus: usize, created: usize, awaits: bool| {
        json!({"group": {"name": format!("ns/{name}"), "uid": name, "queue": queue, "min": 1,
            "minResources": {"cpu": cpus}, "created": created, "awaitsAdmission": awaits}})
    };
    for object in [
        json!({"queue": {"name": "owner", "guaranteed": {"cpu": 4}, "limit": {"cpu": 8}}}),
        json!({"queue": {"name": "borrower", "limit": {"cpu": 4}}}),
        pod("borrower", "victim", 4000, json!({"node": "n0"})),
        declare("next", "borrower", 4, 1, true),
        declare("head", "owner", 6, 2, false),
        declare("early", "owner", 0, 3, true),
        pod("owner", "member", 4000, json!({"membership": {"type": "group", "gang": "ns/early"}})),
    ] {
        see(&mut engine, object);
    }
    let admit = |gang: &str| Action::Send { write: Write::Admit { gang: gang.into() } };
    assert_eq!(engine.poll(), [admit("ns/early")]);
    see(&mut engine, declare("early", "owner", 0, 3, false));
    let actions = engine.poll();
    assert_eq!(count(&actions, is_claim), 1);
    assert!(actions.contains(&admit("ns/next")), "{actions:?}");
}

#[cfg(feature = "cluster")]
#[test]
fn an_admission_is_awaited_for_missing_pods_or_under_a_limit() {
    for (queue, members, terminating, starts) in [
        ("busy", 0, false, false),
        ("busy", 1, false, false),
        ("busy", 2, false, true),
        ("busy", 2, true, false),
        ("limited", 2, false, false),
    ] {
        let mut engine = cluster(0);
        see(&mut engine, json!({"queue": {"name": "limited", "limit": {"cpu": 4}}}));
        see(&mut engine, group(queue, true));
        for at in 0..members {
            let member = json!({"membership": {"type": "group", "gang": "ns/job"},
                "terminating": terminating});
            see(&mut engine, pod(queue, &format!("member-{at}"), 100, member));
        }
        engine.poll();
        assert_eq!(engine.starts_unadmitted(&"ns/job".into()), starts, "{queue}, {members}");
    }
}
