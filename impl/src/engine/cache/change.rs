//! The arithmetic of the accounts.
//!
//! One piece of code counts a thing both in and out, so the two cannot drift apart. Taking out what
//! was never put in is a bug, and panics: the cluster is the only store, so a restart loses nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{AddAssign, SubAssign};

use quiesce_api::Resources;

const UNDERFLOW: &str = "more is released than was charged";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Add,
    Remove,
}

impl Change {
    /// The removal of an old value and then the addition of a new one, as far as they exist.
    pub fn between<T>(old: Option<T>, new: Option<T>) -> impl Iterator<Item = (T, Self)> {
        old.map(|old| (old, Self::Remove)).into_iter().chain(new.map(|new| (new, Self::Add)))
    }

    /// How a count follows a condition, if that has changed.
    pub fn of_condition(old: bool, new: bool) -> Option<Self> {
        (old != new).then_some(if new { Self::Add } else { Self::Remove })
    }

    #[track_caller]
    pub fn resources(self, sum: &mut Resources, part: &Resources) {
        match self {
            Self::Add => *sum += part,
            Self::Remove => assert!(sum.try_subtract(part), "{UNDERFLOW}: {part}"),
        }
    }

    #[track_caller]
    pub fn number<N: AddAssign + SubAssign + Ord>(self, sum: &mut N, part: N) {
        match self {
            Self::Add => *sum += part,
            Self::Remove => {
                assert!(part <= *sum, "{UNDERFLOW}");
                *sum -= part;
            }
        }
    }

    /// Changes the count of a key, and keeps none that is zero.
    #[track_caller]
    pub fn count<K: Ord>(self, counts: &mut BTreeMap<K, usize>, key: K, by: usize) {
        let mut count = counts.remove(&key).unwrap_or(0);
        self.number(&mut count, by);
        if count > 0 {
            counts.insert(key, count);
        }
    }

    #[track_caller]
    pub fn set<T: Ord>(self, set: &mut BTreeSet<T>, item: T) {
        match self {
            Self::Add => assert!(set.insert(item), "something is counted twice"),
            Self::Remove => assert!(set.remove(&item), "{UNDERFLOW}"),
        }
    }

    /// Changes the set of a key, and keeps none that is empty.
    #[track_caller]
    pub fn multimap<K: Ord + Clone, T: Ord + Clone>(
        self,
        sets: &mut BTreeMap<K, BTreeSet<T>>,
        key: K,
        item: &T,
    ) {
        let set = sets.entry(key.clone()).or_default();
        self.set(set, item.clone());
        if set.is_empty() {
            sets.remove(&key);
        }
    }
}
