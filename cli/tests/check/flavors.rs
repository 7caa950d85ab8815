//! Kueue's flavors, partial admission, and what it goes by that no manifest says.

use crate::kueue::{EVICTS_TO_BORROW, basics, job, object, queue};
use crate::{check, check_given};

const ZONES: [&str; 2] = ["east", "west"];

/// Jobs that loop if they share three processors, of which `a` has one and `b` two.
fn jobs() -> String {
    job("small", "a", 0, 1) + &job("large", "a", 1, 2) + &job("whole", "b", 2, 3)
}

fn lab() -> String {
    basics() + &queue("a", 1, "") + &queue("b", 2, EVICTS_TO_BORROW)
}

/// The same quotas in each of two flavors.
fn zones(settings: &str, west: &str) -> String {
    let flavor = |name: &str, cpu| {
        format!("{{name: {name}, resources: [{{name: cpu, nominalQuota: {cpu}}}]}}")
    };
    let both = |cpu| ZONES.map(|zone| flavor(zone, cpu)).join(", ");
    let queues = lab().replace(&flavor("any", 1), &both(1)).replace(&flavor("any", 2), &both(2));
    queues.replace("cohortName: lab,", &format!("cohortName: lab, {settings}"))
        + &object("ResourceFlavor", "east", "nodeLabels: {zone: east}")
        + &object("ResourceFlavor", "west", &format!("nodeLabels: {{zone: west}}, {west}"))
}

fn with_pod_spec(jobs: &str, fields: &str) -> String {
    jobs.replace("priorityClassName", &format!("{fields}, priorityClassName"))
}

#[test]
fn a_second_flavor_ends_a_loop_unless_the_pods_are_kept_out_of_it() {
    check_given(&(lab() + &jobs()), &[]).is(1, &[]);
    check_given(&(zones("", "") + &jobs()), &[]).is(0, &["exhaustive"]);
    let in_east = with_pod_spec(&jobs(), "nodeSelector: {zone: east, disk: fast}");
    check_given(&(zones("", "") + &in_east), &[]).is(1, &["3 cpu of flavor east, priority 2"]);

    let tainted = "nodeTaints: [{key: spot, effect: NoSchedule}]";
    check_given(&(zones("", tainted) + &jobs()), &[]).is(1, &[]);
    let tolerant = with_pod_spec(&jobs(), "tolerations: [{key: spot, operator: Exists}]");
    check_given(&(zones("", tainted) + &tolerant), &[]).is(0, &["exhaustive"]);
    let excused = format!("{tainted}, tolerations: [{{key: spot}}]");
    check_given(&(zones("", &excused) + &jobs()), &[]).is(0, &["exhaustive"]);
}

#[test]
fn fungibility_decides_whether_a_victim_borrows_again_or_moves_on() {
    let in_east = with_pod_spec(&job("whole", "b", 2, 3), "nodeSelector: {zone: east}");
    let jobs = job("small", "a", 0, 1) + &job("large", "a", 1, 2) + &in_east;
    check_given(&(zones("", "") + &jobs), &[]).is(1, &["of flavor east or west"]);
    let modest = zones("flavorFungibility: {whenCanBorrow: TryNextFlavor},", "");
    check_given(&(modest + &jobs), &[]).is(0, &["exhaustive"]);
}

#[test]
fn made_up_workloads_are_confined_to_a_flavor_and_saved_so() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("loop.json");
    check(&zones("", ""), &["--save-trace", path.to_str().unwrap()]).is(1, &["of flavor east,"]);
    let trace = quiesce_conformance::Trace::parse(&std::fs::read_to_string(path).unwrap()).unwrap();
    assert!(trace.scenario.queues.iter().all(|queue| queue.guaranteed.is_empty()));
    let staging = trace.cluster.unwrap();
    assert_eq!(Vec::from_iter(staging.kueue_flavors.keys()), ZONES);
    let job = staging.kueue_jobs.values().next().unwrap();
    assert_eq!(job.node_selector_terms[0]["matchExpressions"][0]["values"][0], "west");
}

#[test]
fn partial_admission_lets_a_job_into_a_loop_that_it_is_too_large_for() {
    let victims = lab() + &job("small", "a", 0, 1) + &job("large", "a", 1, 2);
    let whole =
        job("whole", "b", 2, 3).replace("spec: {template", "spec: {parallelism: 2, template");
    check_given(&(victims.clone() + &whole), &[]).is(0, &["exhaustive"]);
    let partial =
        whole.replace("labels:", "annotations: {kueue.x-k8s.io/job-min-parallelism: '1'}, labels:");
    check_given(&(victims + &partial), &[]).is(1, &["for ever"]);
}

#[test]
fn a_pass_covers_any_topology_and_a_loop_must_need_none() {
    let placed =
        |manifests: String| manifests.replacen("spec: {}", "spec: {topologyName: racks}", 1);
    let alone = basics() + &queue("a", 4, "preemption: {withinClusterQueue: LowerPriority}");
    check(&placed(alone), &[]).is(0, &["made-up sets"]);
    check_given(&placed(lab() + &jobs()), &[]).is(1, &["for ever"]);
    let roomy = basics() + &queue("a", 1, "") + &queue("b", 4, EVICTS_TO_BORROW);
    let roomy = roomy + &jobs().replace("cpu: 3}", "cpu: 2}");
    check_given(&roomy, &[]).is(0, &["exhaustive"]);
    check_given(&placed(roomy), &[]).is(3, &["depends on where pods lie in the topology"]);
}

#[test]
fn admission_fair_sharing_counts_only_between_local_queues() {
    let settings = "admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}, \
                    preemption: {withinClusterQueue: LowerPriority}";
    let one = basics() + &queue("a", 2, settings) + &job("low", "a", 0, 2);
    check(&(one.clone() + &job("high", "a", 1, 2)), &[]).is(0, &["exhaustive"]);
    let two = one + &object("LocalQueue", "other", "clusterQueue: a") + &job("high", "other", 1, 2);
    check(&two, &[]).is(3, &["depends on what the LocalQueues have used"]);
    let off = "---\n{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration}";
    check(&(two + off), &[]).is(0, &["exhaustive"]);
}

#[test]
fn every_kind_of_topology_request_keeps_a_job_out_of_a_plain_flavor() {
    let queues = zones("", "").replace("{zone: east}", "{zone: east}, topologyName: racks");
    let west = "{name: west, resources: [{name: cpu, nominalQuota: ";
    let queues = queues.replace(west, &format!("{west}9"));
    check_given(&(queues.clone() + &jobs()), &[]).is(0, &["exhaustive"]);
    let asking = |mark: &str| {
        let marked = format!("template: {{metadata: {{annotations: {{kueue.x-k8s.io/{mark}}}}}, ");
        queues.clone() + &jobs().replace("template: {", &marked)
    };
    check_given(&asking("podset-unconstrained-topology: 'true'"), &[]).is(1, &["for ever"]);
    check_given(&asking("podset-group-name: g"), &[]).is(3, &["one flavor together"]);
    let workload = |name, queue, priority, cpu| {
        let pod =
            format!("{{spec: {{containers: [{{resources: {{requests: {{cpu: {cpu}}}}}}}]}}}}");
        let set = format!(
            "{{name: main, count: 1, topologyRequest: {{preferred: rack}}, template: {pod}}}"
        );
        object(
            "Workload",
            name,
            &format!("queueName: {queue}, priority: {priority}, podSets: [{set}]"),
        )
    };
    let all = workload("small", "a", 0, 1)
        + &workload("large", "a", 1, 2)
        + &workload("whole", "b", 2, 3);
    check_given(&(queues + &all), &[]).is(1, &["for ever"]);
}
