//! The built-in traces.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_model::{Property, Step};
use serde::Deserialize;

use super::{Feature, Trace};

/// What `scenario-traces.json` says of how a scenario of the model is played as a trace.
///
/// The checker tries every order, and a trace has one. A scenario that is about a race or a fault
/// needs the order in which that happens, or any scheduler would pass it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Playing {
    /// Features beyond those that the scenario plainly uses.
    needs: BTreeSet<Feature>,
    /// Given where the expectations rest on fewer policies than any scenario's may.
    assumes: Option<BTreeSet<Property>>,
    order: Vec<Step>,
    repeat: Vec<Step>,
}

/// The built-in traces: every file in `traces/`, then the scenarios of the model's suite that
/// the pipe can carry.
pub fn suite() -> Vec<Trace> {
    const FILES: &[&str] = include!(concat!(env!("OUT_DIR"), "/traces.rs"));
    const TESTED: &str = "built-in traces are tested";
    let mut traces: Vec<_> = FILES.iter().map(|json| Trace::parse(json).expect(TESTED)).collect();
    let mut playings: BTreeMap<String, Playing> =
        serde_json::from_str(include_str!("../../scenario-traces.json")).expect(TESTED);
    for scenario in quiesce_model::suite().iter().filter(|it| it.beyond_traces().is_none()) {
        let Playing { needs, assumes, order, repeat } =
            playings.remove(&scenario.name).unwrap_or_default();
        let plain = Trace::from_scenario(scenario);
        let needs = &needs | &plain.needs;
        let assumes = assumes.unwrap_or(plain.assumes);
        let order_optional = !(order.is_empty() && repeat.is_empty());
        traces.push(Trace { needs, assumes, order, repeat, order_optional, ..plain });
    }
    assert!(playings.is_empty(), "there are no scenarios {:?}", playings.keys());
    traces
}
