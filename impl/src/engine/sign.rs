//! One piece of code books a thing in and out, so that the two cannot drift apart.

use std::collections::BTreeSet;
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

    pub fn enrol<T: Ord>(self, set: &mut BTreeSet<T>, item: T) {
        match self {
            Self::Plus => set.insert(item),
            Self::Minus => set.remove(&item),
        };
    }
}
