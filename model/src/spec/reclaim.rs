//! Reclaim: what a claimant may take from another queue.
//!
//! Volcano's rule is that only a starving gang reclaims. That is kept (see `eviction`), but once
//! whole gangs can be victims it still loops, so the claimant must also outrank its victim.

use super::property::clause::Clause;
use super::standing::Round;
use super::unit::Unit;

/// Every reason why `claimant` may not evict `victim`, which is in another queue.
pub(super) fn objections(claimant: &Unit, victim: &Unit) -> Vec<Clause> {
    let guarded = victim.guarantor().is_some_and(|queue| !claimant.path.contains(&queue));
    Clause::broken([
        (Clause::Outranks, claimant.outranks(victim)),
        // Nobody outside a queue takes what that queue's guarantee covers.
        (Clause::Guarantee, !guarded),
        // A small gang can take the guarantee of a queue that has more than its due already.
        // Reclaiming for it would only expose its neighbours to being reclaimed in turn.
        (Clause::Share, !(claimant.over_share && victim.standing == Round::FairShare)),
        (Clause::Reclaimable, is_reclaimable(claimant, victim)),
    ])
}

pub(super) fn is_reclaimable(claimant: &Unit, victim: &Unit) -> bool {
    victim.path.iter().all(|queue| queue.reclaimable || claimant.path.contains(queue))
}
