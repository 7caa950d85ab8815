//! Which pool a gang goes to.
//!
//! A pooled gang contends once for each pool, and stands in each with the charge that it would have
//! there. These two preferences come on top of that order.

use quiesce_api::Place;

use super::CycleContext;
use super::start::free_room;
use crate::engine::cache::Horizon;
use crate::engine::placement::{KeepOff, Room};
use crate::engine::preemption::{Contender, Pass};

impl CycleContext<'_> {
    /// Free room in a pool that its queue is guaranteed, for a contender that would borrow its own.
    /// Standings do not tell these apart while its queue is the only one with demand.
    pub(super) fn free_room_at_home(
        &mut self,
        pass: &mut Pass,
        contender: &Contender,
    ) -> Option<Vec<Place>> {
        contender.members.pool.as_ref()?;
        if self.accounting.quota().is_home_pool(&contender.members) {
            return None;
        }
        self.in_other_pools(pass, contender).iter().find_map(|other| {
            let is_home = self.accounting.quota().is_home_pool(&other.members);
            is_home.then(|| free_room(&mut self.accounting, self.hold, other))?
        })
    }

    /// Whether it needs victims in its pool, and none in another. It then starts there in its turn.
    pub(super) fn needs_no_victims_elsewhere(
        &mut self,
        pass: &mut Pass,
        contender: &Contender,
    ) -> bool {
        contender.members.pool.is_some()
            && !self.needs_no_victims(contender)
            && (self.in_other_pools(pass, contender).iter())
                .any(|other| self.needs_no_victims(other))
    }

    fn needs_no_victims(&mut self, contender: &Contender) -> bool {
        let (accounting, members) = (&mut self.accounting, &contender.members);
        accounting.admits(contender, Horizon::Later)
            && accounting.quota().spares_vacated(members)
            && {
                let hold = self.hold.against(accounting, &contender.rank);
                accounting.pack(members, Room::Freeing, KeepOff { hold, vacated: true }).is_some()
            }
    }

    fn in_other_pools(&mut self, pass: &mut Pass, contender: &Contender) -> Vec<Contender> {
        let mut others = self.accounting.cache().in_each_pool(&contender.members);
        others.retain(|other| other.pool_id() != contender.members.pool_id());
        let contenders = others.into_iter().map(|members| {
            let rank = contender.rank.clone().in_pool(members.pool_id());
            self.accounting.contender(&mut pass.lines, &rank, members)
        });
        contenders.collect()
    }
}
