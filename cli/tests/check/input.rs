//! Input that is bad, incomplete or too much.

use std::fs;

use crate::volcano::{job, queue, rivals};
use crate::{case, check, run};

const SCENARIO: &str = "version: 1
name: pair
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs: [{name: pair, members: [{count: 2, requests: {cpu: 1}}]}]
expect: {running: {pair: 2}}
";

#[test]
fn malformed_input_is_refused_with_file_line_and_cause() {
    check(&case("mutual-reclaim").replacen("cpu: \"10\"", "cpu: ten", 1), &[])
        .is(2, &["<stdin>:24: Node n1", "`ten` is not a quantity"]);
    check("a: 1\nb: [\n", &[]).is(2, &["<stdin>:2: "]);
    check(&SCENARIO.replace("count: 2", "count: two"), &[]).is(2, &["<stdin>:4: "]);
    check("", &[]).is(2, &["no queue, workload or configuration"]);
    run(&["no-such-file.yaml"], "").is(2, &["no-such-file.yaml: "]);
    run(&["--rules", "slurm"], "").is(2, &["volcano@1.10"]);
}

#[test]
fn everything_that_is_missing_is_named_at_once() {
    let texts = [
        "no configuration of Volcano's",
        "no Node",
        "<stdin>:2: default/red-job needs the Queue red",
    ];
    check(&job("red", 1, 1, 1), &[]).is(2, &texts);
    check(&(case("kueue-overshoot") + &queue("red", "")), &[])
        .is(2, &["--rules volcano@1.15 or kueue@0.19"]);
}

#[test]
fn a_search_that_is_cut_short_is_inconclusive() {
    let manifests = case("kueue-overshoot-control");
    check(&manifests, &["--state-limit", "20"]).is(3, &["limit of 20 states"]);
    check(&manifests, &["--time-limit", "0"]).is(3, &["limit of 0"]);
    check(&manifests, &["--queues-only", "--state-limit", "500"]).is(3, &["limit of 500 states"]);
    check(SCENARIO, &["--state-limit", "1"]).is(3, &["inconclusive"]);
    check(&rivals(1, 4, 2_000_000_000, 1), &[]).is(3, &["4000000000 pods are more than"]);
}

#[test]
fn a_folder_is_read_as_one_input() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("deep")).unwrap();
    fs::write(folder.path().join("notes.txt"), "[").unwrap();
    for (at, document) in case("kueue-overshoot").split("---\n").enumerate() {
        let saved_on_windows = format!("\u{feff}{}", document.replace('\n', "\r\n"));
        fs::write(folder.path().join(format!("deep/{at}.YML")), saved_on_windows).unwrap();
    }
    run(&[folder.path().to_str().unwrap()], "").is(1, &["3.YML:1)"]);
}

#[test]
fn files_in_utf_16_give_the_same_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("redirected.yaml");
    for (text, status) in [(case("kueue-overshoot").as_str(), 1), (SCENARIO, 0)] {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let saved: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        fs::write(&path, saved).unwrap();
        run(&[path.to_str().unwrap()], "").is(status, &["no-livelock"]);
    }
}

#[test]
fn a_scenario_file_is_checked_as_it_stands() {
    check(SCENARIO, &[])
        .is(0, &["pair: holds", "properties  no-livelock", "bounds      watch lag 1", "states"]);
    check(&SCENARIO.replace("cpu: 2", "cpu: 1"), &[]).is(1, &["progress"]);
    run(&["--scenario", "kueue-5511"], "").is(0, &["1 of 1 scenarios hold"]);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_scenario_past_its_limits_is_refused_however_large() {
    let nodes = |count| (0..count).map(|at| format!("{{name: n{at}, allocatable: {{cpu: 2}}}},"));
    for (count, cause) in [(40_000, "past its limits"), (200_000, "past its limits")] {
        let many = format!("nodes: [{}", nodes(count).collect::<String>());
        check(&SCENARIO.replace("nodes: [{name: n1, allocatable: {cpu: 2}}", &many), &[])
            .is(2, &[cause]);
    }
}

#[test]
fn a_cycle_of_parents_is_refused() {
    let queues = "queues: [{name: a, parent: b}, {name: b, parent: a}]\n";
    check(&format!("{SCENARIO}{queues}"), &[])
        .is(2, &["<stdin>: queue a: its parents form a cycle"]);
    let cycle = queue("x", "parent: z") + &queue("z", "parent: x");
    check(&(case("mutual-reclaim") + &cycle), &[]).is(2, &["Queue x: its parents form a cycle"]);
}

#[test]
fn a_folders_conf_file_is_read_if_it_is_volcanos() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("queue.yaml", &queue("red", ""));
    write("nginx.conf", "server { listen: [ 80; }\n");
    run(&[folder.path().to_str().unwrap()], "").is(2, &["no configuration of Volcano's"]);
    write("scheduler.conf", "actions: allocate\ntiers: [{plugins: [{name: gang}]}]\n");
    run(&[folder.path().to_str().unwrap()], "").is(0, &["none of the configured actions evicts"]);
}

#[test]
fn a_folders_template_is_named_if_it_may_make_queues() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let check = || run(&[folder.path().to_str().unwrap(), "--workloads-only"], "");
    write("queues.yaml", &case("kueue-overshoot-control"));
    write("network.tf", "resource \"network\" \"main\" {}\n");
    check().is(0, &[]);
    write("teams.yaml.j2", "{% for team in teams %}\napiVersion: kueue.x-k8s.io/v1beta2\n");
    check().is(3, &["teams.yaml.j2:1", "check its output"]);
    fs::remove_file(folder.path().join("queues.yaml")).unwrap();
    check().is(2, &["no queue", "teams.yaml.j2:1"]);
}

#[cfg(unix)]
#[test]
fn links_in_a_folder_are_followed_once() {
    use std::os::unix::fs::symlink;

    let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let check = || run(&[folder.path().to_str().unwrap(), "--workloads-only"], "");
    fs::write(elsewhere.path().join("queues.yaml"), case("kueue-overshoot")).unwrap();
    symlink(elsewhere.path(), folder.path().join("base")).unwrap();
    symlink(folder.path(), elsewhere.path().join("back")).unwrap();
    check().is(1, &["base/queues.yaml"]);
    symlink("moved.yaml", folder.path().join("config.yaml")).unwrap();
    check().is(2, &["config.yaml: "]);
}

#[test]
fn settings_that_evict_nothing_are_no_pass_if_they_may_be_patched() {
    let patch =
        "---\n{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, patches: [{}]}\n";
    let volcano =
        format!("actions: allocate\ntiers: [{{plugins: [{{name: gang}}]}}]\n{}", queue("red", ""));
    let kueue = "{apiVersion: kueue.x-k8s.io/v1beta2, kind: ClusterQueue, metadata: {name: a}}\n";
    for calm in [&volcano, kueue] {
        check(calm, &[]).is(0, &["for any workloads"]);
        check(&format!("{calm}{patch}"), &[]).is(3, &["Kustomization: patches"]);
    }
}

#[test]
fn a_charts_template_is_refused_with_a_hint() {
    check("metadata:\n  name: {{ .Release.Name }}\n", &[]).is(2, &["<stdin>:2: ", "a template"]);
}
