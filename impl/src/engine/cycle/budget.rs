//! A poll's budget of work, so that decided writes leave at once and no gang stalls the others.
//!
//! Work is counted, never timed. A poll ends once it has decided about so many pods. A search for
//! victims that takes too long is put off: its queue waits for it, the other queues go on, and a later
//! poll makes it in full, one such search at a time.

use std::collections::BTreeSet;

use quiesce_api::Uid;

use crate::engine::cache::{MemberSet, PoolId};

/// How many nodes and pods a search may look at, for each pod that a poll may decide about.
const VISITS_PER_POD: usize = 32;

/// Each poll looks at every claim, and may look at every lane. For this many of them, it decides
/// about as many pods again, so that the looking stays a part of its work.
const BACKLOG_PER_BUDGET: usize = 512;

/// A search for victims: by the claimant's first member, and its pool.
pub(super) type SearchId = (Uid, Option<PoolId>);

pub(super) fn search_id(members: &MemberSet) -> SearchId {
    (members.pods[0].uid.clone(), members.pool_id())
}

/// The searches that are too long for a poll that has other things to do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct LongSearches {
    /// In the order of their turns.
    put_off: Vec<SearchId>,
    /// Those that were made in vain, since anything last changed.
    failed: BTreeSet<SearchId>,
}

impl LongSearches {
    pub fn are_due(&self) -> bool {
        !self.put_off.is_empty()
    }

    pub fn forget_failures(&mut self) {
        self.failed.clear();
    }

    pub fn has_failed(&self, id: &SearchId) -> bool {
        self.failed.contains(id)
    }

    pub fn note_failure(&mut self, id: SearchId) {
        self.failed.insert(id);
    }
}

/// What one poll has done, and may still do.
pub(super) struct Budget {
    pods: usize,
    spent: usize,
    backlog: Option<usize>,
    /// The long search that it may make.
    turn: Option<SearchId>,
    /// Those that it has come to, and not made.
    met: BTreeSet<SearchId>,
}

impl Budget {
    pub fn new(pods: usize) -> Self {
        Self { pods, spent: 0, backlog: None, turn: None, met: BTreeSet::new() }
    }

    pub fn give_turn(&mut self, searches: &LongSearches) {
        self.turn = searches.put_off.first().cloned();
    }

    /// Counts a decision about so many pods. It must not wait for a long search.
    pub fn spend(&mut self, pods: usize) {
        self.spent += 1 + pods;
        self.turn = None;
    }

    /// `backlog` counts the claims and lanes.
    pub fn is_spent(&mut self, backlog: impl FnOnce() -> usize) -> bool {
        self.spent >= self.pods && {
            let more = self.pods.saturating_mul(*self.backlog.get_or_insert_with(backlog));
            self.spent - self.pods >= more / BACKLOG_PER_BUDGET
        }
    }

    /// How much work a search may do now. Any, if it has its turn.
    pub fn allow(&mut self, searches: &mut LongSearches, id: &SearchId) -> Option<usize> {
        if self.turn.take_if(|turn| turn == id).is_some() {
            searches.put_off.remove(0);
            return None;
        }
        let is_long = searches.has_failed(id) || searches.put_off.contains(id);
        Some(if is_long { 0 } else { self.pods.saturating_mul(VISITS_PER_POD) })
    }

    pub fn put_off(&mut self, searches: &mut LongSearches, id: SearchId) {
        if !searches.put_off.contains(&id) {
            searches.put_off.push(id.clone());
        }
        self.met.insert(id);
    }

    /// The poll has tried all that waits. A search that it did not come to is no longer needed.
    pub fn finish(&self, searches: &mut LongSearches) {
        searches.put_off.retain(|id| self.met.contains(id));
    }
}
