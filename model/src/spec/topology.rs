//! Topology: members that require the same domain share one value of its label.
//!
//! A pod can be in several, such as its gang's block and its slice's rack, and keeps to each.

use quiesce_api::{NodeName, Place, Pod, SharedDomain, Text};

use super::cache::Cache;
use super::cache::pod::Horizon;

impl Cache {
    /// The first place outside the domain of the places before it or, if there are none, of the
    /// members already placed. If those are all on unknown nodes, no domain is known to be right.
    pub fn outside_domain<'a>(&self, places: &'a [Place]) -> Option<&'a Place> {
        (0..places.len())
            .find(|at| !self.stays_in_domain(&places[..*at], &places[*at]))
            .map(|at| &places[at])
    }

    pub fn stays_in_domain(&self, before: &[Place], place: &Place) -> bool {
        let pod = &self.pods[&place.pod.uid].pod;
        pod.topology.required_domains().all(|it| self.stays_in(&it, before, pod, &place.node))
    }

    fn stays_in(
        &self,
        shared: &SharedDomain,
        before: &[Place],
        pod: &Pod,
        node: &NodeName,
    ) -> bool {
        let domain =
            |node: &NodeName| -> Option<&Text> { self.nodes.get(node)?.labels.get(&shared.label) };
        let Some(own) = domain(node) else { return false };
        let shares = |uid| self.pods[uid].pod.topology.required_domains().any(|it| it == *shared);
        if let Some(first) = before.iter().find(|other| shares(&other.pod.uid)) {
            return domain(&first.node) == Some(own);
        }
        let members = pod.gang().into_iter().flat_map(|gang| self.pods_of(gang));
        let mut nodes = members
            .filter(|cached| shares(&cached.pod.uid))
            .filter_map(|cached| cached.node(Horizon::Later))
            .peekable();
        nodes.peek().is_none() || nodes.any(|node| domain(node) == Some(own))
    }
}
