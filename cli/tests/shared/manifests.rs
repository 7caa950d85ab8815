//! `quiesce check` on the schedulers' own example files.

use std::fs;
use std::path::Path;

use crate::{SHARED, check};

/// Each file alone, with its exit status and what its message must say.
const ALONE: [(&str, i32, &str); 21] = [
    ("crds/volcano-podgroups", 2, "no queue, workload or configuration"),
    ("crds/volcano-queues", 2, "no queue, workload or configuration"),
    (
        "invalid/min-available-above-replicas",
        2,
        ":7: Job test-job-webhook-disallow: spec.minAvailable: 5 is above the 4 replicas",
    ),
    ("invalid/obsolete-podgroup-api", 2, "scheduling.incubator.k8s.io/v1alpha1 is obsolete"),
    ("kai/default-queues", 2, "belongs to KAI Scheduler"),
    ("kueue/01-cluster-queues", 2, "needs the ResourceFlavor gpu"),
    ("kueue/01.5-cohorts", 2, "no ClusterQueue"),
    ("kueue/kueue-pod-group", 2, "needs the LocalQueue default/user-queue"),
    ("kueue/sample-gpu-queues", 0, "no ClusterQueue may preempt"),
    ("kueue/sample-job-required", 2, "needs the LocalQueue default/tas-user-queue"),
    ("kueue/sample-jobset", 2, "needs the LocalQueue default/user-queue"),
    ("kueue/shared-quota-setup", 0, "no ClusterQueue may preempt"),
    ("kueue/single-clusterqueue-setup", 0, "no ClusterQueue may preempt"),
    ("volcano/deployment-queue", 2, "no configuration of Volcano's"),
    ("volcano/deployment", 2, "needs the Queue test"),
    ("volcano/elastic-job", 2, "no Node"),
    ("volcano/hierarchical-jobs", 2, "needs the Queue root-eng-prod"),
    ("volcano/hierarchical-queues", 2, "no configuration of Volcano's"),
    ("volcano/job", 2, "no configuration of Volcano's"),
    ("volcano/mpi", 2, "no configuration of Volcano's"),
    ("volcano/ray-example", 2, "no configuration of Volcano's"),
];

#[test]
fn every_file_gets_a_verdict_or_says_what_is_missing_however_it_is_saved() {
    let folders = fs::read_dir(Path::new(SHARED).join("manifests")).unwrap();
    let files = folders.filter_map(|folder| fs::read_dir(folder.unwrap().path()).ok()).flatten();
    assert_eq!(files.count(), ALONE.len());
    for (name, status, text) in ALONE {
        let clean = fs::read_to_string(format!("{SHARED}/manifests/{name}.yaml")).unwrap();
        for input in [format!("\u{feff}{}\r\n---\r\n", clean.replace('\n', "\r\n")), clean] {
            let (code, output) = check(&["-"], &[], &input);
            assert!(code == status && output.contains(text), "{name}: {code}: {output}");
        }
    }
}

#[test]
fn the_files_get_a_verdict_once_what_was_missing_is_added() {
    let volcano = "{actions: 'enqueue, allocate, reclaim, backfill', tiers: [{plugins: [{name: gang}, {name: proportion}]}]}
---
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: 4, memory: 8Gi}}}";
    let flavor = |name| {
        format!(
            "---\n{{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {{name: {name}}}}}\n"
        )
    };
    let flavors = flavor("default-flavor") + &flavor("gpu");
    for (names, added, status, text) in [
        (&["volcano/deployment", "volcano/deployment-queue"][..], volcano, 0, "the 1 workload of"),
        (&["volcano/elastic-job"], volcano, 3, "template.spec.priorityClass"),
        (&["volcano/hierarchical-queues"], volcano, 0, "made-up sets"),
        (&["volcano/job"], volcano, 0, "the 1 workload of"),
        (&["volcano/mpi"], volcano, 3, "dependsOn"),
        (
            &["kueue/kueue-pod-group", "kueue/sample-jobset", "kueue/single-clusterqueue-setup"],
            "",
            0,
            "holds",
        ),
        (&["kueue/01-cluster-queues", "kueue/01.5-cohorts"], &flavors, 1, "for ever"),
    ] {
        let paths: Vec<_> = names.iter().map(|name| format!("manifests/{name}.yaml")).collect();
        let (code, output) =
            check(&paths.iter().map(String::as_str).collect::<Vec<_>>(), &["-"], added);
        assert!(code == status && output.contains(text), "{names:?}: {code}: {output}");
    }
}

#[test]
fn the_reported_case_loops_under_volcano_and_holds_under_quiesce() {
    for (rules, status, text) in
        [("volcano@1.10", 1, "Then, for ever:"), ("quiesce", 0, "exhaustive")]
    {
        let (code, output) = check(&["cases/mutual-reclaim.yaml"], &["--rules", rules], "");
        assert!(code == status && output.contains(text), "{rules}: {code}: {output}");
    }
}
