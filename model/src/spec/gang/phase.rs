//! A gang's phase. It is derived from its members and from whether it has run whole.
//!
//! | From | When | To |
//! |---|---|---|
//! | `Pending` | its minimum is bound | `Running` |
//! | `Running` | a bind or a member is lost before the watch has shown it whole | `FailedStart` |
//! | `Running` | a member of its minimum is lost after that | `Degraded` |
//! | `Running` | its minimum is raised after that | `Growing` |
//! | `FailedStart` | it claims room for what it lacks | `Completing` |
//! | any | what it lacks is bound | `Running` |
//! | any | its last bound member leaves, as in a release | `Pending` |

use super::Gang;
use crate::spec::cache::pod::runs;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GangPhase {
    /// No member is bound.
    Pending,
    /// Its bound members, with those that succeeded, are at the minimum.
    Running,
    /// It holds room below its minimum, and has never run whole.
    FailedStart,
    /// It has never run whole, and has claimed room for what its bound members lack.
    Completing,
    /// It has run whole and lost a member, so each replacement may start by itself.
    Degraded,
    /// It has run whole and its minimum was raised. What that asks for starts together.
    Growing,
}

/// Whether a gang has run whole. It goes back to `Incomplete` when no member runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum RunHistory {
    #[default]
    Incomplete,
    /// It may have run whole unseen, and gets the benefit of the doubt.
    PresumedWhole,
    RanWhole(WholeRun),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WholeRun {
    /// Its minimum at the time.
    pub min: usize,
    /// The most members that have run or succeeded at once.
    pub members: usize,
}

impl RunHistory {
    pub fn whole_run(self) -> Option<WholeRun> {
        match self {
            Self::RanWhole(run) => Some(run),
            Self::Incomplete | Self::PresumedWhole => None,
        }
    }

    /// The whole run, now that so many members run or have succeeded.
    pub fn with(self, min: usize, members: usize) -> WholeRun {
        let before = self.whole_run().map_or(0, |run| run.members);
        WholeRun { min, members: members.max(before).max(min) }
    }

    pub fn presume_whole(&mut self) {
        if *self == Self::Incomplete {
            *self = Self::PresumedWhole;
        }
    }

    pub fn drop_presumption(&mut self) {
        if *self == Self::PresumedWhole {
            *self = Self::Incomplete;
        }
    }
}

impl Gang<'_> {
    pub fn phase(&self) -> GangPhase {
        let bound = self.bound();
        let has_lost =
            |run: WholeRun| self.min <= run.min || bound.len() + self.succeeded().count() < run.min;
        match self.history.run.whole_run() {
            _ if bound.is_empty() => GangPhase::Pending,
            _ if self.is_whole(&bound) => GangPhase::Running,
            None if self.is_whole(&self.placed()) => GangPhase::Completing,
            None => GangPhase::FailedStart,
            Some(run) if has_lost(run) => GangPhase::Degraded,
            Some(_) => GangPhase::Growing,
        }
    }

    pub fn failed_to_start(&self) -> bool {
        self.phase() == GangPhase::FailedStart
    }

    pub fn is_degraded(&self) -> bool {
        self.phase() == GangPhase::Degraded
    }

    /// It holds room and is below its minimum, even with what it has claimed.
    pub fn is_partial(&self) -> bool {
        !self.bound().is_empty() && !self.is_whole(&self.placed())
    }

    /// It runs, with fewer members than it has had.
    pub fn lost_a_member(&self) -> bool {
        self.history.run.whole_run().is_some_and(|run| {
            let bound = self.bound().len();
            bound > 0 && bound + self.succeeded().count() < run.members || self.is_degraded()
        })
    }

    /// The members that run are all being evicted, and others are still being bound. Whether it
    /// goes on as a gang that has run whole depends on which the watch shows first, so no room is
    /// held for it until then.
    pub fn run_is_ending(&self) -> bool {
        let bound = self.bound();
        self.history.run.whole_run().is_some()
            && !bound.is_empty()
            && !bound.iter().any(|(_, cached)| runs(&cached.pod))
    }

    /// What its history should keep, if the watch shows it whole or it is presumed to have been.
    pub(super) fn whole_run(&self) -> Option<WholeRun> {
        let (running, start) = (self.running(), self.history.run);
        let counts_as_whole = self.is_whole(&running) || start == RunHistory::PresumedWhole;
        (!self.solo && !running.is_empty() && counts_as_whole)
            .then(|| start.with(self.min, running.len() + self.succeeded().count()))
    }
}
