//! Every object is read, known to be harmless, or named as unread.

use super::*;

#[test]
fn the_inventory_lists_every_object_in_order() {
    let text = [
        QUEUE.to_owned(),
        object("v1", "Service", "web", ""),
        object("example.com/v1", "Gadget", "g", ""),
        pod("dns", "", ""),
        format!("---\n{QUEUE}---\nreplicas: 3\n"),
    ];
    let inventory = read(&text.concat()).unwrap().inventory;
    let listed =
        inventory.iter().map(|it| (it.origin.line.unwrap(), it.kind.as_str(), it.passed_over));
    assert_eq!(
        listed.collect::<Vec<_>>(),
        [
            (1, "Queue", None),
            (8, "Service", Some("no bearing on who is evicted")),
            (10, "Gadget", Some("not understood")),
            (12, "Pod", Some("its pods are for no batch scheduler")),
            (14, "Queue", Some("given twice")),
            (21, "document", Some("holds no setting of a scheduler")),
        ]
    );
}

#[test]
fn an_unknown_kind_gets_the_narrowest_scope_that_its_looks_allow() {
    let unknown = |rest| object("example.com/v1", "Gadget", "g", rest);
    assert_eq!(scopes(&unknown("spec: {}"), Dialect::Kueue), [Scope::LeftOut]);
    assert_eq!(
        scopes(&unknown("spec: {schedulerName: volcano}"), Dialect::Volcano),
        [Scope::LeftOut]
    );
    let operator = unknown("spec: {components: {kueue: {state: Managed}}}");
    assert_eq!(scopes(&operator, Dialect::Kueue), [Scope::Cluster]);
    assert_eq!(scopes(&operator, Dialect::Volcano), []);
    let old = object("kubeflow.org/v1", "MPIJob", "m", "spec: {}");
    assert_eq!(scopes(&old, Dialect::Kueue), [Scope::LeftOut]);
    // Only a kind that has items, or no name, is a list.
    assert_eq!(
        scopes(&object("example.com/v1", "AccessList", "l", ""), Dialect::Kueue),
        [Scope::LeftOut]
    );
}

#[test]
fn a_kustomization_is_harmless_only_if_it_changes_nothing() {
    let kustomization = |rest| {
        format!(
            "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: [f.yaml]\n{rest}"
        )
    };
    assert_eq!(scopes(&kustomization(""), Dialect::Kueue), []);
    assert_eq!(scopes(&kustomization("namespace: shop"), Dialect::Kueue), [Scope::Workloads]);
    assert_eq!(
        scopes(&kustomization("patches: [{path: p.yaml}]"), Dialect::Kueue),
        [Scope::Cluster]
    );
}

#[test]
fn an_unknown_field_or_mark_puts_only_its_workload_in_doubt() {
    let own = Scope::Workload("default/train".into());
    for (text, line, setting) in [
        (format!("{JOB}  hurry: true\n"), 14, "Job train: spec.hurry"),
        (
            JOB.replace("minAvailable: 2", "dependsOn: {name: [a]}"),
            7,
            "Job train: spec.tasks[0].dependsOn",
        ),
        (
            JOB.replace("uid: u", "annotations: {volcano.sh/haste: x}"),
            3,
            "Job train: metadata.annotations.volcano.sh/haste",
        ),
    ] {
        assert_eq!(unread(&text, Dialect::Volcano), [(line, own.clone(), setting.into())]);
    }
    let misspelt = pod("p", "labels: {kueue.x-k8s.io/queue-name: q}", "priorityClass: high");
    assert_eq!(unread(&misspelt, Dialect::Kueue)[0].2, "Pod p: spec.priorityClass");
}

#[test]
fn a_node_that_volcano_takes_to_be_larger_is_unread() {
    let name = "n1, annotations: {volcano.sh/oversubscription-cpu: '500'}";
    let node = object("v1", "Node", name, "status: {allocatable: {cpu: 1}}");
    assert_eq!(
        (scopes(&node, Dialect::Volcano), scopes(&node, Dialect::Quiesce)),
        (vec![Scope::Cluster], vec![])
    );
}

#[test]
fn a_field_in_the_wrong_place_is_unread() {
    let cohort = |rest| object("kueue.x-k8s.io/v1beta2", "Cohort", "c", rest);
    for (text, dialect, field) in [
        (cohort("parentName: all"), Dialect::Kueue, "Cohort c: parentName"),
        (cohort("spec: {fairSharing: {wieght: 2}}"), Dialect::Kueue, "spec.fairSharing.wieght"),
        (cohort("spec: {resourceGroups: [{flavor: f}]}"), Dialect::Kueue, "[0].flavor"),
        (format!("{QUEUE}reclaimable: false\n"), Dialect::Volcano, "Queue a: reclaimable"),
        (format!("{QUEUE}  affinity: {{near: a}}\n"), Dialect::Volcano, "spec.affinity.near"),
        (
            format!("{CONFIG}      enablePreemptable: false\n"),
            Dialect::Volcano,
            "tiers[0].enablePreemptable",
        ),
        (format!("{JOB}queue: a\n"), Dialect::Volcano, "Job train: queue"),
    ] {
        let unread = unread(&text, dialect);
        assert!(matches!(&unread[..], [(.., it)] if it.ends_with(field)), "{unread:?}");
    }
}

#[test]
fn what_may_add_or_patch_queues_casts_doubt_on_those_that_are_read() {
    let wrapped = "objects: [{apiVersion: kueue.x-k8s.io/v1beta2}, {spec: {containers: []}}]";
    for (text, expected) in [
        (object("template.openshift.io/v1", "Template", "t", wrapped), true),
        ("clusterQueues: [{name: a}]\n".into(), true),
        (object("kustomize.config.k8s.io/v1beta1", "Kustomization", "k", "patches: [{}]"), true),
        (object("kueue.x-k8s.io/v1beta2", "Cohort", "c", "spec: {novelty: 1}"), false),
        (object("example.com/v1", "Gadget", "g", "spec: {containers: []}"), false),
    ] {
        assert_ne!(scopes(&text, Dialect::Kueue), [], "{text}");
        assert_eq!(read(&text).unwrap().may_be_rewritten(Dialect::Kueue), expected, "{text}");
    }
}

#[test]
fn a_workload_among_a_charts_values_is_left_out() {
    for text in [
        "worker: {labels: {kueue.x-k8s.io/queue-name: q}}",
        "worker: {schedulerName: volcano}",
        "extraObjects: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job}]",
        "podTemplate: 'spec: {schedulerName: volcano}'",
        "script: 'kubectl label job a kueue.x-k8s.io/queue-name=q # note: first'",
    ] {
        assert_eq!(scopes(text, Dialect::Volcano), [Scope::LeftOut], "{text}");
    }
    assert_eq!(scopes("worker: {schedulerName: default-scheduler}", Dialect::Volcano), []);
}

#[test]
fn what_a_kustomization_lists_must_be_in_the_input() {
    let count_unread = |listed: &str| {
        let sources = [
            ("./site/live/kustomization.yaml", format!("resources: ['{listed}']")),
            ("site/live/queue.yaml", QUEUE.into()),
            ("site/base/config.yaml", CONFIG.into()),
        ];
        let sources = sources.map(|(name, text)| Source { name: name.into(), text });
        Manifests::read(&sources).unwrap().unread.len()
    };
    let stock = "https://github.com/kubernetes-sigs/kueue/releases/download/v0.19.2/manifests.yaml";
    assert_eq!(["queue.yaml", "../base", "./../base/", stock].map(count_unread), [0; 4]);
    assert_eq!(
        ["config.yaml", "../bas", "../teams", "https://example.com/q"].map(count_unread),
        [1; 4]
    );
}

#[test]
fn a_template_that_is_valid_yaml_is_not_taken_at_its_word() {
    let script =
        "spec: {template: {spec: {containers: [{args: [kubectl, patch, reclaimWithinCohort]}]}}}";
    for (text, dialect) in [
        (QUEUE.replace("weight: 2", "weight: #@ data.values.weight"), Dialect::Volcano),
        (QUEUE.replace("name: a", "name: '${TEAM}'"), Dialect::Volcano),
        (
            object("kueue.x-k8s.io/v1beta2", "ClusterQueue", "q", "spec: {cohortName: '{{ c }}'}"),
            Dialect::Kueue,
        ),
        (object("batch/v1", "Job", "hook", script), Dialect::Kueue),
        ("teams: [{name: a, reclaimable: true}]".into(), Dialect::Volcano),
        ("teams: [{name: a, cohort: all}]".into(), Dialect::Kueue),
        ("[{op: replace, path: /spec/preemption/reclaimWithinCohort}]".into(), Dialect::Kueue),
        ("include kueue.x-k8s.io/v1beta2 queues".into(), Dialect::Kueue),
        (
            object("v1", "Secret", "s", "data: {controller_manager_config.yaml: YQ==}"),
            Dialect::Kueue,
        ),
        ("teams: [{name: a, borrowingLimit: 2}]".into(), Dialect::Kueue),
    ] {
        assert_eq!(scopes(&text, dialect), [Scope::Cluster], "{text}");
        assert!(read(&text).unwrap().may_be_rewritten(dialect), "{text}");
    }
}

#[test]
fn a_namespace_does_not_make_a_second_queue_of_one_name() {
    let other = QUEUE.replace("name: a", "name: a, namespace: shop");
    assert!(refusal(&format!("{QUEUE}---\n{other}")).contains("is defined differently"));
}
