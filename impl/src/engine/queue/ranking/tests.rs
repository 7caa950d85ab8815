//! A standing beside a waiter, against the standing once that waiter really runs.

use quiesce_api::{Event, Kind, Scheduler};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::*;
use crate::Engine;

/// Two members, of which at least the second waits.
struct Waiter {
    id: GangId,
    is_solo: bool,
    pods: [Value; 2],
}

fn see(engine: &mut Engine, object: Value) {
    engine.handle(&Event::Seen { object: serde_json::from_value(object).unwrap() });
}

fn run(engine: &mut Engine, pod: &Value) {
    let mut pod = pod.clone();
    pod["node"] = "n".into();
    see(engine, json!({"pod": pod}));
}

fn listed() -> Engine {
    let mut engine = Engine::default();
    for kind in Kind::REQUIRED {
        engine.handle(&Event::Listed { kind, objects: Vec::new() });
    }
    engine
}

fn cluster(rng: &mut ChaCha8Rng) -> (Engine, Vec<Waiter>) {
    let mut engine = listed();
    let cpu = |rng: &mut ChaCha8Rng, least, most| json!({"cpu": rng.random_range(least..=most)});
    see(&mut engine, json!({"node": {"name": "n", "allocatable": cpu(rng, 6, 16)}}));
    for (name, parent) in [("top", None), ("a", Some("top")), ("b", Some("top")), ("c", None)] {
        let queue = json!({"name": name, "parent": parent, "guaranteed": cpu(rng, 0, 5)});
        see(&mut engine, json!({"queue": queue}));
    }
    let mut waiters = Vec::new();
    for name in ["p", "q", "r", "s", "t"] {
        let (queue, is_solo) = (["a", "b", "c"].choose(rng), rng.random());
        let membership = if is_solo {
            json!({"type": "solo", "gang": name, "queue": queue})
        } else {
            see(&mut engine, json!({"group": {"name": name, "queue": queue, "min": 2}}));
            json!({"type": "group", "gang": name})
        };
        let (requests, priority) = (cpu(rng, 1, 2), rng.random_range(0..2));
        let pods = [0, 1].map(|at| format!("{name}-{at}")).map(|it| {
            json!({"name": it, "uid": it, "membership": membership, "requests": requests,
                "priority": priority})
        });
        for pod in &pods {
            see(&mut engine, json!({"pod": pod}));
        }
        if rng.random() {
            run(&mut engine, &pods[0]);
        }
        waiters.push(Waiter { id: name.into(), is_solo, pods });
    }
    (engine, waiters)
}

fn next_unit(engine: &Engine, Waiter { id, is_solo, .. }: &Waiter) -> Units {
    let rank = Rank::of(id, engine.cache.gang(id), is_solo.then_some(0));
    engine.queues.quota(&engine.cache).next_unit(&rank).unwrap()
}

fn standing(mut engine: Engine, unit: &Units) -> Round {
    engine.queues.ranking(&engine.cache).standings().standing(unit)
}

#[test]
fn a_unit_stands_beside_a_waiter_where_it_would_if_that_ran() {
    let (mut rng, mut made_a_difference) = (ChaCha8Rng::seed_from_u64(1), 0);
    for case in 0..200 {
        let (mut engine, waiters) = cluster(&mut rng);
        for waiter in &waiters {
            let (mut with_waiter, ahead) = (engine.clone(), next_unit(&engine, waiter));
            for pod in &waiter.pods[usize::from(waiter.is_solo)..] {
                run(&mut with_waiter, pod);
            }
            for other in waiters.iter().filter(|other| other.id != waiter.id) {
                let unit = next_unit(&engine, other);
                let mut ranking = engine.queues.ranking(&engine.cache);
                let beside = ranking.standing_beside(&unit, &ahead);
                made_a_difference += usize::from(beside != ranking.standings().standing(&unit));
                let expected = standing(with_waiter.clone(), &unit);
                assert_eq!(beside, expected, "case {case}: {} beside {}", other.id, waiter.id);
            }
        }
    }
    assert!(made_a_difference > 100, "{made_a_difference}");
}

#[test]
fn a_partial_gang_counts_with_the_charge_of_the_pool_that_it_waits_for() {
    let mut engine = listed();
    let (labels, allocatable) = (json!({"quiesce.dev/pool": "h"}), json!({"cpu": 4, "gpu": 2}));
    see(&mut engine, json!({"node": {"name": "n", "labels": labels, "allocatable": allocatable}}));
    see(&mut engine, json!({"queue": {"name": "a", "guaranteed": {"gpu@h": 1}}}));
    see(&mut engine, json!({"queue": {"name": "b"}}));
    for (name, queue, min, priority) in [("p", "a", 2, 1), ("q", "a", 1, 0), ("r", "b", 1, 0)] {
        let group = json!({"name": name, "queue": queue, "min": min, "priority": priority});
        see(&mut engine, json!({"group": group}));
    }
    let pod = |gang: &str, resource: &str| {
        let (name, membership) =
            (format!("{gang}-{resource}"), json!({"type": "group", "gang": gang}));
        json!({"name": name, "uid": name, "membership": membership, "requests": {resource: 1}})
    };
    run(&mut engine, &pod("p", "cpu"));
    for gang in ["p", "q", "r"] {
        see(&mut engine, json!({"pod": pod(gang, "gpu")}));
    }
    let [ahead, unit] = ["p", "q"].map(|gang| {
        let quota = engine.queues.quota(&engine.cache);
        quota.next_unit(&quota.contenders(&gang.into()).pop().unwrap()).unwrap()
    });

    let mut with_waiter = engine.clone();
    run(&mut with_waiter, &pod("p", "gpu"));
    let (alone, expected) = (standing(engine.clone(), &unit), standing(with_waiter, &unit));
    let beside = engine.queues.ranking(&engine.cache).standing_beside(&unit, &ahead);
    assert_ne!(alone, expected);
    assert_eq!(beside, expected);
}
