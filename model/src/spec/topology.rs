//! Topology: members of one set that require the same label share one value of it.

use quiesce_api::{NodeName, Place, Text};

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
        let Some(label) = &pod.topology.required else { return true };
        let domain = |node: &NodeName| -> Option<&Text> { self.nodes.get(node)?.labels.get(label) };
        let Some(own) = domain(&place.node) else { return false };
        let shares = |uid| {
            let other = &self.pods[uid].pod.topology;
            other.set == pod.topology.set && other.required.as_ref() == Some(label)
        };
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
