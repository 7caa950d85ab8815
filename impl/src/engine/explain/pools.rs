//! The pool by which a gang that waits is judged.

use std::sync::Arc;

use quiesce_api::Pod;

use super::view::{Scratch, View};
use crate::engine::cache::{MemberSet, PoolId};
use crate::engine::queue::{Packing, Rank};

impl View<'_> {
    /// Of the pools that could ever hold the pods, that in which they would stand best.
    pub(super) fn pool_of_choice(
        self,
        scratch: &mut Scratch,
        rank: &Rank,
        pods: &[Arc<Pod>],
    ) -> Option<PoolId> {
        if self.cache.pools().is_empty() {
            return None;
        }
        let mut pools = self.cache.in_each_pool(&MemberSet::new(&rank.gang, pods.to_vec()));
        pools.retain(|members| scratch.placement.fits_eventually(self.cache, members));
        let standings = scratch.queues.ranking(self.cache).into_standings();
        pools.iter().filter_map(MemberSet::pool_id).min_by_key(|pool| {
            let unit = self.quota().next_unit(&rank.clone().in_pool(Some(*pool)));
            unit.map(|unit| standings.standing(&unit))
        })
    }
}
