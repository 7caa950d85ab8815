//! The kinds that are known not to change who is evicted.

use super::inventory::Disposition;

/// API groups of which no kind makes pods for a batch scheduler, or configures one.
const GROUPS: &[&str] = &[
    "acme.cert-manager.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "bitnami.com",
    "cert-manager.io",
    "certificates.k8s.io",
    "cilium.io",
    "console.openshift.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "external-secrets.io",
    "flowcontrol.apiserver.k8s.io",
    "gateway.networking.k8s.io",
    "grafana.integreatly.org",
    "image.openshift.io",
    "image.toolkit.fluxcd.io",
    "k8s.cni.cncf.io",
    "kind.x-k8s.io",
    "metallb.io",
    "metrics.k8s.io",
    "monitoring.coreos.com",
    "monitoring.googleapis.com",
    "networking.gke.io",
    "networking.istio.io",
    "networking.k8s.io",
    "notification.toolkit.fluxcd.io",
    "operators.coreos.com",
    "rbac.authorization.k8s.io",
    "route.openshift.io",
    "secrets-store.csi.x-k8s.io",
    "security.istio.io",
    "security.openshift.io",
    "snapshot.storage.k8s.io",
    "source.toolkit.fluxcd.io",
    "traefik.io",
    "user.openshift.io",
    "visibility.kueue.x-k8s.io",
];

const KINDS: &[(&str, &[&str])] = &[
    ("", &["Config", "Endpoints", "Event", "PodTemplate", "Service", "ServiceAccount"]),
    (
        "admissionregistration.k8s.io",
        &[
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ValidatingWebhookConfiguration",
        ],
    ),
    ("apps", &["ControllerRevision"]),
    ("argoproj.io", &["AppProject"]),
    ("policy", &["PodSecurityPolicy"]),
];

/// Kinds that act only through a queue, plugin or workload that names them, which is judged
/// itself. With no kind listed, all of the group.
const NAMED: &[(&str, &[&str])] = &[
    ("", &["PersistentVolume", "PersistentVolumeClaim"]),
    ("flow.volcano.sh", &["JobTemplate"]),
    (
        "kueue.x-k8s.io",
        &[
            "AdmissionCheck",
            "MultiKueueCluster",
            "MultiKueueConfig",
            "ProvisioningRequestConfig",
            "Topology",
        ],
    ),
    ("nodeinfo.volcano.sh", &["Numatopology"]),
    ("resource.k8s.io", &[]),
    ("shard.volcano.sh", &["NodeShard"]),
    ("storage.k8s.io", &[]),
    ("topology.volcano.sh", &["HyperNode"]),
];

/// Why objects of a kind are passed over, if they may be.
pub(super) fn disposition(group: &str, kind: &str) -> Option<Disposition> {
    let is_in = |table: &[(&str, &[&str])]| {
        table
            .iter()
            .any(|(its, kinds)| *its == group && (kinds.is_empty() || kinds.contains(&kind)))
    };
    if GROUPS.contains(&group) || is_in(KINDS) {
        Some(Disposition::IRRELEVANT)
    } else {
        is_in(NAMED).then_some(Disposition::PassedOver("judged by what refers to it"))
    }
}
