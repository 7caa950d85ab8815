//! What is due when.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::Timer;

use super::Millis;

/// Jobs are named by their position in the trace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Due {
    Finish(usize),
    /// An evicted job's pods are gone, and its controller creates new ones.
    Exit(usize),
    Submission(usize),
    Timer(Timer),
}

#[derive(Default)]
pub(super) struct Agenda {
    in_order: BTreeSet<(Millis, Due)>,
    moments: BTreeMap<Due, Millis>,
}

impl Agenda {
    /// Enters something, or moves it.
    pub fn set(&mut self, due: Due, moment: Millis) {
        self.cancel(&due);
        self.moments.insert(due.clone(), moment);
        self.in_order.insert((moment, due));
    }

    pub fn cancel(&mut self, due: &Due) {
        if let Some((due, moment)) = self.moments.remove_entry(due) {
            self.in_order.remove(&(moment, due));
        }
    }

    pub fn next_moment(&self) -> Option<Millis> {
        self.in_order.first().map(|(moment, _)| *moment)
    }

    /// Takes the next thing that is due by `now`.
    pub fn take(&mut self, now: Millis) -> Option<Due> {
        self.next_moment().filter(|moment| *moment <= now)?;
        let (_, due) = self.in_order.pop_first()?;
        self.moments.remove(&due);
        Some(due)
    }
}
