//! Kueue's rules against what the real controller did.

use crate::{case, check};

const CASES: [&str; 3] = ["kueue-overshoot", "kueue-slow-victims", "kueue-spared-victim"];

#[test]
fn each_case_loops_and_its_control_does_not() {
    for name in CASES {
        check(&case(name), &[])
            .is(1, &["Rules: kueue@0.19", "Then, for ever:", "A fix that passes"]);
        check(&case(&format!("{name}-control")), &[]).is(0, &["exhaustive"]);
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
        check(&(case(name) + controller), &[]).is(status, &[]);
    }
}

#[test]
fn limits_that_keep_a_workload_from_borrowing_end_the_loop() {
    let looping = case("kueue-overshoot");
    let limited =
        |quota: &str, limit: &str| looping.replace(quota, &format!("{quota}\n        {limit}: 0"));
    check(&limited("nominalQuota: '2'", "borrowingLimit"), &[]).is(0, &["exhaustive"]);
    check(&limited("nominalQuota: '1'", "lendingLimit"), &[]).is(0, &["exhaustive"]);
}

#[test]
fn queues_loop_across_a_cohort_tree_but_not_across_separate_cohorts() {
    let apart = case("kueue-overshoot").replacen("cohortName: lab", "cohortName: annex", 1);
    check(&apart, &[]).is(0, &["cohort annex: holds", "cohort lab: holds"]);
    let cohort = |name, parent| {
        format!(
            "---\n{{apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {{name: {name}}}, spec: {{parentName: {parent}}}}}\n"
        )
    };
    check(&(apart.clone() + &cohort("annex", "lab")), &[]).is(1, &["cohort lab: VIOLATED"]);
    check(&(apart + &cohort("annex", "x") + &cohort("x", "annex")), &[]).is(2, &["form a cycle"]);
}

#[test]
fn an_admission_check_leaves_no_verdict() {
    let checked = case("kueue-overshoot-control").replacen(
        "  cohortName",
        "  admissionChecksStrategy: {admissionChecks: [a]}\n  cohortName",
        1,
    );
    check(&checked, &[]).is(3, &["ClusterQueue lab-a: spec.admissionChecksStrategy (<stdin>:23)"]);
}
