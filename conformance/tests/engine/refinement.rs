//! Every interleaving of small clusters.

use quiesce_api::{Action, Event};
use quiesce_conformance::Production;
use quiesce_model::scenario::{Between, Fault};
use quiesce_model::{Options, Scenario, Subject, Sweep, Verdict, check, suite};

use crate::histories::without_budget;

fn complaint(verdict: Verdict) -> Option<String> {
    match verdict {
        Verdict::Holds => None,
        Verdict::Violated(found) => Some(found.to_string()),
        Verdict::Inconclusive { because } => Some(because),
    }
}

/// The built-in scenarios with more than half a million states.
const LARGEST: [&str; 4] = [
    "gang-life",
    "preemption-in-batches",
    "preemption-under-two-faults",
    "reclaim-under-every-fault",
];
/// How many of the quick sweeps, from the first on, take the longest.
const WIDEST: usize = 4;

#[test]
fn the_engine_passes_the_suite_without_its_largest_scenarios() {
    assert_scenarios_hold(|name| !LARGEST.contains(&name));
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_engine_passes_the_largest_scenarios() {
    assert_scenarios_hold(|name| LARGEST.contains(&name));
}

#[test]
fn the_engine_passes_the_narrower_quick_sweeps() {
    assert_sweeps_hold(&Sweep::quick()[WIDEST..]);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_engine_passes_the_widest_quick_sweeps() {
    assert_sweeps_hold(&Sweep::quick()[..WIDEST]);
}

#[test]
fn polls_that_end_early_pass_the_scenarios_that_evict_without_faults() {
    let evicts = |it: &&Scenario| it.expect.evictions.is_some() && it.bounds.faults.is_empty();
    let (suite, mut checked) = (suite(), 0);
    for scenario in suite.iter().filter(evicts).filter(|it| !LARGEST.contains(&it.name.as_str())) {
        let report = check(scenario, &without_budget(), &Options::default()).unwrap();
        println!("{}: {} states, {:?}", scenario.name, report.states, report.elapsed);
        assert_eq!(complaint(report.verdict), None, "{}", scenario.name);
        checked += 1;
    }
    assert!(checked > 10);
}

fn assert_scenarios_hold(is_chosen: impl Fn(&str) -> bool) {
    let mut failures = Vec::new();
    for scenario in suite().into_iter().filter(|scenario| is_chosen(&scenario.name)) {
        let report = check(&scenario, &Production::recounted(), &Options::default()).unwrap();
        println!("{}: {} states, {:?}", scenario.name, report.states, report.elapsed);
        if let Some(why) = complaint(report.verdict) {
            failures.push(format!("{}: {why}", scenario.name));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn assert_sweeps_hold(sweeps: &[Sweep]) {
    for sweep in sweeps {
        let report = sweep.check(&Production::recounted(), &Options::default());
        println!("{} clusters, {} states", report.covered, report.states);
        if let Some(why) = complaint(report.verdict) {
            panic!("{}\n{why}", serde_json::to_string(&report.scenario).unwrap());
        }
        assert_eq!(report.covered, report.clusters);
    }
}

/// A built-in scenario with exactly this many evictions, and no fault but one restart.
fn with_a_restart(name: &str, evictions: u32) -> Scenario {
    let mut scenario = suite().into_iter().find(|scenario| scenario.name == name).unwrap();
    scenario.bounds.faults = [(Fault::Restart, 1)].into();
    scenario.expect.evictions = Some(Between::Exactly(evictions));
    scenario.expect.reaches.clear();
    scenario
}

/// The machines may start a gang that a waiting claimant then evicts. The engine does better.
#[test]
fn a_restart_evicts_nothing_extra() {
    for name in ["reclaim-under-every-fault", "restart-while-victim-is-missing"] {
        let report = check(&with_a_restart(name, 2), &Production::new(), &Options::default());
        assert_eq!(complaint(report.unwrap().verdict), None, "{name}");
    }
}

/// The engine, with its record of victims lost at each restart.
#[derive(Clone, Debug, Hash)]
struct Forgetful(Production);

impl Subject for Forgetful {
    fn handle(&mut self, event: &Event) {
        self.0.handle(event);
    }

    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        self.0.decisions().into_iter().map(|(next, actions)| (Self(next), actions)).collect()
    }
}

#[test]
fn without_its_record_a_successor_evicts_again() {
    let scenario = with_a_restart("restart-while-victim-is-missing", 2);
    let report = check(&scenario, &Forgetful(Production::new()), &Options::default()).unwrap();
    assert!(complaint(report.verdict).is_some_and(|why| why.contains("should be evicted")));
}
