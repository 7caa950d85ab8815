//! A scheduler together with its judge, and the two ways to step it: in place along a single path,
//! or through a memo in a search.

mod in_place;
mod memo;
mod state_cache;

use std::ops::Deref;
use std::sync::Arc;

use quiesce_api::{Action, Event, Ledger, Uid};

pub(crate) use self::in_place::{InPlace, InPlaceState};
pub(crate) use self::memo::{JudgedId, Memo};
use crate::environment::{Delivery, PodId, World};
use crate::scenario::Situation;
use crate::spec::cache::pod::Eviction;
use crate::spec::property::judge::Judge;
use crate::spec::property::{Property, Violation};
use crate::subject::DynSubject;

/// A way to hold the states of a scheduler and to step them.
pub(crate) trait Stepper {
    /// What a state of the system keeps of the scheduler.
    type Handle;

    /// Tells the scheduler something, and judges where that leaves it.
    fn deliver(
        &self,
        handle: &mut Self::Handle,
        delivery: &Delivery,
        world: &World,
    ) -> Result<(), Violation>;

    fn restart(&self, handle: &mut Self::Handle);

    /// How many decisions are open.
    fn choices(&self, handle: &Self::Handle) -> usize;

    /// Takes one of them, hands its actions to `perform`, and judges it.
    fn decide(
        &self,
        handle: &mut Self::Handle,
        choice: usize,
        perform: impl FnOnce(&[Action]),
    ) -> Result<(), Violation>;

    /// Whether the scheduler may still remember the pod.
    fn remembers(&self, handle: &Self::Handle, pod: PodId) -> bool;

    /// See [`JudgedSubject::deleted_pod_kept`].
    fn deleted_pod_kept(&self, handle: &Self::Handle) -> Option<Uid>;

    /// See [`JudgedSubject::shows`].
    fn shows(&self, handle: &Self::Handle, situation: Situation) -> bool;

    /// See [`Judge::at_rest`].
    fn at_rest(&self, handle: &Self::Handle) -> Result<(), Violation>;

    /// The scheduler and its judge in full.
    fn subject(&self, handle: &Self::Handle) -> impl Deref<Target = JudgedSubject>;

    /// The scheduler's own ledger, if it shows one.
    fn ledger(&self, handle: &Self::Handle) -> Option<Ledger>;
}

pub(crate) struct JudgedSubject {
    pub subject: Box<dyn DynSubject>,
    /// The subject as the run began, from which a restart starts.
    fresh: Arc<dyn DynSubject>,
    pub judge: Judge,
}

impl Clone for JudgedSubject {
    fn clone(&self) -> Self {
        self.with(self.subject.clone_box())
    }
}

impl JudgedSubject {
    pub fn new(subject: &dyn DynSubject, judge: Judge) -> Self {
        Self { subject: subject.clone_box(), fresh: subject.clone_box().into(), judge }
    }

    fn with(&self, subject: Box<dyn DynSubject>) -> Self {
        Self { subject, fresh: self.fresh.clone(), judge: self.judge.clone() }
    }

    fn handle(&mut self, event: &Event) {
        self.subject.handle(event);
        self.judge.observe_event(event);
    }

    /// The same, with a verdict on the step.
    fn judge_event(&mut self, event: &Event) -> Result<(), Violation> {
        let before = self.promises(Property::RankingImproves).then(|| self.judge.cache.clone());
        self.handle(event);
        let worsened = before.and_then(|before| before.worsened_by_event(event, &self.judge.cache));
        self.miscount().or(worsened).map_or(Ok(()), Err)
    }

    /// The first violation in a decision that the subject has taken. The judge notes all of it.
    fn judge_actions(&mut self, actions: &[Action]) -> Result<(), Violation> {
        let judges_ranking = self.promises(Property::RankingImproves);
        let worsened = judges_ranking.then(|| self.judge.cache.worsened_by_decision(actions));
        let verdict = self.judge.observe_decision(actions);
        verdict.and(self.miscount().or(worsened.flatten()).map_or(Ok(()), Err))
    }

    fn miscount(&self) -> Option<Violation> {
        let property = Property::CacheConverges;
        let part = self.promises(property).then(|| self.subject.miscount())??;
        Some(property.broken(format!("the scheduler differs from a recount in its {part}")))
    }

    fn promises(&self, property: Property) -> bool {
        self.judge.promised().contains(&property)
    }

    fn restarted(&self) -> Self {
        let mut successor = self.with(self.subject.successor(&*self.fresh));
        successor.judge.restart();
        if let Some(event) = self.handover() {
            successor.handle(&event);
        }
        successor
    }

    /// What its successor is told first.
    pub fn handover(&self) -> Option<Event> {
        let demands = self.subject.record().filter(|demands| !demands.is_empty())?;
        Some(Event::Recalled { demands })
    }

    /// Every pod that the scheduler, whose ledger is `ledger`, may still remember.
    fn remembered<'a>(&'a self, ledger: Option<&'a Ledger>) -> impl Iterator<Item = &'a Uid> {
        let cache = &self.judge.cache;
        let held = cache.hold.iter().map(|place| &place.pod.uid);
        let in_ledger = ledger.into_iter().flat_map(|ledger| &ledger.pods);
        cache.pods.keys().chain(&cache.deleted).chain(held).chain(in_ledger)
    }

    /// A pod that the scheduler still keeps although it has learnt of its deletion.
    fn deleted_pod_kept(&self, ledger: Option<&Ledger>) -> Option<Uid> {
        let cache = &self.judge.cache;
        let ledger = ledger.filter(|_| cache.is_listed())?;
        ledger.pods.iter().find(|uid| !cache.pods.contains_key(uid)).cloned()
    }

    /// Whether the scheduler alone shows the situation.
    fn shows(&self, situation: Situation) -> bool {
        let cache = &self.judge.cache;
        match situation {
            Situation::Claim => cache.pods.values().any(|cached| cached.claimed.is_some()),
            Situation::Hold => !cache.hold.is_empty(),
            Situation::Line => cache.has_line(),
            Situation::PartialGang => cache.gangs().iter().any(|gang| gang.is_partial()),
            Situation::RefusedBind => !cache.refusals.is_empty(),
            Situation::RefusedEviction => {
                cache.pods.values().any(|cached| cached.eviction == Eviction::Refused)
            }
            _ => false,
        }
    }
}
