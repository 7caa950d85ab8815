//! Volcano's labels and annotations that are read or known to be harmless.

use crate::manifest::Manifests;

/// After `volcano.sh/` or `scheduling.volcano.sh/`. Some are read only by plugins that the rules
/// do not model, and which are reported with the configuration.
const MARKS: &str = "cooldown-time createdByJobFlow createdByJobTemplate \
    cronjob-scheduled-timestamp group-min-member group-name jdb-max-unavailable jdb-min-available \
    job-name job-namespace job-retry-count job-type job-version numa-topology-policy preemptable \
    qos-level queue-name resource-strategy-scoring-type resource-strategy-weight revocable-zone \
    sla-waiting-time task-index task-priority task-spec template-uid";

pub(super) fn is_understood(key: &str, manifests: &Manifests) -> bool {
    match key.split_once('/').unwrap_or_default() {
        ("volcano.sh", name) if name.starts_with("task-topology") => {
            !manifests.volcano.has_plugin("task-topology")
        }
        ("volcano.sh" | "scheduling.volcano.sh", name) => {
            MARKS.split_whitespace().any(|mark| mark == name)
        }
        _ => true,
    }
}
