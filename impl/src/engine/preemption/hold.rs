//! The room that is held for the gang at the head of the line, and that frees as other gangs finish.
//! Without it, a stream of small gangs would starve a large one that may evict nobody.

use quiesce_api::{GangId, Place};

use super::review::{StuckPods, could_start, has_room};
use super::{Accounting, Contender, Pass};
use crate::engine::cache::{Assignment, Cache, Horizon, Member};
use crate::engine::placement::{KeepOff, Room, When};
use crate::engine::queue::{Quota, Rank, Standings};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Hold {
    places: Vec<Place>,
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
    pub fn against(
        &self,
        accounting: &mut Accounting,
        pass: &mut Pass,
        contender: &Rank,
    ) -> &[Place] {
        let Some(holder) = self.holder(accounting.cache()) else { return &[] };
        let waits = accounting.ranking(&mut pass.standings).waits_behind(contender, &holder);
        if waits { &self.places } else { &[] }
    }

    /// Whether the holder still needs these places, and could have them.
    pub fn stands(&self, accounting: &mut Accounting) -> bool {
        let cache = accounting.cache();
        let Some((rank, members)) = self.holder(cache).zip(cache.members_at(&self.places)) else {
            return false;
        };
        let holder = accounting.contender(&mut Standings::default(), &rank, members);
        may_hold(accounting.quota(), &holder)
            && accounting.fits_at(&self.places, Room::Eventual, KeepOff::NOTHING)
    }

    /// The places to hold for a contender that cannot start, if it ranks before the present holder.
    pub fn find_for(
        &self,
        accounting: &mut Accounting,
        contender: &Contender,
    ) -> Option<Vec<Place>> {
        let (rank, holder) = (&contender.rank, self.holder(accounting.cache()));
        let is_ahead = holder.is_none_or(|holder| rank.gang != holder.gang && *rank < holder);
        if !is_ahead || !may_hold(accounting.quota(), contender) {
            return None;
        }
        let places = accounting.pack(&contender.members, Room::Eventual, KeepOff::NOTHING)?;
        let members = accounting.cache().members_at(&places)?;
        // If the room is there, the gang waits for something that holding it would not bring.
        let is_there =
            has_room(accounting.cache(), &members, &places, Horizon::Later, StuckPods::Stay)
                && accounting.has_devices(&members, &places, When::At(Horizon::Later));
        (!is_there).then_some(places)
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
