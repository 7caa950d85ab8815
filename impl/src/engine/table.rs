//! Containers that keep the engine's view canonical.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::{Deref, DerefMut};

/// A hash map whose own hash does not depend on the order of its storage. No decision may depend
/// on that order either.
#[derive(Clone, Debug)]
pub struct Table<K, V>(foldhash::HashMap<K, V>);

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self(foldhash::HashMap::default())
    }
}

impl<K, V> Deref for Table<K, V> {
    type Target = foldhash::HashMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K, V> DerefMut for Table<K, V> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<K: Eq + Hash, V: PartialEq> PartialEq for Table<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<K: Eq + Hash, V: Eq> Eq for Table<K, V> {}

impl<K: Hash, V: Hash> Hash for Table<K, V> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let each = foldhash::quality::FixedState::default();
        state.write_u64(self.0.iter().map(|entry| each.hash_one(entry)).fold(0, u64::wrapping_add));
    }
}

/// An index that catches up just before it is used, and the keys for which it is behind.
///
/// Once it has caught up it follows from the rest of the engine, so it is no part of the view.
/// [`Engine::miscount`](super::Engine::miscount) checks that.
#[derive(Clone, Debug, Default)]
pub struct Lazy<T, K> {
    /// Shared, so that the checker's copies of an engine copy it only when they decide.
    pub index: std::sync::Arc<T>,
    pub stale: foldhash::HashSet<K>,
}

impl<T, K: Clone + Eq + Hash> Lazy<T, K> {
    /// The keys for which the index is behind, and which the caller is about to catch up on.
    pub fn take_stale(&mut self) -> impl Iterator<Item = K> + use<T, K> {
        (!self.stale.is_empty()).then(|| std::mem::take(&mut self.stale)).into_iter().flatten()
    }

    pub fn outdate(&mut self, key: &K) {
        if !self.stale.contains(key) {
            self.stale.insert(key.clone());
        }
    }
}

impl<T, K> PartialEq for Lazy<T, K> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T, K> Eq for Lazy<T, K> {}

impl<T, K> Hash for Lazy<T, K> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// What is remembered only to save work. Forgetting it changes no decision, so it is no part of the
/// view either.
#[derive(Clone, Debug, Default)]
pub struct Memo<T>(T);

impl<T> Deref for Memo<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Memo<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T> PartialEq for Memo<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Memo<T> {}

impl<T> Hash for Memo<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
