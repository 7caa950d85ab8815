//! One piece of code books a thing in and out, so that the two cannot drift apart.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{AddAssign, SubAssign};

use quiesce_api::Resources;

/// Adds or takes away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sign {
    Plus,
    Minus,
}

impl Sign {
    /// What is there of an old and a new value, each with its sign.
    pub fn of_change<T>(old: Option<T>, new: Option<T>) -> impl Iterator<Item = (T, Self)> {
        old.map(|old| (old, Self::Minus)).into_iter().chain(new.map(|new| (new, Self::Plus)))
    }

    /// The sign with which a count follows a flag, if that has changed.
    pub fn of_switch(old: bool, new: bool) -> Option<Self> {
        (old != new).then_some(if new { Self::Plus } else { Self::Minus })
    }

    pub fn apply(self, sum: &mut Resources, part: &Resources) {
        match self {
            Self::Plus => *sum += part,
            Self::Minus => *sum -= part,
        }
    }

    pub fn add<N: AddAssign + SubAssign>(self, sum: &mut N, part: N) {
        match self {
            Self::Plus => *sum += part,
            Self::Minus => *sum -= part,
        }
    }

    /// Moves the count of a key, and keeps none that is zero.
    pub fn count<K: Ord>(self, counts: &mut BTreeMap<K, usize>, key: K, by: usize) {
        let mut count = counts.remove(&key).unwrap_or(0);
        self.add(&mut count, by);
        counts.extend((count > 0).then_some((key, count)));
    }

    /// Enrols an item in the set of a key, and keeps no set that is empty.
    pub fn file<T: Ord + Clone>(
        self,
        sets: &mut BTreeMap<usize, BTreeSet<T>>,
        key: usize,
        item: &T,
    ) {
        let set = sets.entry(key).or_default();
        self.enrol(set, item.clone());
        if set.is_empty() {
            sets.remove(&key);
        }
    }

    pub fn enrol<T: Ord>(self, set: &mut BTreeSet<T>, item: T) {
        match self {
            Self::Plus => set.insert(item),
            Self::Minus => set.remove(&item),
        };
    }
}
