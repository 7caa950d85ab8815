//! Units, and their fixed order. A unit is a gang's minimum, or one member beyond it.

use std::cmp::Reverse;
use std::sync::Arc;

use quiesce_api::{GangId, Resources, Timestamp};

use crate::engine::cache::{Cache, Gang, Horizon, PoolCharge, PoolId};

/// Where a unit comes in the fixed order. The lesser rank is the better.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rank {
    pub surplus: bool,
    pub priority: Reverse<i32>,
    age: Timestamp,
    pub gang: GangId,
    /// The class of single members; none for a gang's minimum.
    pub class: Option<usize>,
    /// The pool in which a contender is tried, or in which members of a solo gang are placed.
    pub pool: Option<PoolId>,
}

impl Rank {
    pub fn of(id: &GangId, gang: &Gang, class: Option<usize>) -> Self {
        Self {
            surplus: class.is_some() && !gang.is_solo(),
            priority: Reverse(gang.priority()),
            age: gang.age(),
            gang: id.clone(),
            class,
            pool: None,
        }
    }

    /// One that all but the very worst come before.
    pub fn last() -> Self {
        Self {
            surplus: true,
            priority: Reverse(i32::MIN),
            age: Timestamp(i64::MAX),
            ..Self::default()
        }
    }

    pub fn in_pool(self, pool: Option<PoolId>) -> Self {
        Self { pool, ..self }
    }

    /// Whether it is of a whole minimum, and not of a single member.
    pub fn is_whole_minimum(&self) -> bool {
        self.class.is_none()
    }

    /// The rank of its gang's minimum.
    pub(super) fn of_minimum(&self) -> Self {
        Self { surplus: false, class: None, pool: None, ..self.clone() }
    }

    /// No surplus of its gang ranks before this.
    pub(super) fn first_surplus(&self) -> Self {
        Self { surplus: true, ..self.of_minimum() }
    }
}

/// A gang's minimum, or equal single members. They are walked as one, so a walk costs by the gang
/// and not by the pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Units {
    pub rank: Rank,
    pub leaf: usize,
    /// The size of each unit.
    pub size: Resources,
    pub in_pool: PoolCharge,
    /// The position of the first unit among the placed members of its class.
    pub(super) first: usize,
    pub(super) count: usize,
    /// They are never covered before their gang's minimum.
    pub(super) follow_minimum: bool,
}

impl Units {
    /// One more unit of this rank, with the charge that it would have in the rank's pool.
    pub fn one(cache: &Cache, rank: &Rank, gang: &Gang, leaf: usize) -> Self {
        let follow_minimum = rank.surplus && gang.placed_minimum().iter().any(|count| *count > 0);
        let size = gang.unit_size(rank.class);
        let in_pool = cache.pool_charge(gang, rank.class, &size, rank.pool);
        let rank = rank.clone().in_pool(rank.pool.filter(|_| gang.is_solo()));
        Self { rank, leaf, size, in_pool, first: 0, count: 1, follow_minimum }
    }

    /// What so many of them spend, in all and in their pool.
    pub(super) fn charge(&self, count: usize) -> Resources {
        let mut charge = Resources::NONE;
        charge.add_times(&self.size, count);
        charge.add_times(self.in_pool.amounts(), count);
        charge
    }

    /// What it has in common with all that spend the same budgets alike.
    pub(super) fn kind(&self) -> Self {
        let (leaf, size, in_pool) = (self.leaf, self.size.clone(), self.in_pool.clone());
        Self {
            rank: Rank::default(),
            leaf,
            size,
            in_pool,
            first: 0,
            count: 1,
            follow_minimum: false,
        }
    }

    /// What a gang has placed.
    pub(super) fn placed_by(
        cache: &Cache,
        id: &GangId,
        gang: &Gang,
        leaf: usize,
    ) -> Vec<Arc<Self>> {
        let mut placed = Vec::new();
        if gang.on_nodes[Horizon::Later] == 0 {
            return placed;
        }
        let minimum = gang.placed_minimum();
        let unit =
            |class, pool| Self::one(cache, &Rank::of(id, gang, class).in_pool(pool), gang, leaf);
        if minimum.iter().any(|count| *count > 0) {
            placed.push(Arc::new(unit(None, None)));
        }
        for (at, (class, first)) in gang.classes.iter().zip(minimum).enumerate() {
            let singles = |pool, count| Arc::new(Self { first, count, ..unit(Some(at), pool) });
            if gang.is_solo() && cache.is_pooled(gang, &class.requests) {
                placed.extend(class.pools.iter().map(|(pool, count)| singles(Some(*pool), *count)));
            } else if class.placed() > first {
                placed.push(singles(None, class.placed() - first));
            }
        }
        placed
    }
}
