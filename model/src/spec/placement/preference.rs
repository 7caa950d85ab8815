//! Preferences choose among the binds that are allowed. They forbid no start and permit no eviction.
//!
//! Like their hard forms, those about taints and about other pods are not modelled.

use std::cmp::Reverse;

use quiesce_api::{Action, Node, Pod};

use crate::spec::cache::Cache;

/// Less is better: first the pod's preferred node affinity, then that it strands no accelerator.
fn dislike(pod: &Pod, node: &Node) -> (Reverse<i64>, bool) {
    let terms = pod.constraints.preferences.nodes.iter();
    let met = terms.filter(|preferred| preferred.term.labels.matches(&node.labels));
    let strands = node.allocatable.has_accelerator() && !pod.requests.has_accelerator();
    (Reverse(met.map(|preferred| i64::from(preferred.weight)).sum()), strands)
}

impl Cache {
    /// Whether a bind would be just as `allowed` with one member on a node that it likes better.
    /// A pooled member's pool is chosen first.
    pub fn passes_over_a_better_node(
        &self,
        bind: &Action,
        allowed: impl Fn(&Action) -> bool,
    ) -> bool {
        let Action::Bind { places } = bind else { return false };
        places.iter().enumerate().any(|(at, place)| {
            let pod = &self.pods[&place.pod.uid].pod;
            let own = self.nodes.get(&place.node).map(|node| dislike(pod, node));
            self.nodes.values().filter(|node| Some(dislike(pod, node)) < own).any(|node| {
                let mut moved = places.clone();
                moved[at].node = node.name.clone();
                self.tried_at(places).is_in_tried_pool(pod, node)
                    && allowed(&Action::Bind { places: moved })
            })
        })
    }
}
