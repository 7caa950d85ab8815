//! Made-up jobs under Volcano's rules, on the cluster as it is.

use quiesce_conformance::Trace;

use crate::volcano::{config, job, nodes, queue};
use crate::{check, check_given};

const CAPACITY: &str = "[{plugins: [{name: gang}]}, {plugins: [{name: capacity}]}]";

/// Red holds every node, and blue's small pods evict on each. Both then use nothing.
#[test]
fn a_gang_of_small_pods_is_tried_against_one_on_every_node() {
    let queues = queue("red", "deserved: {cpu: 4}")
        + &queue("blue", "reclaimable: false, deserved: {cpu: 4}");
    let cluster = config("reclaim", CAPACITY) + &nodes(4, 8) + &queues;
    check(&(cluster + &queue("default", "reclaimable: false")), &[])
        .is(1, &["4 x 8 cpu, minimum 4", "4 x 1 cpu, minimum 4"]);
}

#[test]
fn a_resource_that_only_quotas_name_is_contested() {
    let node = nodes(1, 4).replace("cpu: 4", "cpu: 4, memory: 4Gi");
    let queues =
        queue("red", "deserved: {memory: 1Gi}") + &queue("blue", "deserved: {memory: 3Gi}");
    check(&(config("reclaim", CAPACITY) + &node + &queues), &[]).is(1, &["cpu and memory"]);
}

#[test]
fn on_many_nodes_there_is_no_pass_unless_nothing_can_be_evicted() {
    let cluster = config("reclaim", CAPACITY) + &nodes(17, 1);
    check(&cluster, &[]).is(0, &["on 17 nodes"]);
    let priorities = "[{plugins: [{name: priority}, {name: gang, enablePreemptable: false}]}]";
    check(&(config("preempt", priorities) + &nodes(17, 1)), &[]).is(3, &["more than 16 nodes"]);
}

/// In a hierarchy, red may take the whole node although blue is guaranteed some of it.
#[test]
fn a_saved_loop_is_not_held_to_a_guarantee_that_volcano_does_not_keep() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("loop.json");
    let tiers = CAPACITY.replace("capacity", "capacity, enableHierarchy: true");
    let red = queue("red", "deserved: {cpu: 1}") + &job("red", 1, 1, 4);
    let blue = queue("blue", "deserved: {cpu: 3}, guarantee: {resource: {cpu: 1}}");
    let cluster = config("reclaim", &tiers) + &nodes(1, 4) + &red + &blue + &job("blue", 1, 1, 3);
    check_given(&cluster, &["--save-trace", path.to_str().unwrap()]).is(1, &[]);
    let trace = Trace::parse(&std::fs::read_to_string(path).unwrap()).unwrap();
    assert!(trace.scenario.queues.iter().all(|queue| queue.reserved.is_empty()));
    let specs = trace.cluster.unwrap().queue_specs;
    assert_eq!(specs[&"blue".into()]["guarantee"]["resource"]["cpu"], "1");
}
