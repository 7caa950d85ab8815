//! JSON, the HTML page and the Explorer.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::{case, check_given, run};

#[test]
fn json_carries_a_version_the_loop_and_the_fix() {
    let json = check_given(&case("kueue-overshoot"), &["--json"]).json();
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
    let outcome = check_given(&manifests, &["--report", page.to_str().unwrap()]);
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
    check_given(&case("kueue-overshoot-control"), &arguments).is(0, &["is not written"]);
    assert!(!path.exists());

    check_given(&case("kueue-overshoot"), &arguments).is(1, &[]);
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
    run(&["--deep", "--state-limit", "1"], "")
        .is(3, &["machines: inconclusive", "covered     0 of "]);
}

#[test]
fn the_text_and_the_page_open_with_the_reason_and_show_the_quotas() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    let outcome = check_given(&case("kueue-overshoot"), &["--report", path.to_str().unwrap()]);
    let (opening, quotas) = (outcome.out.lines().next().unwrap(), "2 cpu of flavor");
    assert!(
        opening.starts_with("It loops: ") && opening.contains("the room goes back to"),
        "{opening}"
    );
    outcome.is(1, &["The queues:", quotas]);
    let page = std::fs::read_to_string(path).unwrap();
    assert!(
        page.find("It loops: ") < page.find("<h1>")
            && page.contains("It loops: ")
            && page.contains(quotas)
    );
}

#[test]
fn sarif_puts_a_loop_on_the_line_of_its_fix_and_keeps_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("my queues.yaml"), folder.path().join("out.sarif"));
    let results = |manifests: &str, status| {
        std::fs::write(&input, manifests).unwrap();
        let paths = [input.to_str().unwrap(), output.to_str().unwrap()];
        run(&[paths[0], "--workloads-only", "--sarif", paths[1]], "").is(status, &[]);
        let log: Value = serde_json::from_slice(&std::fs::read(&output).unwrap()).unwrap();
        log["runs"][0]["results"].as_array().unwrap().clone()
    };
    let found = &results(&case("kueue-overshoot").replace("name: a-hi", "name: '[a](b){0}'"), 1)[0];
    let place = &found["locations"][0]["physicalLocation"];
    assert_eq!((&found["ruleId"], &found["level"]), (&"no-livelock".into(), &"error".into()));
    assert_eq!(place["region"]["startLine"], 18);
    assert!(place["artifactLocation"]["uri"].as_str().unwrap().ends_with("/my%20queues.yaml"));
    assert!(found["message"]["text"].as_str().unwrap().contains(r"\[a\](b){{0}}"), "{found}");

    let control = case("kueue-overshoot-control");
    assert_eq!(results(&control, 0), [] as [Value; 0]);
    let doubts = results(&control.replacen("  cohortName", "  novelty: 1\n  cohortName", 1), 3);
    assert_eq!(doubts[1]["ruleId"], "not-modelled");
    assert_eq!(doubts[1]["locations"][0]["physicalLocation"]["region"]["startLine"], 23);
}
