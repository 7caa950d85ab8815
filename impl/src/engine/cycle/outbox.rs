//! The actions of the poll that is under way, and the timers that are set.

use std::collections::BTreeSet;
use std::time::Duration;

use quiesce_api::{Action, Timer, Write};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Outbox {
    actions: Vec<Action>,
    timers: BTreeSet<Timer>,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.actions.is_empty()
    }

    pub fn take(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }

    pub fn push(&mut self, action: Action) {
        self.actions.push(action);
    }

    pub fn send(&mut self, write: Write) {
        self.push(Action::Send { write });
    }

    pub fn is_set(&self, timer: &Timer) -> bool {
        self.timers.contains(timer)
    }

    pub fn set_timer(&mut self, timer: Timer, after: Duration) {
        self.timers.insert(timer.clone());
        let after_ms = after.as_millis().try_into().unwrap_or(u64::MAX);
        self.push(Action::SetTimer { timer, after_ms });
    }

    pub fn cancel_timer(&mut self, timer: Timer) {
        if self.timers.remove(&timer) {
            self.push(Action::CancelTimer { timer });
        }
    }

    /// Takes note that a timer has fired. Says whether it was still set.
    pub fn expire(&mut self, timer: &Timer) -> bool {
        self.timers.remove(timer)
    }
}
