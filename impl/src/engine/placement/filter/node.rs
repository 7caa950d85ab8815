//! The constraints between one pod and one node.

use std::slice;

use quiesce_api::{Constraints, Effect, Node, NodeTerm, Pod, Taint, Text, Toleration};

use super::misfit::{Misfit, ensure};

/// A pod that tolerates this taint ignores a cordon.
static CORDON: Taint = Taint {
    key: Text::new_static("node.kubernetes.io/unschedulable"),
    value: Text::new_static(""),
    effect: Effect::NoSchedule,
};

pub(super) fn admits(pod: &Constraints, node: &Node) -> Result<(), Misfit> {
    if let Some(field) = &pod.unsupported {
        return Err(Misfit::Unsupported(field.clone()));
    }
    if let Some(why) = pod.devices.iter().find_map(|need| need.waits.as_ref()) {
        return Err(Misfit::DeviceClaimWaits(why.clone()));
    }
    accepts(pod, node)
}

/// Whether the node's labels, taints and cordon let the pod in.
pub fn selects_node(pod: &Pod, node: &Node) -> bool {
    accepts(&pod.constraints, node).is_ok()
}

/// Whether [`selects_node`] is sure to say the same of both.
pub fn select_alike(a: &Pod, b: &Pod) -> bool {
    let (a, b) = (&a.constraints, &b.constraints);
    (&a.node_selector, &a.node_affinity, &a.tolerations)
        == (&b.node_selector, &b.node_affinity, &b.tolerations)
}

fn accepts(pod: &Constraints, node: &Node) -> Result<(), Misfit> {
    ensure(!node.cordoned || tolerates(pod, &CORDON), || Misfit::Cordoned)?;
    selected(pod, node)?;
    tolerated(pod, node)
}

pub(super) fn selected(pod: &Constraints, node: &Node) -> Result<(), Misfit> {
    ensure(pod.node_selector.matches(&node.labels), || Misfit::NodeSelector)?;
    ensure(meets(node, pod.node_affinity.as_deref()), || Misfit::NodeAffinity)
}

pub(super) fn tolerated(pod: &Constraints, node: &Node) -> Result<(), Misfit> {
    let taint = node.taints.iter().find(|taint| !tolerates(pod, taint));
    taint.map_or(Ok(()), |taint| Err(Misfit::Taint(taint.key.clone())))
}

/// How many of the node's taints with `PreferNoSchedule` the pod does not tolerate.
pub fn soft_taints(pod: &Constraints, node: &Node) -> usize {
    node.soft_taints.iter().filter(|taint| !tolerates(pod, taint)).count()
}

/// The weights of the pod's preferred node affinity that the node meets.
pub fn node_weight(pod: &Constraints, node: &Node) -> i64 {
    let terms = pod.preferences.nodes.iter();
    let met = terms.filter(|it| meets(node, Some(slice::from_ref(&it.term))));
    met.map(|it| i64::from(it.weight)).sum()
}

/// Whether the node meets one of the terms, if there are terms.
pub(super) fn meets(node: &Node, terms: Option<&[NodeTerm]>) -> bool {
    terms.is_none_or(|terms| terms.iter().any(|term| term.matches(node)))
}

fn tolerates(pod: &Constraints, taint: &Taint) -> bool {
    pod.tolerations.iter().any(|Toleration { key, value, effect }| {
        key.as_ref().is_none_or(|key| *key == taint.key)
            && value.as_ref().is_none_or(|value| *value == taint.value)
            && effect.is_none_or(|effect| effect == taint.effect)
    })
}
