//! One pod, and what the engine has done about it.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use quiesce_api::{NodeName, Phase, Pod};

/// The two moments for which room is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Horizon {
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
pub(super) struct Horizons<T>([T; 2]);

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

/// The room that the engine has given a pod which the watch still shows unbound.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Grant {
    #[default]
    None,
    Claimed(NodeName),
    /// A bind was sent. Only an answer or the watch ends this, never time.
    Assumed(NodeName),
    /// The bind's outcome is unknown, and it may still land.
    Doubtful(NodeName),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Eviction {
    #[default]
    None,
    Sent,
    /// It has to be sent again.
    Owed,
    /// The pod is no victim until a dry run passes.
    Refused,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Entry {
    pub pod: Arc<Pod>,
    pub grant: Grant,
    pub eviction: Eviction,
    /// One bind has timed out without landing. A second counts as a refusal.
    pub timed_out: bool,
    /// How often its claim has been moved away from a stuck pod.
    pub moves: usize,
    /// A dry-run bind has passed since its gang's last refusal.
    pub vetted: bool,
    /// A question about it is in flight.
    pub asking: bool,
    /// Nothing is sent about it until its timer fires.
    pub resting: bool,
}

impl Entry {
    pub fn is_evicting(&self) -> bool {
        matches!(self.eviction, Eviction::Sent | Eviction::Owed)
    }

    /// It will run, or go on running.
    pub fn stays(&self) -> bool {
        self.pod.phase == Phase::Active && !self.pod.terminating && !self.is_evicting()
    }

    /// It still counts now, and no longer later.
    pub fn is_leaving(&self) -> bool {
        self.pod.phase == Phase::Active && !self.stays()
    }

    /// It fills one of its gang's slots. A victim that exits with 0 does not.
    pub fn fills_slot(&self) -> bool {
        !self.pod.terminating && self.pod.phase != Phase::Failed
    }

    pub fn has_succeeded(&self) -> bool {
        !self.pod.terminating && self.pod.phase == Phase::Succeeded
    }

    /// The watch shows it bound and alive.
    pub fn runs(&self) -> bool {
        !self.pod.terminating && self.pod.phase == Phase::Active && self.pod.node.is_some()
    }

    /// It is another scheduler's, and that has freed room for it on a node.
    pub fn is_nominee(&self) -> bool {
        self.pod.nominated.is_some() && self.pod.gang().is_none() && self.is_unbound()
    }

    pub fn claim(&self) -> Option<&NodeName> {
        match &self.grant {
            Grant::Claimed(node) => Some(node),
            _ => None,
        }
    }

    /// The node on which it takes room.
    pub fn node(&self, horizon: Horizon) -> Option<&NodeName> {
        let counts = match horizon {
            Horizon::Now => self.pod.phase == Phase::Active && self.claim().is_none(),
            Horizon::Later => self.stays(),
        };
        match &self.grant {
            _ if !counts => None,
            Grant::None => self.pod.node.as_ref(),
            Grant::Claimed(node) | Grant::Assumed(node) | Grant::Doubtful(node) => Some(node),
        }
    }

    /// It is still to be bound, whether or not room is claimed for it.
    pub fn is_unbound(&self) -> bool {
        self.stays() && self.node(Horizon::Now).is_none()
    }
}
