//! A gang that has run whole is its controller's business, unless it is stranded: its replacements
//! exist and cannot be placed. After a period of grace, a starving gang may then take all its room.

use quiesce_api::GangId;

use super::{Accounting, Pass};
use crate::engine::cache::{GangPhase, Horizon, MemberSet};
use crate::engine::placement::Room;
use crate::engine::queue::OwedToOthers;

impl Pass<'_> {
    /// The stranded gangs whose grace is over.
    pub fn stranded(&mut self, accounting: &mut Accounting) -> Vec<GangId> {
        let overdue = self.overdue.iter();
        let find = || overdue.filter(|id| is_stranded(accounting, id)).cloned().collect();
        self.stranded.get_or_insert_with(find).clone()
    }
}

fn is_stranded(accounting: &mut Accounting, id: &GangId) -> bool {
    let cache = accounting.cache();
    let Some(gang) = cache.gangs().get(id) else { return false };
    if gang.phase() != GangPhase::Degraded || gang.claimed() > 0 || !cache.has_replacement(gang) {
        return false;
    }
    let classes = gang.replacements().into_iter();
    let replacements = classes.flat_map(|class| cache.representatives(gang, class));
    let in_each_pool = |members: MemberSet| {
        Some(cache.in_each_pool(&members)).filter(|it| !it.is_empty()).unwrap_or(vec![members])
    };
    let each: Vec<_> = replacements
        .map(|pod| MemberSet::new(id, vec![pod.clone()]))
        .flat_map(in_each_pool)
        .collect();
    !each.iter().any(|replacement| {
        accounting.quota().admits(replacement, &OwedToOthers::default(), Horizon::Later)
            && accounting.fits(replacement, Room::Freeing)
    })
}
