//! A deadline queue, for whoever keeps time on behalf of a step function.

use std::collections::{BTreeMap, BTreeSet};

/// At most one deadline for each key. Keys come due in order of time, and in their own order at
/// the same time. The queue reads no clock.
#[derive(Clone, Debug)]
pub struct Deadlines<Key, Time> {
    by_key: BTreeMap<Key, Time>,
    by_time: BTreeSet<(Time, Key)>,
}

impl<Key, Time> Default for Deadlines<Key, Time> {
    fn default() -> Self {
        Self { by_key: BTreeMap::new(), by_time: BTreeSet::new() }
    }
}

impl<Key: Clone + Ord, Time: Copy + Ord> Deadlines<Key, Time> {
    /// Sets the key's deadline, or moves it.
    pub fn set(&mut self, key: Key, deadline: Time) {
        self.cancel(&key);
        self.by_key.insert(key.clone(), deadline);
        self.by_time.insert((deadline, key));
    }

    /// Removes the key's deadline, if it has one.
    pub fn cancel(&mut self, key: &Key) {
        if let Some((key, deadline)) = self.by_key.remove_entry(key) {
            self.by_time.remove(&(deadline, key));
        }
    }

    /// The key's deadline.
    pub fn get(&self, key: &Key) -> Option<Time> {
        self.by_key.get(key).copied()
    }

    /// The earliest deadline.
    pub fn earliest(&self) -> Option<Time> {
        self.by_time.first().map(|(deadline, _)| *deadline)
    }

    /// Takes the first key that is due at `now`.
    pub fn pop_due(&mut self, now: Time) -> Option<Key> {
        if self.earliest()? > now {
            return None;
        }
        let (_, key) = self.by_time.pop_first()?;
        self.by_key.remove(&key);
        Some(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_due_once_at_its_last_deadline_unless_cancelled() {
        let mut deadlines = Deadlines::default();
        deadlines.set("moved", 1);
        deadlines.set("cancelled", 2);
        deadlines.set("moved", 3);
        deadlines.cancel(&"cancelled");
        assert_eq!(deadlines.get(&"moved"), Some(3));
        assert_eq!(deadlines.pop_due(2), None);
        assert_eq!(deadlines.pop_due(3), Some("moved"));
        assert_eq!((deadlines.earliest(), deadlines.get(&"moved")), (None, None));
    }

    #[test]
    fn keys_with_the_same_deadline_are_due_in_their_own_order() {
        let mut deadlines = Deadlines::default();
        for (key, deadline) in [("b", 2), ("a", 2), ("c", 1)] {
            deadlines.set(key, deadline);
        }
        let due: Vec<_> = std::iter::from_fn(|| deadlines.pop_due(2)).collect();
        assert_eq!(due, ["c", "a", "b"]);
    }
}
