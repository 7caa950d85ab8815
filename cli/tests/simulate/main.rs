//! `quiesce simulate`, as a user runs it.

mod clusters;
mod figures;
mod limits;
mod slurm;
mod spreadsheets;
mod swf;

use assert_cmd::Command;
use serde_json::Value;

const HEADER: &str = "timestamp,duration,num_gpus,queue\n";

/// The exit status and both streams, for a trace that comes through standard input.
fn run(trace: impl Into<Vec<u8>>, arguments: &[&str]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quiesce"));
    let output = command.args(["simulate", "-"]).args(arguments).write_stdin(trace).output();
    let output = output.unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[track_caller]
fn json(trace: &str, arguments: &[&str]) -> Value {
    let (status, out) = run(trace, &[arguments, &["--json"]].concat());
    assert_eq!(status, 0, "{trace}\n{out}");
    serde_json::from_str(&out).unwrap()
}

#[track_caller]
fn says(trace: impl Into<Vec<u8>>, arguments: &[&str], status: i32, words: &str) {
    let (found, out) = run(trace, arguments);
    assert!(found == status && out.contains(words), "`{words}` is not in:\n{out}({found})");
}

/// The trace gives the figures of a plain table.
#[track_caller]
fn plays_as(trace: &str, arguments: &[&str], plain: &str) {
    let nodes = ["--nodes", "2"];
    let found = json(trace, &[arguments, &nodes].concat());
    assert_eq!(found["baseline"], json(plain, &nodes)["baseline"], "{trace}");
}

#[track_caller]
fn has_note(result: &Value, words: &str) {
    let notes = result["assumptions"].to_string();
    assert!(notes.contains(words), "`{words}` is not in {notes}");
}
