//! Units, and their fixed order. A unit is a gang's minimum, or one member beyond it.

use std::cmp::Reverse;

use quiesce_api::{GangId, Resources, Timestamp};

use crate::engine::cache::{Gang, Horizon};

/// Where a unit comes in the fixed order. The lesser rank is the better.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rank {
    pub surplus: bool,
    pub priority: Reverse<i32>,
    age: Timestamp,
    pub gang: GangId,
    /// The class of single members; none for a gang's minimum.
    pub class: Option<usize>,
}

impl Rank {
    pub fn of(id: &GangId, gang: &Gang, class: Option<usize>) -> Self {
        Self {
            surplus: class.is_some() && !gang.is_solo(),
            priority: Reverse(gang.priority()),
            age: gang.age(),
            gang: id.clone(),
            class,
        }
    }

    /// Whether it is of a whole minimum, and not of a single member.
    pub fn is_whole_minimum(&self) -> bool {
        self.class.is_none()
    }

    /// The rank of its gang's minimum.
    pub(super) fn of_minimum(&self) -> Self {
        Self { surplus: false, class: None, ..self.clone() }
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
    /// The position of the first unit among the placed members of its class.
    pub(super) first: usize,
    pub(super) count: usize,
    /// They are never covered before their gang's minimum.
    pub(super) follow_minimum: bool,
}

impl Units {
    /// One more unit of this rank.
    pub fn one(rank: &Rank, gang: &Gang, leaf: usize) -> Self {
        let follow_minimum = rank.surplus && gang.placed_minimum().iter().any(|count| *count > 0);
        let size = gang.unit_size(rank.class);
        Self { rank: rank.clone(), leaf, size, first: 0, count: 1, follow_minimum }
    }

    /// What a gang has placed.
    pub(super) fn placed_by(id: &GangId, gang: &Gang, leaf: usize) -> impl Iterator<Item = Self> {
        let stays = gang.on_nodes[Horizon::Later] > 0;
        let minimum = if stays { gang.placed_minimum() } else { Vec::new() };
        let unit = move |class| Self::one(&Rank::of(id, gang, class), gang, leaf);
        let whole = minimum.iter().any(|count| *count > 0).then(|| unit(None));
        let singles = minimum.into_iter().enumerate().filter_map(move |(class, first)| {
            let count = gang.classes[class].placed() - first;
            (count > 0).then(|| Self { first, count, ..unit(Some(class)) })
        });
        whole.into_iter().chain(singles)
    }
}
