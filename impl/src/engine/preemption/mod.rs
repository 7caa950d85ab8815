//! Making room: whom a starving gang evicts, and the room that is held for it meanwhile.
//!
//! A claim is made in three steps. `candidates` lists the units that the eviction rule allows,
//! cheapest first. `victims` takes the fewest of them that make room, in a `transaction`, and
//! `loss` chooses among those of equal rank. `claim` decides when to look.
//! Reclaim from another queue and preemption within one go the same way.
//! `review` says whether a claim still stands, and `hold` keeps room for a gang that evicts nobody.

mod accounting;
mod attempt;
mod candidates;
mod claim;
mod hold;
mod loss;
mod review;
mod stranded;
mod transaction;
mod victims;

use quiesce_api::GangId;

pub use self::accounting::Accounting;
pub use self::claim::{Claim, claim};
pub use self::hold::Hold;
pub use self::review::{claim_stands, claims, is_free, waits_for_stuck_pod};
use super::Settings;
use super::cache::MemberSet;
use super::queue::{OwedToOthers, Rank, Standings};

/// What one pass over the gangs is given, and what it works out along the way.
pub struct Pass<'a> {
    settings: &'a Settings,
    pub standings: Standings,
    /// The gangs below their minimum whose period of grace is over.
    overdue: Vec<GangId>,
    /// Those of them that are stranded, once somebody has asked.
    stranded: Option<Vec<GangId>>,
}

impl<'a> Pass<'a> {
    pub fn new(settings: &'a Settings, overdue: Vec<GangId>) -> Self {
        Self { settings, standings: Standings::default(), overdue, stranded: None }
    }

    /// Some gang has been given room or has lost it, so what was concluded of others may not hold.
    pub fn note_decision(&mut self) {
        self.stranded = None;
        self.standings.reopen_lines();
    }
}

/// A unit that tries to start.
pub struct Contender {
    pub rank: Rank,
    pub members: MemberSet,
    pub owed: OwedToOthers,
}
