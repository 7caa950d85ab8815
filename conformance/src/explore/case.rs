//! What a name stands for.

use std::collections::BTreeSet;

use super::order::{Drawing, Order};
use crate::runner::{Judgement, Runner};
use crate::trace::{History, Trace, certain_progress, cluster_named, walk_named};

const ORDER: &str = "-order-";

/// Something to run: a trace, or a trace's scenario in a seeded order with faults.
///
/// A seeded order is drawn from the steps that the scheduler's own decisions make possible. So it
/// becomes a trace only by being run: that of its [`History`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case {
    trace: Trace,
    order: Option<Order>,
}

impl From<Trace> for Case {
    fn from(trace: Trace) -> Self {
        Self { trace, order: None }
    }
}

impl Case {
    /// The case of this name: one of the traces, a generated cluster, or a walk or a seeded order
    /// through either.
    pub fn named(name: &str, traces: &[Trace]) -> Option<Self> {
        let trace = |name: &str| {
            let given = traces.iter().find(|trace| trace.name() == name).cloned();
            given.or_else(|| cluster_named(name))
        };
        let or_walk = |name: &str| {
            trace(name).or_else(|| walk_named(name, &[trace(name.rsplit_once("-walk-")?.0)?]))
        };
        or_walk(name).map(Self::from).or_else(|| {
            let (base, order) = name.rsplit_once(ORDER)?;
            Some(Self::ordered(&or_walk(base)?, Order::parse(order)?))
        })
    }

    /// What a trace expects may rest on its order, so only what is certain is expected.
    pub(super) fn ordered(base: &Trace, order: Order) -> Self {
        let mut trace = Trace {
            needs: base.needs.clone(),
            assumes: BTreeSet::new(),
            cluster: base.cluster.clone(),
            ..Trace::from_scenario(&base.scenario)
        };
        trace.scenario.name = format!("{}{ORDER}{order}", base.name());
        trace.scenario.bounds = order.bounds();
        trace.scenario.expect = certain_progress(&trace.scenario, &trace.needs);
        Self { trace, order: Some(order) }
    }

    /// Its trace. That of a seeded order lacks the steps.
    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// Whether it is a seeded order.
    pub fn is_seeded_order(&self) -> bool {
        self.order.is_some()
    }

    /// Plays it once.
    pub fn record(&self, runner: &mut Runner) -> (Judgement, History) {
        let Some(order) = &self.order else { return runner.record(&self.trace) };
        let mut drawing = Drawing::new(order, &self.trace.scenario);
        let (judgement, mut history) =
            runner.record_guided(&self.trace, |possible, told| drawing.next(possible, told));
        history.trace.order = drawing.steps;
        (judgement, history)
    }
}
