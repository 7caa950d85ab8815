//! Every interleaving of small clusters.

use quiesce_conformance::Production;
use quiesce_model::scenario::{Between, Fault};
use quiesce_model::{Options, Sweep, Verdict, check, suite};

fn complaint(verdict: Verdict) -> Option<String> {
    match verdict {
        Verdict::Holds => None,
        Verdict::Violated(found) => Some(found.to_string()),
        Verdict::Inconclusive { because } => Some(because),
    }
}

#[test]
fn the_engine_passes_the_suite() {
    let mut failures = Vec::new();
    for scenario in suite() {
        let report = check(&scenario, &Production::new(), &Options::default()).unwrap();
        println!("{}: {} states, {:?}", scenario.name, report.states, report.elapsed);
        failures.extend(complaint(report.verdict).map(|why| format!("{}: {why}", scenario.name)));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_engine_passes_the_quick_sweep() {
    for sweep in Sweep::quick() {
        let report = sweep.check(&Production::recounted(), &Options::default());
        println!("{} clusters, {} states", report.covered, report.states);
        if let Some(why) = complaint(report.verdict) {
            panic!("{}\n{why}", serde_json::to_string(&report.scenario).unwrap());
        }
        assert_eq!(report.covered, report.clusters);
    }
}

/// The machines may start a gang that a waiting claimant then evicts. The engine does better.
#[test]
fn a_restart_evicts_nothing_extra() {
    let mut scenario =
        suite().into_iter().find(|scenario| scenario.name == "reclaim-under-every-fault").unwrap();
    scenario.bounds.faults = [(Fault::Restart, 1)].into();
    scenario.expect.evictions = Some(Between::Exactly(2));
    scenario.expect.reaches.clear();
    let report = check(&scenario, &Production::new(), &Options::default()).unwrap();
    assert_eq!(complaint(report.verdict), None);
}
