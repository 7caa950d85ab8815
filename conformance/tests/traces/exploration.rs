//! Seeded runs and exhaustive searches of a scheduler that is seen only from outside.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use quiesce_api::{Action, Event, Outcome, Scheduler};
use quiesce_conformance::{
    Candidate, Case, CheckError, Declaration, Exploration, Explored, History, InProcess, Judgement,
    Runner, Trace, check, generate, suite,
};
use quiesce_model::{Options, Property, Scenario, Verdict};
use quiesce_scheduler::Engine;

/// The engine, which is never told that a write has failed.
#[derive(Clone, Default)]
struct Deaf(Engine);

impl Scheduler for Deaf {
    fn handle(&mut self, event: &Event) {
        if !matches!(event, Event::Answered { outcome: Outcome::Failed, .. }) {
            self.0.handle(event);
        }
    }

    fn poll(&mut self) -> Vec<Action> {
        self.0.poll()
    }
}

/// The engine, which acts in only every other life.
#[derive(Clone, Default)]
struct Moody {
    engine: Engine,
    sulks: Option<bool>,
    next_sulks: Arc<AtomicBool>,
}

impl Scheduler for Moody {
    fn handle(&mut self, event: &Event) {
        self.sulks.get_or_insert_with(|| self.next_sulks.fetch_not(Ordering::Relaxed));
        self.engine.handle(event);
    }

    fn poll(&mut self) -> Vec<Action> {
        if self.sulks == Some(true) { Vec::new() } else { self.engine.poll() }
    }
}

/// The engine, which counts its steps in all lives.
#[derive(Clone, Default)]
struct Counting(Engine, Arc<AtomicU64>);

impl Scheduler for Counting {
    fn handle(&mut self, event: &Event) {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.handle(event);
    }

    fn poll(&mut self) -> Vec<Action> {
        self.0.poll()
    }
}

fn promising_nothing(scheduler: impl Scheduler + Clone + Send + 'static) -> impl Candidate {
    InProcess::new(Declaration { promises: [].into(), ..Declaration::complete("it") }, scheduler)
}

fn deaf() -> Runner {
    Runner::new(promising_nothing(Deaf::default()))
}

fn explore(seed: u32, runners: usize) -> (Explored, Vec<(Judgement, History)>) {
    let mut exploration = Exploration::default();
    (exploration.seed, exploration.steps, exploration.cuts_down) = (seed, 2_500, false);
    exploration.run(&mut Vec::from_iter((0..runners).map(|_| deaf())), &suite(), |_| {})
}

#[test]
fn a_seed_gives_the_same_runs_to_any_number_of_runners() {
    let alone = explore(0, 1);
    assert!(alone.0.generated > 0 && alone.0.faults > 0 && alone.0.fail > 0, "{}", alone.0);
    assert!(explore(0, 3) == alone);
    assert_ne!(explore(1, 1).0.reactions, alone.0.reactions);
}

#[test]
fn no_run_is_begun_once_the_steps_are_spent() {
    let (counting, mut exploration) = (Counting::default(), Exploration::default());
    exploration.steps = 100;
    let runner = Runner::new(promising_nothing(counting.clone()));
    let (explored, _) = exploration.run(&mut [runner], &[], |_| {});
    assert_eq!(counting.1.load(Ordering::Relaxed), explored.steps);
}

#[test]
fn a_failure_runs_again_by_its_name_or_its_history_and_is_cut_down() {
    let (_, named) = explore(0, 1);
    assert!(!named.is_empty());
    for (mut judgement, history) in named {
        let case = Case::named(&judgement.trace, &suite()).unwrap();
        assert!(case.record(&mut deaf()) == (judgement.clone(), history.clone()));
        assert_eq!(History::parse(&history.to_json()).unwrap().judge(), judgement);

        deaf().cut_down(&history.trace, &mut judgement);
        let failure = judgement.failure().unwrap();
        let minimal = Trace::parse(&failure.minimal.as_ref().unwrap().to_json()).unwrap();
        assert!(minimal.order.len() < history.trace.order.len(), "{failure}");
        assert_eq!(deaf().record(&minimal).0.failure().unwrap().rule, failure.rule);
    }
}

#[test]
fn a_walk_has_a_name_and_a_garbled_name_stands_for_nothing() {
    let traces = suite();
    let namesake = traces.iter().find(|trace| trace.name() == "namesake").unwrap();
    let walk = generate(namesake, 30).traces.pop().unwrap();
    assert_eq!(Case::named(walk.name(), &traces), Some(walk.into()));
    assert!(Case::named("namesake-order-1-at-7-2", &traces).is_some());
    for name in ["namesake-walk-0", "namesake-walk-99999999", "namesake-order-1-at-7", "-order-1"] {
        assert_eq!(Case::named(name, &traces), None, "{name}");
    }
}

fn pair(faults: &str) -> Scenario {
    let text = format!(
        "version: 1\nname: pair\nnodes: [{{name: n1, allocatable: {{cpu: 2}}}}]
gangs: [{{name: a, members: [{{count: 2, requests: {{cpu: 1}}}}]}}]
bounds: {{faults: {{{faults}}}}}\nexpect: {{running: {{a: 2}}}}"
    );
    Scenario::parse(&text).unwrap()
}

#[test]
fn a_search_by_replay_finds_what_only_a_fault_shows() {
    let search = |faults| {
        check(&pair(faults), promising_nothing(Deaf::default()), &Options::default()).unwrap()
    };
    assert_eq!(search("restart: 1").verdict, Verdict::Holds);
    let Verdict::Violated(found) = search("failedWrite: 1").verdict else { panic!("not found") };
    assert_eq!(found.violation.property, Property::Progress);
}

#[test]
fn a_search_ignores_amounts_of_zero_in_a_ledger() {
    let pedant = InProcess::quiesce().with_ledger(|engine| {
        let mut ledger = engine.ledger();
        ledger.nodes.entry("empty".into()).or_default();
        Some(ledger)
    });
    let report = check(&pair(""), pedant, &Options::default());
    assert_eq!(report.unwrap().verdict, Verdict::Holds);
}

#[test]
fn a_search_that_is_cut_short_or_cannot_replay_is_inconclusive() {
    let mut options = Options::default();
    let report = check(&pair(""), promising_nothing(Moody::default()), &options).unwrap();
    assert!(
        matches!(report.verdict, Verdict::Inconclusive { because } if because.contains("two ways"))
    );

    options.most_states = 3;
    let report = check(&pair(""), InProcess::quiesce(), &options).unwrap();
    assert!(
        matches!(report.verdict, Verdict::Inconclusive { because } if because.contains("3 states"))
    );

    let plain = Declaration { features: [].into(), ..Declaration::complete("plain") };
    let refusal = check(&pair(""), InProcess::new(plain, Engine::default()), &options);
    assert!(matches!(refusal, Err(CheckError::Unsupported(_))));
}
