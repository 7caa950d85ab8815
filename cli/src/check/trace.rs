//! A counterexample as a trace that `quiesce conform` can replay.

use miette::Result;
use quiesce_api::manifest::Manifests;
use quiesce_api::manifest::kueue::ClusterQueue;
use quiesce_conformance::{Staging, Trace};
use quiesce_model::rules::{Review, Rules};
use quiesce_model::{Report, Scenario, Verdict};
use serde_json::{Value, json};

pub fn of_scenario(scenario: &Scenario, report: &Report) -> Option<Trace> {
    let Verdict::Violated(found) = &report.verdict else { return None };
    Some(Trace::from_counterexample(scenario, found))
}

/// The trace of the first finding that has a counterexample.
pub fn of_review(review: &Review, manifests: &Manifests) -> Option<Trace> {
    let mut traces = review
        .findings
        .iter()
        .filter_map(|f| of_scenario(f.scenario.as_ref()?, f.search.as_ref()?));
    let mut trace = traces.next()?;
    if review.rules == Rules::Kueue0_19 {
        let in_trace =
            |queue: &&ClusterQueue| trace.scenario.queues.iter().any(|q| q.name == queue.pool.name);
        let queues: Vec<_> =
            manifests.kueue.queues.iter().map(|queue| &queue.value).filter(in_trace).collect();
        let policies = preemption(queues.first()?);
        if queues.iter().any(|queue| preemption(queue) != policies || queue.strict) {
            eprintln!(
                "warning: a trace gives all its queues BestEffortFIFO and one preemption policy, so it may not loop"
            );
        }
        let mut staging = Staging::default();
        staging.kueue_preemption = policies.as_object().cloned();
        trace.cluster = Some(staging);
    }
    Some(trace)
}

fn preemption(queue: &ClusterQueue) -> Value {
    let borrowing = match queue.borrow_up_to {
        None => json!({"policy": "Never"}),
        Some(threshold) => json!({"policy": "LowerPriority", "maxPriorityThreshold": threshold}),
    };
    json!({"withinClusterQueue": queue.within_queue, "reclaimWithinCohort": queue.reclaim, "borrowWithinCohort": borrowing})
}

/// Writes the trace, or says why there is none.
pub fn save(path: &std::path::Path, trace: Option<Trace>) -> Result<()> {
    let Some(trace) = trace else {
        eprintln!("{} is not written: there is no counterexample", path.display());
        return Ok(());
    };
    super::save(path, &trace.to_json())
}
