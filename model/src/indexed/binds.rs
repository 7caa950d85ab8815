//! The binds that sums show to be allowed.

use quiesce_api::{GangId, Node, Place, Pod, Queue, QueueName, Resources, SharedDomain};

use super::IndexedJudge;
use crate::spec::cache::pod::Horizon;
use crate::spec::placement::capacity::suits;
use crate::spec::property::Property;

impl IndexedJudge {
    /// What is judged of each bind by itself.
    pub const OF_ONE_BIND: [Property; 3] =
        [Property::NodeCapacity, Property::QuotaLimit, Property::Topology];

    /// Whether a bind is sure to break none of those.
    pub fn plainly_allows(&self, place: &Place) -> bool {
        let Some(cached) = self.cache.pods.get(&place.pod.uid) else { return true };
        let (pod, Some(node)) = (&*cached.pod, self.cache.nodes.get(&place.node)) else {
            return false;
        };
        let excludes = |(other, its_node)| {
            let other = &self.cache.pods[other].pod;
            self.cache.exclude_each_other((pod, &node.name), (other, its_node))
        };
        cached.node(Horizon::Now).is_none()
            && suits(node, pod)
            && pod.constraints.devices.is_empty()
            && self.nodes.has_room(node, pod)
            && !self.nodes.neighbours(node, pod).any(excludes)
            && pod.gang().is_none_or(|gang| {
                pod.topology.required_domains().all(|it| self.is_in_domain(gang, &it, node))
                    && self.is_within_quota(gang, pod)
            })
    }

    /// Whether the node is in the domain of the first placed member that shares it, if there is one.
    fn is_in_domain(&self, gang: &GangId, shared: &SharedDomain, node: &Node) -> bool {
        let Some(own) = node.labels.get(&shared.label) else { return false };
        let placed = self.gangs[gang].placed.iter().map(|uid| &self.cache.pods[uid]);
        let mut sharing =
            placed.filter(|it| it.pod.topology.required_domains().any(|it| it == *shared));
        sharing.find_map(|cached| cached.node(Horizon::Later)).is_none_or(|other| {
            self.cache.nodes.get(other).and_then(|it| it.labels.get(&shared.label)) == Some(own)
        })
    }

    fn is_within_quota(&self, gang: &GangId, pod: &Pod) -> bool {
        let (cache, queues) = (&self.cache, &self.queues);
        let Some(leaf) = cache.queue_of(gang) else { return true };
        let is_unsupported = cache.groups.get(gang).is_some_and(|it| it.unsupported.is_some());
        if queues.is_irregular || queues.has_children(leaf) || is_unsupported {
            return false;
        }
        let charge = self.gangs[gang].charge_with(cache, gang, Some(pod));
        let accepts = |name: &QueueName, queue: Option<&Queue>, footprint: &Resources| {
            let Some(Queue { closed, namespaces, limit, .. }) = queue else {
                return cache.queues.is_empty() || *name == QueueName::DEFAULT;
            };
            !closed
                && namespaces.as_ref().is_none_or(|all| all.iter().any(|it| it == gang.namespace()))
                && limit.iter().all(|(it, most)| charge.get(it).0 == 0 || footprint.get(it) <= most)
        };
        queues.total_with(cache, (gang, leaf), charge.clone(), accepts).is_some_and(|total| {
            let mut reserved = queues.reserved.positive().filter(|(it, _)| charge.get(it).0 > 0);
            reserved.all(|(name, _)| total.get(name) <= self.nodes.left(name))
        })
    }
}
