//! Volcano's rules on clusters whose verdict follows from arithmetic.

use crate::{case, check, check_given};

const OLD: &[&str] = &["--rules", "volcano@1.10"];
const NEW: &[&str] = &["--rules", "volcano@1.15"];

pub const GANG_FIRST: &str = "[{plugins: [{name: priority}, {name: gang}, {name: conformance}]}, \
                          {plugins: [{name: drf}, {name: predicates}, {name: proportion}]}]";

pub fn config(actions: &str, tiers: &str) -> String {
    format!("---\nactions: enqueue, allocate, {actions}\ntiers: {tiers}\n")
}

pub fn nodes(count: u32, cpu: u32) -> String {
    let node = |n| {
        format!(
            "---\n{{apiVersion: v1, kind: Node, metadata: {{name: host{n}}}, status: {{allocatable: {{cpu: {cpu}}}}}}}\n"
        )
    };
    (0..count).map(node).collect()
}

pub fn queue(name: &str, spec: &str) -> String {
    format!(
        "---\n{{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {{name: {name}}}, spec: {{{spec}}}}}\n"
    )
}

/// A job named after its queue.
pub fn job(queue: &str, min: u32, replicas: u32, cpu: u32) -> String {
    format!(
        "---\n{{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, metadata: {{name: {queue}-job}}, \
         spec: {{queue: {queue}, minAvailable: {min}, tasks: [{{name: w, replicas: {replicas}, \
         template: {{spec: {{containers: [{{resources: {{requests: {{cpu: {cpu}}}}}}}]}}}}}}]}}}}\n"
    )
}

/// Two queues of equal weight, each with an elastic job.
pub fn rivals(node_count: u32, node_cpu: u32, replicas: u32, pod_cpu: u32) -> String {
    let teams = ["red", "blue"].map(|team| queue(team, "") + &job(team, 1, replicas, pod_cpu));
    config("reclaim", GANG_FIRST) + &nodes(node_count, node_cpu) + &teams.concat()
}

#[test]
fn the_reported_case_loops_under_the_old_rules_only() {
    let texts = [
        "no-livelock",
        "Then, for ever:",
        "evicts default/",
        "default/second (<stdin>:66) in queue a (<stdin>:43)",
    ];
    check_given(&case("mutual-reclaim"), OLD).is(1, &texts);
    check_given(&case("mutual-reclaim"), &[]).is(0, &["Rules: volcano@1.15", "exhaustive"]);
}

/// Seen on Volcano 1.15.1: `conformance/cases/volcano-drf-preemption.json`.
#[test]
fn drf_lets_a_small_job_evict_one_of_higher_priority_for_ever() {
    let class = "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, \
                 metadata: {name: high}, value: 1}\n";
    let large =
        job("a", 1, 3, 10).replace("a-job}, spec: {", "large}, spec: {priorityClassName: high, ");
    let cluster = [nodes(3, 10), queue("a", ""), class.into(), large, job("a", 1, 1, 3)].concat();
    let with = |tiers: &str| check_given(&(config("preempt", tiers) + &cluster), NEW);
    with(GANG_FIRST).is(1, &["no-livelock", "evicts default/large"]);
    with(&GANG_FIRST.replace("name: drf", "name: drf, enablePreemptable: false")).is(0, &[]);
}

#[test]
fn it_loops_exactly_when_the_shares_promise_more_pods_than_fit() {
    // Nodes, their size, replicas and a pod's size; then the pods promised and those that fit.
    for (cluster, promised, fit) in [
        ((3, 12, 3, 8), 4, 3),
        ((3, 100, 2, 51), 4, 3),
        ((3, 10, 3, 8), 2, 3),
        ((2, 10, 3, 7), 2, 2),
        ((1, 9, 3, 3), 2, 3),
        ((2, 8, 3, 4), 4, 4),
    ] {
        let manifests = rivals(cluster.0, cluster.1, cluster.2, cluster.3);
        let loops = promised > fit;
        check_given(&manifests, OLD)
            .is(loops.into(), &[if loops { "-job-w-" } else { "exhaustive" }]);
        check_given(&manifests, NEW).is(0, &["exhaustive"]);
    }
}

#[test]
fn quiesce_comes_to_rest_where_volcano_loops() {
    check_given(&rivals(3, 100, 2, 51), &["--rules", "quiesce"])
        .is(0, &["room-held", "exhaustive"]);
}

/// Only a scheduler that keeps a record is told that an evicted pod will not come back. The report
/// names no events, so the count of states, which that news adds to, stands for it.
#[test]
fn quiesce_is_told_that_an_evicted_bare_pod_is_abandoned() {
    let node =
        "{apiVersion: v1, kind: Node, metadata: {name: node}, status: {allocatable: {cpu: 1}}}";
    let pod = |name: &str, priority: i32| {
        format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}, spec: {{schedulerName: quiesce, \
             priority: {priority}, containers: [{{name: c, resources: {{requests: {{cpu: 1}}}}}}]}}}}"
        )
    };
    let manifests = [node.into(), pod("low", 1), pod("high", 2)].join("\n---\n");
    check_given(&manifests, &["--rules", "quiesce"]).is(0, &[" 136 in ", "exhaustive"]);
}

#[test]
fn tier_order_and_reclaimable_decide() {
    let looping = rivals(3, 100, 2, 51);
    let one_tier = looping.replace("]}, {plugins: [", ", ");
    check_given(&one_tier, OLD).is(0, &["exhaustive"]);
    check_given(&looping.replace("spec: {}", "spec: {reclaimable: false}"), OLD)
        .is(0, &["exhaustive"]);
    check_given(&looping, OLD)
        .is(1, &["passes the same check: set enableReclaimable: false for gang and conformance"]);
}

#[test]
fn the_capacity_plugin_reclaims_only_up_to_what_is_deserved() {
    let cluster = |deserved: u32| {
        let teams = ["red", "blue"].map(|team| {
            queue(team, &format!("deserved: {{cpu: {deserved}}}")) + &job(team, 1, 2, 2)
        });
        config("reclaim", &GANG_FIRST.replace("proportion", "capacity"))
            + &nodes(1, 6)
            + &teams.concat()
    };
    check_given(&cluster(3), OLD).is(0, &["exhaustive"]);
    check_given(&cluster(4), OLD).is(1, &["guaranteed 8 cpu in all, but the nodes have 6"]);
}

#[test]
fn without_priorities_jobs_of_one_queue_preempt_each_other() {
    let jobs = job("red", 1, 1, 4) + &job("red", 1, 1, 4).replace("red-job", "other");
    let cluster = |tiers| config("preempt", tiers) + &nodes(1, 4) + &queue("red", "") + &jobs;
    check_given(
        &cluster("[{plugins: [{name: gang, enablePreemptable: false}, {name: conformance}]}]"),
        NEW,
    )
    .is(1, &["for ever"]);
    check_given(
        &cluster("[{plugins: [{name: priority}, {name: gang, enablePreemptable: false}]}]"),
        NEW,
    )
    .is(0, &["exhaustive"]);
}

fn equal_jobs(count: u32) -> String {
    (0..count).map(|at| job("red", 1, 1, 1).replace("red-job", &format!("job{at}"))).collect()
}

#[test]
fn drf_evicts_none_of_many_jobs_of_one_pod() {
    let cluster = nodes(4, 3) + &queue("red", "") + &equal_jobs(24);
    check_given(&(config("preempt, reclaim", GANG_FIRST) + &cluster), NEW).is(0, &["24 workloads"]);
}

#[test]
fn many_equal_jobs_that_can_be_evicted_get_a_verdict() {
    let class = "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, \
                 metadata: {name: high}, value: 1}\n";
    let urgent = job("red", 1, 1, 1).replace("queue: red", "priorityClassName: high, queue: red");
    let cluster = nodes(1, 2) + &queue("red", "") + class + &urgent + &equal_jobs(24);
    let with = |plugin: &str| {
        let tiers = format!(
            "[{{plugins: [{{name: {plugin}}}, {{name: gang, enablePreemptable: false}}]}}]"
        );
        check_given(&(config("preempt", &tiers) + &cluster), NEW)
    };
    with("priority").is(0, &["25 workloads"]);
    with("conformance").is(1, &["Then, for ever:"]);
}

#[test]
fn the_loop_is_found_from_the_queues_alone() {
    let alone = |manifests: &str| check(manifests, &[OLD, &["--queues-only"]].concat());
    let reclaiming = case("mutual-reclaim").replace("preempt, ", "");
    alone(&reclaiming).is(1, &["(made up) in queue a", "lasted in 20 of 20 simulated runs"]);
    alone(&case("mutual-reclaim")).is(1, &["in their own queue", "for drf", "; and set"]);
}

#[test]
fn a_plugin_that_is_not_modelled_leaves_no_verdict_unless_nothing_evicts() {
    let manifests = rivals(1, 4, 1, 4).replace("{name: drf}", "{name: tdm}");
    check_given(&manifests, NEW).is(3, &["could change the verdict: the plugin tdm (<stdin>:3)"]);
    check_given(&manifests.replace("reclaim", "backfill"), NEW)
        .is(0, &["not modelled: the plugin tdm"]);
}

#[test]
fn a_search_with_huge_decisions_ends_at_its_time_limit() {
    let sizes = |at: u32| nodes(1, 30 + at).replace("host0", &format!("host{at}"));
    let teams =
        (1..=6).map(|at| queue(&format!("q{at}"), "") + &job(&format!("q{at}"), 10, 10, at + 4));
    let manifests: String = (0..12).map(sizes).chain(teams).collect();
    check_given(&(config("preempt, reclaim", GANG_FIRST) + &manifests), &["--time-limit", "1"])
        .is(3, &["stopped at its limit of 1s"]);
}

#[test]
fn a_loop_that_needs_certain_scores_is_no_verdict() {
    let tiers = GANG_FIRST.replace("proportion", "capacity");
    let red = queue("red", "deserved: {cpu: 10}") + &job("red", 1, 1, 9);
    let blue = queue("blue", "priority: 1, deserved: {cpu: 20}") + &job("blue", 1, 2, 4);
    let cluster = config("reclaim", &tiers) + &nodes(2, 10) + &red + &blue;
    check_given(&cluster, NEW).is(3, &["none if they favour the fullest node", "Then, for ever:"]);
}
