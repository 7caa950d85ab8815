//! `quiesce conform` and `quiesce judge`, as a user runs them.

use std::fs;
use std::process::{Command, Output, Stdio};

use serde_json::Value;

const QUIESCE: &str = env!("CARGO_BIN_EXE_quiesce");

fn quiesce(arguments: &[&str]) -> Output {
    Command::new(QUIESCE).args(arguments).output().unwrap()
}

fn json(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

/// Everything printed, without the line breaks and margins of a wrapped error.
fn text(output: &Output) -> String {
    let text = String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap();
    text.split_whitespace().filter(|word| !["│", "|"].contains(word)).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_engine_passes_every_trace_over_the_pipe() {
    let command = shlex::try_join([QUIESCE, "pipe"]).unwrap();
    let output =
        quiesce(&["conform", "--traces-only", "--json", "--timeout", "120", "--exec", &command]);
    let report = json(&output);
    assert_eq!(output.status.code(), Some(0), "{}", report["totals"]);
    assert_eq!(report["totals"]["pass"], quiesce_conformance::suite().len());
    assert_eq!(report["notJudged"], serde_json::json!(["starts-by-priority", "lowest-victims"]));
}

#[test]
fn the_engine_passes_the_default_run() {
    let output = quiesce(&["conform"]);
    let is_explored = text(&output).contains("explored with seed 0");
    assert!(output.status.success() && is_explored, "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn saved_histories_are_judged_as_they_ran() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let (saved, junit) = (path("saved"), path("junit.xml"));
    let ran =
        quiesce(&["conform", "kueue-5511", "volcano-3869", "--save", &saved, "--junit", &junit]);
    assert!(ran.status.success() && text(&ran).contains("2 passed, 0 failed"), "{ran:?}");
    assert_eq!(fs::read_to_string(junit).unwrap().matches("<testcase ").count(), 2);
    assert_eq!(quiesce(&["judge", &path("saved/histories")]), ran);
}

#[test]
fn traces_and_histories_in_utf_16_read_as_the_clean_files_do() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let redirected = |text: &str| {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let bytes: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        fs::write(path("redirected.json"), bytes).unwrap();
        path("redirected.json")
    };
    let clean = quiesce(&["conform", "gang-admission", "--save", &path("saved")]);
    assert!(clean.status.success(), "{clean:?}");
    let trace = include_str!("../../conformance/traces/gang-admission.json");
    assert_eq!(quiesce(&["conform", &redirected(trace)]), clean);
    let history = fs::read_dir(path("saved/histories")).unwrap().next().unwrap().unwrap();
    let history = fs::read_to_string(history.path()).unwrap();
    assert_eq!(quiesce(&["judge", &redirected(&history)]), clean);
}

#[test]
fn a_failure_exits_1_and_is_saved_inside_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("trace.json");
    let trace = r#"{"version": 1, "scenario": {"version": 1, "name": "../up", "nodes": [],
        "gangs": [{"name": "a", "members": [{"count": 1, "requests": {}}]}], "expect": {"total": 1}}}"#;
    fs::write(&file, trace).unwrap();
    let output =
        quiesce(&["conform", file.to_str().unwrap(), "--save", folder.path().to_str().unwrap()]);
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output).contains("progress broke at step 2"), "{output:?}");
    assert!(folder.path().join("failures/%2E%2E%2Fup.json").exists());
}

#[test]
fn bad_input_exits_2_with_its_cause() {
    for (arguments, cause) in [
        (&["conform", "no-such-trace"][..], "no such file or built-in trace"),
        (&["conform", "Cargo.toml"], "Cargo.toml:1: not a trace"),
        (&["conform", "gang-fits", "gang-fits"], "two traces named"),
        (&["conform", "--exec", "./no-such-program"], "cannot run `./no-such-program`"),
        (&["conform", "--exec", "'open"], "a quote is not closed"),
        (&["judge", "Cargo.toml"], "Cargo.toml:1: not a history"),
    ] {
        let output = quiesce(arguments);
        assert!(output.status.code() == Some(2) && text(&output).contains(cause), "{output:?}");
    }
}

#[cfg(unix)]
#[test]
fn a_child_that_misbehaves_never_passes() {
    const HELLO: &str =
        r#"read l; echo '{"id":1,"version":1,"name":"sh","features":[],"promises":[]}'; read l;"#;
    for (script, timeout, status, message) in [
        (r#"read l; echo '{"id":1,"version":7}'"#.to_owned(), "60", 2, "speaks version 7"),
        (format!("{HELLO} exit 9"), "60", 3, "ended (exit status: 9)"),
        (format!("{HELLO} echo starting up"), "60", 3, "printed \"starting up\""),
        (format!(r#"{HELLO} echo '{{"id":1}}'"#), "60", 3, "replied to request 1 instead"),
        (format!("{HELLO} exec cat /dev/zero"), "60", 3, "a line of more than 4 MiB"),
        (format!("{HELLO} read l"), "3", 3, "gave no reply within 3s"),
    ] {
        let command = shlex::try_join(["sh", "-c", &script]).unwrap();
        let output =
            quiesce(&["conform", "pods-foreign", "--timeout", timeout, "--exec", &command]);
        let is_told = text(&output).contains(message);
        assert!(output.status.code() == Some(status) && is_told, "{script}: {output:?}");
    }
}

#[test]
fn the_time_limit_of_judge_ends_a_reading_that_never_does() {
    let mut command = Command::new(QUIESCE);
    command.args(["judge", "-", "--time-limit", "1"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut judge = command.spawn().unwrap();
    let _open = judge.stdin.take();
    let output = judge.wait_with_output().unwrap();
    assert!(output.status.code() == Some(3) && text(&output).contains("limit of 1s"), "{output:?}");
}
