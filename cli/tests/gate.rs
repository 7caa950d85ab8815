//! `--require`, `--expected-failures` and `--log`, with a scheduler that never acts.
#![cfg(unix)]

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

/// It passes this trace, in which nothing is to be done, and breaks `progress` in the other.
const PASSES: &str = "preempt-budget-shared";
const FAILS: &str = "pods-fill-nodes";

fn idle(features: &[&str]) -> String {
    let hello = json!({"id": 1, "version": 1, "name": "idle", "features": features,
        "promises": ["gang-whole"]});
    let script = format!(
        r#"read l; echo '{hello}'; n=1
        while read l; do n=$((n+1)); echo "{{\"id\":$n,\"actions\":[]}}"; done"#
    );
    shlex::try_join(["sh", "-c", &script]).unwrap()
}

struct Project(TempDir);

impl Project {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// The status, and all that is printed, without the breaks and margins of a wrapped error.
    fn quiesce(&self, arguments: &[&str]) -> (i32, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_quiesce"));
        let output = command.current_dir(&self.0).args(arguments).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let words: Vec<_> = text.split_whitespace().filter(|it| !["│", "|"].contains(it)).collect();
        (output.status.code().unwrap(), words.join(" "))
    }

    fn conform(&self, arguments: &[&str]) -> (i32, String) {
        let scheduler = idle(&["preemption", "budgets"]);
        self.quiesce(&[&["conform", "--exec", &scheduler], arguments].concat())
    }

    fn expecting(&self, file: impl AsRef<[u8]>, more: &[&str]) -> (i32, String) {
        self.write("known.txt", file);
        self.conform(&[&[PASSES, FAILS, "--expected-failures", "known.txt"], more].concat())
    }
}

#[track_caller]
fn assert_says((status, text): (i32, String), expected: i32, part: &str) {
    assert!(status == expected && text.contains(part), "{status}: {text}");
}

#[test]
fn what_is_required_must_be_declared_and_judged() {
    let project = Project::new();
    for (required, status, part) in [
        ("preemption, Gang-Whole,progress", 0, "1 passed"),
        ("preemption,roles", 1, "the feature roles is required, and not declared"),
        ("room-held", 1, "the policy room-held is required, and not promised"),
        ("cache-converges", 3, "cache-converges is required, and no trace could judge it"),
        ("premption", 2, "the features are gangs, roles"),
    ] {
        assert_says(project.conform(&[PASSES, "--require", required]), status, part);
    }
    let (_, text) = project.conform(&[PASSES, "--require=roles", "--json", "--junit=junit.xml"]);
    let report: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(report["unmet"], json!([{"type": "feature", "name": "roles"}]));
    assert!(project.read("junit.xml").contains("<failure message=\"the feature roles"));
}

#[test]
fn declaring_next_to_nothing_is_no_pass_unless_that_is_said_to_be_enough() {
    let (project, scheduler) = (Project::new(), idle(&["selectors"]));
    let run = ["conform", "--exec", &scheduler, "empty.json", "gang-fits"];
    project.write(
        "empty.json",
        r#"{"version": 1, "scenario": {"version": 1, "name": "empty", "nodes": [], "gangs": []}}"#,
    );
    assert_says(project.quiesce(&run), 3, "declares none of gangs, queues, preemption");
    let enough = project.quiesce(&[&run[..], &["--require", "selectors"]].concat());
    assert_says(enough, 0, "not declared, so not tested: gangs");
}

#[test]
fn a_known_failure_must_fail_as_it_is_listed() {
    let project = Project::new();
    for (file, status, part) in [
        ("pods-fill-nodes", 0, "1 failed (1 as expected)"),
        ("pods-fill-nodes progress # it is idle\ngang-fits", 0, "xfail pods-fill-nodes"),
        ("* progress", 0, "xfail pods-fill-nodes"),
        ("", 1, "FAIL pods-fill-nodes"),
        ("pods-fill-nodes node-capacity", 1, "FAIL pods-fill-nodes"),
        ("* node-capacity", 1, "FAIL pods-fill-nodes"),
        ("pods-fill-nodes\npreempt-budget-shared", 1, "XPASS preempt-budget-shared it passes"),
    ] {
        assert_says(project.expecting(file, &[]), status, part);
    }
    let (_, text) = project.expecting(format!("{FAILS}\n{PASSES}"), &["--json", "--junit=it.xml"]);
    let totals = &serde_json::from_str::<Value>(&text).unwrap()["totals"];
    assert_eq!([&totals["expectedFail"], &totals["unexpectedPass"]], [1, 1]);
    let xml = project.read("it.xml");
    assert!(
        xml.contains("<skipped message=\"as expected") && xml.contains("failures=\"1\""),
        "{xml}"
    );
}

#[test]
fn a_mistake_in_the_list_is_refused_with_its_line() {
    let project = Project::new();
    for (file, cause) in [
        ("# known\npods-fil-nodes", "known.txt:2: there is no case `pods-fil-nodes`"),
        ("pods-fil-nodes progress", "there is no case `pods-fil-nodes`"),
        ("pods-fill-nodes progres", "there is no property `progres`"),
        ("* progres", "there is no property `progres`"),
        ("progress", "there is no case `progress`"),
        ("*", "needs a property"),
    ] {
        assert_says(project.expecting(file, &[]), 2, cause);
    }
    assert_says(project.conform(&["--expected-failures", "missing.txt"]), 2, "missing.txt");
    assert_says(project.conform(&["--expected-failures", "."]), 2, "is a folder");
}

#[test]
fn the_list_reads_the_same_however_it_was_saved() {
    let project = Project::new();
    let clean = project.expecting("pods-fill-nodes progress\n", &[]);
    let windows = "\u{feff}# known\r\n\r\n  Pods-Fill-Nodes\tProgress \r\n";
    let utf_16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(clean.0, 0);
    assert_eq!(project.expecting(windows, &[]), clean);
    assert_eq!(project.expecting(utf_16, &[]), clean);
}

#[test]
fn saved_histories_go_through_the_same_gate() {
    let project = Project::new();
    let ran = project.expecting(FAILS, &["--save", "out"]);
    let judge = ["judge", "out/histories", "--expected-failures", "known.txt"];
    assert_eq!((ran.0, project.quiesce(&judge).0, project.quiesce(&judge[..2]).0), (0, 0, 1));
    assert_says(project.quiesce(&[&judge[..], &["--require=gangs"]].concat()), 1, "feature gangs");
}

#[test]
fn the_log_has_every_exchange_and_what_was_wrong_with_the_last() {
    let project = Project::new();
    let log = || -> Vec<Value> {
        project.read("logs/pipe").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    assert_eq!(project.conform(&[PASSES, "--log", "logs/pipe"]).0, 0);
    let exchanges = log();
    for (id, exchange) in (1..).zip(&exchanges) {
        assert_eq!([&exchange["request"]["id"], &exchange["reply"]["id"]], [id, id]);
        assert_eq!(exchange["trace"].as_str(), (id > 1).then_some(PASSES));
    }
    assert_eq!(exchanges[2]["request"]["events"][0]["objects"][0]["node"]["name"], "n1");

    let chatty = r#"sh -c 'read l; echo "\"quoted\" words"'"#;
    assert_eq!(project.quiesce(&["conform", "--exec", chatty, "--log", "logs/pipe"]).0, 2);
    let last = log().pop().unwrap();
    assert!(last["reply"].is_null() && last["error"].as_str().unwrap().contains("words"), "{last}");
    assert_says(project.conform(&["--log", "logs"]), 2, "cannot write logs");
}

#[test]
fn generated_cases_are_listed_by_their_names_and_stop_no_run() {
    let project = Project::new();
    project.write("known.txt", "pods-fill-nodes\npods-namesake-walk-1 progress");
    let run =
        [FAILS, "pods-namesake-walk-1", PASSES, "--fail-fast", "--expected-failures=known.txt"];
    let (_, text) = project.conform(&run);
    assert!(text.contains("xfail pods-fill-nodes") && text.contains("pass preempt-"), "{text}");
    assert!(!text.contains("FAIL pods-namesake-walk-1"), "{text}");
    assert_says(project.expecting("pods-namesak-walk-1", &[]), 2, "there is no case");
}

#[test]
fn a_listed_seeded_order_is_played_with_the_whole_suite() {
    let project = Project::new();
    project.write("known.txt", "gang-fits-order-1");
    let run = ["conform", "--traces-only", "--expected-failures=known.txt"];
    assert_says(project.quiesce(&run), 1, "XPASS gang-fits-order-1");
}
