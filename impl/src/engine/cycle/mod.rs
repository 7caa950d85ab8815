//! The scheduling cycle: what the engine does with an event, and in a poll.
//!
//! [`CycleContext::poll`] has the order. `claims` reviews and binds the room that is claimed, `start` starts
//! what waits, and `follow_up` does what is left: releases, admissions and repeated writes.

mod admit;
mod answers;
mod assign;
mod claims;
mod follow_up;
mod outbox;
mod pools;
mod release;
mod start;
mod timers;

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Action, Event, GangId, Timer, Uid};

use self::outbox::Outbox;
use self::release::Releases;
use super::Settings;
use super::cache::{Delta, Update, WakeUp};
use super::preemption::{Accounting, Hold, Pass};

/// What is kept from one step to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cycle {
    has_polled: bool,
    wake_up: WakeUp,
    gangs_to_follow_up: BTreeSet<GangId>,
    pods_to_follow_up: BTreeSet<Uid>,
    releases: Releases,
    /// Groups that wait for their turn to be admitted.
    unadmitted: BTreeSet<GangId>,
    /// The gangs whose demand is due to expire, and how many members each was missing last.
    missing_members: BTreeMap<GangId, usize>,
    outbox: Outbox,
}

impl Cycle {
    pub fn has_work(&self) -> bool {
        self.wake_up > WakeUp::None
            || !self.gangs_to_follow_up.is_empty()
            || !self.pods_to_follow_up.is_empty()
            || !self.outbox.is_empty()
    }

    /// Makes the next poll decide everything again.
    pub fn wake(&mut self) {
        self.wake_up = WakeUp::Changed;
    }

    fn follow(&mut self, delta: Delta) {
        for uid in delta.gone {
            self.pods_to_follow_up.remove(&uid);
            self.outbox.cancel_timer(Timer::Retry(uid));
        }
        for id in delta.touched {
            self.gangs_to_follow_up.insert(id);
        }
        self.wake_up.raise(delta.wake_up);
    }
}

/// The cycle and the layers below it, borrowed for one event or one poll.
pub struct CycleContext<'a> {
    settings: &'a Settings,
    accounting: Accounting<'a>,
    hold: &'a mut Hold,
    cycle: &'a mut Cycle,
}

impl<'a> CycleContext<'a> {
    pub fn new(
        settings: &'a Settings,
        accounting: Accounting<'a>,
        hold: &'a mut Hold,
        cycle: &'a mut Cycle,
    ) -> Self {
        Self { settings, accounting, hold, cycle }
    }

    pub fn handle(mut self, event: &Event) {
        match event {
            Event::Answered { write, outcome } => self.answer(write, *outcome),
            Event::Fired { timer } => self.fire(timer),
            _ => self.cycle.follow(self.accounting.observe(event)),
        }
    }

    pub fn poll(mut self) -> Vec<Action> {
        if !std::mem::replace(&mut self.cycle.has_polled, true) {
            self.restore_claims();
        }
        // Each start improves the ranking and each release empties a gang, so this ends.
        loop {
            let wake_up = self.cycle.wake_up;
            if wake_up > WakeUp::None {
                // A release may have been waiting for a disruption budget.
                self.cycle.gangs_to_follow_up.extend(self.cycle.releases.overdue());
            }
            while self.cycle.wake_up > WakeUp::None {
                if std::mem::take(&mut self.cycle.wake_up) == WakeUp::Changed {
                    self.review_claims();
                }
                self.bind_claimants();
                self.review_hold();
                self.start_waiting();
            }
            self.follow_up(wake_up);
            if self.cycle.wake_up == WakeUp::None {
                return self.cycle.outbox.take();
            }
        }
    }

    /// Updates the cache, and has every layer follow.
    pub fn update<R>(&mut self, change: impl FnOnce(&mut Update) -> R) -> R {
        let (result, delta) = self.accounting.update(change);
        self.cycle.follow(delta);
        result
    }

    fn pass(&self) -> Pass<'a> {
        Pass::new(self.settings, self.cycle.releases.overdue().collect())
    }
}
