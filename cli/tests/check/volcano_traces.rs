//! Loops under Volcano's rules, saved for a replay.

use quiesce_conformance::Trace;

use crate::check_given;
use crate::volcano::{config, job, nodes, queue};

const TREE: &str =
    "[{plugins: [{name: gang}]}, {plugins: [{name: capacity, enableHierarchy: true}]}]";

fn saved_loop(manifests: &str) -> Trace {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("loop.json");
    check_given(manifests, &["--save-trace", path.to_str().unwrap()]).is(1, &[]);
    Trace::parse(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// In a hierarchy, red may take the whole node although blue is guaranteed some of it.
#[test]
fn a_saved_loop_is_not_held_to_a_guarantee_that_volcano_does_not_keep() {
    let red = queue("red", "deserved: {cpu: 1}") + &job("red", 1, 1, 4);
    let blue = queue("blue", "deserved: {cpu: 3}, guarantee: {resource: {cpu: 1}}");
    let cluster = config("reclaim", TREE) + &nodes(1, 4) + &red + &blue + &job("blue", 1, 1, 3);
    let trace = saved_loop(&cluster);
    assert!(trace.scenario.queues.iter().all(|queue| queue.reserved.is_empty()));
    let specs = trace.cluster.unwrap().queue_specs;
    assert_eq!(specs[&"blue".into()]["guarantee"]["resource"]["cpu"], "1");
}

#[test]
fn the_built_in_queue_is_saved_below_root() {
    let tiers = TREE.replace("gang}", "gang, enablePreemptable: false}, {name: conformance}");
    let jobs = job("default", 1, 1, 4) + &job("default", 1, 1, 4).replace("default-job", "other");
    let root = queue("root", "capability: {cpu: 8}");
    let trace = saved_loop(&(config("preempt", &tiers) + &nodes(1, 4) + &root + &jobs));
    assert_eq!(trace.cluster.unwrap().queue_specs[&"default".into()]["parent"], "root");
}
