//! Both caches hear the same news of pods, and must know and act on the same ones.
//!
//! The news is in any order and need not be true, which is more than the theorems ask.

use std::collections::BTreeSet;
use std::sync::Arc;

use quiesce_api::{
    Action, Event, GangId, Key, Kind, Membership, NodeName, Object, Outcome, Phase, Place, Pod,
    PodName, PodRef, QueueName, Uid, Write,
};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::reference::{Defect, Machines};
use crate::spec::cache::Cache;
use crate::spec::differential::encoding::uid;
use crate::spec::differential::oracle;
use crate::spec::property::actions::Scope;
use crate::spec::property::clause::Clause;
use crate::subject::Subject;

const UIDS: u64 = 4;
const NEWS: usize = 20;
const CLUSTERS_PER_HISTORY: u64 = 20;
const DEFECTS: [Defect; 3] =
    [Defect::LateCleanUp, Defect::CacheKeyedByName, Defect::RelistWithoutDiff];

/// Each has a namesake.
fn reference(number: u64) -> PodRef {
    PodRef { name: PodName::new(format!("p{}", number % 2)), uid: Uid::new(number.to_string()) }
}

fn place(number: u64) -> Place {
    Place { pod: reference(number), node: NodeName::new("n0") }
}

/// Lean knows only that it exists, so nothing else about it may matter.
fn pod(rng: &mut ChaCha8Rng, number: u64) -> Object {
    let PodRef { name, uid } = reference(number);
    Object::Pod(Arc::new(Pod {
        name,
        uid,
        membership: Membership::Solo { gang: GangId::new("g"), queue: QueueName::DEFAULT },
        node: rng.random_bool(0.4).then(|| place(number).node),
        phase: if rng.random_bool(0.2) { Phase::Succeeded } else { Phase::Active },
        terminating: rng.random_bool(0.2),
        ..Pod::default()
    }))
}

fn answer(rng: &mut ChaCha8Rng, number: u64, outcome: Outcome) -> Event {
    let write = match rng.random_range(0..5) {
        0 => Write::Bind(place(number)),
        1 => Write::TryBind(place(number)),
        2 => Write::Settle { pod: reference(number) },
        3 => Write::Evict { pod: reference(number) },
        _ => Write::TryEvict { pod: reference(number) },
    };
    Event::Answered { write, outcome }
}

/// An event, and the `News` that it is in Lean.
fn news(rng: &mut ChaCha8Rng) -> (Event, Value) {
    let number = rng.random_range(0..UIDS);
    match rng.random_range(0..7) {
        0..3 => (Event::Seen { object: pod(rng, number) }, json!({"seen": {"uid": number}})),
        3 => (Event::Gone { key: Key::Pod(reference(number)) }, json!({"gone": {"uid": number}})),
        4 | 5 => (answer(rng, number, Outcome::Gone), json!({"notFound": {"uid": number}})),
        _ => {
            let numbers: Vec<_> = (0..UIDS).filter(|_| rng.random()).collect();
            let objects = numbers.iter().map(|number| pod(rng, *number)).collect();
            (Event::Listed { kind: Kind::Pod, objects }, json!({"listed": {"uids": numbers}}))
        }
    }
}

fn act(rng: &mut ChaCha8Rng, number: u64) -> Action {
    let places = vec![place(number)];
    match rng.random_range(0..3) {
        0 => Action::Bind { places },
        1 => Action::Claim { places, victims: Vec::new(), displaced: Vec::new() },
        _ => Action::Evict { pods: vec![reference(number)], claimant: None },
    }
}

fn first_lists() -> impl Iterator<Item = Event> {
    Kind::REQUIRED.iter().map(|kind| Event::Listed { kind: *kind, objects: Vec::new() })
}

#[derive(Debug, PartialEq, Deserialize)]
struct Known {
    pods: BTreeSet<u64>,
    deleted: BTreeSet<u64>,
}

/// Some news, and what this specification makes of it.
struct Step {
    event: Event,
    known: Known,
    /// The pod that is then acted on, and whether `no-deleted-scheduled` finds that it exists.
    target: (u64, bool),
}

struct History {
    question: String,
    steps: Vec<Step>,
}

impl History {
    fn new(seed: u64) -> Self {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (mut cache, mut question, mut steps) = (Cache::default(), Vec::new(), Vec::new());
        first_lists().for_each(|list| cache.handle(&list));
        for _ in 0..NEWS {
            let (event, news) = news(rng);
            cache.handle(&event);
            let target = rng.random_range(0..UIDS);
            let action = act(rng, target);
            let breaches = cache.breaches(&action, Scope::Universal);
            let exists = breaches.iter().all(|breach| breach.clause != Clause::Exists);

            // Neither an action nor any answer but a 404 is news.
            if rng.random() {
                cache.apply(&action);
                let outcomes = [Outcome::Done, Outcome::Failed, Outcome::Refused, Outcome::Unknown];
                let outcome = outcomes[rng.random_range(0..outcomes.len())];
                cache.handle(&answer(rng, target, outcome));
            }
            let known = Known {
                pods: cache.pods.keys().map(uid).collect(),
                deleted: cache.deleted.iter().map(uid).collect(),
            };
            question.push(news);
            steps.push(Step { event, known, target: (target, exists) });
        }
        Self { question: Value::from(question).to_string(), steps }
    }

    fn is_followed_by(&self, mut scheduler: Machines, lean: &[Known]) -> bool {
        first_lists().for_each(|list| scheduler.handle(&list));
        self.steps.iter().zip(lean).all(|(step, lean)| {
            scheduler.handle(&step.event);
            scheduler.ledger().unwrap().pods.iter().map(uid).collect::<BTreeSet<_>>() == lean.pods
        })
    }
}

#[test]
#[ignore = "needs Lean: run scripts/proof"]
fn lean_agrees_on_which_pods_are_known_to_be_deleted() {
    let histories = oracle::clusters().div_ceil(CLUSTERS_PER_HISTORY);
    let mut unnoticed = Vec::from(DEFECTS);
    let compare = |history: &History, lean: Vec<Known>| {
        let question = &history.question;
        assert_eq!(history.steps.len(), lean.len());
        for (at, (step, lean)) in history.steps.iter().zip(&lean).enumerate() {
            let (target, exists) = step.target;
            assert_eq!(step.known, *lean, "after news {at} of {question}");
            assert_eq!(exists, lean.pods.contains(&target), "{target} after {at} of {question}");
        }
        if !unnoticed.is_empty() {
            assert!(history.is_followed_by(Machines::new(), &lean), "{question}");
            unnoticed.retain(|defect| history.is_followed_by(Machines::with(*defect), &lean));
        }
    };
    oracle::ask(&["cache"], (0..histories).map(History::new), |it| &it.question, compare);
    assert!(unnoticed.is_empty(), "the two agree even under {unnoticed:?}");
    println!("Lean and Rust agree on {histories} histories of the cache");
}
