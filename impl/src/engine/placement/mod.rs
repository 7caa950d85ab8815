//! Placement: which nodes take some members. Quota is not looked at.
//!
//! `filter` has the hard constraints, `free_room` keeps nodes in order of what is free, as does
//! `feasible` for those that some constraints leave. `packer` searches among the nodes that pass, by their preferences and those in `wishes`.
//! `pack` says which room each kind of search may use.

mod devices;
mod feasible;
mod filter;
mod free_room;
mod pack;
mod packer;
mod residents;
mod wishes;

use std::sync::Arc;

use quiesce_api::{Event, NodeName, Pod, ResourceName, Resources, Text, Uid};

#[cfg(feature = "cluster")]
pub use self::devices::Allocation;
use self::devices::Devices;
pub use self::devices::{DeviceSupply, When};
use self::feasible::Feasible;
#[cfg(feature = "cluster")]
pub use self::filter::Binding;
pub use self::filter::{Filters, Misfit, select_alike, selects_node};
use self::free_room::FreeRoom;
pub use self::pack::{KeepOff, Room, keeps_domains};
use self::packer::share_domains_alike;
use self::residents::Residents;
use self::wishes::Wishes;
use super::Strategy;
use super::cache::{Cache, Delta, Horizon, MemberSet, depends_on_pods};
use super::table::{Lazy, Memo};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Placement {
    strategy: Strategy,
    filters: Residents,
    wishes: Wishes,
    devices: Devices,
    free_room: Lazy<FreeRoom, NodeName>,
    /// It catches up with `free_room`.
    feasible: Memo<Feasible>,
    /// How many nodes, domains and pods the searches have looked at.
    work: Memo<usize>,
}

/// Whether one pod fits wherever the other does.
pub fn interchangeable(a: &Pod, b: &Pod) -> bool {
    (&a.requests, &a.constraints) == (&b.requests, &b.constraints)
        && share_domains_alike(a, b)
        && !depends_on_pods(a)
}

impl Placement {
    pub fn new(strategy: Strategy) -> Self {
        Self { strategy, ..Self::default() }
    }

    /// Takes note of nodes, namespaces, storage and devices. Says whether a waiting pod may now fit.
    pub fn observe(&mut self, event: &Event) -> bool {
        if self.devices.handle(event) {
            return true;
        }
        let has_changed = self.filters.handle(event);
        if has_changed {
            *self.feasible = Feasible::default();
        }
        has_changed
    }

    /// Follows the update of the cache that gave this delta.
    pub fn follow(&mut self, delta: &Delta) {
        for it in &delta.moves {
            self.filters.at[it.horizon].count_pod(&it.pod, &it.node, it.change);
            if it.horizon == Horizon::Later {
                self.wishes.count(&it.pod, &it.node, it.change);
            }
            self.devices.count_pod(&it.pod, &it.node, it.horizon, it.change);
            if it.is_permanent() {
                self.filters.permanent.count_pod(&it.pod, &it.node, it.change);
            }
        }
        for node in &delta.nodes {
            self.free_room.outdate(node);
        }
    }

    pub fn filters(&self, horizon: Horizon) -> &Filters {
        &self.filters.at[horizon]
    }

    /// The filters with only other schedulers' pods and stuck ones.
    pub fn permanent_filters(&self) -> &Filters {
        &self.filters.permanent
    }

    /// The devices, as they are for these members.
    pub fn devices<'a>(
        &'a self,
        cache: &'a Cache,
        members: &'a MemberSet,
        when: When,
    ) -> DeviceSupply<'a> {
        DeviceSupply::new(&self.devices, cache, members, when, &[])
    }

    /// All users of the shared resource claims for which this pod is charged.
    pub fn sharers<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Uid> {
        self.devices.sharers(pod)
    }

    pub fn has_shared_claims(&self) -> bool {
        self.devices.has_shared_claims()
    }

    /// Whether another claim has one of this claim's devices too.
    #[cfg(feature = "cluster")]
    pub fn is_contested(&self, claim: &quiesce_api::Text) -> bool {
        self.devices.is_contested(claim)
    }

    pub fn work(&self) -> usize {
        *self.work
    }

    /// Whether a placed pod's anti-affinity has kept a pod from a node since this was last asked.
    pub fn take_repulsion(&mut self) -> bool {
        let [now, later] = Horizon::BOTH.map(|horizon| self.filters.at[horizon].take_repulsion());
        self.filters.permanent.take_repulsion() || now || later
    }

    /// What will be free on all nodes together.
    pub fn free(&mut self, cache: &Cache) -> &Resources {
        &self.free_room(cache).free
    }

    /// By how much `size` exceeds all that will be free later.
    pub fn deficit(&mut self, cache: &Cache, size: &Resources) -> Resources {
        let mut deficit = size.clone();
        deficit -= self.free(cache);
        deficit
    }

    /// Whether some node will have enough of the scarcest resource free for one pod.
    pub fn could_take(&mut self, cache: &Cache, requests: &Resources) -> bool {
        let (resource, amount) = cache.nodes().scarcest(requests);
        let free_room = self.free_room(cache);
        free_room.keep(&[(None, resource.clone())].into());
        let mut domains = free_room.order(None, resource).domains.values();
        domains.any(|domain| domain.most_free() >= amount)
    }

    /// How much of a resource will be free on the nodes whose label has this value.
    pub fn free_in(
        &mut self,
        cache: &Cache,
        label: &Text,
        value: &Text,
        resource: &ResourceName,
    ) -> u128 {
        let free_room = self.free_room(cache);
        free_room.keep(&[(Some(label.clone()), resource.clone())].into());
        free_room.order(Some(label), resource.clone()).domains.get(value).map_or(0, |it| it.free)
    }

    /// What must happen to the pod's claims before it is bound there. Nothing has to for a pod
    /// that is gone: its bind is withdrawn.
    #[cfg(feature = "cluster")]
    pub fn bindings(
        &self,
        cache: &Cache,
        place: &quiesce_api::Place,
    ) -> Result<Vec<Binding>, Misfit> {
        let pod = cache.pods().get(&place.pod.uid).map(|info| &info.pod);
        let Some(pod) = pod.filter(|pod| !pod.constraints.mounts.is_empty()) else {
            return Ok(Vec::new());
        };
        let gone = || Misfit::VolumeElsewhere(pod.constraints.mounts[0].claim.clone());
        let (node, _) = cache.nodes().get(&place.node).ok_or_else(gone)?;
        self.filters.at[Horizon::Later].bindings(pod, node)
    }

    /// The first part that differs from what follows from a [recount](Cache::recounted).
    pub fn miscount(&self, cache: &Cache, everything: &Delta) -> Option<&'static str> {
        let (filters, devices) = (self.filters.emptied(), self.devices.emptied());
        let (mut fresh, mut kept) = (Self { filters, devices, ..Self::default() }, self.clone());
        fresh.follow(everything);
        if fresh.filters != self.filters {
            return Some("filters");
        }
        if fresh.wishes != self.wishes {
            return Some("wishes");
        }
        if fresh.devices != self.devices {
            return Some("devices");
        }
        if !self.filters.all().all(Filters::memo_is_current) {
            return Some("filters' memo");
        }
        fresh.free_room(cache).keep(&self.free_room.index.criteria());
        if fresh.free_room(cache) != kept.free_room(cache) {
            return Some("free room");
        }
        (!kept.feasible.lacks_no_node(cache.nodes(), kept.filters(Horizon::Later)))
            .then_some("feasible nodes")
    }

    /// Brings the index of free room up to date before anybody waits for that.
    pub fn catch_up(&mut self, cache: &Cache) {
        for name in self.free_room.take_stale() {
            let info = cache.nodes().get(&name).map(|(_, info)| info);
            Arc::make_mut(&mut self.free_room.index).replace(&name, info);
            self.feasible.review(cache.nodes(), &self.filters.at[Horizon::Later], &name);
        }
    }

    fn free_room(&mut self, cache: &Cache) -> &mut Arc<FreeRoom> {
        self.catch_up(cache);
        &mut self.free_room.index
    }
}
