//! Units, which are what is placed and evicted as one, and their ranks.

use std::borrow::Cow;
use std::cmp::Reverse;

use quiesce_api::{GangId, PodRef, Pool, Queue, Resources, Timestamp};

use super::cache::Cache;
use super::cache::pod::CachedPod;
use super::gang::{Gang, WithShape};
use super::queue::pools::in_pool;
use super::standing::Round;

/// A gang's minimum, or one member above it.
#[derive(Clone, Debug)]
pub(crate) struct Unit<'a> {
    pub standing: Round,
    pub rank: Rank,
    /// How many members the minimum of a partial gang lacks.
    pub shortfall: usize,
    /// An earlier round that passed it over for a gang of higher priority, and still has room for
    /// it. It keeps that round's protection from other queues.
    pub protected_by: Option<Round>,
    /// Its gang cannot be repaired. This is worked out only for a claim.
    pub stranded: bool,
    /// No member of it has `preemptionPolicy: Never`.
    pub may_evict: bool,
    /// Some member of it has not run long enough to be evicted.
    pub too_young: bool,
    /// It goes only with the rest of its gang.
    pub takes_the_gang: bool,
    /// Its queue has more than both its guarantee and its fair share, of a resource that it asks
    /// for and that the guarantee names, and more than its guarantee in the unit's pool.
    pub over_share: bool,
    pub size: Resources,
    /// Its queue has quota by pool of something that it asks for.
    pub is_pooled: bool,
    /// The pool that it is charged to. A pooled unit has none while its gang is in several.
    pub pool: Option<Pool>,
    /// Its queue's ancestors from the top, then its queue.
    pub path: Vec<&'a Queue>,
    pub pods: Vec<&'a CachedPod>,
}

impl<'a> Unit<'a> {
    pub fn outranks(&self, other: &Self) -> bool {
        (self.standing, &self.rank) < (other.standing, &other.rank)
    }

    /// Its size, in all and in its pool.
    pub fn charge(&self) -> Cow<'_, Resources> {
        match &self.pool {
            Some(pool) => Cow::Owned([&self.size, &in_pool(&self.size, pool)].into_iter().sum()),
            None => Cow::Borrowed(&self.size),
        }
    }

    /// It is a member of a solo gang.
    pub fn is_solo(&self) -> bool {
        !self.takes_the_gang && !self.rank.surplus
    }

    pub fn queue(&self) -> &'a Queue {
        self.path[self.path.len() - 1]
    }

    /// The queue whose guarantee covers it.
    pub fn guarantor(&self) -> Option<&Queue> {
        match self.protected_by.unwrap_or(self.standing) {
            Round::Guarantee => Some(self.queue()),
            Round::Ancestor { depth, .. } => Some(self.path[depth.0]),
            Round::FairShare | Round::Spare => None,
        }
    }
}

/// A fixed total order. Nothing in it changes when a member is evicted and re-created.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    pub surplus: bool,
    pub priority: Reverse<i32>,
    age: Timestamp,
    pub gang: GangId,
    shape: usize,
    /// Members of a solo gang are alike only within one pool.
    pool: Option<Pool>,
    ordinal: usize,
}

impl Gang<'_> {
    pub fn rank(&self, surplus: bool, (shape, ordinal): (usize, usize)) -> Rank {
        Rank {
            surplus,
            priority: Reverse(self.priority),
            age: self.age,
            gang: self.id.clone(),
            shape,
            pool: None,
            ordinal,
        }
    }
}

pub(crate) fn units_of<'a>(cache: &'a Cache, gang: &Gang<'a>) -> Vec<Unit<'a>> {
    let path = cache.path(gang.queue);
    let unit = |rank, size: Resources, members: &[WithShape<&'a CachedPod>]| Unit {
        standing: Round::Spare,
        rank,
        shortfall: 0,
        protected_by: None,
        stranded: false,
        may_evict: members.iter().all(|(_, cached)| !cached.pod.never_evicts),
        too_young: members.iter().any(|(_, cached)| gang.is_too_young(cached)),
        takes_the_gang: false,
        over_share: false,
        is_pooled: cache.is_pooled(gang.id, &size),
        pool: None,
        size,
        path: path.clone(),
        pods: members.iter().map(|(_, cached)| *cached).collect(),
    };
    let (minimum, mut singles) = match gang.pick(&[], gang.placed()) {
        _ if gang.solo => (Vec::new(), gang.placed()),
        Some(split) => split,
        None => (gang.placed(), Vec::new()),
    };
    let mut units = Vec::new();
    if !minimum.is_empty() {
        let unit = unit(gang.rank(false, (0, 0)), gang.minimums().iter().sum(), &minimum);
        let pool = unit.is_pooled.then(|| cache.pool_of_minimum(gang)).flatten();
        units.push(Unit {
            pool,
            shortfall: gang.shortfall(&minimum),
            takes_the_gang: true,
            ..unit
        });
    }
    let kind = |(shape, cached): &WithShape<&CachedPod>| {
        (*shape, gang.solo.then(|| cache.pool_of(cached)).flatten())
    };
    singles.sort_by_key(kind);
    for alike in singles.chunk_by(|a, b| kind(a) == kind(b)) {
        let (shape, own) = kind(&alike[0]);
        for (ordinal, member) in alike.chunks(1).enumerate() {
            let rank = Rank { pool: own.clone(), ..gang.rank(!gang.solo, (shape, ordinal)) };
            let unit = unit(rank, gang.size_of(member), member);
            let of_gang = || unit.is_pooled.then(|| cache.pool_of_gang(gang, &[]))?;
            units.push(Unit { pool: own.clone().or_else(of_gang), ..unit });
        }
    }
    units
}

/// The unit that placing `pods` adds or makes whole. `units` are those with them placed.
///
/// Members of one shape are interchangeable, so a newcomer stands last among its like whatever
/// its name.
pub(crate) fn unit_gained<'u, 'a>(units: &'u [Unit<'a>], pods: &[PodRef]) -> Option<&'u Unit<'a>> {
    let holds_one = |unit: &&Unit| {
        unit.pods.iter().any(|cached| pods.iter().any(|pod| pod.uid == cached.pod.uid))
    };
    let first = units.iter().find(holds_one)?;
    let alike = |unit: &&Unit| {
        let (a, b) = (&unit.rank, &first.rank);
        (&a.gang, a.surplus, a.shape, &a.pool) == (&b.gang, b.surplus, b.shape, &b.pool)
    };
    units.iter().rfind(alike)
}
