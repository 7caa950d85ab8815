//! The specification keeps every property in every built-in scenario and in the quick sweep, and
//! each seeded defect is caught.

use quiesce_model::scenario::Situation;
use quiesce_model::{
    Counterexample, Defect, Machines, Options, Property, Run, Scenario, Sweep, Verdict, check,
    suite,
};

/// They take most of the suite's time.
const LARGEST: [&str; 5] = [
    "gang-life",
    "preemption-in-batches",
    "preemption-under-two-faults",
    "reclaim-under-every-fault",
    "victim-gains-a-member",
];
/// The quick sweep begins with this many families that take long.
const SLOW_FAMILIES: usize = 4;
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

/// Scenarios, and defects that show in them. One that restates a public report has a defect like
/// the reported one.
const WITNESSES: &[(&str, &[Defect])] = {
    use Defect::*;
    &[
        ("admission-in-turn", &[AdmitsEverything]),
        ("anti-affinity-needs-victims", &[IgnoresExclusion]),
        ("budget-watch-lags", &[TrustsStaleBudgets]),
        ("cooldown", &[IgnoresCooldown]),
        ("demand-survives-eviction", &[DemandFromLivePods]),
        ("device-in-two-classes", &[CountsDevicesByNode]),
        ("device-on-the-network", &[CountsDevicesByNode]),
        ("device-shared-by-a-gang", &[CountsDevicesByNode]),
        ("elastic-gang-goes-whole", &[BreaksGangs]),
        ("endless-arrivals", &[NoHoldForWaiting]),
        ("equal-priority-waits", &[EqualPriorityPreempts]),
        ("foreign-nominee", &[IgnoresNominees]),
        ("gang-life", &[ForgetsSucceeded]),
        ("gang-refused-member", &[NeverReleases, NoDryRun]),
        ("host-port-of-a-stuck-pod", &[IgnoresExclusion]),
        ("kai-1556", &[UndercountsRequests]),
        ("kai-1968", &[ReleasesFinishingGangs]),
        ("kai-2074", &[NoDryRun]),
        ("kai-2208", &[KeepsStrandedGangs]),
        ("kubernetes-102339", &[KeepsDeletedClaimants]),
        ("kubernetes-106361", &[AssumptionExpires]),
        ("kubernetes-130974", &[EvictsTooMany]),
        ("kubernetes-134249", &[RepeatsEvictions]),
        ("kubernetes-137308", &[WarmFailover]),
        ("kubernetes-72124", &[RoomNotHeld]),
        ("kubernetes-85726", &[CacheKeyedByName, RelistWithoutDiff]),
        ("kubernetes-95752", &[WaitsForStuckVictim]),
        ("kueue-11137", &[WrapsQuantities]),
        ("kueue-12735", &[EmptiesUnreadyNodes]),
        ("kueue-13662", &[RoomNotHeld]),
        ("kueue-13863", &[SkipsOverlappingClaims]),
        ("kueue-14543", &[StarvingOnly]),
        ("kueue-2873", &[ResetsUsage]),
        ("kueue-3779", &[ReclaimsAboveShare]),
        ("kueue-534", &[NoLineForQuota]),
        ("kueue-5511", &[StaleSecondPassTimer, UncheckedSecondPass, LateCleanUp]),
        ("kueue-5511-victim", &[GivesUpOnMissingVictim]),
        ("kueue-5555", &[IgnoresDomains]),
        ("kueue-6925", &[StarvingOnly]),
        ("kueue-7157", &[RoomNotHeld]),
        ("kueue-7665", &[NoEvictionRetry]),
        ("kueue-8755", &[ResetsUsage]),
        ("late-group", &[IgnoresLateGroups]),
        ("limit-forces-preemption", &[IgnoresLimits]),
        ("min-run-time", &[IgnoresMinRunTime, StaysYoung]),
        ("min-run-time-from-the-bind", &[IgnoresMinRunTime]),
        ("mutual-reclaim-smallest", &[AnyPendingPodReclaims]),
        ("namesake", &[UnpinnedWrites]),
        ("pool-is-reclaimed", &[MergesPools]),
        ("pool-limit", &[IgnoresPoolLimits]),
        ("pool-of-the-charge", &[RanksInAnotherPool]),
        ("protected-victim", &[EvictsProtected]),
        ("refused-eviction", &[KeepsUselessClaims]),
        ("refused-gang-restarts", &[NoDryRun]),
        ("reserved-is-never-lent", &[LendsReserved]),
        ("rolling-update", &[ReleasesOnTimer]),
        ("scheduler-plugins-930", &[BindsOneByOne]),
        ("slow-victims", &[ForgetsSlowVictims]),
        ("subgroup-frees-one-rack", &[IgnoresSubgroupDomains]),
        ("subgroups-in-racks", &[IgnoresSubgroupDomains]),
        ("subgroups-start-whole", &[SplitsSubgroups]),
        ("takeover", &[NoFence]),
        ("too-big-for-its-share", &[PriorityAboveStanding]),
        ("topology-replacement", &[IgnoresDomains]),
        ("victims-all-late", &[DropsStalledClaims]),
        ("victims-that-succeed", &[ExitCountsAsSuccess]),
        ("volcano-3729", &[AnyPendingPodReclaims]),
        ("volcano-3869", &[AnyPendingPodReclaims]),
        ("volcano-410", &[IgnoresPreferences]),
        ("volcano-4607", &[EvictsSinglePods, IgnoresTerminating, NeverEvicts]),
        ("volcano-5130", &[ChargesTwice]),
        ("volcano-5805", &[KeepsStrandedGangs]),
        ("volcano-6010", &[StaleMinimum]),
        ("whole-gang-victims", &[StarvingOnly]),
        ("yunikorn-2795", &[InheritsGuarantees]),
        ("yunikorn-2795-no-guarantee", &[StarvingOnly]),
        ("yunikorn-3092", &[HoldShieldsVictims]),
    ]
};

#[test]
fn each_defect_is_caught_by_its_property() {
    let mut escaped = Vec::new();
    for (name, defects) in WITNESSES {
        let escapes = |it: &&Defect| counterexample(&named(name), **it, it.caught_by()).is_none();
        escaped.extend(defects.iter().filter(escapes).map(|defect| (name, defect)));
    }
    assert!(escaped.is_empty(), "{escaped:?}");
}

/// The same faults or more, on one budget. Only then does a reduced search merge spent faults.
fn with_one_fault_budget(mut scenario: Scenario) -> Scenario {
    let bounds = &mut scenario.bounds;
    let most = *bounds.most_faults.get_or_insert(bounds.faults.values().sum());
    bounds.faults.values_mut().for_each(|own| *own = most);
    scenario.expect = Default::default();
    scenario
}

#[test]
fn a_reduced_search_catches_each_defect_too() {
    let mut escaped = Vec::new();
    for (name, defects) in WITNESSES {
        let scenario = named(name);
        let escapes = |defect: &&Defect| {
            let mut options = Options::judging([defect.caught_by()]);
            (options.reduces, options.most_states) = (true, 200_000);
            let scenario = match defect.caught_by() {
                Property::Progress => scenario.clone(),
                _ => with_one_fault_budget(scenario.clone()),
            };
            let report = check(&scenario, &Machines::with(**defect), &options).unwrap();
            !matches!(report.verdict, Verdict::Violated(_))
        };
        escaped.extend(defects.iter().filter(escapes).map(|defect| (name, defect)));
    }
    assert!(escaped.is_empty(), "{escaped:?}");
}

#[test]
fn each_defect_and_each_public_report_has_a_witness() {
    for defect in Defect::ALL {
        assert!(WITNESSES.iter().any(|(_, defects)| defects.contains(defect)), "{defect}");
    }
    let has_a_number = |name: &str| name.split('-').any(|word| word.parse::<u32>().is_ok());
    for scenario in suite().iter().filter(|scenario| has_a_number(&scenario.name)) {
        assert!(WITNESSES.iter().any(|(name, _)| *name == scenario.name), "{}", scenario.name);
    }
}

#[test]
fn whatever_worsens_the_ranking_without_a_change_from_outside_is_caught() {
    for (name, defect, words) in [
        ("victims-all-late", Defect::DropsStalledClaims, "a decision worsens"),
        ("budget-watch-lags", Defect::TrustsStaleBudgets, "have used up its budget"),
    ] {
        let found = counterexample(&named(name), defect, Property::RankingImproves).unwrap();
        assert!(found.violation.because.contains(words), "{found}");
    }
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
