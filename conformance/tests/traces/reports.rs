//! What a result says: what was waived, why a run was given up, and the story of a failure.

use std::time::Duration;

use quiesce_api::{Action, Event, Ledger, Scheduler, Timer, Write};
use quiesce_conformance::{
    Broken, Candidate, Declaration, InProcess, Judgement, Report, Runner, Trace, Verdict, play,
};
use quiesce_model::scenario::Change;
use quiesce_model::{Defect, Machines, Property};
use serde_json::json;

use crate::schedulers::built_in;

fn promising(promises: &[Property]) -> Declaration {
    Declaration { promises: promises.iter().copied().collect(), ..Declaration::complete("it") }
}

fn report(trace: &str, machines: &Machines, promises: &[Property]) -> Report {
    let scheduler = promising(promises);
    Report::new(scheduler.clone(), vec![play(&built_in(trace), machines, &scheduler)])
}

#[test]
fn a_waived_expectation_is_shown_in_every_format() {
    let waived = report("preempt-not-equal", &Machines::with(Defect::EqualPriorityPreempts), &[]);
    let (text, json, xml) = (waived.to_string(), json!(waived), waived.junit());
    assert!(text.starts_with("waived ") && text.contains("1 passed (1 with the"), "{text}");
    assert_eq!(json["results"][0]["waived"], json!(["eviction-justified"]));
    assert_eq!(json["totals"]["waived"], 1);
    assert!(xml.contains("<skipped message=\"progress is waived without eviction-j"), "{xml}");
    assert!(waived.not_judged.contains(&Property::Progress));

    let held = report("preempt-not-equal", &Machines::new(), &[Property::EvictionJustified]);
    assert!(held.to_string().starts_with("pass ") && held.totals.waived == 0, "{held}");
    assert!(!held.not_judged.contains(&Property::Progress));
}

#[test]
fn a_ceiling_binds_a_scheduler_that_promises_nothing() {
    let stale = report("gang-minimum-raised-unseen", &Machines::with(Defect::StaleMinimum), &[]);
    assert_eq!(stale.results[0].failure().unwrap().cause, "a should never run more than 2 pods");
    assert!(stale.to_string().contains("New members are seen before the raised minimum"));
    let sound = report("gang-minimum-raised-unseen", &Machines::new(), &[]);
    assert_eq!((sound.totals.pass, sound.totals.waived), (1, 0));
}

#[test]
fn progress_is_not_judged_once_a_fault_has_changed_the_workload() {
    let mut trace = json!(built_in("pods-namesake"));
    trace["scenario"]["bounds"]["faults"] = json!({"nodeLoss": 1});
    trace["order"] = json!([{"loseNode": 0}]);
    let trace = Trace::parse(&trace.to_string()).unwrap();
    let judgement = play(&trace, &Machines::new(), &promising(&[]));
    assert_eq!(judgement.verdict, Ok(Verdict::Holds));
    assert!(judgement.not_judged.contains(&Property::Progress));
}

#[test]
fn a_story_shows_the_queues_limits_priorities_and_rule() {
    for (trace, defect, parts) in [
        (
            "queue-grandparent-limit",
            Defect::IgnoresLimits,
            &["Queue top (limit 3 cpu).", "Queue y (under right).", "queue y)", "The rule: a gang"]
                [..],
        ),
        ("protected-victim", Defect::EvictsProtected, &["; protected)", "priority 10)"]),
        ("reclaim-guarantee", Defect::NeverEvicts, &["(guaranteed 1 cpu)", "by reclaiming a-"]),
    ] {
        let text =
            report(trace, &Machines::with(defect), &[Property::GuaranteeHonoured]).to_string();
        assert!(parts.iter().all(|part| text.contains(part)), "{text}");
    }
}

#[test]
fn a_long_story_still_begins_with_its_cluster() {
    let report = report("queue-limit", &Machines::with(Defect::IgnoresLimits), &[]);
    let mut failure = report.results[0].failure().unwrap().clone();
    failure.steps.resize(100, "Something happens.".into());
    let text = failure.to_string();
    assert!(
        text.contains("Queue q (limit 2 cpu).") && text.contains("(39 steps are left out)\n  41.")
    );
}

/// Answers every event with so many actions, of which no two are alike.
#[derive(Clone)]
struct Restless {
    action: fn(u32) -> Action,
    each_step: u32,
    count: u32,
}

impl Scheduler for Restless {
    fn handle(&mut self, _: &Event) {}

    fn poll(&mut self) -> Vec<Action> {
        self.count += self.each_step;
        (self.count - self.each_step..self.count).map(self.action).collect()
    }
}

fn timer(number: u32) -> Action {
    Action::SetTimer { timer: Timer::Retry(number.to_string().as_str().into()), after_ms: 1 }
}

fn restless(action: fn(u32) -> Action, each_step: u32) -> InProcess<Restless> {
    InProcess::new(promising(&[]), Restless { action, each_step, count: 0 })
}

#[track_caller]
fn assert_given_up(judgement: &Judgement, cause: &str) {
    let is_told = matches!(&judgement.verdict, Ok(Verdict::Inconclusive { because }) if because.contains(cause));
    assert!(is_told, "{judgement:?}");
}

#[test]
fn a_scheduler_that_neither_rests_nor_repeats_is_given_up() {
    let question = |min| Action::Send { write: Write::Confirm { gang: "a".into(), min } };
    for (candidate, cause) in [
        (restless(timer, 10), "timers are set at once"),
        (restless(question, 10), "writes are in flight at once"),
        (restless(timer, 1), "events have been sent"),
    ] {
        let (judgement, history) = Runner::new(candidate).run(&built_in("pods-namesake"));
        assert_given_up(&judgement, cause);
        assert_eq!(history.judge(), judgement);
    }
}

#[test]
fn a_restless_scheduler_is_not_played_every_trace() {
    let (mut runner, trace) = (Runner::new(restless(timer, 100)), built_in("pods-namesake"));
    for cause in ["neither rests", "neither rests", "neither rests", "not run"] {
        assert_given_up(&runner.run(&trace).0, cause);
    }
}

/// A candidate that has no real time at all.
struct Hurried<C>(C);

impl<C: Candidate> Candidate for Hurried<C> {
    fn declaration(&self) -> &Declaration {
        self.0.declaration()
    }

    fn time_limit(&self) -> Option<Duration> {
        Some(Duration::ZERO)
    }

    fn start(&mut self) -> Result<(), Broken> {
        self.0.start()
    }

    fn step(&mut self, now_ms: u64, events: &[Event]) -> Result<Vec<Action>, Broken> {
        self.0.step(now_ms, events)
    }

    fn ledger(&mut self) -> Result<Option<Ledger>, Broken> {
        self.0.ledger()
    }
}

#[test]
fn real_time_ends_only_a_long_run() {
    let trace = built_in("pods-namesake");
    assert_given_up(
        &Runner::new(Hurried(restless(timer, 1))).run(&trace).0,
        "201 events have taken",
    );
    assert_eq!(
        Runner::new(Hurried(InProcess::quiesce())).run(&trace).0.verdict,
        Ok(Verdict::Holds)
    );
}

#[test]
fn amounts_of_zero_in_a_ledger_count_as_none() {
    let padded = InProcess::quiesce().with_ledger(|engine| {
        let mut ledger = engine.ledger();
        ledger.nodes.entry("n1".into()).or_default().set(&"memory".into(), Default::default());
        ledger.queues.entry("idle".into()).or_default();
        Some(ledger)
    });
    let (judgement, _) = Runner::new(padded).record(&built_in("gang-fits"));
    assert_eq!(judgement.verdict, Ok(Verdict::Holds));
    assert!(!judgement.not_judged.contains(&Property::CacheConverges));
}

#[test]
fn a_rest_is_judged_although_the_script_goes_on() {
    let mut trace = built_in("gang-remnant-released");
    trace.scenario.script.extend([Change::Rest, Change::AddNode("n2".into())]);
    trace.scenario.expect = Default::default();
    let judge = |machines| play(&trace, &machines, &promising(&[Property::GangWhole]));
    let judgement = judge(Machines::with(Defect::KeepsStrandedGangs));
    assert_eq!(judgement.failure().map(|failure| failure.rule), Some(Property::GangWhole));
    assert_eq!(judge(Machines::new()).verdict, Ok(Verdict::Holds));
}
