//! Seeded histories far larger than the checker can exhaust.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use quiesce_api::{Quantity, Queue, Resources, Scheduler};
use quiesce_conformance::Production;
use quiesce_model::scenario::{Arrival, Bounds, Fault, GangKind, GangSpec, MemberSpec, NodeSpec};
use quiesce_model::{Exchange, Origin, Property, Run, Scenario, describe_action};
use quiesce_scheduler::{Engine, Settings};
use rand::{Rng, SeedableRng};

/// More steps than any of these clusters needs to come to rest.
const MOST_STEPS: usize = 30_000;

pub fn amounts(cpu: u32, gpu: u32) -> Resources {
    let named = [("cpu", cpu * 1000), ("gpu", gpu)].into_iter().filter(|(_, amount)| *amount > 0);
    named.map(|(name, amount)| (name.into(), Quantity(amount.into()))).collect()
}

fn gang() -> impl Strategy<Value = GangSpec> {
    (0..4usize, 0..3, 1..7u32, 1..7u32, 1..5u32, 0..3u32, 0..12usize).prop_map(
        |(queue, priority, count, min, cpu, gpu, trait_)| GangSpec {
            kind: [GangKind::Solo, GangKind::Labelled].get(trait_).copied().unwrap_or_default(),
            queue: Some(["x", "z", "guest", "idle"][queue].into()),
            priority,
            min: Some(min.min(count)),
            members: vec![MemberSpec {
                count,
                requests: amounts(cpu, gpu),
                ..MemberSpec::default()
            }],
            arrives: Arrival::AnyTime,
            required_topology: (trait_ == 2).then(|| "rack".into()),
            preferred_topology: (trait_ == 3).then(|| "rack".into()),
            max_unavailable: (trait_ == 4).then_some(2),
            never_evicts: trait_ == 5,
            awaits_admission: trait_ == 6,
            namesakes: trait_ == 7,
            ..GangSpec::default()
        },
    )
}

fn cluster(nodes: Range<usize>, gangs: Range<usize>) -> impl Strategy<Value = Scenario> {
    (vec((1..6u32, 0..3u32), nodes), vec(gang(), gangs)).prop_map(|(nodes, gangs)| {
        let size = nodes.len() as u32;
        let queue = |name: &str, parent: Option<&str>, weight, gpus| Queue {
            name: name.into(),
            parent: parent.map(Into::into),
            weight,
            guaranteed: amounts(0, gpus),
            ..Queue::default()
        };
        let node = |(at, (cpu, gpu))| NodeSpec {
            name: format!("n{at}").as_str().into(),
            allocatable: amounts(cpu, gpu),
            labels: [("rack".into(), format!("r{}", at / 4))].into(),
            absent: false,
        };
        let named = |(at, gang)| GangSpec { name: format!("g{at}").as_str().into(), ..gang };
        Scenario {
            name: "history".into(),
            nodes: nodes.into_iter().enumerate().map(node).collect(),
            queues: vec![
                Queue { limit: amounts(2 * size, 0), ..queue("team", None, 2, size / 2) },
                queue("x", Some("team"), 3, size / 4),
                queue("z", Some("team"), 1, 0),
                queue("guest", None, 1, size / 4),
                queue("idle", None, 0, 0),
            ],
            gangs: gangs.into_iter().enumerate().map(named).collect(),
            bounds: Bounds {
                lag: 4,
                late_answers: true,
                batching: size.is_multiple_of(2),
                most_faults: None,
                faults: Fault::ALL.map(|fault| (fault, 3)).into(),
            },
            ..Scenario::default()
        }
    })
}

/// Small gangs of few sizes that contend in batches, so that one pass makes several claims.
fn rush() -> impl Strategy<Value = Scenario> {
    (cluster(4..7, 14..20), vec((1..4u32, 1..3u32, 0..3u8), 20)).prop_map(
        |(mut scenario, shapes)| {
            for (gang, (count, cpu, kind)) in scenario.gangs.iter_mut().zip(shapes) {
                let (count, requests) = (if kind == 0 { 1 } else { count }, amounts(cpu, 0));
                gang.members = vec![MemberSpec { count, requests, ..MemberSpec::default() }];
                gang.kind = if kind == 1 { GangKind::Solo } else { GangKind::Labelled };
                (gang.min, gang.awaits_admission, gang.required_topology) = (Some(1), false, None);
            }
            for (queue, cpus) in scenario.queues.iter_mut().zip([6, 3, 1, 4]) {
                queue.guaranteed = amounts(cpus, 0);
            }
            scenario.bounds = Bounds { lag: 40, batching: true, ..Bounds::default() };
            scenario
        },
    )
}

/// Takes random steps until the system rests, and returns what passed.
pub fn play(scenario: &Scenario, seed: u64) -> Result<Vec<Exchange>, TestCaseError> {
    play_with(&Production::recounted(), scenario, seed)
}

/// The engine, with so small a budget that every poll ends early and every search is put off.
pub fn without_budget() -> Production {
    let mut settings = Settings::default();
    settings.budget = 0;
    Production::recounted_with(settings)
}

fn play_with(
    engine: &Production,
    scenario: &Scenario,
    seed: u64,
) -> Result<Vec<Exchange>, TestCaseError> {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
    let mut run = Run::new(scenario, engine, &Property::all()).unwrap();
    let mut history = run.prelude().to_vec();
    let (mut unchanged, mut ledger) = (0, None);
    for _ in 0..MOST_STEPS {
        let mut steps = run.steps();
        let origin = match random.random_range(0..100) {
            0 => Origin::Fault,
            1..6 => Origin::Script,
            _ => Origin::System,
        };
        if steps.iter().any(|step| step.origin() == origin) {
            steps.retain(|step| step.origin() == origin);
        }
        steps.retain(|step| step.origin() != Origin::Fault || origin == Origin::Fault);
        // A budget that refuses for good keeps its dry runs going, so rest can be a cycle.
        if steps.is_empty() || unchanged > 500 {
            run.at_rest().map_err(|violation| failure(&violation, &history))?;
            return Ok(history);
        }
        history.extend(run.take(&steps[random.random_range(0..steps.len())]));
        if let Some(violation) = run.violation() {
            return Err(failure(violation, &history));
        }
        prop_assert_eq!(run.ledger(), Some(&run.judge().recount()));
        unchanged = if ledger.as_ref() == run.ledger() { unchanged + 1 } else { 0 };
        ledger = run.ledger().cloned();
    }
    Err(failure(&"no rest", &history))
}

fn failure(why: &impl ToString, history: &[Exchange]) -> TestCaseError {
    let actions = history.iter().rev().filter_map(|exchange| match exchange {
        Exchange::Action(action) => describe_action(action),
        _ => None,
    });
    TestCaseError::fail(format!(
        "{}; latest first: {:#?}",
        why.to_string(),
        actions.take(8).collect::<Vec<_>>()
    ))
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn crowded_clusters_keep_every_property(scenario in cluster(1..7, 2..10), seed: u64) {
        play(&scenario, seed)?;
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn polls_that_end_early_keep_every_property(scenario in cluster(1..7, 2..10), seed: u64) {
        play_with(&without_budget(), &scenario, seed)?;
    }

    #[test]
    fn many_claims_in_one_poll_keep_every_property(scenario in rush(), seed: u64) {
        play(&scenario, seed)?;
    }
}

proptest! {
    #![proptest_config(seeded(1))]

    #[test]
    fn a_cluster_of_hundreds_of_nodes_keeps_every_property(scenario in cluster(200..220, 85..90), seed: u64) {
        prop_assert!(play(&scenario, seed)?.len() > 1000);
    }
}

proptest! {
    #![proptest_config(seeded(10))]

    /// Views are reached here by different histories, and compared by hash as the checker does.
    #[test]
    fn equal_views_give_equal_actions(scenario in cluster(1..3, 2..3)) {
        let (hasher, mut polled, mut repeats) = (RandomState::new(), HashMap::new(), 0);
        for seed in 0..20 {
            let mut engine = Engine::default();
            for exchange in play(&scenario, seed)? {
                match exchange {
                    Exchange::Event(event) => engine.handle(&event),
                    Exchange::Restart => engine = Engine::default(),
                    _ => continue,
                }
                let view = hasher.hash_one(&engine);
                let outcome = (engine.poll(), hasher.hash_one(&engine));
                if let Some(earlier) = polled.insert(view, outcome.clone()) {
                    prop_assert_eq!(earlier, outcome);
                    repeats += 1;
                }
            }
        }
        prop_assert!(repeats > 20);
    }
}
