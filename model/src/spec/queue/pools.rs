//! Pools: the sets of nodes that quota tells apart, such as those of one GPU model.
//!
//! A pod is *pooled* if it asks for a resource of which its queue, or one above it, has quota by
//! pool. What it costs then depends on where it goes, and two rules keep that from undoing the
//! order of evictions:
//!
//! - A gang's pooled members run in one pool, and are ranked with the charge that they have there.
//!   So a question about pending members is asked once for each pool that they could be *tried* in.
//! - Demand and shares know nothing of pools. A pool only narrows what a guarantee covers.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quiesce_api::{
    GangId, Node, NodeName, Place, Pod, PodRef, Pool, Quantity, Queue, QueueName, ResourceName,
    Resources,
};

use super::share::guarantee;
use crate::spec::cache::Cache;
use crate::spec::cache::pod::{CachedPod, Horizon};
use crate::spec::gang::Gang;
use crate::spec::placement::held_room::pods_of;

/// The pools that some queue names. All other nodes are one more pool, which has no name.
pub(crate) fn named_pools(queues: &BTreeMap<QueueName, Arc<Queue>>) -> BTreeSet<Pool> {
    queues.values().flat_map(|queue| queue.pools()).map(|(_, pool)| pool).collect()
}

/// A size under the names that it has in a pool.
pub(crate) fn in_pool(size: &Resources, pool: &Pool) -> Resources {
    size.positive().map(|(name, amount)| (name.in_pool(pool), amount)).collect()
}

/// What a queue is guaranteed of a resource in each pool that it names.
pub(crate) fn parts(queue: &Queue, resource: &ResourceName) -> Vec<(ResourceName, Quantity)> {
    let is_part = |name: &ResourceName| name.split_pool().is_some_and(|(of, _)| of == *resource);
    let parts = queue.guaranteed.iter().filter(|(name, _)| is_part(name));
    parts.map(|(name, amount)| (name.clone(), amount)).collect()
}

/// Whether a queue's guarantee holds `more` beside what is `spent`, as far as pools go. What it is
/// guaranteed beyond the sum of its pools is free, and covers what they do not.
pub(crate) fn pools_cover(queue: &Queue, spent: &Resources, more: &Resources) -> bool {
    let after: Resources = [spent, more].into_iter().sum();
    more.positive().all(|(resource, _)| {
        let parts = parts(queue, resource);
        let beyond = |all: &Resources| {
            let within = parts.iter().map(|(name, most)| all.get(name).min(*most)).sum();
            all.get(resource).saturating_sub(within)
        };
        let free = guarantee(queue).get(resource).saturating_sub(parts.iter().map(|it| it.1).sum());
        parts.is_empty() || beyond(&after) <= free.max(beyond(spent))
    })
}

impl Cache {
    /// Whether a member of the gang that asks for this is pooled.
    pub fn is_pooled(&self, gang: &GangId, requests: &Resources) -> bool {
        !self.pools.is_empty()
            && self.queue_of(gang).is_some_and(|queue| {
                let mut named = self.path(queue).into_iter().flat_map(Queue::pools);
                named.any(|(resource, _)| requests.get(&resource).0 > 0)
            })
    }

    fn is_pooled_pod(&self, pod: &Pod) -> bool {
        pod.gang().is_some_and(|gang| self.is_pooled(gang, &pod.requests))
    }

    fn pooled<'a>(&'a self, pods: &'a [PodRef]) -> impl Iterator<Item = &'a CachedPod> {
        let pods = if self.pools.is_empty() { &[] } else { pods };
        let known = pods.iter().filter_map(|pod| self.pods.get(&pod.uid));
        known.filter(|cached| self.is_pooled_pod(&cached.pod))
    }

    pub fn pool_of_node(&self, name: &NodeName) -> Pool {
        let pool = self.nodes.get(name).and_then(|node| node.pool()).map(Pool::new);
        pool.filter(|pool| self.pools.contains(pool)).unwrap_or_default()
    }

    /// The pool that a pooled pod is bound in, is tried in, or has claimed room in.
    pub fn pool_of(&self, cached: &CachedPod) -> Option<Pool> {
        self.is_pooled_pod(&cached.pod).then_some(())?;
        match (cached.node(Horizon::Now), self.tried.get(&cached.pod.uid)) {
            (None, Some(tried)) => Some(tried.clone()),
            (bound, _) => Some(self.pool_of_node(bound.or(cached.claimed.as_ref())?)),
        }
    }

    /// What its queue is charged for a pod: its requests, in all and in its pool.
    pub fn charge_of<'a>(&self, cached: &'a CachedPod) -> Cow<'a, Resources> {
        let requests = &cached.pod.requests;
        match self.pool_of(cached) {
            Some(pool) => Cow::Owned([requests, &in_pool(requests, &pool)].into_iter().sum()),
            None => Cow::Borrowed(requests),
        }
    }

    /// The one pool of a gang's placed members other than these, unless they are in none or several.
    pub fn pool_of_gang(&self, gang: &Gang, without: &[PodRef]) -> Option<Pool> {
        let mut placed = gang.placed();
        placed.retain(|(_, cached)| without.iter().all(|pod| pod.uid != cached.pod.uid));
        let pools: BTreeSet<_> = placed.iter().filter_map(|(_, it)| self.pool_of(it)).collect();
        pools.first().filter(|_| pools.len() == 1).cloned()
    }

    /// The pool of a gang's minimum. It has none while its pooled slots have no placed member of
    /// their shapes: any other could be evicted as surplus, and would take the pool with it.
    pub fn pool_of_minimum(&self, gang: &Gang) -> Option<Pool> {
        let slots = gang.minimum_slots();
        let anchors = |(shape, cached): &(usize, &CachedPod)| {
            slots.contains(&(*shape, ())) && self.is_pooled_pod(&cached.pod)
        };
        self.pool_of_gang(gang, &[]).filter(|_| gang.placed().iter().any(anchors))
    }

    /// Every pool, in order.
    pub fn all_pools(&self) -> impl Iterator<Item = Pool> {
        [Pool::default()].into_iter().chain(self.pools.iter().cloned())
    }

    /// The pools that some pending members may go to: that of their claim, and that of their gang.
    /// Each member of a solo gang has a pool of its own.
    fn open_pools(&self, pods: &[PodRef]) -> Vec<Pool> {
        let claimed = self.pooled(pods).filter_map(|cached| cached.claimed.as_ref());
        let gang = self.gang_of(&pods[0]).filter(|gang| !gang.solo);
        let of_gang = gang.and_then(|gang| self.pool_of_gang(&gang, pods));
        let fixed: Vec<_> = claimed.map(|node| self.pool_of_node(node)).chain(of_gang).collect();
        self.all_pools().filter(|pool| fixed.iter().all(|it| it == pool)).collect()
    }

    fn tried_in(&self, pods: &[PodRef], pool: &Pool) -> Self {
        let mut cache = self.clone();
        cache.tried.extend(self.pooled(pods).map(|cached| (cached.pod.uid.clone(), pool.clone())));
        cache
    }

    /// The cache with these members tried in each pool that is open to them.
    pub fn in_each_pool(&self, pods: &[PodRef]) -> Vec<Cow<'_, Self>> {
        if self.pooled(pods).next().is_none() {
            return vec![Cow::Borrowed(self)];
        }
        self.open_pools(pods).iter().map(|pool| Cow::Owned(self.tried_in(pods, pool))).collect()
    }

    fn pooled_places<'a>(&self, places: &'a [Place]) -> impl Iterator<Item = &'a Place> {
        let places = if self.pools.is_empty() { &[] } else { places };
        places.iter().filter(|place| self.pooled(std::slice::from_ref(&place.pod)).next().is_some())
    }

    /// The cache with the members of these places tried in the pool of the first that is pooled.
    pub fn tried_at(&self, places: &[Place]) -> Cow<'_, Self> {
        match self.pooled_places(places).next() {
            Some(first) => {
                Cow::Owned(self.tried_in(&pods_of(places), &self.pool_of_node(&first.node)))
            }
            None => Cow::Borrowed(self),
        }
    }

    /// Whether the node is in the pool that the pod is tried in, if it is tried in one.
    pub fn is_in_tried_pool(&self, pod: &Pod, node: &Node) -> bool {
        self.tried.get(&pod.uid).is_none_or(|pool| *pool == self.pool_of_node(&node.name))
    }

    /// The first pooled place in a pool that is not open, or is not that of the places before it.
    pub fn outside_pool<'a>(&self, places: &'a [Place]) -> Option<&'a Place> {
        let pool = self.pool_of_node(&self.pooled_places(places).next()?.node);
        let is_open = self.open_pools(&pods_of(places)).contains(&pool);
        self.pooled_places(places).find(|place| !is_open || self.pool_of_node(&place.node) != pool)
    }
}
