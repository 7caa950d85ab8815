//! The room that is held for the gang at the head of the line, and that frees as other gangs finish.
//! Without it, a stream of small gangs would starve a large one that may evict nobody.

use quiesce_api::{GangId, Place};

use super::review::{StuckPods, could_start, has_room};
use super::{Accounting, Contender};
use crate::engine::cache::{Assignment, Cache, Horizon, Member};
use crate::engine::placement::{KeepOff, Room, When};
use crate::engine::queue::{LineMemo, Quota, Rank};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Hold {
    places: Vec<Place>,
}

/// Why no room is held for a contender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoHold {
    /// The holder ranks no worse.
    Behind,
    /// It could not start even if all other gangs ended.
    Never,
    /// The room is there, so it waits for something that holding it would not bring.
    HasRoom,
    Other,
}

impl Hold {
    pub fn places(&self) -> &[Place] {
        &self.places
    }

    pub fn set(&mut self, places: Vec<Place>) {
        self.places = places;
    }

    /// The rank of the unit that room is held for.
    pub fn holder(&self, cache: &Cache) -> Option<Rank> {
        let pod = &cache.pods().get(&self.places.first()?.pod.uid)?.pod;
        let (id, gang) = cache.gangs().get_key_value(pod.gang()?)?;
        let class = gang.classes.iter().position(|class| class.pending.contains(&Member::of(pod)));
        Some(
            Rank::of(id, gang, class.filter(|_| gang.is_solo()))
                .in_pool(cache.pool_at(&self.places)),
        )
    }

    pub(super) fn leaf(&self, quota: Quota) -> Option<usize> {
        quota.open_leaf(&self.holder(quota.cache())?.gang)
    }

    /// The places that a contender has to leave alone: all of them, unless it may pass the holder.
    pub fn against(&self, accounting: &mut Accounting, contender: &Rank) -> &[Place] {
        let Some(holder) = self.holder(accounting.cache()) else { return &[] };
        let waits = accounting.ranking().waits_behind(contender, &holder);
        if waits { &self.places } else { &[] }
    }

    /// Whether the holder still needs these places, and could have them.
    pub fn stands(&self, accounting: &mut Accounting) -> bool {
        let cache = accounting.cache();
        let Some((rank, members)) = self.holder(cache).zip(cache.members_at(&self.places)) else {
            return false;
        };
        let holder = accounting.contender(&mut LineMemo::default(), &rank, members);
        may_hold(accounting.quota(), &holder)
            && accounting.fits_at(&self.places, Room::Eventual, KeepOff::NOTHING)
    }

    /// Whether a contender ranks before the present holder.
    pub fn is_open_to(&self, cache: &Cache, rank: &Rank) -> bool {
        self.holder(cache).is_none_or(|holder| rank.gang != holder.gang && *rank < holder)
    }

    /// The places to hold for a contender that cannot start.
    pub fn find_for(
        &self,
        accounting: &mut Accounting,
        contender: &Contender,
    ) -> Result<Vec<Place>, NoHold> {
        if !self.is_open_to(accounting.cache(), &contender.rank) {
            return Err(NoHold::Behind);
        }
        if !may_hold(accounting.quota(), contender) {
            let could = accounting.quota().is_within_limits_alone(&contender.members);
            return Err(if could { NoHold::Other } else { NoHold::Never });
        }
        let places = accounting.pack(&contender.members, Room::Eventual, KeepOff::NOTHING);
        let places = places.ok_or(NoHold::Never)?;
        let members = accounting.cache().members_at(&places).ok_or(NoHold::Other)?;
        let is_there =
            has_room(accounting.cache(), &members, &places, Horizon::Later, StuckPods::Stay)
                && accounting.has_devices(&members, &places, When::At(Horizon::Later));
        if is_there { Err(NoHold::HasRoom) } else { Ok(places) }
    }

    /// A gang has been given room. If that went to the pods that this is for, it has served.
    pub fn end_if_served(&mut self, cache: &Cache, id: &GangId) {
        let mut pods = self.places.iter().filter_map(|it| cache.pods().get(&it.pod.uid)).peekable();
        if pods.peek().is_some_and(|first| first.pod.gang() == Some(id))
            && pods.any(|info| info.assignment != Assignment::None)
        {
            self.places.clear();
        }
    }
}

/// Room is held only for a starving gang that could fit, and that is not waiting for quota.
fn may_hold(quota: Quota, Contender { members, owed, .. }: &Contender) -> bool {
    let gang = quota.cache().gang(&members.gang);
    (gang.is_solo() || gang.claimed() == 0)
        && could_start(quota, members)
        && quota.exceeded_limit(members, Horizon::Later).is_none()
        && quota.admits_alone(members)
        && quota.exceeded_allowance(members, owed).is_none()
}
