//! Units, and their fixed order.

use std::cmp::Reverse;

use quiesce_api::{GangId, Resources, Timestamp};

use super::entry::Horizon;
use super::gang::{Class, Counts, Gang};

/// Where a run of units comes in the fixed order of ranks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Rank {
    pub surplus: bool,
    pub priority: Reverse<i32>,
    age: Timestamp,
    pub gang: GangId,
    /// The class of single members; none for a gang's minimum.
    pub class: Option<usize>,
}

impl Rank {
    pub fn of(id: &GangId, gang: &Gang, class: Option<usize>) -> Self {
        let surplus = class.is_some() && !gang.is_solo();
        Self {
            surplus,
            priority: Reverse(gang.priority()),
            age: gang.age(),
            gang: id.clone(),
            class,
        }
    }

    /// The rank of its gang's minimum.
    pub fn of_minimum(&self) -> Self {
        Self { surplus: false, class: None, ..self.clone() }
    }
}

/// A gang's minimum, or equal single members. They are walked as one, so a walk costs by the gang
/// and not by the pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Run {
    pub rank: Rank,
    pub leaf: usize,
    /// The size of each unit.
    pub size: Resources,
    /// The position of the first unit among the placed members of its class.
    pub first: usize,
    pub count: usize,
    /// It is never covered before its gang's minimum.
    pub waits: bool,
}

impl Run {
    /// One more unit of this rank.
    pub fn next(rank: &Rank, gang: &Gang, leaf: usize) -> Self {
        let waits = rank.surplus && gang.minimum().iter().any(|count| *count > 0);
        Self {
            rank: rank.clone(),
            leaf,
            size: gang.unit_size(rank.class),
            first: 0,
            count: 1,
            waits,
        }
    }

    /// What a gang has placed.
    pub fn all_of(id: &GangId, gang: &Gang, leaf: usize) -> impl Iterator<Item = Self> {
        let minimum = if gang.seated[Horizon::Later] > 0 { gang.minimum() } else { Vec::new() };
        let unit = move |class| Self::next(&Rank::of(id, gang, class), gang, leaf);
        let whole = minimum.iter().any(|count| *count > 0).then(|| unit(None));
        let singles = minimum.into_iter().enumerate().filter_map(move |(class, first)| {
            let count = gang.classes[class].placed() - first;
            (count > 0).then(|| Self { first, count, ..unit(Some(class)) })
        });
        whole.into_iter().chain(singles)
    }
}

impl Gang {
    /// How many placed members of each class make up its minimum.
    pub fn minimum(&self) -> Counts {
        let placed = self.counts(Class::placed);
        if self.is_solo() {
            self.counts(|_| 0)
        } else {
            self.complete(|_| 0, &placed).unwrap_or(placed)
        }
    }

    /// What a member of a class, or else the minimum, counts for in standings. A minimum is fixed
    /// slots, whichever members make it up.
    pub fn unit_size(&self, class: Option<usize>) -> Resources {
        if let Some(class) = class {
            return self.classes[class].requests.clone();
        }
        let open = self.counts(Class::open);
        self.size(&self.complete(|_| 0, &open).unwrap_or(open))
    }
}
