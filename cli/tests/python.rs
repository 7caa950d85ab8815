//! The example schedulers in Python, over the pipe. This target needs `python3`, 3.10 or later.

use std::process::Command;
use std::sync::Mutex;
use std::thread;

use serde_json::Value;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/python");

/// The share of the seeded bugs that the default run must catch.
const PERCENT_CAUGHT: usize = 95;

/// The bugs that it must catch whatever the share.
const ESSENTIAL: [&str; 9] = [
    "backoff-revives-deleted",
    "cache-keyed-by-name",
    "mutual-reclaim",
    "reclaim-takes-guaranteed",
    "protected-pods-evicted",
    "grandparent-limit-ignored",
    "foreign-pods-evicted",
    "role-minimums-ignored",
    "budgets-ignored",
];

/// The simulated cluster cannot show these. They count as missed, and no run is spent on them.
const OUT_OF_REACH: [&str; 2] = ["terminating-pods-scheduled", "failed-pods-keep-room"];

fn conform(example: &str, arguments: &[&str]) -> (Option<i32>, Value) {
    quiesce("conform", example, arguments)
}

fn quiesce(command: &str, example: &str, arguments: &[&str]) -> (Option<i32>, Value) {
    let output = Command::new(env!("CARGO_BIN_EXE_quiesce"))
        .current_dir(EXAMPLES)
        .args([command, "--json", "--timeout", "60", "--exec", &format!("python3 {example}")])
        .args(arguments)
        .output()
        .unwrap();
    let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code(), report)
}

fn seeded_bugs() -> Vec<String> {
    let arguments = ["scheduler.py", "--list-bugs"];
    let output = Command::new("python3").current_dir(EXAMPLES).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let list = String::from_utf8(output.stdout).unwrap();
    list.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

/// Whether the default run finds a violation, and the bug's row of the table. A crash or an
/// inconclusive run is no catch.
fn hunt(bug: &str) -> (bool, String) {
    let (status, report) = conform(
        &format!("scheduler.py --bug {bug}"),
        &["--fail-fast", "--no-reduce", "--jobs", "1"],
    );
    let results = report["results"].as_array().unwrap();
    let failure = results.iter().find_map(|it| it["rule"].as_str().zip(it["trace"].as_str()));
    match failure {
        Some((rule, trace)) if status == Some(1) => (true, format!("{bug:36}{rule:22}{trace}")),
        _ => (false, format!("{bug:36}{:22}exit {status:?}, {}", "MISSED", report["totals"])),
    }
}

#[test]
fn the_default_run_passes_the_example() {
    let (status, report) = conform("scheduler.py", &[]);
    assert_eq!(status, Some(0), "{report:#}");
    assert!(report["totals"]["pass"].as_u64() >= Some(150), "{}", report["totals"]);
    assert!(report["totals"]["unsupported"].as_u64() > Some(0));
    assert!(report["explored"]["steps"].as_u64() >= Some(100_000), "{}", report["explored"]);
}

#[test]
fn the_default_run_catches_the_seeded_bugs() {
    let bugs = seeded_bugs();
    assert!(bugs.len() >= 50, "{bugs:?}");
    let hunted = bugs.iter().filter(|bug| !OUT_OF_REACH.contains(&bug.as_str()));
    let (waiting, caught) = (Mutex::new(hunted), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(bug) = next() {
                    let (is_caught, row) = hunt(bug);
                    println!("{row}");
                    caught.lock().unwrap().extend(is_caught.then_some(bug.as_str()));
                }
            });
        }
    });
    let caught = caught.into_inner().unwrap();
    println!("caught {} of {}", caught.len(), bugs.len());
    assert!(caught.len() * 100 >= bugs.len() * PERCENT_CAUGHT);
    for bug in ESSENTIAL {
        assert!(caught.contains(&bug), "{bug} is not caught");
    }
}

#[test]
fn what_an_exploration_names_fails_again_by_that_name_and_cut_down() {
    let folder = tempfile::tempdir().unwrap();
    let (saved, example) = (folder.path(), "scheduler.py --bug failed-bind-stays-assumed");
    let arguments = ["gang-fits", "--seed", "3", "--fail-fast", "--save", saved.to_str().unwrap()];
    let (status, report) = conform(example, &arguments);
    let (trace, found) = (&report["results"][0], &report["results"][1]);
    assert!(status == Some(1) && trace["verdict"] == "pass", "{report:#}");
    assert_eq!(conform(example, &[found["trace"].as_str().unwrap()]).1["results"][0], *found);

    let failures = saved.join("failures");
    assert_eq!(conform(example, &[failures.to_str().unwrap()]).0, Some(1));
    assert_eq!(conform("scheduler.py", &[failures.to_str().unwrap()]).0, Some(0));
}

#[test]
fn every_interleaving_is_checked_with_snapshots_and_by_replay() {
    let check = |flags: &str, scenario| {
        let arguments = ["--scenario", scenario];
        let (status, report) = quiesce("check", &format!("scheduler.py {flags}"), &arguments);
        (status, report["scenarios"][0].clone())
    };
    let states = ["", "--no-snapshots"].map(|way| {
        let (status, report) =
            check(&format!("{way} --bug preempts-equal-priority"), "equal-priority-waits");
        assert!(status == Some(1) && report.to_string().contains("evicted for ever"), "{report:#}");

        let (status, report) = check(way, "kueue-5511");
        assert_eq!(status, Some(0), "{report:#}");
        report["states"].as_u64().unwrap()
    });
    assert!(states[0] < states[1], "{states:?}");
    assert_eq!(check("", "admission-in-turn").0, Some(3));
}

#[test]
fn the_broken_example_overfills_a_node() {
    let (status, report) = conform("broken.py", &["pods-wake-on-delete"]);
    assert_eq!(status, Some(1));
    assert_eq!(report["results"][0]["rule"], "node-capacity");
    assert!(report["results"][0]["minimal"].is_object());
}
