//! Nodes and queues: from manifests, or derived.

use serde_json::json;
use tempfile::NamedTempFile;

use super::{HEADER, json, says};

fn file(documents: &[String]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, documents.join("\n---\n")).unwrap();
    file
}

fn path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

fn object(version: &str, kind: &str, name: &str, rest: &str) -> String {
    format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}}}, {rest}}}")
}

fn queue(name: &str, spec: &str) -> String {
    object("quiesce.dev/v1alpha1", "Queue", name, &format!("spec: {{{spec}}}"))
}

fn node(name: &str, gpus: u32, spec: &str) -> String {
    let status = format!("status: {{allocatable: {{cpu: 8, amd.com/gpu: {gpus}}}}}");
    object("v1", "Node", name, &format!("spec: {{{spec}}}, {status}"))
}

#[test]
fn derived_nodes_meet_the_usual_demand_and_guarantees_follow_the_work() {
    let trace = format!("{HEADER}0,1000,8,a\n0,1000,4,b\n0,1000,4,b\n0,50,8,b\n0,50,8,b\n");
    let figures = &json(&trace, &[])["baseline"];
    assert_eq!(figures["nodes"], 2);
    assert_eq!([0, 1].map(|at| &figures["queues"][at]["guaranteed"]), [7, 8]);
    let with_a_large_job = json(&format!("{trace}2000,1,20,a\n"), &["--gpus-per-node", "4"]);
    assert_eq!(with_a_large_job["baseline"]["nodes"], 5);
}

#[test]
fn manifests_give_nodes_and_a_tree_of_queues() {
    let manifests = file(&[
        node("one", 4, "taints: [{key: gpu, effect: NoSchedule}]"),
        node("two", 4, ""),
        node("cordoned", 4, "unschedulable: true"),
        node("plain", 0, ""),
        queue("team", "limit: {amd.com/gpu: 4, cpu: 1}"),
        queue("a", "parent: team, allowedNamespaces: [other]"),
        object("scheduling.volcano.sh/v1beta1", "Queue", "b", "spec: {parent: team}"),
    ]);
    let trace = format!("{HEADER}0,60,4,A\n0,60,4,b\n");
    let arguments = [path(&manifests), "--resource", "amd.com/gpu", "--what-if", "team.limit=none"];
    let result = json(&trace, &arguments);
    let (figures, team) = (&result["baseline"], &result["baseline"]["queues"][0]);
    assert_eq!([&figures["gpus"], &team["limit"], &team["finished"]], [8, 4, 2]);
    assert_eq!([&figures["seconds"], &result["whatIf"]["seconds"]], [120.0, 60.0]);
    assert_eq!(figures["queues"][2]["parent"], json!("team"));

    says(&*trace, &arguments[..1], 2, "no node that takes pods has any nvidia.com/gpu");
    says(trace, &[arguments[0], "--nodes", "2"], 2, "the manifests have nodes");
}

#[test]
fn queues_in_which_no_job_could_run_are_refused() {
    let kueue = object("kueue.x-k8s.io/v1beta2", "ClusterQueue", "a", "spec: {}");
    for (documents, words) in [
        (vec![queue("b", "")], "<stdin>:2: queue a is not in the manifests"),
        (vec![queue("a", ""), queue("b", "parent: a")], "queue a has children"),
        (vec![queue("a", "parent: typo")], "the parent of a, typo, is not"),
        (vec![queue("a", "parent: b"), queue("b", "parent: a")], "form a cycle"),
        (vec![kueue], "Kueue's queues are not simulated"),
        (vec![object("v1", "Secret", "a", "data: {}")], "no Node or Queue"),
    ] {
        says(format!("{HEADER}0,60,1,a\n"), &[path(&file(&documents))], 2, words);
    }
}

#[test]
fn a_job_is_not_evicted_before_the_minimum_run_time_that_its_queue_inherits() {
    let manifests = file(&[
        queue("guests", "minRunTime: 10m"),
        queue("a", "parent: guests"),
        queue("b", "guaranteed: {nvidia.com/gpu: 16}"),
    ]);
    let trace = format!("{HEADER}0,3600,16,a\n60,60,16,b\n750,60,16,b\n");
    let arguments = [path(&manifests), "--nodes", "2", "--policies"];
    let result = json(&trace, &[&arguments[..], &["--what-if", "a.minRunTime=0s"]].concat());
    let waits = |replay: &str| &result[replay]["queues"][0]["waitSeconds"];
    // `a` runs from 0 and again from 690, each time for 600 s, and takes 30 s to exit.
    assert_eq!([&waits("baseline")["median"], &waits("baseline")["longest"]], [570.0, 570.0]);
    assert_eq!(waits("whatIf")["longest"], 30.0);
}
