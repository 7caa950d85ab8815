//! Seeded choices.

use std::ops::{RangeFrom, RangeInclusive};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// A user's seed stands for a range of seeds, which is this far from the next.
const SEEDS_APART: u64 = 100_000_000;

/// The seeds that a user's seed stands for.
pub(crate) fn seeds(seed: u32) -> RangeFrom<u64> {
    u64::from(seed) * SEEDS_APART + 1..
}

/// The same seed gives the same choices on every platform.
pub(crate) struct Dice(ChaCha8Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn within(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.0.random_range(range)
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.0.random_ratio(chance, 100)
    }

    /// A position in a list of this length, which must not be empty.
    pub fn index(&mut self, length: usize) -> usize {
        self.within(0..=length as u32 - 1) as usize
    }

    /// A position in a list of weights, each as likely as its weight, unless there is none.
    pub fn weighted(&mut self, weights: &[u32]) -> Option<usize> {
        let mut left = self.within(0..=weights.iter().sum::<u32>().checked_sub(1)?);
        weights.iter().position(|weight| left.checked_sub(*weight).map(|it| left = it).is_none())
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.index(items.len())].clone()
    }
}
