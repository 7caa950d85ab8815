//! Which nodes a pod may use, as far as that depends on the node alone.

use quiesce_api::manifest::{Located, Workload};
use quiesce_api::{Labels, Node, NodeTerm, Pod, Taint, Toleration};

use super::unmodelled::Unmodelled;

/// Whether a node's labels and taints let a pod in.
pub(crate) fn admits(node: &Node, pod: &Pod) -> bool {
    let demands = &pod.constraints;
    let fields = Labels::from([("metadata.name".into(), node.name.as_str().into())]);
    let meets = |term: &NodeTerm| {
        *term != NodeTerm::default()
            && term.labels.matches(&node.labels)
            && term.fields.matches(&fields)
    };
    let covers = |toleration: &Toleration, taint: &Taint| {
        toleration.key.as_ref().is_none_or(|key| *key == taint.key)
            && toleration.value.as_ref().is_none_or(|value| *value == taint.value)
            && toleration.effect.is_none_or(|effect| effect == taint.effect)
    };
    !node.cordoned
        && demands.node_selector.matches(&node.labels)
        && demands.node_affinity.as_ref().is_none_or(|terms| terms.iter().any(meets))
        && node.taints.iter().all(|taint| demands.tolerations.iter().any(|t| covers(t, taint)))
}

/// The constraints of a workload that depend on more than the node.
pub(crate) fn unmodelled(workload: &Located<Workload>) -> impl Iterator<Item = Unmodelled> {
    let features = workload.roles.iter().flat_map(|role| {
        let demands = &role.pod.constraints;
        [
            (!demands.affinity.is_empty() || !demands.anti_affinity.is_empty())
                .then_some("pod affinity"),
            (!demands.spread.is_empty()).then_some("topologySpreadConstraints"),
            (!demands.ports.is_empty()).then_some("host ports"),
            (!demands.mounts.is_empty()).then_some("persistent volumes"),
            role.pod.gated.then_some("schedulingGates"),
            demands.unsupported.as_deref(),
        ]
    });
    features.flatten().map(|feature| {
        Unmodelled::decisive(&workload.origin, format!("{}: {feature}", workload.name))
    })
}
