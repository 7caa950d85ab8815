//! Input that would cost too much ends in a refusal, or at the time limit.

use std::process::{Command, Stdio};

use super::{HEADER, run, says};

fn rows(count: u32, row: impl Fn(u32) -> String) -> String {
    HEADER.to_owned() + &String::from_iter((0..count).map(row))
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let huge = |_| "0,1,65536,a\n".into();
    says(rows(257, |at| format!("0,1,1,q{at}\n")), &[], 2, "257 queues, and the most is 256");
    says(rows(500, huge), &["--nodes", "1"], 2, "more than 4000000 pods");
    says(rows(400, huge), &["--nodes", "1"], 2, "more than 300000 pods at once");
    says(rows(400, huge), &[], 2, "set --nodes or --gpus-per-node");
    says(rows(1, |_| "0,1,1,a\n".into()), &["--nodes", "50001"], 2, "1 to 50000 nodes");
    says(rows(1, |_| "0,1,1,a\n".into()), &["--gpus-per-node", "0"], 2, "1 to 1024 GPUs");
}

#[test]
fn a_backlog_past_the_limit_is_inconclusive() {
    let trace = rows(6, |_| "0,0,65536,a\n".into());
    let arguments = ["--nodes", "1", "--gpus-per-node", "1"];
    says(trace, &arguments, 3, "past the limit of 300000 pods at once, with the job of line 6");
}

#[test]
fn a_row_past_the_limit_is_refused_wherever_it_is() {
    let (commas, lines) = (",".repeat(1 << 20), format!("{}\"\n\"", ",".repeat(1000)).repeat(1100));
    for (trace, line) in [
        (format!("timestamp,duration,gpus{commas}\n0,1,1\n"), 1),
        (format!("{HEADER}0,1,1,a\n\n0,1,1,a{commas}\n"), 4),
        (format!("{HEADER}0,1,1,a{lines}\n"), 2),
        (format!("{HEADER}0,1,1,\"{}\"\n", "é".repeat(1 << 20)), 2),
    ] {
        says(trace, &[], 2, &format!(":{line}: the row is longer than 1 MiB"));
    }
    assert_eq!(run(format!("{HEADER}{}0,1,1,a\n", "\n".repeat(2 << 20)), &[]).0, 0);
}

#[test]
fn the_time_limit_holds_for_input_that_never_ends() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quiesce"));
    command.args(["simulate", "-", "--time-limit", "0", "--json"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let _open = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&output.stdout).contains("before the input was read"));
}

#[test]
fn the_time_limit_holds_within_one_moment_of_the_trace() {
    let trace = rows(20_000, |_| "0,60,1,a\n".into());
    let arguments = ["--policies", "--time-limit", "1", "--nodes", "9", "--what-if", "nodes=8"];
    says(trace, &arguments, 3, "A replay ended early, so the two cannot be compared.");
}
