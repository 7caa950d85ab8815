mod install;
mod inventory;
mod workloads;

use super::*;

const QUEUE: &str = "\
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: a}
spec:
  weight: 2
  capability: {cpu: '1500m'}
";

const JOB: &str = "\
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata: {name: train, uid: u}
spec:
  tasks:
  - replicas: 3
    minAvailable: 2
    template: &template
      spec:
        containers:
        - resources:
            limits: {cpu: 2}
  - {name: chief, replicas: 1, template: *template}
";

const CONFIG: &str = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: any}
data:
  volcano-scheduler.conf: |
    actions: allocate, reclaim
    tiers:
    - plugins:
      - name: gang
        enableReclaimable: false
";

fn read(text: &str) -> Result<Manifests, ManifestError> {
    Manifests::read(&[Source { name: "f.yaml".into(), text: text.into() }])
}

fn refusal(text: &str) -> String {
    read(text).expect_err("the input is bad").to_string()
}

/// Each unread setting that a scheduler would act on, with its line and scope.
fn unread(text: &str, dialect: Dialect) -> Vec<(u64, Scope, String)> {
    let all = read(text).unwrap().unread.into_iter();
    let own = all.filter(|it| it.dialect.is_none_or(|it| it == dialect));
    own.map(|it| (it.origin.line.unwrap(), it.value.scope, it.value.setting)).collect()
}

fn scopes(text: &str, dialect: Dialect) -> Vec<Scope> {
    unread(text, dialect).into_iter().map(|(_, scope, _)| scope).collect()
}

/// A document of two lines, with further fields after its name.
fn object(api: &str, kind: &str, name: &str, rest: &str) -> String {
    format!("---\n{{apiVersion: {api}, kind: {kind}, metadata: {{name: {name}}}, {rest}}}\n")
}

fn pod(name: &str, metadata: &str, spec: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, {metadata}}}, \
         spec: {{containers: [{{resources: {{requests: {{cpu: 1}}}}}}], {spec}}}}}\n"
    )
}

#[test]
fn every_way_to_save_a_file_gives_the_same_queue() {
    let clean = read(QUEUE).unwrap().volcano.queues.remove(0).value;
    assert_eq!((clean.weight, clean.capability.to_string().as_str()), (2, "1500m cpu"));
    let item = r#""metadata": {"name": "a"}, "spec": {"weight": 2, "capability": {"cpu": 1.5}}"#;
    let api = r#""apiVersion": "scheduling.volcano.sh/v1beta1""#;
    for text in [
        QUEUE.replace('\n', "\r\n"),
        format!("\u{feff}{QUEUE}"),
        format!("---\n# empty\n---\n{QUEUE}---\n\n---\n{QUEUE}...\n"),
        format!("{QUEUE}  reclaimable: yes\nstatus:\n"),
        format!("kind: Secret\napiVersion: v1\n---\nreplicas: .inf\n---\ntext\n---\n{QUEUE}"),
        QUEUE.replace("  weight: 2", "  <<: {weight: 2}"),
        format!("{{\n\t\"kind\": \"List\", \"items\": [{{{api}, \"kind\": \"Queue\", {item}}}]}}"),
        format!(r#"{{{api}, "kind": "QueueList", "items": [{{{item}}}]}}"#),
    ] {
        let queues = read(&text).unwrap_or_else(|error| panic!("{error}\n{text}")).volcano.queues;
        assert_eq!(queues.iter().map(|queue| &queue.value).collect::<Vec<_>>(), [&clean], "{text}");
    }
}

#[test]
fn a_job_gets_its_webhooks_defaults() {
    let manifests = read(&format!("{QUEUE}---\n{JOB}")).unwrap();
    let job = &manifests.workloads[0];
    assert_eq!(job.origin.to_string(), "f.yaml:8");
    assert_eq!((job.name.as_str(), job.queue.as_str(), job.min), ("default/train", "default", 3));
    assert_eq!(
        job.roles.iter().map(|r| (r.name.as_str(), r.min)).collect::<Vec<_>>(),
        [("default0", 2), ("chief", 1)]
    );
    // The controller counts only requests that are spelt out, though each pod gets its limits.
    assert_eq!(job.min_resources.as_ref().unwrap().to_string(), "3 pods");
    assert_eq!(job.minimum_requests().to_string(), "6 cpu, 3 pods");
}

#[test]
fn an_export_counts_each_pod_once() {
    let owned = "ownerReferences: [{kind: Job, name: train, controller: true}]";
    let group = |name: &str, extra: &str| {
        format!(
            "---\n{{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, \
             metadata: {{name: {name}, {extra}}}, spec: {{minMember: 2}}}}\n"
        )
    };
    let member = "annotations: {scheduling.k8s.io/group-name: g}";
    let text = [
        JOB.to_owned(),
        group("train-u", owned),
        pod("train-0", owned, "schedulerName: volcano"),
        pod("g-0", member, "schedulerName: volcano"),
        pod("g-1", member, "schedulerName: volcano"),
        group("g", ""),
        group("podless", ""),
        pod("dns", "", "nodeName: n1"),
    ];
    let manifests = read(&text.concat()).unwrap();
    let sizes: Vec<_> =
        manifests.workloads.iter().map(|w| (w.name.name(), w.roles.len(), w.size())).collect();
    assert_eq!(sizes, [("train", 2, 4), ("g", 1, 2)]);
    assert_eq!(manifests.foreign[&"n1".into()].to_string(), "1 cpu, 1 pods");
    let dialects: Vec<_> = manifests.unread.iter().map(|unread| unread.dialect).collect();
    assert_eq!(dialects, [Some(Dialect::Volcano), Some(Dialect::Quiesce)]);
    assert!(manifests.unread.iter().all(|unread| unread.setting.contains("default/podless")));
}

#[test]
fn a_configuration_inside_a_config_map_keeps_its_lines() {
    let config = read(CONFIG).unwrap().volcano.config.unwrap().value;
    assert_eq!(config.actions.value, ["allocate", "reclaim"]);
    assert_eq!(config.tiers[0][0].origin.line, Some(9));
    assert!(!config.tiers[0][0].switches["enableReclaimable"]);
}

#[test]
fn errors_give_file_line_and_cause() {
    for (text, expected) in [
        (QUEUE.replace("2\n", "heavy\n"), "f.yaml:5: Queue a: spec.weight: invalid type"),
        (QUEUE.replace("1500m", "2GB"), "f.yaml:6: Queue a: spec.capability.cpu: cpu: `2GB`"),
        (QUEUE.replace("Queue", "queue"), "f.yaml:2: queue a: kind: write Queue"),
        (QUEUE.replace("v1beta1", "v9"), "f.yaml:1: Queue a: apiVersion: scheduling.volcano.sh/v9"),
        (QUEUE.replace("name: a", "name: 12"), "f.yaml:3: Queue: metadata.name: invalid type"),
        (QUEUE.replace("  weight", "\tweight"), "f.yaml:5: "),
        (format!("{QUEUE}  weight: 3\n"), "f.yaml:7: duplicate"),
        (
            format!("{QUEUE}---\n{QUEUE}  priority: 1\n"),
            "f.yaml:8: Queue a: is defined differently at f.yaml:1",
        ),
        (
            JOB.replace("cpu: 2", "cpu: -2"),
            "f.yaml:12: Job train: spec.tasks[0].template.spec.containers[0]",
        ),
        (
            format!("{JOB}  minAvailable: 5\n"),
            "f.yaml:14: Job train: spec.minAvailable: 5 is above the 4",
        ),
        (
            format!("{JOB}  priorityClassName: high\n"),
            "f.yaml:14: Job train: spec.priorityClassName: the PriorityClass high",
        ),
        (CONFIG.replace("false", "7"), "f.yaml:10: tiers[0].plugins[0].enableReclaimable"),
    ] {
        assert!(refusal(&text).starts_with(expected), "{}\nis not\n{expected}", refusal(&text));
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    assert!(refusal(&format!("a: {}1{}", "[".repeat(70), "]".repeat(70))).contains("64 deep"));
    assert!(read(&format!("a: {}1{}", "[".repeat(60), "]".repeat(60))).is_ok());
    let level = |n: u32| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10));
    let bomb =
        format!("a0: &a0 [{}]\n{}", "x".repeat(9000), (1..12).map(level).collect::<String>());
    assert!(refusal(&bomb).starts_with("f.yaml:"));
}

#[test]
fn both_versions_of_a_cluster_queue_are_read_and_a_stray_field_is_listed() {
    let queue = |version: &str, field: &str| {
        read(&format!("apiVersion: kueue.x-k8s.io/{version}\nkind: ClusterQueue\nmetadata: {{name: q}}\nspec:\n  {field}: lab\n"))
            .unwrap()
    };
    for manifests in [queue("v1beta1", "cohort"), queue("v1beta2", "cohortName")] {
        assert_eq!(manifests.kueue.queues[0].pool.parent, Some("lab".into()));
        assert!(manifests.unread.is_empty());
    }
    let stray = queue("v1beta2", "cohort").unread.remove(0);
    assert_eq!(
        (stray.origin.line, stray.setting.as_str()),
        (Some(5), "ClusterQueue q: spec.cohort")
    );
}

#[test]
fn aliases_expand_only_in_proportion_to_the_file() {
    let level = |n: u32| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10));
    let levels = |most| format!("a0: &a0 x\n{}", (1..most).map(level).collect::<String>());
    assert!(read(&levels(3)).is_ok());
    assert!(refusal(&levels(6)).contains("aliases expanded"));
}

#[test]
fn a_cycle_of_parents_is_refused() {
    for (api, kind, field) in [
        ("quiesce.dev/v1alpha1", "Queue", "parent"),
        ("scheduling.volcano.sh/v1beta1", "Queue", "parent"),
        ("kueue.x-k8s.io/v1beta2", "Cohort", "parentName"),
    ] {
        let child = |name, parent| object(api, kind, name, &format!("spec: {{{field}: {parent}}}"));
        let chain = child("a", "b") + &child("b", "c") + &child("d", "b");
        assert!(read(&chain).is_ok());
        let expected = format!("f.yaml:4: {kind} b: its parents form a cycle");
        assert_eq!(refusal(&(chain + &child("c", "b"))), expected);
        assert!(refusal(&child("a", "a")).ends_with("form a cycle"));
    }
}
