//! A poll's budget of work, so that decided writes leave at once and no gang stalls the others.
//!
//! Work is counted, never timed. A poll ends once it has decided about so many pods. A search for
//! victims that takes too long is put off: its queue waits for it, the other queues go on, and a later
//! poll makes it in full, one such search at a time.

use std::collections::BTreeSet;

use quiesce_api::Uid;

use crate::engine::cache::{MemberSet, PoolId};
use crate::engine::preemption::{Claim, NoClaim};

/// How many nodes and pods a search may look at, for each pod that a poll may decide about.
const VISITS_PER_POD: usize = 32;

/// Each poll looks at every claim, and may look at every lane. For this many of them, it decides
/// about as many pods again, so that the looking stays a part of its work.
const BACKLOG_PER_BUDGET: usize = 512;

/// So often a long search lets decided writes go first, and no more.
const MOST_LOST_TURNS: u8 = 4;

/// A search for victims: by the claimant's first member, and its pool.
type SearchId = (Uid, Option<PoolId>);

/// The searches that are too long for a poll that has other things to do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct LongSearches {
    /// In the order of their turns.
    put_off: Vec<SearchId>,
    /// In how many polls the first of them was to be made.
    turns: u8,
    /// Those that were made in vain. They are not made again before all the others.
    failed: BTreeSet<SearchId>,
    /// Something has changed since.
    are_failures_stale: bool,
}

impl LongSearches {
    pub fn are_due(&self) -> bool {
        !self.put_off.is_empty() || self.are_failures_stale
    }

    pub fn note_change(&mut self) {
        self.are_failures_stale = !self.failed.is_empty();
        self.forget_stale_failures();
    }

    fn forget_stale_failures(&mut self) {
        if self.put_off.is_empty() && std::mem::take(&mut self.are_failures_stale) {
            self.failed.clear();
        }
    }

    fn retain(&mut self, keeps: impl Fn(&SearchId) -> bool) {
        if !self.put_off.first().is_some_and(&keeps) {
            self.turns = 0;
        }
        self.put_off.retain(keeps);
    }
}

/// What one poll has done, and may still do.
#[derive(Default)]
pub(super) struct Budget {
    pods: usize,
    spent: usize,
    backlog: Option<usize>,
    /// The long search that it may make.
    turn: Option<SearchId>,
    /// Those that it has come to, and not made.
    met: BTreeSet<SearchId>,
    /// The leaves that wait for one of those, in the latest pass.
    pub halted: BTreeSet<usize>,
}

impl Budget {
    pub fn new(pods: usize) -> Self {
        Self { pods, ..Self::default() }
    }

    pub fn give_turn(&mut self, searches: &mut LongSearches) {
        searches.forget_stale_failures();
        self.turn = searches.put_off.first().cloned();
        searches.turns += u8::from(self.turn.is_some() && searches.turns <= MOST_LOST_TURNS);
    }

    /// Counts a decision about so many pods.
    pub fn spend(&mut self, pods: usize) {
        self.spent += 1 + pods;
    }

    /// `backlog` counts the claims and lanes.
    pub fn is_spent(&mut self, backlog: impl FnOnce() -> usize) -> bool {
        self.spent >= self.pods && {
            let more = self.pods.saturating_mul(*self.backlog.get_or_insert_with(backlog));
            self.spent - self.pods >= more / BACKLOG_PER_BUDGET
        }
    }

    /// Runs a search for these members with as much work as it may do now: any, if it has its turn.
    pub fn search(
        &mut self,
        searches: &mut LongSearches,
        members: &MemberSet,
        search: impl FnOnce(usize) -> Result<Claim, NoClaim>,
    ) -> Result<Claim, NoClaim> {
        let id = (members.pods[0].uid.clone(), members.pool_id());
        let may_go_first = self.spent == 0 || searches.turns > MOST_LOST_TURNS;
        if self.turn.take_if(|turn| *turn == id && may_go_first).is_some() {
            searches.retain(|other| *other != id);
            return search(usize::MAX).inspect_err(|_| _ = searches.failed.insert(id));
        }
        let (has_failed, is_put_off) =
            (searches.failed.contains(&id), searches.put_off.contains(&id));
        let work =
            if has_failed || is_put_off { 0 } else { self.pods.saturating_mul(VISITS_PER_POD) };
        match search(work) {
            Err(NoClaim::TooHard) if has_failed => Err(NoClaim::Other),
            Err(NoClaim::TooHard) => {
                searches.put_off.extend((!is_put_off).then(|| id.clone()));
                self.met.insert(id);
                Err(NoClaim::TooHard)
            }
            found => found,
        }
    }

    /// The poll has tried all that waits. A search that it did not come to is no longer needed.
    pub fn finish(&self, searches: &mut LongSearches) {
        searches.retain(|id| self.met.contains(id));
    }
}
