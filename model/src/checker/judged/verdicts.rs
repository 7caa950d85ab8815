//! What the checker asks of a scheduler and its judge at each step, however they are held.

use quiesce_api::{Action, Event, Ledger, Uid};

use crate::scenario::Situation;
use crate::spec::cache::pod::Eviction;
use crate::spec::property::judge::Judge;
use crate::spec::property::{Property, Violation};
use crate::subject::DynSubject;

pub(super) fn judges_ranking(judge: &Judge) -> bool {
    judge.promised().contains(&Property::RankingImproves)
}

/// Tells the judge of an event. `before` is a copy of it.
pub(super) fn of_event(before: &Judge, judge: &mut Judge, event: &Event) -> Option<Violation> {
    judge.observe_event(event);
    judges_ranking(judge).then(|| before.cache.worsened_by_event(event, &judge.cache))?
}

/// The first violation in a decision. The judge notes all of it.
pub(super) fn of_decision(judge: &mut Judge, actions: &[Action]) -> Option<Violation> {
    let worsened = judges_ranking(judge).then(|| judge.cache.worsened_by_decision(actions));
    judge.observe_decision(actions).err().or(worsened.flatten())
}

pub(super) fn miscount(subject: &dyn DynSubject, judge: &Judge) -> Option<Violation> {
    let property = Property::CacheConverges;
    let part = judge.promised().contains(&property).then(|| subject.miscount())??;
    Some(property.broken(format!("the scheduler differs from a recount in its {part}")))
}

/// What the scheduler's successor is told first.
pub(super) fn handover(subject: &dyn DynSubject) -> Option<Event> {
    let demands = subject.record().filter(|demands| !demands.is_empty())?;
    Some(Event::Recalled { demands })
}

/// Every pod that a scheduler with this judge and this ledger may still remember.
pub(super) fn remembered<'a>(
    judge: &'a Judge,
    ledger: Option<&'a Ledger>,
) -> impl Iterator<Item = &'a Uid> {
    let cache = &judge.cache;
    let held = cache.hold.iter().map(|place| &place.pod.uid);
    let in_ledger = ledger.into_iter().flat_map(|ledger| &ledger.pods);
    cache.pods.keys().chain(&cache.deleted).chain(held).chain(in_ledger)
}

/// A pod that the scheduler still keeps although it has learnt of its deletion.
pub(super) fn deleted_pod_kept(judge: &Judge, ledger: Option<&Ledger>) -> Option<Uid> {
    let ledger = ledger.filter(|_| judge.cache.is_listed())?;
    ledger.pods.iter().find(|uid| !judge.cache.pods.contains_key(uid)).cloned()
}

/// Whether the scheduler alone shows the situation.
pub(super) fn shows(judge: &Judge, situation: Situation) -> bool {
    let cache = &judge.cache;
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
