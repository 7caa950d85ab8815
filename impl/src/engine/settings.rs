//! What an operator can set.

use std::time::Duration;

/// Which of the nodes that a pod likes equally well it gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strategy {
    /// The fullest, which keeps whole nodes free for large pods and for an autoscaler to remove.
    #[default]
    Pack,
    /// The emptiest, so that pods disturb each other least.
    Spread,
}

/// The engine's delays, how it places pods, and which evictions it may make.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Settings {
    /// The wait before a release: of a start that failed, or of a gang whose replacements cannot be
    /// placed while another gang could start in its room.
    pub grace: Duration,
    /// How long members that are gone count as demand. Victims count until they are back.
    pub forget: Duration,
    /// The pause before a write that failed is sent again.
    pub retry: Duration,
    /// The pause between dry runs of a write that was refused.
    pub probe: Duration,
    /// Whether a gang may evict gangs of other queues.
    pub reclaim: bool,
    /// Whether a gang may evict gangs of its own queue.
    pub preemption: bool,
    /// Whether pods are packed or spread.
    pub strategy: Strategy,
    /// About how many pods [one poll](super::Engine::poll_within_budget) decides.
    pub budget: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            grace: Duration::from_secs(60),
            forget: Duration::from_secs(600),
            retry: Duration::from_millis(500),
            probe: Duration::from_secs(5),
            reclaim: true,
            preemption: true,
            strategy: Strategy::default(),
            budget: 1024,
        }
    }
}
