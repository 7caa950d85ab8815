//! The built-in traces against right and wrong schedulers.

use std::collections::BTreeSet;

use quiesce_api::{Action, Event, Ledger, Scheduler};
use quiesce_conformance::{
    Declaration, Feature, History, InProcess, Judgement, Observed, Report, Runner, Trace,
    Unsupported, Verdict, generate, play, suite,
};
use quiesce_model::{Defect, Machines, Options, Property, Subject, check};
use quiesce_scheduler::{Engine, Settings};

pub fn built_in(name: &str) -> Trace {
    suite().into_iter().find(|trace| trace.name() == name).expect(name)
}

fn assert_all_pass(traces: &[Trace], judge: impl FnMut(&Trace) -> Judgement) {
    let report = Report::new(Declaration::complete("it"), traces.iter().map(judge).collect());
    assert_eq!(report.totals.pass, traces.len(), "{report}");
    assert_eq!(report.not_judged, [Property::StartsByPriority, Property::LowestVictims].into());
}

#[test]
fn quiesce_passes_every_trace() {
    let mut runner = Runner::new(InProcess::quiesce());
    assert_all_pass(&suite(), |trace| runner.run(trace).0);
}

#[test]
fn quiesce_passes_generated_traces() {
    let traces: Vec<_> = suite().iter().flat_map(|trace| generate(trace, 2).traces).collect();
    assert!(traces.iter().flat_map(|trace| &trace.order).any(|step| step.fault().is_some()));
    let mut runner = Runner::new(InProcess::quiesce());
    assert_all_pass(&traces, |trace| runner.run(trace).0);
}

#[test]
fn more_walks_take_every_transition_on_offer() {
    let trace = built_in("write-lands-late");
    let (few, many) = (generate(&trace, 1), generate(&trace, 200));
    assert!(few.taken < few.offered && few.taken < many.taken);
    assert_eq!(many.taken, many.offered);
    assert!(many.traces.len() < 200);
}

#[test]
fn the_specification_passes_every_trace() {
    let scheduler = Declaration::complete("machines");
    assert_all_pass(&suite(), |trace| play(trace, &Machines::new(), &scheduler));
}

/// A defect that only permits too much shows when the machines take the last of their choices.
#[derive(Clone, Debug, Hash)]
struct Contrary(Machines);

impl Subject for Contrary {
    fn handle(&mut self, event: &Event) {
        self.0.handle(event);
    }

    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        match self.0.decisions().pop() {
            Some((next, actions)) => vec![(Self(next), actions)],
            None => Vec::new(),
        }
    }
}

fn fails_a_trace(subject: &impl Subject, traces: &[Trace]) -> bool {
    let scheduler = Declaration::complete("it");
    traces.iter().any(|trace| play(trace, subject, &scheduler).failure().is_some())
}

#[test]
fn each_seeded_defect_fails_some_trace() {
    // What the pipe does not carry can still be played in this process.
    let others = quiesce_model::suite().into_iter().filter(|it| it.beyond_traces().is_some());
    let traces: Vec<_> =
        suite().into_iter().chain(others.map(|it| Trace::from_scenario(&it))).collect();
    assert!(!fails_a_trace(&Contrary(Machines::new()), &traces));
    let escapes = |defect: &&Defect| {
        let subject = Machines::with(**defect);
        !fails_a_trace(&subject, &traces) && !fails_a_trace(&Contrary(subject), &traces)
    };
    let escaped: Vec<_> = Defect::ALL.iter().filter(escapes).collect();
    assert!(escaped.is_empty(), "no trace catches {escaped:?}");
}

#[test]
fn each_property_fails_some_trace() {
    for (rule, defect, trace) in [
        (Property::NoLivelock, Defect::NoDryRun, "preempt-bind-refused"),
        (Property::NoDeletedScheduled, Defect::StaleSecondPassTimer, "kueue-5511"),
        (Property::NodeCapacity, Defect::IgnoresTerminating, "pods-wake-on-delete"),
        (Property::QuotaLimit, Defect::IgnoresLimits, "queue-parent-limit"),
        (Property::GangStart, Defect::BindsOneByOne, "gang-fits"),
        (Property::Topology, Defect::IgnoresDomains, "topology-no-domain"),
        (Property::GangWhole, Defect::KeepsStrandedGangs, "gang-remnant-released"),
        (Property::GangWhole, Defect::NeverReleases, "gang-refused-member"),
        (Property::ReleaseJustified, Defect::ReleasesOnTimer, "scaled-down"),
        (Property::LineKept, Defect::NoLineForQuota, "queue-limit-stream"),
        (Property::EvictionJustified, Defect::EqualPriorityPreempts, "preempt-not-equal"),
        (Property::RoomHeld, Defect::KeepsUselessClaims, "preempt-node-cordoned"),
        (Property::NoLostWakeup, Defect::NoEvictionRetry, "write-eviction-fails"),
        (Property::GuaranteeHonoured, Defect::NeverEvicts, "reclaim-guarantee"),
    ] {
        let scheduler = Declaration { promises: [rule].into(), ..Declaration::complete("it") };
        let judgement = play(&built_in(trace), &Machines::with(defect), &scheduler);
        assert_eq!(judgement.failure().map(|failure| failure.rule), Some(rule), "{judgement:?}");
    }

    let forgetful = InProcess::quiesce().with_ledger(|_| Some(Ledger::default()));
    let (judgement, _) = Runner::new(forgetful).record(&built_in("gang-fits"));
    assert_eq!(judgement.failure().map(|failure| failure.rule), Some(Property::CacheConverges));
}

#[test]
fn a_counterexample_replays_as_a_trace_with_its_loop() {
    let scenario = built_in("preempt-bind-refused").scenario;
    let subject = Machines::with(Defect::NoDryRun);
    let report = check(&scenario, &subject, &Options::judging([Property::NoLivelock])).unwrap();
    let quiesce_model::Verdict::Violated(found) = report.verdict else { panic!("{report:?}") };
    let trace = Trace::parse(&Trace::from_counterexample(&scenario, &found).to_json()).unwrap();

    let scheduler = Declaration { promises: BTreeSet::new(), ..Declaration::complete("it") };
    let judgement = play(&trace, &subject, &scheduler);
    let failure = judgement.failure().expect("the loop is found");
    assert_eq!(failure.rule, Property::NoLivelock);
    let lap = failure.steps[failure.cycle.unwrap().from - 1..].join(" ");
    assert!(lap.contains("evicts low-") && lap.contains("binds low-"), "{failure}");
    assert_eq!(Runner::new(InProcess::quiesce()).run(&trace).0.verdict, Ok(Verdict::Holds));
}

#[derive(Clone)]
struct Idle;

impl Scheduler for Idle {
    fn handle(&mut self, _: &Event) {}

    fn poll(&mut self) -> Vec<Action> {
        Vec::new()
    }
}

#[test]
fn a_scheduler_that_does_nothing_fails_whatever_it_declares() {
    let modest = Declaration { name: "idle".into(), features: [].into(), promises: [].into() };
    let mut runner = Runner::new(InProcess::new(modest, Idle));
    let (judgement, _) = runner.run(&built_in("pods-fill-nodes"));
    assert_eq!(judgement.failure().map(|failure| failure.rule), Some(Property::Progress));
    assert!(judgement.not_judged.contains(&Property::CacheConverges));
    assert!(judgement.not_judged.contains(&Property::NoLostWakeup));

    let unsupported = runner.run(&built_in("gang-fits")).0;
    assert_eq!(unsupported.verdict, Err(Unsupported::Features([Feature::Gangs].into())));
    assert!(!Report::new(runner.declaration().clone(), vec![unsupported]).conforms());
}

/// The engine, told that every node is twice its size.
#[derive(Clone)]
struct Greedy(Engine);

impl Scheduler for Greedy {
    fn handle(&mut self, event: &Event) {
        let json = serde_json::to_string(event).unwrap();
        let json = json.replace(r#""allocatable":{"cpu":"2"}"#, r#""allocatable":{"cpu":"4"}"#);
        Scheduler::handle(&mut self.0, &serde_json::from_str(&json).unwrap());
    }

    fn poll(&mut self) -> Vec<Action> {
        self.0.poll()
    }
}

fn greedy() -> Runner {
    let scheduler = Declaration { promises: [].into(), ..Declaration::complete("greedy") };
    Runner::new(InProcess::new(scheduler, Greedy(Engine::new(Settings::default()))))
}

#[test]
fn a_failure_is_cut_down_to_a_trace_that_still_fails() {
    let (judgement, _) = greedy().run(&built_in("gang-two-compete"));
    let failure = judgement.failure().expect("it overfills a node");
    assert_eq!(failure.rule, Property::NodeCapacity);
    assert!(failure.steps[failure.step - 1].contains("binds"), "{failure}");

    let minimal = Trace::parse(&failure.minimal.as_ref().unwrap().to_json()).unwrap();
    let scenario = &minimal.scenario;
    assert_eq!((scenario.nodes.len(), scenario.gangs.len(), scenario.script.len()), (1, 1, 0));
    assert_eq!(greedy().record(&minimal).0.failure().unwrap().cause, failure.cause);
}

#[test]
fn a_saved_history_gets_the_verdict_of_its_run() {
    for mut runner in [greedy(), Runner::new(InProcess::quiesce())] {
        for name in ["gang-two-compete", "restart-mid-gang", "volcano-3869"] {
            let (judgement, history) = runner.record(&built_in(name));
            assert_eq!(History::parse(&history.to_json()).unwrap().judge(), judgement);
        }
    }
}

#[test]
fn a_history_with_a_round_trip_too_few_or_too_many_does_not_pass() {
    let (_, history) = Runner::new(InProcess::quiesce()).record(&built_in("gang-fits"));
    let Observed::Pipe(round_trips) = &history.observed else { panic!("{history:?}") };
    for round_trips in [
        round_trips[..round_trips.len() - 1].to_vec(),
        round_trips[1..].to_vec(),
        [&round_trips[..]; 2].concat(),
    ] {
        let mut edited = history.clone();
        edited.observed = Observed::Pipe(round_trips);
        assert!(matches!(edited.judge().verdict, Ok(Verdict::Inconclusive { .. })));
    }
}
