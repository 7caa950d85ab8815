//! The example schedulers in Python, over the pipe. This target needs `python3`, 3.10 or later.

use std::process::Command;

use serde_json::Value;

fn conform(example: &str, traces: &[&str]) -> (Option<i32>, Value) {
    let output = Command::new(env!("CARGO_BIN_EXE_quiesce"))
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/python"))
        .args(["conform", "--json", "--timeout", "60", "--exec", &format!("python3 {example}")])
        .args(traces)
        .output()
        .unwrap();
    let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code(), report)
}

#[test]
fn the_example_passes_the_traces_that_it_supports() {
    let (status, report) = conform("scheduler.py", &[]);
    assert_eq!(status, Some(0), "{report:#}");
    assert!(report["totals"]["pass"].as_u64() >= Some(40), "{}", report["totals"]);
    assert!(report["totals"]["unsupported"].as_u64() > Some(0));
}

#[test]
fn the_broken_example_overfills_a_node() {
    let (status, report) = conform("broken.py", &["pods-wake-on-delete"]);
    assert_eq!(status, Some(1));
    assert_eq!(report["results"][0]["rule"], "node-capacity");
    assert!(report["results"][0]["minimal"].is_object());
}
