//! Kueue's labels and annotations that are read or known to be harmless.

use serde_json::Value;

use super::GROUP;
use super::gates::is_on;
use crate::manifest::Manifests;

/// After `kueue.x-k8s.io/`. The topologies go to the rules with the pod.
const MARKS: &str = "cluster-queue-name component-workload-index is-group-workload \
    job-completions-equal-parallelism job-min-parallelism job-owner-gvk job-owner-name job-uid \
    local-queue-name managed max-exec-time-seconds pod-group-fast-admission pod-group-name \
    pod-group-pod-index pod-group-pod-index-label pod-group-serving pod-group-total-count \
    pod-index-offset pod-suspending-parent podset podset-group-name podset-preferred-topology \
    podset-required-topology podset-slice-required-topology \
    podset-slice-required-topology-constraints podset-slice-size podset-unconstrained-topology \
    prebuilt-workload-name priority-class queue-name retriable-in-group role-hash \
    safe-to-forcefully-delete stopping workload";

pub(super) fn is_understood(key: &str, value: &Value, manifests: &Manifests) -> bool {
    match key.split_once('/').unwrap_or_default() {
        (GROUP, "priority-boost") => !is_on("PriorityBoost", manifests),
        (GROUP, "elastic-job") => value != "true",
        (GROUP, name) => MARKS.split_whitespace().any(|mark| mark == name),
        // Kueue heeds no other prefix.
        _ => true,
    }
}
