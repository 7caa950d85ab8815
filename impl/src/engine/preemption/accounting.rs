//! The cache and the two layers that follow it, borrowed together so that they change together.

use quiesce_api::{Event, Place, ResourceName, Resources, Text, Uid};

use super::Contender;
use crate::engine::cache::{Cache, Delta, Horizon, MemberSet, Update, WakeUp};
use crate::engine::placement::{Filters, KeepOff, Placement, Room, When};
use crate::engine::queue::{LineMemo, Queues, Quota, Rank, Ranking, Standings};

pub struct Accounting<'a> {
    cache: &'a mut Cache,
    queues: &'a mut Queues,
    placement: &'a mut Placement,
}

/// Changing.
impl<'a> Accounting<'a> {
    pub fn new(cache: &'a mut Cache, queues: &'a mut Queues, placement: &'a mut Placement) -> Self {
        Self { cache, queues, placement }
    }

    /// Updates the cache, and has the layers follow. The delta is returned for the cycle's part.
    pub fn update<R>(&mut self, change: impl FnOnce(&mut Update) -> R) -> (R, Delta) {
        let (result, delta) = self.cache.update(change);
        self.queues.follow(self.cache, &delta);
        self.placement.follow(&delta);
        (result, delta)
    }

    /// Takes in an event of a watch.
    pub fn observe(&mut self, event: &Event) -> Delta {
        let changes_filters = self.placement.observe(event);
        let ((), mut delta) = self.update(|update| update.observe(event));
        let changes_tree = self.queues.observe(self.cache, event);
        if changes_tree {
            let pools = self.quota().tree().pools();
            if pools != *self.cache.pools() {
                _ = self.update(|update| update.set_pools(pools));
            }
            delta.touched.extend(self.cache.gangs().keys().cloned());
        }
        if changes_filters || changes_tree {
            delta.wake_up.raise(WakeUp::Changed);
        }
        delta
    }
}

/// Asking. Some of these take `&mut self` only so that an index can catch up.
impl Accounting<'_> {
    pub fn cache(&self) -> &Cache {
        self.cache
    }

    pub fn quota(&self) -> Quota<'_> {
        self.queues.quota(self.cache)
    }

    pub fn ranking(&mut self) -> Ranking<'_> {
        self.queues.ranking(self.cache)
    }

    pub fn standings(&mut self) -> (Quota<'_>, &Standings) {
        let ranking = self.ranking();
        (ranking.quota(), ranking.into_standings())
    }

    pub fn contender(
        &mut self,
        lines: &mut LineMemo,
        rank: &Rank,
        members: MemberSet,
    ) -> Contender {
        let owed = self.queues.owed_to_others(self.cache, lines, self.placement, rank, &members);
        Contender { rank: rank.clone(), members, owed }
    }

    pub fn admits(&self, contender: &Contender, horizon: Horizon) -> bool {
        self.quota().admits(&contender.members, &contender.owed, horizon)
    }

    pub fn filters(&self, horizon: Horizon) -> &Filters {
        self.placement.filters(horizon)
    }

    pub fn permanent_filters(&self) -> &Filters {
        self.placement.permanent_filters()
    }

    /// Whether a pod's leaving can make some member fit on another node than its own.
    pub fn looks_beyond_node(&self, members: &MemberSet) -> bool {
        self.shares_across_nodes()
            || members.pods.iter().any(|pod| self.filters(Horizon::Later).looks_beyond_node(pod))
    }

    /// Whether a placed pod's anti-affinity has kept a pod from a node since this was last asked.
    pub fn take_repulsion(&mut self) -> bool {
        self.placement.take_repulsion()
    }

    /// A count of the work that searches for nodes have done.
    pub fn work(&self) -> usize {
        self.placement.work()
    }

    pub fn repack(&mut self, former: &[Place], keep_off: KeepOff) -> Option<Vec<Place>> {
        self.placement.repack(self.cache, former, keep_off)
    }

    pub fn pack(
        &mut self,
        members: &MemberSet,
        room: Room,
        keep_off: KeepOff,
    ) -> Option<Vec<Place>> {
        self.placement.pack(self.cache, members, room, keep_off)
    }

    pub fn fits(&mut self, members: &MemberSet, room: Room) -> bool {
        self.pack(members, room, KeepOff::NOTHING).is_some()
    }

    pub fn fits_at(&mut self, places: &[Place], room: Room, keep_off: KeepOff) -> bool {
        self.placement.fits_at(self.cache, places, room, keep_off)
    }

    /// Whether the members get their devices at these places.
    pub fn has_devices(&self, members: &MemberSet, places: &[Place], when: When) -> bool {
        self.placement.devices(self.cache, members, when).serves(places)
    }

    /// All users of the shared resource claims for which one of these pods is charged.
    pub fn sharers<'s>(
        &'s self,
        pods: impl Iterator<Item = &'s Uid>,
    ) -> impl Iterator<Item = &'s Uid> {
        pods.flat_map(|uid| self.placement.sharers(&self.cache.pod(uid).pod))
    }

    /// Whether a victim may have to take along pods on other nodes, with which it shares a device.
    fn shares_across_nodes(&self) -> bool {
        self.cache.nodes().has_networked_devices() && self.placement.has_shared_claims()
    }

    pub fn catch_up(&mut self) {
        self.placement.catch_up(self.cache);
    }

    /// What will be free on all nodes together.
    pub fn free(&mut self) -> &Resources {
        self.placement.free(self.cache)
    }

    pub fn deficit(&mut self, size: &Resources) -> Resources {
        self.placement.deficit(self.cache, size)
    }

    pub fn free_in(&mut self, label: &Text, value: &Text, resource: &ResourceName) -> u128 {
        self.placement.free_in(self.cache, label, value, resource)
    }

    pub fn could_take(&mut self, requests: &Resources) -> bool {
        self.placement.could_take(self.cache, requests)
    }
}
