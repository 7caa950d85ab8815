//! Units, which are what is placed and evicted as one, and their ranks.

use std::cmp::Reverse;

use quiesce_api::{GangId, PodRef, Queue, Resources, Timestamp};

use super::cache::pod::CachedPod;
use super::gang::{Gang, WithShape};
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
    /// for and that the guarantee names.
    pub over_share: bool,
    pub size: Resources,
    /// Its queue's ancestors from the top, then its queue.
    pub path: Vec<&'a Queue>,
    pub pods: Vec<&'a CachedPod>,
}

impl<'a> Unit<'a> {
    pub fn outranks(&self, other: &Self) -> bool {
        (self.standing, &self.rank) < (other.standing, &other.rank)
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
    slot: (usize, usize),
}

impl Gang<'_> {
    pub fn rank(&self, surplus: bool, slot: (usize, usize)) -> Rank {
        Rank {
            surplus,
            priority: Reverse(self.priority),
            age: self.age,
            gang: self.id.clone(),
            slot,
        }
    }
}

pub(crate) fn units_of<'a>(gang: &Gang<'a>, path: &[&'a Queue]) -> Vec<Unit<'a>> {
    let unit = |rank, size, members: &[WithShape<&'a CachedPod>]| Unit {
        standing: Round::Spare,
        rank,
        shortfall: 0,
        protected_by: None,
        stranded: false,
        may_evict: members.iter().all(|(_, cached)| !cached.pod.never_evicts),
        too_young: members.iter().any(|(_, cached)| gang.is_too_young(cached)),
        takes_the_gang: false,
        over_share: false,
        size,
        path: path.to_vec(),
        pods: members.iter().map(|(_, cached)| *cached).collect(),
    };
    let (minimum, singles) = match gang.pick(&[], gang.placed()) {
        _ if gang.solo => (Vec::new(), gang.placed()),
        Some(split) => split,
        None => (gang.placed(), Vec::new()),
    };
    let mut units = Vec::new();
    if !minimum.is_empty() {
        let unit = unit(gang.rank(false, (0, 0)), gang.minimums().iter().sum(), &minimum);
        units.push(Unit { shortfall: gang.shortfall(&minimum), takes_the_gang: true, ..unit });
    }
    for alike in singles.chunk_by(|a, b| a.0 == b.0) {
        for (ordinal, member) in alike.chunks(1).enumerate() {
            units.push(unit(
                gang.rank(!gang.solo, (member[0].0, ordinal)),
                gang.size_of(member),
                member,
            ));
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
        (&a.gang, a.surplus, a.slot.0) == (&b.gang, b.surplus, b.slot.0)
    };
    units.iter().rfind(alike)
}
