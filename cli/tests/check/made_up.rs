//! Made-up workloads beside the input's, and the limits of a whole check.

use std::process::{Command, Stdio};

use crate::kueue::{EVICTS_TO_BORROW, basics, job, object, queue};
use crate::{check, check_given};

const RECLAIMS: &str = "preemption: {reclaimWithinCohort: Any}";

fn lab(settings: &str) -> String {
    basics() + &queue("a", 1, settings) + &queue("b", 2, settings)
}

#[test]
fn a_harmless_job_hides_no_loop_of_the_queues() {
    let manifests = lab(EVICTS_TO_BORROW) + &job("small", "a", 0, 1);
    check(&manifests, &[]).is(1, &["(made up) in queue a"]);
    check_given(&manifests, &[]).is(0, &["the 1 workload of the input"]);
    check_given(&lab(EVICTS_TO_BORROW), &[]).is(2, &["no workload"]);
    check(&(lab(RECLAIMS) + &job("small", "a", 0, 1)), &[])
        .is(0, &["the 1 workload", "made-up sets"]);
}

#[test]
fn a_fix_passes_with_the_made_up_workloads_too() {
    let jobs = job("small", "a", 0, 1) + &job("large", "a", 1, 2) + &job("whole", "b", 2, 3);
    let manifests = lab(EVICTS_TO_BORROW) + &jobs;
    check_given(&manifests, &[]).is(1, &["same check: in ClusterQueue b, set preemption.borrow"]);
    check(&manifests, &[]).is(1, &["same check: in every ClusterQueue of the cohort"]);
}

#[test]
#[ignore = "slow: .ci/run runs it"]
fn a_loop_is_found_in_the_last_pair_of_many_queues() {
    let quiet = (1..=12).map(|cpu| {
        queue(&format!("q{cpu}"), cpu, RECLAIMS)
            .replace("nominalQuota", "lendingLimit: 0, borrowingLimit: 0, nominalQuota")
    });
    let quiet = basics() + &String::from_iter(quiet) + &queue("a", 1, "");
    check(&(quiet.clone() + &queue("b", 2, RECLAIMS)), &[]).is(0, &["every triple"]);
    check(&(quiet + &queue("b", 2, EVICTS_TO_BORROW)), &[]).is(1, &["in queue b"]);
}

#[test]
fn a_search_ends_inconclusive_at_the_memory_limit() {
    let jobs = (1..=9).map(|cpu| job(&format!("j{cpu}"), ["a", "b"][cpu as usize % 2], 0, cpu));
    let manifests =
        basics() + &queue("a", 9, RECLAIMS) + &queue("b", 9, RECLAIMS) + &String::from_iter(jobs);
    check_given(&manifests, &["--memory-limit", "1", "--state-limit", "5000"])
        .is(3, &["limit of 1 MiB of memory"]);
}

#[test]
fn the_time_limit_ends_a_reading_that_never_does() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quiesce"));
    command.args(["check", "-", "--time-limit", "1"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut check = command.spawn().unwrap();
    let _open = check.stdin.take();
    let output = check.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8(output.stdout).unwrap().contains("not read within the limit of 1s"));
}

#[test]
fn a_loop_is_found_that_needs_shares_in_two_resources() {
    let queue = |name, reclaim, cpu, gpu| {
        let spec = format!(
            "cohortName: lab, namespaceSelector: {{}}, preemption: {{reclaimWithinCohort: {reclaim}}}, \
             resourceGroups: [{{coveredResources: [cpu, example.com/gpu], flavors: [{{name: any, resources: [\
             {{name: cpu, nominalQuota: {cpu}}}, {{name: example.com/gpu, nominalQuota: {gpu}, borrowingLimit: 1}}]}}]}}]"
        );
        object("ClusterQueue", name, &spec)
    };
    let fair =
        "---\n{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, fairSharing: {}}\n";
    let queues =
        queue("a", "LowerPriority", "3, borrowingLimit: 3", 7) + &queue("b", "Any", "3", 4);
    check(&(basics() + fair + &queues), &[]).is(1, &["cpu, ", "example.com/gpu, priority"]);
}

#[test]
fn a_cohort_in_another_versions_spelling_gets_no_pass() {
    check(&lab(EVICTS_TO_BORROW).replace("cohortName", "cohort"), &[]).is(3, &["spec.cohort"]);
}

#[test]
fn no_cohort_is_searched_once_the_time_is_up() {
    let cohort = |at: u32| {
        let (a, b) = (format!("a{at}"), format!("b{at}"));
        let settings = if at == 99 { "" } else { RECLAIMS };
        let objects = queue(&a, 1, settings) + &queue(&b, 2, settings) + &job(&a, &a, 0, 1);
        objects.replace("cohortName: lab", &format!("cohortName: lab{at}"))
    };
    let manifests = basics() + &String::from_iter((90..100).map(cohort));
    let outcome = check(&manifests, &["--time-limit", "0", "--json"]);
    outcome.is(3, &[]);
    let findings = outcome.json()["findings"].as_array().unwrap().clone();
    for finding in &findings[1..9] {
        assert!(
            finding["result"] == "inconclusive" && finding["covered"] == "nothing",
            "{finding}"
        );
    }
    assert_eq!(findings[9]["result"], "holds");
}
