//! The specification keeps every property in every built-in scenario and in the quick sweep, and
//! each seeded defect is caught.

use quiesce_model::scenario::Situation;
use quiesce_model::{
    Counterexample, Defect, Machines, Options, Property, Run, Scenario, Sweep, Verdict, check,
    suite,
};

/// They have most of the suite's states.
const LARGEST: [&str; 3] =
    ["preemption-in-batches", "preemption-under-two-faults", "reclaim-under-every-fault"];
/// The quick sweep begins with this many families that take long.
const SLOW_FAMILIES: usize = 3;
/// It shows only after the whole of the quick sweep's first family has held.
const LATE_DEFECT: Defect = Defect::DemandFromLivePods;

fn assert_scenarios_hold(scenarios: impl IntoIterator<Item = Scenario>) {
    let mut failures = Vec::new();
    for scenario in scenarios {
        let report = check(&scenario, &Machines::new(), &Options::default()).unwrap();
        println!("{}: {} states, {:?}", scenario.name, report.states, report.elapsed);
        match report.verdict {
            Verdict::Holds => {}
            Verdict::Violated(found) => failures.push(format!("{}: {found}", scenario.name)),
            Verdict::Inconclusive { because } => {
                failures.push(format!("{}: {because}", scenario.name))
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_specification_passes_all_scenarios_but_the_largest() {
    assert_scenarios_hold(
        suite().into_iter().filter(|scenario| !LARGEST.contains(&&*scenario.name)),
    );
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_specification_passes_the_largest_scenarios() {
    assert_scenarios_hold(LARGEST.map(named));
}

fn assert_sweeps_hold(sweeps: &[Sweep]) {
    for sweep in sweeps {
        let report = sweep.check(&Machines::new(), &Options::default());
        println!("{} clusters, {} states", report.covered, report.states);
        if let Verdict::Violated(found) = &report.verdict {
            panic!("{}\n{found}", serde_json::to_string(&report.scenario).unwrap());
        }
        assert_eq!((report.verdict, report.covered), (Verdict::Holds, report.clusters));
    }
}

#[test]
fn the_specification_passes_the_fast_families_of_the_quick_sweep() {
    assert_sweeps_hold(&Sweep::quick()[SLOW_FAMILIES..]);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_specification_passes_the_slow_families_of_the_quick_sweep() {
    assert_sweeps_hold(&Sweep::quick()[..SLOW_FAMILIES]);
}

fn named(name: &str) -> Scenario {
    suite().into_iter().find(|scenario| scenario.name == name).unwrap()
}

fn counterexample(
    scenario: &Scenario,
    defect: Defect,
    property: Property,
) -> Option<Counterexample> {
    let mut options = Options::judging([property]);
    (options.cross_check, options.most_states) = (false, 200_000);
    match check(scenario, &Machines::with(defect), &options).unwrap().verdict {
        Verdict::Violated(found) => Some(found),
        _ => None,
    }
}

/// A scenario in which the defect shows.
fn witness(defect: Defect) -> &'static str {
    use Defect::*;
    match defect {
        StaleSecondPassTimer | UncheckedSecondPass | LateCleanUp => "kueue-5511",
        GivesUpOnMissingVictim => "kueue-5511-victim",
        UnpinnedWrites => "namesake",
        CacheKeyedByName | RelistWithoutDiff => "kubernetes-85726",
        AssumptionExpires => "kubernetes-106361",
        IgnoresTerminating | NeverEvicts => "volcano-4607",
        WarmFailover => "kubernetes-137308",
        IgnoresLimits => "limit-forces-preemption",
        LendsReserved => "reserved-is-never-lent",
        BindsOneByOne => "scheduler-plugins-930",
        IgnoresDomains => "topology-replacement",
        EvictsProtected => "protected-victim",
        NeverReleases => "gang-refused-member",
        KeepsStrandedGangs => "kai-2208",
        ForgetsSucceeded => "gang-life",
        AnyPendingPodReclaims => "mutual-reclaim-smallest",
        StarvingOnly => "whole-gang-victims",
        DemandFromLivePods => "demand-survives-eviction",
        NoDryRun => "gang-refused-member",
        EvictsTooMany => "kubernetes-130974",
        BreaksGangs => "elastic-gang-goes-whole",
        EqualPriorityPreempts => "equal-priority-waits",
        ReclaimsAboveShare => "kueue-3779",
        RepeatsEvictions => "kubernetes-134249",
        RoomNotHeld => "kueue-13662",
        KeepsUselessClaims => "refused-eviction",
        NoEvictionRetry => "kueue-7665",
        NoHoldForWaiting => "endless-arrivals",
        StaleMinimum => "volcano-6010",
        IgnoresLateGroups => "late-group",
        ForgetsSlowVictims => "slow-victims",
        IgnoresNominees => "foreign-nominee",
        DropsStalledClaims => "victims-all-late",
        PriorityAboveStanding => "too-big-for-its-share",
        WaitsForStuckVictim => "kubernetes-95752",
        ReleasesOnTimer => "rolling-update",
        ExitCountsAsSuccess => "victims-that-succeed",
        NoLineForQuota => "kueue-534",
        AdmitsEverything => "admission-in-turn",
        NoFence => "takeover",
        _ => panic!("{defect} has no witness"),
    }
}

#[test]
fn each_defect_is_caught_by_its_property() {
    let escapes = |defect: &&Defect| {
        counterexample(&named(witness(**defect)), **defect, defect.caught_by()).is_none()
    };
    let escaped: Vec<_> = Defect::ALL.iter().filter(escapes).collect();
    assert!(escaped.is_empty(), "{escaped:?}");
}

#[test]
fn each_property_catches_some_defect() {
    for property in Property::all() {
        let caught = match property {
            Property::RankingImproves => {
                counterexample(&named("whole-gang-victims"), Defect::StarvingOnly, property)
                    .is_some()
            }
            _ => Defect::ALL.iter().any(|defect| defect.caught_by() == property),
        };
        assert!(caught, "{property}");
    }
}

#[test]
fn the_stale_timer_is_shown_by_a_shortest_trace() {
    let (scenario, defect) = (named("kueue-5511"), Defect::StaleSecondPassTimer);
    let found = counterexample(&scenario, defect, Property::NoDeletedScheduled).unwrap();
    assert_eq!(found.story.last().unwrap(), "The timer for w1-0 fires.", "{found}");

    // No run of fewer steps breaks the property.
    let mut paths = vec![Vec::new()];
    while let Some(path) = paths.pop() {
        let mut run =
            Run::new(&scenario, &Machines::with(defect), &[Property::NoDeletedScheduled].into())
                .unwrap();
        for step in &path {
            run.take(step);
        }
        assert_eq!(run.violation(), None);
        if path.len() + 1 < found.steps.len() {
            paths.extend(run.steps().into_iter().map(|step| [path.clone(), vec![step]].concat()));
        }
    }
}

#[test]
fn a_livelock_is_described_as_the_steps_in_and_then_the_loop() {
    let found = counterexample(
        &named("mutual-reclaim-smallest"),
        Defect::AnyPendingPodReclaims,
        Property::NoLivelock,
    )
    .unwrap();
    let cycle = found.cycle_story.join("\n");
    assert!(cycle.contains("evicts first-") && cycle.contains("evicts second-"), "{found}");
}

fn the_quick_sweep_catches(defect: Defect) -> bool {
    let (subject, options) = (Machines::with(defect), Options::judging([defect.caught_by()]));
    let catches =
        |sweep: &Sweep| matches!(sweep.check(&subject, &options).verdict, Verdict::Violated(_));
    Sweep::quick().iter().any(catches)
}

#[test]
fn the_quick_sweep_alone_catches_the_early_defects_of_the_eviction_rule() {
    let escapes = |defect: &&Defect| **defect != LATE_DEFECT && !the_quick_sweep_catches(**defect);
    let escaped: Vec<_> = Defect::OF_THE_EVICTION_RULE.iter().filter(escapes).collect();
    assert!(escaped.is_empty(), "{escaped:?}");
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn the_quick_sweep_alone_catches_the_late_defect_of_the_eviction_rule() {
    assert!(the_quick_sweep_catches(LATE_DEFECT));
}

#[test]
fn a_search_that_is_cut_short_is_inconclusive() {
    let mut options = Options::default();
    options.most_states = 10;
    let report = check(&named("volcano-3869"), &Machines::new(), &options).unwrap();
    assert!(matches!(report.verdict, Verdict::Inconclusive { .. }));
}

#[test]
fn a_scenario_that_never_reaches_its_situation_fails() {
    let mut scenario = named("kai-1968");
    scenario.expect.reaches = vec![Situation::Eviction];
    let report = check(&scenario, &Machines::new(), &Options::default()).unwrap();
    assert!(
        matches!(report.verdict, Verdict::Violated(found) if found.violation.property == Property::Progress)
    );
}
