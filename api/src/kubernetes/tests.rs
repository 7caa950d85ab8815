//! Translation. What needs an API server to confirm is in the differential test.

use serde::de::DeserializeOwned;

use super::*;
use crate::{GangId, Membership, Resources};

fn read<T: DeserializeOwned>(yaml: &str) -> T {
    serde_saphyr::from_str(yaml).unwrap()
}

fn pod(yaml: &str) -> crate::Pod {
    read::<Pod>(yaml).translate(&["default-scheduler"])
}

fn marked(marks: &str) -> crate::Pod {
    pod(&format!("metadata: {{name: p, namespace: n, {marks}}}"))
}

fn unsupported(pod: &crate::Pod) -> Option<&str> {
    pod.constraints.unsupported.as_deref()
}

#[test]
fn init_containers_run_beside_earlier_sidecars_only() {
    let pod = pod("
spec:
  initContainers:
  - {restartPolicy: Always, resources: {requests: {cpu: 1, memory: 1Gi}}}
  - {resources: {requests: {cpu: 10}}}
  - {restartPolicy: Always, resources: {requests: {cpu: 2, memory: 2Gi}}}
  containers:
  - {resources: {requests: {cpu: 4}, limits: {cpu: 8, memory: 4Gi, nvidia.com/gpu: 1}}}
  overhead: {cpu: 100m}");
    let expected = read::<Resources>("{cpu: 11100m, memory: 7Gi, nvidia.com/gpu: 1, pods: 1}");
    assert_eq!(pod.requests, expected);
}

#[test]
fn a_pod_is_rounded_once_however_large() {
    let container = "{resources: {requests: {cpu: 400u, memory: 500m, ephemeral-storage: 5Ei}}}";
    let pod = pod(&format!("spec: {{containers: [{container}, {container}]}}"));
    assert_eq!(pod.requests, read("{cpu: 1m, memory: 1, ephemeral-storage: 10Ei, pods: 1}"));
}

#[test]
fn pod_level_resources_replace_cpu_and_memory_but_not_devices() {
    let pod = pod("
spec:
  resources: {requests: {cpu: 8}, limits: {memory: 2Gi}}
  containers: [{resources: {requests: {cpu: 1, nvidia.com/gpu: 2}}}]");
    assert_eq!(pod.requests, read("{cpu: 8, memory: 2Gi, nvidia.com/gpu: 2, pods: 1}"));
}

#[test]
fn what_is_not_understood_is_named() {
    for (yaml, field) in [
        ("spec: {schedulingGroup: {podGroupName: g}}", "spec.schedulingGroup"),
        ("spec: {volumes: [{emptyDir: {}}, {iscsi: {lun: 0}}]}", "spec.volumes[1].iscsi"),
        (
            "spec: {containers: [{resources: {requests: {memory: 1GB}}}]}",
            "spec.containers[0].resources.requests.memory",
        ),
        (
            "metadata: {labels: {kueue.x-k8s.io/pod-group-name: g}}",
            "metadata.annotations[kueue.x-k8s.io/pod-group-total-count]",
        ),
        (
            "metadata: {annotations: {scheduling.k8s.io/group-name: 'job:a'}}",
            "metadata.annotations[scheduling.k8s.io/group-name]",
        ),
    ] {
        assert_eq!(unsupported(&pod(yaml)), Some(field));
    }
}

#[test]
fn every_way_to_declare_a_gang_is_read() {
    let gang = GangId::new("n/g");
    let group = Membership::Group { gang: gang.clone() };
    assert_eq!(marked("annotations: {scheduling.k8s.io/group-name: g}").membership, group);
    assert_eq!(marked("labels: {scheduling.x-k8s.io/pod-group: g}").membership, group);
    let kueue = marked(
        "labels: {kueue.x-k8s.io/pod-group-name: g, kueue.x-k8s.io/queue-name: q}, \
         annotations: {kueue.x-k8s.io/pod-group-total-count: '3'}",
    );
    assert_eq!(kueue.membership, Membership::Labelled { gang, queue: "q".into(), min: 3 });
    assert_eq!(pod("spec: {schedulerName: other}").membership, Membership::Foreign);
}

#[test]
fn pods_of_one_owner_share_an_identity_unless_queue_or_priority_differ() {
    let owned = "ownerReferences: [{kind: Job, name: j, controller: true}]";
    let pods = [
        marked(""),
        marked(owned),
        marked(&format!("{owned}, labels: {{quiesce.dev/queue: q}}")),
        pod(&format!("{{metadata: {{namespace: n, {owned}}}, spec: {{priority: 5}}}}")),
    ];
    let gangs = pods.each_ref().map(|pod| pod.gang().unwrap().as_str());
    assert_eq!(gangs, ["n/pod:p", "n/job:j", "n/job:j:q:0", "n/job:j:default:5"]);
}

#[test]
fn a_job_set_ranks_by_job_and_then_by_pod() {
    let rank = |job: u32, pod: u32| {
        let job = format!("jobset.sigs.k8s.io/job-index: '{job}'");
        marked(&format!("labels: {{{job}, batch.kubernetes.io/job-completion-index: '{pod}'}}"))
            .index
    };
    assert!(rank(0, 0) == Some(0) && rank(0, 0) < rank(0, 9) && rank(0, 9) < rank(1, 0));
}

#[test]
fn changes_that_do_not_matter_leave_the_translation_equal() {
    let running = "{metadata: {resourceVersion: '9', creationTimestamp: null, labels: null}, \
        spec: {nodeName: a}, status: {phase: Running, nominatedNodeName: a, conditions: [{type: Ready}]}}";
    assert_eq!(pod("spec: {nodeName: a}"), pod(running));
    let node = |yaml| read::<Node>(yaml).translate();
    assert_eq!(node("{}"), node("status: {conditions: [{type: Ready}]}"));
}

#[test]
fn a_volcano_group_keeps_real_resources_and_needs_whole_subgroups() {
    let priorities = Priorities::from_iter([read("{metadata: {name: high}, value: 7}")]);
    let group = |spec| read::<VolcanoGroup>(&format!("spec: {spec}")).translate(&priorities);
    let sized =
        group("{priorityClassName: high, minResources: {cpu: 2, requests.cpu: 2, count/pods: 1}}");
    assert_eq!((sized.min_resources, sized.priority), (read("cpu: 2"), Some(7)));
    assert!(sized.awaits_admission);
    let ended = group("{minResources: {cpu: 2}}\nstatus: {phase: Completed}");
    assert_eq!(ended.min_resources, Resources::NONE);
    let parted = group(
        "{minMember: 4, minTaskMember: {a: 3, c: 1}, subGroupPolicy: [\
         {name: a, subGroupSize: 2, minSubGroups: 1}, {name: b, subGroupSize: 3, minSubGroups: 2}, \
         {name: optional, subGroupSize: 5}]}",
    );
    assert_eq!((parted.min, parted.role_min), (11, read("{a: 4, b: 6, c: 1}")));
    let policy = "subGroupPolicy: [{name: a, subGroupSize: 4}]";
    for (tasks, min) in [("a: 16", 8), ("a: 16, master: 1", 5), ("a: 4", 5)] {
        let spec = format!("{{minMember: 5, minTaskMember: {{{tasks}}}, {policy}}}");
        let job = read::<VolcanoGroup>(&format!("spec: {spec}")).translate(&priorities);
        assert_eq!(job.min, min, "{tasks}");
    }
}

#[test]
fn a_volcano_queue_means_the_same_as_ours() {
    let volcano = "{parent: root, guarantee: {resource: {cpu: 2}}, capability: {cpu: 4}}";
    let volcano = read::<VolcanoQueue>(&format!("spec: {volcano}")).translate();
    let ours = read::<Queue>("spec: {reserved: {cpu: 2}, guaranteed: {cpu: 2}, limit: {cpu: 4}}");
    assert_eq!(volcano, Some(ours.translate()));
    assert_eq!(read::<VolcanoQueue>("metadata: {name: root}").translate(), None);
    assert!(read::<VolcanoQueue>("status: {state: Closing}").translate().unwrap().closed);
}

#[test]
fn a_template_gets_its_class_or_the_default() {
    let class = "{metadata: {name: calm}, value: 3, globalDefault: true, preemptionPolicy: Never}";
    let priorities = Priorities::from_iter([read(class)]);
    let mut template = Pod::default();
    assert!(priorities.resolve(&mut template.spec));
    let pod = template.translate(&["quiesce"]);
    assert_eq!((pod.priority, pod.never_evicts), (3, true));
    assert!(!priorities.resolve(&mut read("priorityClassName: missing")));
}

#[test]
fn a_budget_without_a_selector_covers_nothing_and_an_empty_one_everything() {
    assert_eq!(read::<DisruptionBudget>("spec: {}").translate(), None);
    let budget = read::<DisruptionBudget>("spec: {selector: {}}").translate().unwrap();
    assert!(budget.covers(&pod("{}")));
}

#[test]
fn a_templates_minimum_outlasts_the_adoption_by_volcanos_controller() {
    let adopted = |min: &str| {
        marked(&format!(
            "uid: u, annotations: {{scheduling.k8s.io/group-name: podgroup-u, \
             scheduling.volcano.sh/group-min-member: '{min}'}}"
        ))
    };
    let pod = adopted("4");
    assert_eq!((pod.membership, pod.min), (Membership::Group { gang: "n/podgroup-u".into() }, 4));
    assert_eq!(
        unsupported(&adopted("four")),
        Some("metadata.annotations[scheduling.volcano.sh/group-min-member]")
    );
}

#[test]
fn a_task_priority_or_a_leaders_mark_gives_precedence() {
    for (marks, precedence) in [
        ("volcano.sh/task-priority: '7'", 7),
        ("volcano.sh/task-priority: '-2', volcano.sh/task-spec: master", -2),
        ("volcano.sh/task-priority: high", 0),
        ("ray.io/node-type: head", 1),
        ("ray.io/node-type: worker", 0),
        ("spark-role: driver", 1),
        ("spark-role: executor", 0),
        ("training.kubeflow.org/replica-type: Master", 1),
        ("training.kubeflow.org/job-role: launcher", 1),
        ("leaderworkerset.sigs.k8s.io/worker-index: '0'", 1),
        ("leaderworkerset.sigs.k8s.io/worker-index: '1'", 0),
    ] {
        assert_eq!(marked(&format!("annotations: {{{marks}}}")).precedence, precedence, "{marks}");
    }
}

#[test]
fn a_required_topology_is_for_each_pod_set_or_group_of_them() {
    let set = |marks: &str| {
        let required = "kueue.x-k8s.io/podset-required-topology: rack";
        marked(&format!("annotations: {{{required}, {marks}}}")).topology.set
    };
    assert_ne!(set("kueue.x-k8s.io/role-hash: a"), set("kueue.x-k8s.io/role-hash: b"));
    assert_ne!(set("kueue.x-k8s.io/podset: a"), set("kueue.x-k8s.io/podset: b"));
    let grouped =
        |name| set(&format!("kueue.x-k8s.io/podset-group-name: g, kueue.x-k8s.io/podset: {name}"));
    assert_eq!(grouped("a"), grouped("b"));
    assert_eq!(set("volcano.sh/task-spec: a"), set("volcano.sh/task-spec: b"));
    assert_eq!(marked("labels: {kueue.x-k8s.io/podset: a}").topology, crate::Topology::default());
}

#[test]
fn what_only_volcanos_scheduler_can_do_is_unsupported() {
    let gate = "scheduling.volcano.sh/queue-allocation-gate";
    let gated = pod(&format!("spec: {{schedulingGates: [{{name: {gate}}}]}}"));
    assert!(!gated.gated && unsupported(&gated).unwrap().contains(gate));
    assert!(pod(&format!("spec: {{schedulingGates: [{{name: {gate}}}, {{name: x}}]}}")).gated);
    let shared = pod("spec: {containers: [{resources: {limits: {volcano.sh/vgpu-number: 1}}}]}");
    assert_eq!(unsupported(&shared), Some("resources.limits[volcano.sh/vgpu-number]"));
}

#[test]
fn a_capability_of_zero_limits_only_devices() {
    let queue: VolcanoQueue = read("spec: {capability: {cpu: 0, memory: 0, nvidia.com/gpu: 0}}");
    assert_eq!(queue.translate().unwrap().limit, read("nvidia.com/gpu: 0"));
}

#[test]
fn soft_constraints_are_preferences_and_forbid_nothing() {
    let term = "podAffinityTerm: {labelSelector: {matchLabels: {app: db}}, topologyKey: zone}";
    let preferred = "preferredDuringSchedulingIgnoredDuringExecution";
    let pod = pod(&format!(
        "
spec:
  affinity:
    nodeAffinity: {{{preferred}: [{{weight: 3, preference: {{matchExpressions: [{{key: k, operator: Exists}}]}}}}]}}
    podAffinity: {{{preferred}: [{{weight: 5, {term}}}]}}
    podAntiAffinity: {{{preferred}: [{{weight: 7, {term}}}]}}
  topologySpreadConstraints: [{{whenUnsatisfiable: ScheduleAnyway, topologyKey: host}}]"
    ));
    let preferences = pod.constraints.preferences.clone();
    assert_eq!(preferences.nodes[0].weight, 3);
    assert_eq!(Vec::from_iter(preferences.pods.iter().map(|it| it.weight)), [5, -7]);
    assert_eq!(preferences.spread[0].topology_key, "host");
    assert_eq!(*pod.constraints, crate::Constraints { preferences, ..Default::default() });
    let node = read::<Node>("spec: {taints: [{key: k, effect: PreferNoSchedule}]}").translate();
    assert_eq!((node.taints.len(), node.soft_taints.len()), (0, 1));
}

#[test]
fn a_cooldown_is_read_as_go_writes_it_and_rounded_up() {
    let good = [("600s", 600), ("1h30m", 5400), ("1.5h", 5400), ("1ms", 1), ("9999999h", u32::MAX)];
    for (text, seconds) in
        good.into_iter().chain(["0", "10", "-1s", "1d", "soon"].map(|it| (it, 0)))
    {
        let pod = marked(&format!("annotations: {{volcano.sh/cooldown-time: '{text}'}}"));
        assert_eq!(pod.cooldown, seconds, "{text}");
    }
}

fn sliced(index: u32, marks: &str) -> crate::Pod {
    let marks = marks.replace('$', "kueue.x-k8s.io/podset-slice");
    marked(&format!(
        "annotations: {{batch.kubernetes.io/job-completion-index: '{index}', {marks}}}"
    ))
}

#[test]
fn slices_are_runs_of_ranks() {
    // For each rank, the first rank that shares its domain of a layer.
    let firsts = |marks: &str, layer: usize| {
        let all = (0..8).map(|index| sliced(index, marks).topology.domains.get(layer).cloned());
        let all = Vec::from_iter(all);
        String::from_iter(
            all.iter().map(|it| all.iter().take_while(|other| *other != it).count().to_string()),
        )
    };
    let plain = "$-required-topology: rack, $-size: '3'";
    assert_eq!(firsts(plain, 0), "00033366");
    assert_eq!(firsts(&format!("{plain}, kueue.x-k8s.io/pod-index-offset: '1'"), 0), "01114447");
    assert_eq!(
        firsts("$-required-topology: rack, jobset.sigs.k8s.io/job-index: '1'", 0),
        "00000000"
    );
    let layers = r#"$-required-topology-constraints: '[{"topology":"block","size":4},{"topology":"rack","size":2}]'"#;
    assert_eq!([firsts(layers, 0), firsts(layers, 1)], ["00004444", "00224466"]);
}

#[test]
fn slices_that_cannot_be_cut_keep_their_pods_pending() {
    let layers = |json| format!("$-required-topology-constraints: '{json}'");
    for (marks, field) in [
        ("$-required-topology: rack".into(), "slice-size"),
        ("$-required-topology: rack, $-size: '0'".into(), "slice-size"),
        (layers("rack"), "constraints"),
        (layers(r#"[{"topology":"a","size":4},{"topology":"b","size":0}]"#), "constraints"),
        (layers(r#"[{"topology":"a","size":4},{"topology":"b","size":3}]"#), "constraints"),
    ] {
        assert!(unsupported(&sliced(0, &marks)).is_some_and(|it| it.contains(field)), "{marks}");
    }
    let slice = "kueue.x-k8s.io/podset-slice";
    let unranked = format!("annotations: {{{slice}-required-topology: rack, {slice}-size: '2'}}");
    assert!(unsupported(&marked(&unranked)).is_some_and(|it| it.contains("index")));
    let pinned = pod(&format!("metadata: {{{unranked}}}\nspec: {{nodeSelector: {{rack: a}}}}"));
    assert_eq!((unsupported(&pinned), pinned.topology.domains.len()), (None, 0));
}

#[test]
fn a_pod_waits_until_its_claims_are_read_and_names_those_that_it_needs() {
    let written: Pod = read(
        "
metadata: {namespace: team}
spec:
  resourceClaims:
  - {name: shared, resourceClaimName: fabric}
  - {name: made, resourceClaimTemplateName: gpu}
  - {name: unmade, resourceClaimTemplateName: gpu}
  - {name: unneeded, resourceClaimTemplateName: gpu}
status:
  resourceClaimStatuses: [{name: made, resourceClaimName: p-made-x}, {name: unneeded}]",
    );
    let schedulers = ["default-scheduler"];
    assert!(written.translate(&schedulers).constraints.devices[0].waits.is_some());
    assert_eq!(unsupported(&written.describe(true)), Some("spec.resourceClaims"));
    let links = written.links(&schedulers).claims;
    let names = links.iter().map(|it| (it.claim.as_deref(), it.template.as_deref()));
    let expected = [
        (Some("team/fabric"), None),
        (Some("team/p-made-x"), Some("team/gpu")),
        (None, Some("team/gpu")),
    ];
    assert_eq!(Vec::from_iter(names), expected);
}

#[test]
fn what_a_claim_or_a_device_has_that_is_not_implemented_is_named() {
    for (devices, field) in [
        ("requests: [{name: r}]", "requests[0]"),
        ("requests: [{exactly: {allocationMode: Some}}]", "requests[0].exactly.allocationMode"),
        ("requests: [{exactly: {count: 4294967297}}]", "requests[0].exactly.count"),
        ("requests: [{exactly: {selectors: [{}]}}]", "requests[0].exactly.selectors"),
        ("requests: [{exactly: {capacity: {}}}]", "requests[0].exactly.capacity"),
        (
            "requests: [{firstAvailable: [{}, {tolerations: [{}]}]}]",
            "requests[0].firstAvailable[1].tolerations",
        ),
        ("constraints: [{distinctAttribute: d/a}]", "constraints[0].distinctAttribute"),
    ] {
        let claim = read::<ResourceClaim>(&format!("spec: {{devices: {{{devices}}}}}")).translate();
        assert_eq!(claim.spec.unwrap_err(), format!("spec.devices.{field}"));
    }
    let slice = "spec: {devices: [{consumesCounters: [{}]}, {taints: [{effect: NoSchedule}]}, {}]}";
    let devices = read::<ResourceSlice>(slice).translate().slice.devices;
    let fields = Vec::from_iter(devices.iter().map(|it| it.unsupported.as_deref()));
    assert_eq!(fields, [Some("consumesCounters"), Some("taints"), None]);
}

#[test]
fn a_claim_gives_its_devices_back_only_if_the_controller_will_deallocate_it() {
    let allocation = |finalizer: &str, users: &str| {
        let results = "[{driver: d, pool: a/b, device: x}, {driver: d, pool: a, device: y, adminAccess: true}]";
        let status =
            format!("{{reservedFor: [{users}], allocation: {{devices: {{results: {results}}}}}}}");
        let claim = format!("{{metadata: {{finalizers: [{finalizer}]}}, status: {status}}}");
        read::<ResourceClaim>(&claim).translate().allocation.unwrap()
    };
    let pod = "{resource: pods, uid: u}";
    let usual = allocation(DELETE_PROTECTION, pod);
    assert_eq!((usual.kept, &usual.devices), (false, &["d/a/b/x".into()].into()));
    assert!(allocation("other", pod).kept);
    assert!(allocation(DELETE_PROTECTION, "").kept);
    assert!(allocation(DELETE_PROTECTION, &format!("{pod}, {{resource: jobs, uid: v}}")).kept);
}

#[test]
fn a_minimum_run_time_that_cannot_be_read_is_told_the_form() {
    for time in [serde_json::json!(90), "90".into(), "1d".into(), "-5m".into(), "1500ms".into()] {
        let queue = serde_json::json!({"spec": {"minRunTime": time}});
        let error = serde_json::from_value::<Queue>(queue).unwrap_err().to_string();
        assert!(error.contains("such as 1h30m"), "{time}: {error}");
    }
}

#[test]
fn a_class_of_network_devices_makes_no_node_a_gpu_node() {
    let is_accelerator = |class| crate::ResourceName::of_device_class(class).is_accelerator();
    assert!(["gpu.nvidia.com", "h100", "tpu.kubernetes.example"].into_iter().all(is_accelerator));
    assert!(!["dra.net", "fast-nic", "dra.cpu"].into_iter().any(is_accelerator));
}
