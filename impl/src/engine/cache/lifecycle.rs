//! A gang's phase, and the small state machines that a gang keeps beside its members.

use super::{Cache, Gang};

/// Where a gang is. This is never stored: [`Gang::phase`] derives it, so no event can leave it behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GangPhase {
    /// Its PodGroup is not in the cache. Nothing is started or released for it.
    Undeclared,
    /// Each member is a gang of one.
    Solo,
    /// It is below its minimum, and no member is bound.
    Pending,
    /// Its minimum has room, and some member's is only claimed so far.
    Claiming,
    /// Its minimum is bound or has succeeded.
    Running,
    /// Some members are bound, too few, and it has never run whole. It is rolled back after a grace.
    FailedStart,
    /// It has run whole and lost a member. Each replacement may start by itself.
    Degraded,
    /// It runs at a minimum that has since been raised. What that adds starts together.
    Growing,
}

impl Gang {
    pub fn phase(&self) -> GangPhase {
        if self.queue().is_none() {
            GangPhase::Undeclared
        } else if self.is_solo() {
            GangPhase::Solo
        } else if self.is_degraded() {
            GangPhase::Degraded
        } else if self.is_whole() {
            if self.claimed() > 0 { GangPhase::Claiming } else { GangPhase::Running }
        } else if self.bound() == 0 {
            GangPhase::Pending
        } else if self.history.has_run() {
            GangPhase::Growing
        } else {
            GangPhase::FailedStart
        }
    }

    /// Whether its succeeded and placed members are at the minimum.
    pub fn is_whole(&self) -> bool {
        self.is_solo() || self.lack(|_, class| class.placed()) == 0
    }

    /// Whether some member is bound, and those that are or have succeeded are at the minimum.
    pub(super) fn has_started(&self) -> bool {
        let is_whole = || self.is_solo() || self.lack(|_, class| class.bound.len()) == 0;
        self.queue().is_some() && self.bound() > 0 && is_whole()
    }

    /// It has run whole, and too few members are bound for the minimum that it had then.
    pub fn is_degraded(&self) -> bool {
        let RunHistory::RanWhole { min, .. } = self.history else { return false };
        let is_raised = self.min() > min && self.bound() + self.succeeded() >= min;
        self.bound() > 0 && !is_raised && self.lack(|_, class| class.bound.len()) > 0
    }

    /// It runs, with fewer members than it has had.
    pub fn lost_a_member(&self) -> bool {
        let RunHistory::RanWhole { members, .. } = self.history else { return false };
        self.bound() > 0 && self.bound() + self.succeeded() < members || self.is_degraded()
    }

    /// Brings its history up to date with the members that the watch shows running.
    pub(super) fn advance_history(&mut self) {
        let running = self.total(|class| class.running);
        let runs_whole =
            || self.history == RunHistory::Presumed || self.lack(|_, class| class.running) == 0;
        self.history = match self.history {
            _ if running == 0 => RunHistory::NeverWhole,
            RunHistory::Presumed if self.is_solo() => RunHistory::NeverWhole,
            before if self.queue().is_some() && !self.is_solo() && runs_whole() => {
                let (min, members) = (self.min(), running + self.succeeded());
                let most =
                    if let RunHistory::RanWhole { members, .. } = before { members } else { 0 };
                RunHistory::RanWhole { min, members: members.max(min).max(most) }
            }
            before => before,
        };
    }
}

impl Cache {
    /// Whether the members that run are all being evicted while others are still being bound. It
    /// gets no held room then, since that may be of no use once its history starts over.
    pub fn run_is_ending(&self, gang: &Gang) -> bool {
        gang.history.has_run()
            && gang.bound() > 0
            && !gang.bound_members().any(|uid| self.pod(uid).runs())
    }
}

/// Whether a gang has run whole. It starts over when no member runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RunHistory {
    #[default]
    NeverWhole,
    /// It may have run whole unseen, and gets the benefit of the doubt once it is declared.
    Presumed,
    RanWhole {
        /// Its minimum at the time.
        min: usize,
        /// The most members that have run or succeeded at once.
        members: usize,
    },
}

impl RunHistory {
    pub fn has_run(self) -> bool {
        matches!(self, Self::RanWhole { .. })
    }

    /// Members were bound that the engine did not see being bound.
    pub(super) fn presume(&mut self) {
        if *self == Self::NeverWhole {
            *self = Self::Presumed;
        }
    }

    /// There is evidence that the start was cut short.
    pub(super) fn refute(&mut self) {
        if *self == Self::Presumed {
            *self = Self::NeverWhole;
        }
    }
}

/// Whether a gang's minimum can be trusted. One that grows while it runs may have had its minimum
/// raised unseen, so its surplus waits for a fresh read of its PodGroup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MinimumCheck {
    #[default]
    Current,
    Due,
    Reading,
    /// It has grown again since the read was sent.
    ReadingAndDue,
}

impl MinimumCheck {
    pub fn is_reading(self) -> bool {
        matches!(self, Self::Reading | Self::ReadingAndDue)
    }

    pub(super) fn doubt(&mut self) {
        *self = if self.is_reading() { Self::ReadingAndDue } else { Self::Due };
    }

    /// Says whether a read is to be sent.
    pub(super) fn begin_read(&mut self) -> bool {
        let is_due = *self == Self::Due;
        if is_due {
            *self = Self::Reading;
        }
        is_due
    }

    pub(super) fn end_read(&mut self) {
        *self = match self {
            Self::Current | Self::Reading => Self::Current,
            Self::Due | Self::ReadingAndDue => Self::Due,
        };
    }

    /// The PodGroup is gone. A read that is in flight is still answered.
    pub(super) fn drop_doubt(&mut self) {
        *self = if self.is_reading() { Self::Reading } else { Self::Current };
    }
}

/// The write that admits a PodGroup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Admission {
    /// None is under way: it was never sent, it failed, or the watch has shown it.
    #[default]
    Idle,
    Sent,
}

/// Whether a PodGroup's controller has created pods since the group last awaited admission.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum PodCreation {
    #[default]
    Awaited,
    Begun,
}
