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
    let stranger = |rest| object("example.com/v1", "Gadget", "g", rest);
    assert_eq!(scopes(&stranger("spec: {}"), Dialect::Kueue), [Scope::LeftOut]);
    assert_eq!(
        scopes(&stranger("spec: {schedulerName: volcano}"), Dialect::Volcano),
        [Scope::LeftOut]
    );
    let operator = stranger("spec: {components: {kueue: {state: Managed}}}");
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
            "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: [a.yaml]\n{rest}"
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
