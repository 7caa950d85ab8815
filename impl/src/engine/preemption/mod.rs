//! Making room: whom a starving gang evicts, and the room that is held for it meanwhile.
//!
//! A claim is made in three steps. `candidates` has the eviction rule, and `shortlist` lists the
//! units that it allows, cheapest first. `victims` takes the fewest of them that make room, in a
//! `transaction`, and `loss` chooses among those of equal rank. `claim` decides when to look.
//! Reclaim from another queue and preemption within one go the same way.
//! `review` says whether a claim still stands, and `hold` keeps room for a gang that evicts nobody.

mod accounting;
mod attempt;
mod candidates;
mod claim;
mod hold;
mod loss;
mod node_need;
mod pass;
mod plan;
mod review;
mod shortlist;
mod stranded;
mod transaction;
mod victims;

pub use self::accounting::Accounting;
pub use self::candidates::Entitlement;
pub use self::claim::{Claim, Lack, NoClaim, claim, lack};
pub use self::hold::{Hold, NoHold};
pub use self::pass::Pass;
pub use self::review::{awaits_its_nodes, claim_stands, claims, is_free, waits_for_stuck_pod};
use super::cache::MemberSet;
use super::queue::{OwedToOthers, Rank};

/// A unit that tries to start.
pub struct Contender {
    pub rank: Rank,
    pub members: MemberSet,
    pub owed: OwedToOthers,
}
