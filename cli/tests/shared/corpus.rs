//! `quiesce check` on public configurations.

use std::fs;
use std::path::Path;

use crate::{SHARED, check};

/// Each folder with its exit status.
const STATUSES: [(&str, i32); 23] = [
    ("kueue-aiongke-batch-refarch", 0),
    ("kueue-azure-aks-ray-teams", 0),
    ("kueue-clustertoolkit-dynamic-slicing", 0),
    ("kueue-diamond-workflows", 0),
    ("kueue-gke-mix-train-inference", 0),
    ("kueue-gkelabs-optimizer", 0),
    ("kueue-knavigator-fair-share", 1),
    ("kueue-konflux-prd-rh01", 0),
    ("kueue-mlbatch-kubecon", 1),
    ("kueue-opendatahub-workshop", 1),
    ("kueue-openshiftgpuaas-mig", 0),
    ("kueue-upstream-kueueviz", 1),
    ("kueue-xpk-gb200", 0),
    ("volcano-ascend-tidal-reclaim", 3),
    ("volcano-cce-oversubscription", 3),
    ("volcano-crater-capacity", 0),
    ("volcano-knavigator-guarantees", 0),
    ("volcano-opencsg-runner", 0),
    ("volcano-paddleflow-fork", 3),
    ("volcano-upstream-cdp-tasktopology", 1),
    ("volcano-upstream-ci-sla-networktopology", 0),
    ("volcano-upstream-nodegroup", 1),
    ("volcano-website-hierarchy", 1),
];

#[test]
fn only_a_vendors_own_plugin_leaves_a_configuration_without_a_verdict() {
    let entries = fs::read_dir(Path::new(SHARED).join("corpus")).unwrap();
    assert_eq!(entries.filter(|it| it.as_ref().unwrap().path().is_dir()).count(), STATUSES.len());
    for (name, status) in STATUSES {
        let (code, output) = check(&[&format!("corpus/{name}")], &[], "");
        assert_eq!(code, status, "{name}: {output}");
        assert_eq!(
            output.contains("could change the verdict: the plugin"),
            status == 3,
            "{output}"
        );
    }
}
