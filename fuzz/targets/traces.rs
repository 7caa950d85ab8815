//! Traces: no text panics, and one that is accepted reads back the same, can be played to the
//! engine, and leaves a history that gets the same verdict.

#![no_main]

use libfuzzer_sys::fuzz_target;
use quiesce_conformance::{History, InProcess, Runner, Trace};

/// Larger traces are read but not played, to keep each execution short.
const MOST_PODS: u32 = 8;

fn written(trace: &Trace) -> String {
    let mut trace = trace.clone();
    // The seeded defect: a node's labels are left out.
    if *quiesce_fuzz::HAS_DEFECT {
        for node in &mut trace.scenario.nodes {
            node.labels.clear();
        }
    }
    trace.to_json()
}

fuzz_target!(|text: &str| {
    let Ok(trace) = Trace::parse(text) else { return };
    assert_eq!(Trace::parse(&written(&trace)).as_ref(), Ok(&trace));
    if trace.scenario.gangs.iter().map(|gang| gang.size()).sum::<u32>() <= MOST_PODS {
        let (judgement, history) = Runner::new(InProcess::quiesce()).record(&trace);
        let saved = serde_json::to_string(&history).unwrap();
        assert_eq!(History::parse(&saved).unwrap().judge(), judgement);
    }
});
