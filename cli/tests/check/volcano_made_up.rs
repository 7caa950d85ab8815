//! Made-up jobs under Volcano's rules, on the cluster as it is.

use crate::check;
use crate::volcano::{config, nodes, queue};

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
