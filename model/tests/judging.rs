//! What the checker says of a scheduler's indexes, and of clusters that are hard to judge.

use quiesce_api::{Action, Event};
use quiesce_model::{Machines, Options, Property, Report, Scenario, Subject, Verdict, check};

/// It never does anything, and has an index that goes wrong after so many events.
#[derive(Clone, Debug, Hash)]
struct Idle(Option<u8>);

impl Subject for Idle {
    fn handle(&mut self, _: &Event) {
        self.0 = self.0.map(|left| left.saturating_sub(1));
    }

    fn decisions(&self) -> Vec<(Self, Vec<Action>)> {
        Vec::new()
    }

    fn miscount(&self) -> Option<&'static str> {
        (self.0 == Some(0)).then_some("index")
    }
}

/// Nodes of one size, and a gang with a member of each of these sizes.
fn packing(nodes: usize, cpu: u32, sizes: impl IntoIterator<Item = u32>) -> Scenario {
    let nodes = (0..nodes).map(|at| format!("{{name: n{at}, allocatable: {{cpu: {cpu}}}}}"));
    let members =
        sizes.into_iter().map(|it| format!("{{role: r{it}, count: 1, requests: {{cpu: {it}}}}}"));
    Scenario::parse(&format!(
        "{{version: 1, name: packing, nodes: [{}], gangs: [{{name: g, members: [{}]}}]}}",
        nodes.collect::<Vec<_>>().join(", "),
        members.collect::<Vec<_>>().join(", "),
    ))
    .unwrap()
}

fn broken(report: Report) -> Option<Property> {
    match report.verdict {
        Verdict::Violated(found) => Some(found.violation.property),
        _ => None,
    }
}

#[test]
fn an_index_that_differs_from_its_recount_is_a_violation() {
    let (scenario, options) = (packing(1, 1, [1]), Options::judging([Property::CacheConverges]));
    let found = |subject| broken(check(&scenario, &subject, &options).unwrap());
    assert_eq!(found(Idle(None)), None);
    assert_eq!(found(Idle(Some(2))), Some(Property::CacheConverges));
}

#[test]
fn unequal_members_that_fit_in_one_of_thousands_of_ways_must_start() {
    let scenario = packing(4, 10, [1, 2, 3, 4, 6, 7, 8, 9]);
    let report = check(&scenario, &Idle(None), &Options::default()).unwrap();
    assert_eq!(broken(report), Some(Property::NoLostWakeup));
}

#[test]
fn a_packing_that_is_too_hard_to_decide_is_not_judged() {
    // No two members share a node, and there is one more of them than there are nodes.
    let easy = check(&packing(3, 100, 51..=54), &Machines::new(), &Options::default()).unwrap();
    assert_eq!((easy.verdict, easy.not_judged), (Verdict::Holds, Vec::new()));

    let hard = check(&packing(9, 100, 51..=60), &Idle(None), &Options::default()).unwrap();
    assert!(matches!(hard.verdict, Verdict::Inconclusive { .. }), "{:?}", hard.verdict);
    for property in [Property::NoLostWakeup, Property::GuaranteeHonoured, Property::GangWhole] {
        assert!(hard.not_judged.contains(&property) && !hard.properties.contains(&property));
    }
}
