//! JSON, the HTML page and the Explorer.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::{case, check};

#[test]
fn json_carries_a_version_the_loop_and_the_fix() {
    let json = check(&case("kueue-overshoot"), &["--json"]).json();
    assert_eq!(
        (&json["version"], &json["result"], &json["rules"]),
        (&1.into(), &"violated".into(), &"kueue@0.19".into())
    );
    let finding = &json["findings"][0];
    assert_eq!(finding["search"]["verdict"]["violation"]["property"], "no-livelock");
    assert_eq!(finding["fix"]["origin"]["line"], 18);
    // A loop ends as it began.
    let timeline = finding["timeline"].as_array().unwrap();
    let start = timeline.iter().position(|moment| moment["repeats"] == true).unwrap();
    assert_eq!(timeline[start - 1]["holdings"], timeline.last().unwrap()["holdings"]);
}

#[test]
fn names_stay_text_on_the_page_and_in_the_terminal() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    let manifests = case("kueue-overshoot").replace("name: a-hi", r#"name: "<script>\e[2J""#);
    let outcome = check(&manifests, &["--report", page.to_str().unwrap()]);
    outcome.is(1, &["<script>"]);
    assert!(!outcome.out.contains('\x1b'));
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
    assert!(page.contains("simulated runs in which"));
    assert!(page.contains("repeat for ever") && page.contains(r#"<i class="leaving" role"#));
}

#[test]
fn the_explorer_serves_readable_states_on_loopback() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/check/cases/kueue-overshoot.yaml");
    let mut command = Command::new(env!("CARGO_BIN_EXE_quiesce"));
    let mut explorer =
        command.args(["explore", path, "--port", "0"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    let said = BufReader::new(explorer.stdout.as_mut().unwrap()).read_line(&mut line);
    let address = line.split('/').nth(2).unwrap_or_default();
    let fetch = |_| {
        std::thread::sleep(Duration::from_millis(100));
        let (mut stream, mut reply) = (TcpStream::connect(address).ok()?, String::new());
        stream.write_all(b"GET /.states HTTP/1.0\r\n\r\n").ok()?;
        stream.read_to_string(&mut reply).ok().map(|_| reply)
    };
    let reply = (0..300).find_map(fetch);
    explorer.kill().and_then(|()| explorer.wait()).and(said).unwrap();
    assert!(address.starts_with("127.0.0.1:"), "{line}");
    assert!(reply.unwrap().contains("still to come from the watches"));
}

#[test]
fn a_loop_is_saved_as_a_trace_with_its_timing_and_queue_settings() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("loop.json");
    let arguments = ["--save-trace", path.to_str().unwrap()];
    check(&case("kueue-overshoot-control"), &arguments).is(0, &["is not written"]);
    assert!(!path.exists());

    check(&case("kueue-overshoot"), &arguments).is(1, &[]);
    let trace = quiesce_conformance::Trace::parse(&std::fs::read_to_string(path).unwrap()).unwrap();
    assert_eq!(trace.scenario.nodes[0].allocatable.to_string(), "3 cpu, 3 pods");
    assert_eq!(trace.scenario.queues[0].guaranteed.to_string(), "2 cpu");
    let staging = trace.cluster.unwrap();
    assert_eq!(staging.exit_ms.len(), 3);
    let policies = &staging.queue_specs[&trace.scenario.queues[0].name]["preemption"];
    assert_eq!(policies["borrowWithinCohort"]["policy"], "LowerPriority");
}

#[test]
fn a_deep_sweep_that_is_cut_short_says_what_it_covered() {
    crate::run(&["--deep", "--state-limit", "1"], "")
        .is(3, &["machines: inconclusive", "covered     0 of "]);
}
