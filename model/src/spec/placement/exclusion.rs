//! Pods that cannot run beside each other, however much room there is.
//!
//! Exclusion is symmetric, and claimed room counts. So no start ends a claim that came before it.

use quiesce_api::{HostPort, NodeName, Pod, PodTerm};

use crate::spec::cache::Cache;

/// A pod, and the node on which it runs or would run.
pub(crate) type Located<'a> = (&'a Pod, &'a NodeName);

impl Cache {
    pub fn exclude_each_other(&self, a: Located, b: Located) -> bool {
        a.1 == b.1 && share_a_port(a.0, b.0) || self.avoids(a, b) || self.avoids(b, a)
    }

    /// A node that is unknown, or lacks a term's label, is in none of its domains.
    fn avoids(&self, (pod, node): Located, (other, other_node): Located) -> bool {
        pod.constraints.anti_affinity.iter().any(|term| {
            let domain = |node| self.nodes.get(node)?.labels.get(&term.topology_key);
            selects(term, other) && domain(node).is_some_and(|it| Some(it) == domain(other_node))
        })
    }
}

/// Two pods exclude each other only if one of them has.
pub(super) fn has_exclusions(pod: &Pod) -> bool {
    !pod.constraints.ports.is_empty() || !pod.constraints.anti_affinity.is_empty()
}

fn share_a_port(a: &Pod, b: &Pod) -> bool {
    let overlap = |a: &HostPort, b: &HostPort| {
        let one_is_everywhere = a.address.is_none() || b.address.is_none();
        (a.port, &a.protocol) == (b.port, &b.protocol)
            && (one_is_everywhere || a.address == b.address)
    };
    a.constraints.ports.iter().any(|a| b.constraints.ports.iter().any(|b| overlap(a, b)))
}

/// The model knows no labels of namespaces, so only the empty selector adds any.
fn selects(term: &PodTerm, pod: &Pod) -> bool {
    let in_namespace = term.namespaces.iter().any(|name| name == pod.name.namespace())
        || term.namespace_selector.as_ref().is_some_and(|selector| selector.0.is_empty());
    in_namespace && term.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
}
