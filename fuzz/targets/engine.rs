//! The engine against the model: in any small cluster, in any order of steps and faults, it keeps
//! every property and its books equal the model's recount. A failure is printed as a trace.

#![no_main]

use std::collections::HashMap;

use arbitrary::{Result, Unstructured};
use libfuzzer_sys::fuzz_target;
use quiesce_api::{Quantity, Queue, ResourceName, Resources};
use quiesce_conformance::{Declaration, Production, Trace, Verdict, play};
use quiesce_model::scenario::{
    Arrival, Bounds, Change, Fault, GangKind, GangSpec, Member, MemberSpec, NodeSpec, Replacement,
};
use quiesce_model::{Defect, Machines, Origin, Property, Run, Scenario, Step, Subject};

/// The most steps that the input chooses, and the most that follow on the way to rest.
const MOST_STEPS: usize = 200;

/// True for about one byte in `n`, and never once the input has run out.
fn rarely(u: &mut Unstructured<'_>, n: u8) -> Result<bool> {
    Ok(u.int_in_range(1..=n)? == n)
}

fn resources(u: &mut Unstructured<'_>, least: u128, most: u128) -> Result<Resources> {
    let cpu = (ResourceName::CPU, Quantity(1000 * u.int_in_range(least..=most)?));
    let gpu = ("gpu".into(), Quantity(u.int_in_range(0..=most)? / 2));
    Ok([cpu, gpu].into_iter().filter(|(_, amount)| amount.0 > 0).collect())
}

fn queue(u: &mut Unstructured<'_>, name: &str, parent: Option<&str>) -> Result<Queue> {
    let guaranteed = resources(u, 0, 3)?;
    let mut limit = guaranteed.clone();
    limit += &resources(u, 0, 3)?;
    Ok(Queue {
        name: name.into(),
        parent: parent.map(Into::into),
        weight: u.int_in_range(0..=2)?,
        reserved: if rarely(u, 8)? { guaranteed.clone() } else { Resources::NONE },
        limit: if rarely(u, 4)? { limit } else { Resources::NONE },
        guaranteed,
        reclaimable: !rarely(u, 8)?,
        ..Queue::default()
    })
}

fn gang(u: &mut Unstructured<'_>, index: u8) -> Result<GangSpec> {
    let count = u.int_in_range(1..=3)?;
    let members = MemberSpec {
        count,
        requests: resources(u, 1, 2)?,
        refuse_binds: rarely(u, 16)?,
        refuse_evictions: rarely(u, 16)?,
        ..MemberSpec::default()
    };
    let replacements = [Replacement::AfterExit, Replacement::WhileExiting, Replacement::Never];
    Ok(GangSpec {
        name: format!("g{index}")[..].into(),
        kind: *u.choose(&[GangKind::Group, GangKind::Labelled, GangKind::Solo])?,
        queue: Some((*u.choose(&["a", "b", "c"])?).into()),
        priority: u.int_in_range(0..=2)?,
        min: Some(u.int_in_range(1..=count)?),
        members: vec![members],
        arrives: *u.choose(&[Arrival::AtStart, Arrival::AnyTime])?,
        replaces: *u.choose(&replacements)?,
        namesakes: rarely(u, 4)?,
        required_topology: rarely(u, 6)?.then(|| "rack".into()),
        never_evicts: rarely(u, 16)?,
        protected: rarely(u, 16)?,
        max_unavailable: rarely(u, 16)?.then_some(1),
        ..GangSpec::default()
    })
}

fn change(u: &mut Unstructured<'_>, scenario: &Scenario) -> Result<Change> {
    let gang = u.choose(&scenario.gangs)?.name.clone();
    let node = u.choose(&scenario.nodes)?.name.clone();
    Ok(match u.int_in_range(0..=8)? {
        0 => Change::Settle,
        1 => Change::Submit(gang),
        2 => Change::Delete(gang),
        3 => Change::Finish(gang),
        4 => Change::DeletePod(Member { gang, member: 0 }),
        5 => Change::DeleteNode(node),
        6 => Change::AddNode(node),
        7 => Change::Cordon(node),
        _ => Change::SetQueue(queue(u, "c", None)?),
    })
}

fn scenario(u: &mut Unstructured<'_>) -> Result<Scenario> {
    let mut scenario = Scenario { name: "fuzzed".into(), ..Scenario::default() };
    for index in 0..u.int_in_range(1..=3)? {
        scenario.nodes.push(NodeSpec {
            name: format!("n{index}")[..].into(),
            allocatable: resources(u, 1, 4)?,
            labels: [("rack".into(), (index / 2u8).to_string())].into(),
            absent: false,
        });
    }
    let parent = rarely(u, 3)?.then_some("top");
    scenario.queues = vec![queue(u, "a", parent)?, queue(u, "b", parent)?, queue(u, "c", None)?];
    scenario.queues.extend(parent.map(|name| queue(u, name, None)).transpose()?);
    for index in 0..u.int_in_range(1..=4)? {
        scenario.gangs.push(gang(u, index)?);
    }
    for _ in 0..u.int_in_range(0..=4)? {
        scenario.script.push(change(u, &scenario)?);
    }
    scenario.bounds = Bounds {
        lag: u.int_in_range(0..=4)?,
        late_answers: u.arbitrary()?,
        batching: u.arbitrary()?,
        most_faults: Some(u.int_in_range(0..=4)?),
        faults: Fault::ALL.into_iter().map(|fault| (fault, 2)).collect(),
    };
    Ok(scenario)
}

fn take(run: &mut Run, step: &Step, trace: &mut Trace) {
    run.take(step);
    trace.order.push(step.clone());
    assert_eq!(run.ledger(), Some(&run.judge().recount()), "{}", trace.to_json());
}

/// Goes on without faults, and says whether that ends in rest with every property kept.
fn comes_to_rest(run: &mut Run, trace: &mut Trace) -> bool {
    let mut evictions_at = HashMap::new();
    for turn in 0..MOST_STEPS {
        let mut steps = run.steps();
        steps.retain(|step| step.origin() != Origin::Fault);
        if let Some(step) = steps.iter().find(|step| !matches!(step, Step::Fire(_))) {
            take(run, step, trace);
            continue;
        }
        // Only timers are left, and those of a refused write are set again for ever.
        let before = evictions_at.insert(run.fingerprint(), run.evictions());
        if steps.is_empty() || before == Some(run.evictions()) && run.at_rest().is_ok() {
            return run.at_rest().is_ok();
        }
        take(run, &steps[turn % steps.len()], trace);
    }
    false
}

fn hold_to_the_model(engine: &impl Subject, scenario: &Scenario, choices: &[u8]) {
    let mut trace = Trace::from_scenario(scenario);
    let mut run = Run::new(scenario, engine, &Property::all()).expect("the scenario is valid");
    for choice in choices.iter().take(MOST_STEPS) {
        let steps = run.steps();
        let Some(step) = steps.get(usize::from(*choice) % steps.len().max(1)) else { break };
        take(&mut run, step, &mut trace);
    }
    if comes_to_rest(&mut run, &mut trace) {
        return;
    }
    // Playing the trace is much slower, but it is fair to every step and describes each.
    if let Ok(Verdict::Violated(failure)) =
        play(&trace, engine, &Declaration::complete("quiesce")).verdict
    {
        panic!("{}\n{failure}{}", serde_json::to_string(&trace).unwrap(), failure.headline());
    }
    assert_eq!(run.violation(), None, "{}", trace.to_json());
}

fuzz_target!(|bytes: &[u8]| {
    let mut u = Unstructured::new(bytes);
    let (Ok(recounts), Ok(scenario)) = (rarely(&mut u, 4), scenario(&mut u)) else { return };
    if *quiesce_fuzz::HAS_DEFECT {
        // The engine has no defects to switch on. This one needs a deletion while a watch is down.
        return hold_to_the_model(
            &Machines::with(Defect::RelistWithoutDiff),
            &scenario,
            u.take_rest(),
        );
    }
    let engine = if recounts { Production::recounted() } else { Production::new() };
    hold_to_the_model(&engine, &scenario, u.take_rest());
});
