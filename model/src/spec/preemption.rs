//! Preemption: what a claimant may take from its own queue.

use super::property::clause::Clause;
use super::unit::Unit;

/// Every reason why `claimant` may not evict `victim`, which is in its queue.
pub(super) fn objections(claimant: &Unit, victim: &Unit) -> Vec<Clause> {
    let (own, theirs) = (claimant.rank.priority.0, victim.rank.priority.0);
    Clause::broken([
        (Clause::Standing, claimant.outranks(victim)),
        // A minimum yields only to strictly higher priority, a surplus member never to lower.
        (Clause::Priority, if victim.rank.surplus { own >= theirs } else { own > theirs }),
    ])
}
