//! The two moments for which room is counted.

use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Horizon {
    /// With terminating pods and binds in flight. No bind may overfill this.
    Now,
    /// Once leaving pods are gone and claimants are bound. Nothing may overfill this.
    Later,
}

impl Horizon {
    pub const BOTH: [Self; 2] = [Self::Now, Self::Later];
}

/// One value for each horizon.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Horizons<T>([T; 2]);

impl<T> Horizons<T> {
    pub fn from_fn(value: impl FnMut(Horizon) -> T) -> Self {
        Self(Horizon::BOTH.map(value))
    }
}

impl<T> Index<Horizon> for Horizons<T> {
    type Output = T;

    fn index(&self, horizon: Horizon) -> &T {
        &self.0[horizon as usize]
    }
}

impl<T> IndexMut<Horizon> for Horizons<T> {
    fn index_mut(&mut self, horizon: Horizon) -> &mut T {
        &mut self.0[horizon as usize]
    }
}
