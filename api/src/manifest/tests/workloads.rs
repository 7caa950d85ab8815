//! What the recordings of the real schedulers do not show: where a reading is in doubt.

use super::*;

const LABEL: &str = "labels: {kueue.x-k8s.io/queue-name: q}";

fn template(metadata: &str, spec: &str) -> String {
    format!("template: {{metadata: {{{metadata}}}, spec: {{containers: [{{name: c}}], {spec}}}}}")
}

fn volcano_deployment(replicas: u32) -> String {
    let template = template("labels: {app: web}", "schedulerName: volcano");
    object("apps/v1", "Deployment", "web", &format!("spec: {{replicas: {replicas}, {template}}}"))
}

#[test]
fn a_cron_job_that_may_overlap_stands_for_more_than_is_read() {
    let cron = |policy| {
        let job = format!("jobTemplate: {{metadata: {{{LABEL}}}, spec: {{{}}}}}", template("", ""));
        object("batch/v1", "CronJob", "c", &format!("spec: {{{job}, concurrencyPolicy: {policy}}}"))
    };
    assert_eq!(read(&cron("Allow")).unwrap().workloads.len(), 1);
    assert_eq!(scopes(&cron("Allow"), Dialect::Kueue), [Scope::LeftOut]);
    assert_eq!(scopes(&cron("Forbid"), Dialect::Kueue), []);
}

#[test]
fn a_workload_of_two_schedulers_is_left_out_for_the_one_that_does_not_get_it() {
    let both = pod("p", LABEL, "schedulerName: volcano");
    assert_eq!(
        (scopes(&both, Dialect::Kueue), scopes(&both, Dialect::Volcano)),
        (vec![], vec![Scope::LeftOut])
    );
    let roles = format!("spec: {{pytorchReplicaSpecs: {{Worker: {{{}}}}}}}", template("", ""));
    let operated = object("kubeflow.org/v1", "PyTorchJob", "t", &roles);
    assert_eq!(
        (scopes(&operated, Dialect::Kueue), scopes(&operated, Dialect::Volcano)),
        (vec![], vec![Scope::LeftOut])
    );
}

#[test]
fn a_namespaces_queue_is_believed_but_no_pass_rests_on_it() {
    let namespace = "annotations: {scheduling.volcano.sh/queue-name: blue}";
    let text =
        object("v1", "Namespace", &format!("default, {namespace}"), "") + &volcano_deployment(1);
    assert_eq!(read(&text).unwrap().workloads[0].queue.as_str(), "blue");
    assert_eq!(scopes(&text, Dialect::Volcano), [Scope::LeftOut]);
}

#[test]
fn a_namespace_that_is_not_given_is_taken_to_be_managed() {
    let config = "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n\
        integrations: {frameworks: [pod]}\nmanagedJobsNamespaceSelector: {matchLabels: {a: b}}\n";
    let text = config.to_owned() + &pod("p", LABEL, "");
    assert_eq!(read(&text).unwrap().workloads.len(), 1);
    assert_eq!(read(&(text + &object("v1", "Namespace", "default", ""))).unwrap().workloads, []);
}

#[test]
fn what_surrounds_a_pod_may_put_it_in_doubt() {
    let range = |item| object("v1", "LimitRange", "r", &format!("spec: {{limits: [{{{item}}}]}}"));
    for text in [
        pod("p", LABEL, "runtimeClassName: elsewhere"),
        pod("p", LABEL, "") + &range("type: Container, max: {cpu: 500m}"),
        pod("p", LABEL, "") + &range("type: Pod, min: {cpu: 2}"),
    ] {
        assert_eq!(scopes(&text, Dialect::Kueue), [Scope::Workload("default/p".into())], "{text}");
    }
}

#[test]
fn a_budget_marks_only_the_pods_that_it_selects() {
    for (selector, selects) in
        [("matchLabels: {app: web}", true), ("", true), ("matchLabels: {app: db}", false)]
    {
        let budget = object(
            "policy/v1",
            "PodDisruptionBudget",
            "b",
            &format!("spec: {{selector: {{{selector}}}}}"),
        );
        let text = budget + &volcano_deployment(2);
        assert_eq!(read(&text).unwrap().workloads[0].roles[0].has_budget, selects, "{selector}");
        assert_eq!(scopes(&text, Dialect::Quiesce).len(), usize::from(selects));
    }
}

#[test]
fn a_quota_or_an_autoscaler_may_leave_a_workload_at_another_size() {
    let quota = |pods| {
        object("v1", "ResourceQuota", "q", &format!("spec: {{hard: {{pods: {pods}}}}}"))
            + &volcano_deployment(3)
    };
    assert!(read(&quota(3)).unwrap().workloads[0].has_resource_quota);
    assert_eq!(scopes(&quota(3), Dialect::Volcano), []);
    assert_eq!(scopes(&quota(2), Dialect::Volcano), [Scope::LeftOut]);
    let scaler = |target| {
        let spec = format!("spec: {{scaleTargetRef: {{kind: Deployment, name: {target}}}}}");
        object("autoscaling/v2", "HorizontalPodAutoscaler", "h", &spec) + &volcano_deployment(0)
    };
    assert_eq!(scopes(&scaler("web"), Dialect::Volcano), [Scope::LeftOut]);
    assert_eq!(scopes(&scaler("other"), Dialect::Volcano), []);
}

#[test]
fn a_policy_that_is_not_modelled_puts_its_job_in_doubt() {
    for policy in [
        "event: PodEvicted, action: RestartPod",
        "event: PodEvicted, action: RestartJob, timeout: 1m",
        "event: Unknown, action: RestartJob",
        "event: PodPending, action: AbortJob, timeout: 1m",
    ] {
        let text = format!("{JOB}  policies: [{{{policy}}}]\n");
        assert_eq!(
            scopes(&text, Dialect::Volcano),
            [Scope::Workload("default/train".into())],
            "{policy}"
        );
    }
}

#[test]
fn a_stored_pod_of_an_admitted_job_is_not_a_workload_of_its_own() {
    let stored = "uid: u, creationTimestamp: '2026-01-01T00:00:00Z'";
    assert_eq!(read(&pod("p", &format!("{stored}, {LABEL}"), "")).unwrap().workloads, []);
    let taken = LABEL.replace("q}", "q, kueue.x-k8s.io/managed: 'true'}");
    assert_eq!(read(&pod("p", &format!("{stored}, {taken}"), "")).unwrap().workloads.len(), 1);
}

#[test]
fn resources_that_a_queue_does_not_declare_can_be_ignored() {
    let quota = "{coveredResources: [memory], flavors: [{name: f, resources: [{name: memory, nominalQuota: 1}]}]}";
    let text = [
        "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n\
         integrations: {frameworks: [pod]}\nresources: {quotaCheckStrategy: IgnoreUndeclared}\n"
            .to_owned(),
        object(
            "kueue.x-k8s.io/v1beta2",
            "ClusterQueue",
            "c",
            &format!("spec: {{resourceGroups: [{quota}]}}"),
        ),
        object("kueue.x-k8s.io/v1beta2", "LocalQueue", "q", "spec: {clusterQueue: c}"),
        pod("p", LABEL, ""),
    ];
    assert_eq!(read(&text.concat()).unwrap().workloads[0].requests().to_string(), "1 pods");
}

#[test]
fn the_copies_of_workloads_are_bounded() {
    let spec = format!("spec: {{replicas: 1000, {}}}", template("", ""));
    let deployment = |at| object("apps/v1", "Deployment", &format!("d{at}, {LABEL}"), &spec);
    let manifests = read(&(0..300).map(deployment).collect::<String>()).unwrap();
    assert!((10_000..10_300).contains(&manifests.workloads.len()));
    assert_eq!(manifests.unread.iter().filter(|it| it.scope == Scope::LeftOut).count(), 300);
}

#[test]
fn a_train_job_without_its_runtime_is_left_out() {
    let job = object(
        "trainer.kubeflow.org/v1alpha1",
        "TrainJob",
        &format!("t, {LABEL}"),
        "spec: {runtimeRef: {name: r}}",
    );
    assert_eq!(scopes(&job, Dialect::Kueue), [Scope::LeftOut]);
}

#[test]
fn what_kueue_may_have_written_into_a_running_job_is_in_doubt() {
    let flavor = |name| {
        let spec = format!("spec: {{nodeLabels: {{pool: {name}}}}}");
        object("kueue.x-k8s.io/v1beta2", "ResourceFlavor", name, &spec)
    };
    let count_unread = |metadata: &str, suspend: bool, selector: &str| {
        let template = template("", &format!("nodeSelector: {{{selector}}}"));
        let spec = format!("spec: {{suspend: {suspend}, parallelism: 2, {template}}}");
        let job = object("batch/v1", "Job", &format!("j, {LABEL}, {metadata}"), &spec);
        scopes(&(flavor("spot") + &flavor("fixed") + &job), Dialect::Kueue).len()
    };
    assert_eq!(count_unread("uid: u", false, "pool: spot"), 1);
    assert_eq!(count_unread("uid: u", true, "pool: spot"), 0);
    assert_eq!(count_unread("uid: u", false, "disk: fast"), 0);
    assert_eq!(count_unread("", false, "pool: spot"), 0);
    assert_eq!(
        count_unread("uid: u, annotations: {kueue.x-k8s.io/job-min-parallelism: '1'}", false, ""),
        1
    );
}
