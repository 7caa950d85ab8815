//! Kueue's rules against what the real controller did.

use crate::{case, check, check_given};

const CASES: [&str; 3] = ["kueue-overshoot", "kueue-slow-victims", "kueue-spared-victim"];

/// What every cohort needs: a flavor, and the priority classes `p0` to `p2`.
pub fn basics() -> String {
    let class = |value| {
        format!(
            "---\n{{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {{name: p{value}}}, value: {value}}}\n"
        )
    };
    object("ResourceFlavor", "any", "") + &[0, 1, 2].map(class).concat()
}

pub fn object(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\n{{apiVersion: kueue.x-k8s.io/v1beta2, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}\n"
    )
}

pub fn queue(name: &str, cpu: u32, settings: &str) -> String {
    let spec = format!(
        "cohortName: lab, namespaceSelector: {{}}, resourceGroups: [{{coveredResources: [cpu], \
         flavors: [{{name: any, resources: [{{name: cpu, nominalQuota: {cpu}}}]}}]}}], {settings}"
    );
    object("ClusterQueue", name, &spec)
        + &object("LocalQueue", name, &format!("clusterQueue: {name}"))
}

pub fn job(name: &str, queue: &str, priority: u32, cpu: u32) -> String {
    format!(
        "---\n{{apiVersion: batch/v1, kind: Job, metadata: {{name: {name}, labels: {{kueue.x-k8s.io/queue-name: {queue}}}}}, \
         spec: {{template: {{spec: {{priorityClassName: p{priority}, containers: [{{resources: {{requests: {{cpu: {cpu}}}}}}}]}}}}}}}}\n"
    )
}

pub const EVICTS_TO_BORROW: &str =
    "preemption: {reclaimWithinCohort: Any, borrowWithinCohort: {policy: LowerPriority}}";

#[test]
fn a_loop_that_hangs_on_a_tie_is_saved_with_the_order_of_uids() {
    let queues = queue("a", 2, "") + &queue("b", 3, EVICTS_TO_BORROW);
    let jobs = job("small", "a", 0, 1) + &job("large", "a", 0, 4) + &job("all", "b", 1, 5);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("loop.json");
    check_given(&(basics() + &queues + &jobs), &["--save-trace", path.to_str().unwrap()])
        .is(1, &["20 of 20", "UIDs of default/small, default/large ascend"]);
    let trace = quiesce_conformance::Trace::parse(&std::fs::read_to_string(path).unwrap()).unwrap();
    assert_eq!(trace.cluster.unwrap().uid_order, ["default/small".into(), "default/large".into()]);
}

#[test]
fn a_loop_that_lasts_under_no_fixed_exit_times_is_shown_but_is_no_verdict() {
    let strict = "queueingStrategy: StrictFIFO";
    let queues = queue("a", 4, strict) + &queue("b", 8, &format!("{strict}, {EVICTS_TO_BORROW}"));
    let jobs = job("small", "a", 1, 1) + &job("large", "a", 1, 11) + &job("all", "b", 2, 12);
    check_given(&(basics() + &queues + &jobs), &[])
        .is(3, &["may die out by itself", "Then, for ever:"]);
}

#[test]
fn each_case_loops_and_its_control_does_not() {
    for name in CASES {
        check_given(&case(name), &[])
            .is(1, &["Rules: kueue@0.19", "Then, for ever:", "A fix that passes"]);
        check_given(&case(&format!("{name}-control")), &[]).is(0, &["exhaustive"]);
    }
}

#[test]
fn the_loops_are_found_from_the_queues_alone() {
    for name in CASES {
        check(&case(name), &["--queues-only"]).is(1, &["(made up) in queue lab-"]);
    }
    check(&case("kueue-overshoot-control"), &["--queues-only"]).is(0, &["every pair of queues"]);
}

#[test]
fn the_preemptor_gate_ends_two_of_the_three_loops() {
    let controller = "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: kueue-controller-manager}, \
        spec: {template: {spec: {containers: [{args: ['--feature-gates=PrioritizePreemptorWorkloads=true']}]}}}}";
    for (name, status) in CASES.into_iter().zip([1, 0, 0]) {
        check_given(&(case(name) + controller), &[]).is(status, &[]);
    }
    let as_two_words = controller.replace("gates=", "gates', '").replace("[{args", "[{}, {args");
    check_given(&(case(CASES[1]) + &as_two_words), &[]).is(0, &["exhaustive"]);
}

#[test]
fn limits_that_keep_a_workload_from_borrowing_end_the_loop() {
    let looping = case("kueue-overshoot");
    let limited =
        |quota: &str, limit: &str| looping.replace(quota, &format!("{quota}\n        {limit}: 0"));
    check_given(&limited("nominalQuota: '2'", "borrowingLimit"), &[]).is(0, &["exhaustive"]);
    check_given(&limited("nominalQuota: '1'", "lendingLimit"), &[]).is(0, &["exhaustive"]);
}

#[test]
fn queues_loop_across_a_cohort_tree_but_not_across_separate_cohorts() {
    let apart = case("kueue-overshoot").replacen("cohortName: lab", "cohortName: annex", 1);
    check_given(&apart, &[]).is(0, &["cohort annex: holds", "cohort lab: holds"]);
    let cohort = |name, parent| {
        format!(
            "---\n{{apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {{name: {name}}}, spec: {{parentName: {parent}}}}}\n"
        )
    };
    check_given(&(apart.clone() + &cohort("annex", "lab")), &[]).is(1, &["cohort lab: VIOLATED"]);
    check_given(&(apart + &cohort("annex", "x") + &cohort("x", "annex")), &[])
        .is(2, &["form a cycle"]);
}

#[test]
fn an_admission_check_changes_no_verdict_and_an_unknown_field_leaves_none() {
    let with =
        |name, field| case(name).replacen("  cohortName", &format!("  {field}\n  cohortName"), 1);
    let checks = "admissionChecksStrategy: {admissionChecks: [{name: a}]}";
    check_given(&with("kueue-overshoot-control", checks), &[]).is(0, &["exhaustive"]);
    check_given(&with("kueue-overshoot", checks), &[]).is(1, &["for ever"]);
    check_given(&with("kueue-overshoot-control", "novelty: 1"), &[])
        .is(3, &["ClusterQueue lab-a: spec.novelty (<stdin>:23)"]);
}

#[test]
fn dozens_of_equal_jobs_get_a_verdict() {
    let jobs = |queue: &str, priority, cpu| -> String {
        (0..15).map(|at| job(&format!("{queue}-{cpu}-{at}"), queue, priority, cpu)).collect()
    };
    let lab = |settings| basics() + &queue("a", 6, settings) + &queue("b", 6, settings);
    let rivals = jobs("a", 0, 1) + &jobs("b", 0, 1);
    check_given(&(lab("preemption: {reclaimWithinCohort: Any}") + &rivals), &[])
        .is(0, &["the 30 workloads", "interchangeable"]);
    check_given(&(lab("preemption: {withinClusterQueue: LowerPriority}") + &rivals), &[])
        .is(0, &["none may preempt another"]);
    let newer = "preemption: {withinClusterQueue: LowerOrNewerEqualPriority}";
    check_given(&(lab(newer) + &jobs("a", 0, 1)), &[]).is(0, &["interchangeable"]);
    let looping = jobs("a", 0, 1) + &jobs("a", 1, 11) + &job("all", "b", 2, 12);
    check_given(&(lab(EVICTS_TO_BORROW) + &looping), &[]).is(1, &["of the input's 31 workloads"]);
}
