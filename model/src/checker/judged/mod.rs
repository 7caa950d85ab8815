//! A scheduler together with its judge, and the two ways to step it: in place along a single path,
//! or through a memo in a search.

mod direct;
mod memo;
mod state_cache;

use std::ops::Deref;

use quiesce_api::{Action, Event, Ledger, Uid};

pub(crate) use self::direct::{Current, Direct};
pub(crate) use self::memo::{JudgedId, Memo};
use crate::environment::{Delivery, PodId, World};
use crate::scenario::Situation;
use crate::spec::cache::Eviction;
use crate::spec::judge::Judge;
use crate::spec::property::Violation;
use crate::subject::AnySubject;

/// A way to hold the states of a scheduler and to step them.
pub(crate) trait Stepper {
    /// What a state of the system keeps of the scheduler.
    type Handle;

    fn hear(&self, judged: &mut Self::Handle, delivery: &Delivery, world: &World);

    fn restart(&self, judged: &mut Self::Handle);

    /// How many decisions are open.
    fn choices(&self, judged: &Self::Handle) -> usize;

    /// Takes one of them, hands its actions to `perform`, and judges it.
    fn decide(
        &self,
        judged: &mut Self::Handle,
        choice: usize,
        perform: impl FnOnce(&[Action]),
    ) -> Result<(), Violation>;

    /// Whether the scheduler may still remember the pod.
    fn knows(&self, judged: &Self::Handle, pod: PodId) -> bool;

    /// See [`JudgedSubject::ghost`].
    fn ghost(&self, judged: &Self::Handle) -> Option<Uid>;

    /// See [`JudgedSubject::shows`].
    fn shows(&self, judged: &Self::Handle, situation: Situation) -> bool;

    /// See [`Judge::at_rest`].
    fn at_rest(&self, judged: &Self::Handle) -> Result<(), Violation>;

    /// The scheduler and its judge in full.
    fn open(&self, judged: &Self::Handle) -> impl Deref<Target = JudgedSubject>;

    /// The scheduler's own books, if it opens them.
    fn books(&self, judged: &Self::Handle) -> Option<Ledger>;
}

pub(crate) struct JudgedSubject {
    pub subject: Box<dyn AnySubject>,
    pub judge: Judge,
}

impl Clone for JudgedSubject {
    fn clone(&self) -> Self {
        Self { subject: self.subject.boxed(), judge: self.judge.clone() }
    }
}

impl JudgedSubject {
    fn hear(&mut self, event: &Event) {
        self.subject.hear(event);
        self.judge.hear(event);
    }

    fn restarted(&self) -> Self {
        let mut judge = self.judge.clone();
        judge.restart();
        let mut successor = Self { subject: self.subject.restarted(), judge };
        if let Some(event) = self.subject.legacy() {
            successor.hear(&event);
        }
        successor
    }

    /// Every pod that the scheduler, whose books are `ledger`, may still remember.
    fn remembered<'a>(&'a self, ledger: Option<&'a Ledger>) -> impl Iterator<Item = &'a Uid> {
        let cache = &self.judge.cache;
        let held = cache.hold.iter().map(|place| &place.pod.uid);
        let booked = ledger.into_iter().flat_map(|ledger| &ledger.pods);
        cache.pods.keys().chain(&cache.deleted).chain(held).chain(booked)
    }

    /// A pod that the scheduler still keeps although it has learnt of its deletion.
    fn ghost(&self, ledger: Option<&Ledger>) -> Option<Uid> {
        let cache = &self.judge.cache;
        let ledger = ledger.filter(|_| cache.is_listed())?;
        ledger.pods.iter().find(|uid| !cache.pods.contains_key(uid)).cloned()
    }

    /// Whether the scheduler alone shows the situation.
    fn shows(&self, situation: Situation) -> bool {
        let cache = &self.judge.cache;
        match situation {
            Situation::Claim => cache.pods.values().any(|known| known.claimed.is_some()),
            Situation::Hold => !cache.hold.is_empty(),
            Situation::Line => cache.has_line(),
            Situation::PartialGang => cache.gangs().iter().any(|gang| gang.is_partial()),
            Situation::RefusedBind => {
                cache.memories.values().any(|memory| memory.refused_at.is_some())
            }
            Situation::RefusedEviction => {
                cache.pods.values().any(|known| known.eviction == Eviction::Refused)
            }
            _ => false,
        }
    }
}

/// The first violation among the actions, all of which the judge notes.
fn watch(judge: &mut Judge, actions: &[Action]) -> Result<(), Violation> {
    actions.iter().map(|action| judge.watch(action)).fold(Ok(()), Result::and)
}
