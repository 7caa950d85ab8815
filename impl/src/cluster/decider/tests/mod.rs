mod claims;
mod simulation;

use self::simulation::{Defect, Simulation};

const SEEDS: u64 = 150;

#[test]
fn faults_and_restarts_overfill_nothing_evict_nothing_extra_and_leave_true_nominations() {
    let mut reached = [0; 3];
    let mut failures = Vec::new();
    for seed in 0..SEEDS {
        let mut simulation = Simulation::new(seed, None);
        if let Err(failure) = simulation.run() {
            failures.push(format!("{}\nseed {seed}: {failure}", simulation.history.join("\n")));
        }
        let coverage = &simulation.coverage;
        let counts = [coverage.evictions, coverage.claims_at_rest, coverage.writes_of_dead_leaders];
        for (runs, count) in reached.iter_mut().zip(counts) {
            *runs += u64::from(count > 0);
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(reached.iter().all(|runs| *runs > SEEDS / 10), "{reached:?}");
}

#[test]
fn each_seeded_defect_breaks_its_rule() {
    for (defect, rule) in [
        (Defect::NoFence, "node-capacity"),
        (Defect::NominationsNeverFail, "nominations"),
        (Defect::NoDryRuns, "extra-eviction"),
        (Defect::NoRecord, "extra-eviction"),
    ] {
        // The rarest shows in about one run of a hundred, and the search ends at the first.
        let mut failures =
            (0..1000).filter_map(|seed| Simulation::new(seed, Some(defect)).run().err());
        assert!(failures.any(|failure| failure.starts_with(rule)), "{defect:?} went unnoticed");
    }
}
