//! The flags of Volcano's scheduler, controllers and webhooks.

use crate::manifest::document::Document;
use crate::manifest::install::Installation;
use crate::manifest::install::flags::{gate_list, is_true};
use crate::manifest::{Dialect, Manifests, Scope};

/// The flags of Volcano's scheduler that change no decision, or only which of the nodes that fit
/// it takes. One that ends in a dash stands for all that start so.
const IRRELEVANT_FLAGS: &[&str] = &[
    "add-dir-header",
    "alsologtostderr",
    "ca-cert-file",
    "cache-",
    "csi-storage",
    "default-queue",
    "enable-healthz",
    "enable-metrics",
    "enable-pprof",
    "gate-removal-worker-num",
    "healthz-address",
    "ignored-provisioners",
    "kube-api-",
    "kubeconfig",
    "leader-elect",
    "leader-elect-",
    "listen-address",
    "lock-object-namespace",
    "log-",
    "logtostderr",
    "master",
    "minimum-",
    "node-worker-threads",
    "percentage-nodes-to-find",
    "resource-sync-timeout",
    "resync-period",
    "schedule-period",
    "scheduler-sharding-name",
    "stderrthreshold",
    "tls-",
    "v",
    "vmodule",
    "disable-default-scheduler-config",
];

/// The feature gates of Volcano that bear on scheduling, with their defaults.
const GATES: [(&str, bool); 5] = [
    ("PodDisruptionBudgetsSupport", true),
    ("PriorityClass", true),
    ("SchedulingGatesQueueAdmission", false),
    ("VolcanoJobSupport", true),
    ("WorkLoadSupport", true),
];
const IRRELEVANT_GATES: [&str; 4] =
    ["CSIStorage", "CronVolcanoJobSupport", "QueueCommandSync", "ResourceTopology"];

impl Installation {
    pub fn read_volcano_flag(
        &mut self,
        flag: &str,
        value: &str,
        document: &Document,
        path: &str,
        manifests: &mut Manifests,
    ) {
        let is_irrelevant = |ignored: &&str| {
            flag == *ignored || ignored.ends_with('-') && flag.starts_with(ignored)
        };
        let scope = match flag {
            "scheduler-name" => return self.volcano_names.extend(value.split(',').map(Into::into)),
            "enabled-admission" => {
                return self.moves_groups = Some(value.contains("/podgroups/mutate"));
            }
            // Volcano's rules need the configuration in any case.
            "scheduler-conf" => return,
            "feature-gates" if gate_list(value).all(is_ordinary) => return,
            "priority-class" | "inherit-owner-annotations"
                if value.is_empty() || is_true(value) =>
            {
                return;
            }
            "scheduler-sharding-mode" if ["", "none"].contains(&value) => return,
            "plugins-dir" if value.is_empty() => return,
            "controllers"
                if !["-job-controller", "-pg-controller"].iter().any(|off| value.contains(off)) =>
            {
                return;
            }
            "controllers" | "inherit-owner-annotations" => Scope::Workloads,
            _ if IRRELEVANT_FLAGS.iter().any(is_irrelevant) => return,
            _ => Scope::Cluster,
        };
        manifests.note_unread(
            Some(Dialect::Volcano),
            scope,
            document,
            path,
            &format!("--{flag}={value}"),
        );
    }
}

fn is_ordinary((gate, on): (&str, bool)) -> bool {
    GATES.contains(&(gate, on)) || IRRELEVANT_GATES.contains(&gate)
}
