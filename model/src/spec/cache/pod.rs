//! A pod in the cache, and the states of the writes to it.

use std::sync::Arc;

use quiesce_api::{NodeName, Phase, Pod};

/// A pod as last seen, and what the scheduler has done about it since.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct CachedPod {
    pub pod: Arc<Pod>,
    /// A bind was sent and may have landed. Only an answer or the watch ends this, never time.
    pub binding: Option<NodeName>,
    pub bind_timeout: BindTimeout,
    pub claimed: Option<NodeName>,
    /// How often its claim has been moved away from a stuck pod.
    pub moves: usize,
    pub eviction: Eviction,
    /// A dry-run bind has passed since its gang's last refusal.
    pub passed_dry_run: bool,
}

/// Binds whose outcome was unknown. A fresh read of the pod settles each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum BindTimeout {
    #[default]
    None,
    FirstUnsettled,
    /// One bind has timed out without landing. A second counts as a refusal.
    FirstLost,
    SecondUnsettled,
}

impl BindTimeout {
    pub fn is_unsettled(self) -> bool {
        matches!(self, Self::FirstUnsettled | Self::SecondUnsettled)
    }

    pub fn time_out(&mut self) {
        *self = match self {
            Self::None | Self::FirstUnsettled => Self::FirstUnsettled,
            Self::FirstLost | Self::SecondUnsettled => Self::SecondUnsettled,
        };
    }

    pub fn settle_as_landed(&mut self) {
        *self = match self {
            Self::None | Self::FirstUnsettled => Self::None,
            Self::FirstLost | Self::SecondUnsettled => Self::FirstLost,
        };
    }

    pub fn settle_as_lost(&mut self) {
        *self = Self::FirstLost;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Eviction {
    #[default]
    None,
    Sent,
    /// It failed or timed out, and has to be sent again.
    Failed,
    /// The pod is no victim until a dry run passes.
    Refused,
}

/// The two moments at which room is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Horizon {
    /// Terminating pods and binds in flight count.
    Now,
    /// Leaving pods are gone and claimants are placed.
    Later,
}

impl CachedPod {
    pub fn is_being_evicted(&self) -> bool {
        matches!(self.eviction, Eviction::Sent | Eviction::Failed)
    }

    pub fn is_leaving(&self) -> bool {
        self.pod.terminating || self.is_being_evicted()
    }

    /// It keeps its room for who knows how long, and takes no quota.
    pub fn is_stuck(&self) -> bool {
        self.pod.stuck && self.pod.terminating && self.node(Horizon::Now).is_some()
    }

    /// The node on which it takes room.
    pub fn node(&self, horizon: Horizon) -> Option<&NodeName> {
        let bound = self.pod.node.as_ref().or(self.binding.as_ref());
        match horizon {
            _ if self.pod.phase != Phase::Active => None,
            Horizon::Now => bound,
            Horizon::Later => bound.or(self.claimed.as_ref()).filter(|_| !self.is_leaving()),
        }
    }

    /// Alive and not bound, whether or not room is held for it.
    pub fn is_pending(&self) -> bool {
        self.pod.phase == Phase::Active && !self.is_leaving() && self.node(Horizon::Now).is_none()
    }
}

/// Whether the pod occupies one of its gang's slots. A victim that exits with 0 does not.
pub(crate) fn fills_a_slot(pod: &Pod) -> bool {
    !pod.terminating && pod.phase != Phase::Failed
}

pub(crate) fn has_succeeded(pod: &Pod) -> bool {
    !pod.terminating && pod.phase == Phase::Succeeded
}

pub(crate) fn is_alive(pod: &Pod) -> bool {
    !pod.terminating && pod.phase == Phase::Active
}

/// The watch shows it bound and alive.
pub(crate) fn runs(pod: &Pod) -> bool {
    is_alive(pod) && pod.node.is_some()
}
