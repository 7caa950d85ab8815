//! The scheduling cycle: what the engine does with an event, and in a poll.
//!
//! [`CycleContext::poll`] has the order. `claims` reviews and binds the room that is claimed, `pass` goes
//! through what waits and `start` decides about each, and `follow_up` does what is left: releases,
//! admissions and repeated writes. `budget` and `requeue` keep the work of a poll small.

mod active_queue;
mod admit;
mod answers;
mod assign;
mod awaited_nodes;
mod budget;
mod claims;
mod follow_up;
mod hints;
mod outbox;
mod pass;
mod pools;
mod release;
mod requeue;
mod start;
mod timers;
mod unschedulable;

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Action, Event, GangId, Key, Object, Outcome, Timer, Uid, Write};

use self::awaited_nodes::AwaitedNodes;
use self::budget::{Budget, LongSearches};
use self::outbox::Outbox;
use self::release::Releases;
use self::requeue::Requeue;
use super::Settings;
use super::cache::{Delta, Update, WakeUp};
use super::preemption::{Accounting, Hold, Pass};
use super::table::Memo;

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
    long_searches: LongSearches,
    requeue: Memo<Requeue>,
    /// It holds until anything changes that the claims did not count on.
    awaited_nodes: Memo<Option<AwaitedNodes>>,
}

impl Cycle {
    pub fn has_work(&self) -> bool {
        self.wake_up > WakeUp::None
            || !self.gangs_to_follow_up.is_empty()
            || !self.pods_to_follow_up.is_empty()
            || !self.outbox.is_empty()
            || self.long_searches.are_due()
    }

    /// Makes the next poll decide everything again.
    pub fn wake(&mut self) {
        self.wake_up = WakeUp::Changed;
        self.forget_shortcuts();
    }

    /// Makes the next poll look at every lane and claim.
    pub fn forget_shortcuts(&mut self) {
        (self.requeue, self.awaited_nodes) = Default::default();
    }

    /// Whether [`Cycle::forget_shortcuts`] could change what the next poll does.
    pub fn has_shortcuts(&self) -> bool {
        let skips_claims = self.awaited_nodes.is_some() && self.wake_up == WakeUp::RoomFreed;
        (skips_claims || !self.requeue.is_empty() && self.wake_up > WakeUp::None)
            && !self.long_searches.are_due()
    }

    fn follow(&mut self, delta: Delta) {
        self.requeue.follow(&delta);
        if self.wake_up.max(delta.wake_up) == WakeUp::Changed {
            *self.awaited_nodes = None;
        } else if let Some(awaited) = &mut *self.awaited_nodes {
            awaited.follow(&delta);
        }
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
    budget: Budget,
}

impl<'a> CycleContext<'a> {
    pub fn new(
        settings: &'a Settings,
        accounting: Accounting<'a>,
        hold: &'a mut Hold,
        cycle: &'a mut Cycle,
    ) -> Self {
        Self { settings, accounting, hold, cycle, budget: Budget::new(settings.budget) }
    }

    pub fn handle(mut self, event: &Event) {
        let is_about_gangs = match event {
            Event::Answered { write, outcome } => {
                self.answer(write, *outcome);
                matches!((write, outcome), (Write::Bind(_) | Write::Evict { .. }, Outcome::Done))
            }
            Event::Fired { timer } => {
                self.fire(timer);
                matches!(timer, Timer::Forget(_))
            }
            _ => {
                let delta = self.accounting.observe(event);
                let is_about_gangs =
                    delta.wake_up == WakeUp::None || is_about_a_gang(event, &delta);
                self.cycle.follow(delta);
                is_about_gangs
            }
        };
        if !is_about_gangs {
            self.cycle.requeue.note_nodes();
        }
    }

    /// Decides as much as the budget allows.
    pub fn poll(mut self) -> Vec<Action> {
        if !std::mem::replace(&mut self.cycle.has_polled, true) {
            self.restore_claims();
        }
        let has_only_searches =
            self.cycle.wake_up == WakeUp::None && self.cycle.long_searches.are_due();
        self.budget.give_turn(&mut self.cycle.long_searches);
        let mut has_tried_all = !has_only_searches || self.give_room();
        // Each start improves the ranking and each release empties a gang, so this ends.
        loop {
            let mut wake_up = self.cycle.wake_up;
            if wake_up > WakeUp::None || has_only_searches {
                // A release may have been waiting for a disruption budget, or for a search.
                self.cycle.gangs_to_follow_up.extend(self.cycle.releases.overdue());
            }
            while has_tried_all && self.cycle.wake_up > WakeUp::None {
                self.cycle.long_searches.note_change();
                wake_up.raise(self.cycle.wake_up);
                if std::mem::take(&mut self.cycle.wake_up) == WakeUp::Changed {
                    *self.cycle.awaited_nodes = None;
                    self.review_claims();
                }
                has_tried_all = self.give_room();
            }
            if has_tried_all {
                self.budget.finish(&mut self.cycle.long_searches);
            }
            self.follow_up(wake_up, has_tried_all);
            if !has_tried_all || self.cycle.wake_up == WakeUp::None {
                return self.cycle.outbox.take();
            }
        }
    }

    /// Says whether the budget lasted.
    fn give_room(&mut self) -> bool {
        self.bind_claimants();
        self.review_hold();
        self.start_waiting()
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

/// Whether the gangs and moves in its delta say all that an event of a watch has changed.
fn is_about_a_gang(event: &Event, delta: &Delta) -> bool {
    match event {
        Event::Seen { object: Object::Pod(pod) } => pod.gang().is_some(),
        Event::Gone { key: Key::Pod(_) } => !delta.touched.is_empty(),
        Event::Seen { object: Object::Group(_) } | Event::Gone { key: Key::Group(_) } => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests;
