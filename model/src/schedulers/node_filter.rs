//! Which nodes a pod may use, as far as that depends on the node alone.

use quiesce_api::manifest::{Located, Workload};
use quiesce_api::{Constraints, Labels, Node, NodeTerm, Pod, Taint, Toleration};

use super::unmodelled::Unmodelled;

/// Whether a node's labels and taints let a pod in.
pub(crate) fn admits(node: &Node, pod: &Pod) -> bool {
    // Every field is named, so that a new one must be given to this function or to `unmodelled`.
    let Constraints {
        node_selector,
        node_affinity,
        tolerations,
        affinity: _,
        anti_affinity: _,
        spread: _,
        ports: _,
        mounts: _,
        preferences: _,
        devices: _,
        unsupported: _,
    } = &*pod.constraints;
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
        && node_selector.matches(&node.labels)
        && node_affinity.as_ref().is_none_or(|terms| terms.iter().any(meets))
        && node.taints.iter().all(|taint| tolerations.iter().any(|t| covers(t, taint)))
}

/// The constraints of a workload that depend on more than the node.
pub(crate) fn unmodelled(workload: &Located<Workload>) -> impl Iterator<Item = Unmodelled> {
    let features = workload.roles.iter().flat_map(|role| {
        let Constraints {
            node_selector: _,
            node_affinity: _,
            tolerations: _,
            affinity,
            anti_affinity,
            spread,
            ports,
            mounts,
            preferences: _,
            devices,
            unsupported,
        } = &*role.pod.constraints;
        [
            (!affinity.is_empty() || !anti_affinity.is_empty()).then_some("pod affinity"),
            (!spread.is_empty()).then_some("topologySpreadConstraints"),
            (!ports.is_empty()).then_some("host ports"),
            (!mounts.is_empty()).then_some("persistent volumes"),
            (!devices.is_empty()).then_some("resource claims"),
            role.pod.gated.then_some("schedulingGates"),
            unsupported.as_deref(),
        ]
    });
    features.flatten().map(|feature| {
        Unmodelled::decisive(&workload.origin, format!("{}: {feature}", workload.name))
    })
}
