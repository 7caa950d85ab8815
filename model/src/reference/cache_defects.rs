//! How the seeded defects corrupt the reference scheduler's cache.

use std::sync::Arc;

use quiesce_api::{Event, Key, Kind, Object, Outcome, Pod, Timer, Topology, Write};

use super::{Defect, Machines};
use crate::spec::cache::pod::{CachedPod, Eviction, runs};
use crate::spec::gang::phase::RunHistory;

/// A copy of a pod that a defect keeps on a timer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum StaleCopy {
    OnTimer(Arc<Pod>),
    /// Its timer has fired once, and the second pass is queued.
    Queued(Arc<Pod>),
}

fn seen(pod: Pod) -> Event {
    Event::Seen { object: Object::Pod(Arc::new(pod)) }
}

impl Machines {
    /// The event as the defect has it, or nothing if the defect swallows it.
    pub(super) fn corrupt_event(&mut self, event: &Event) -> Option<Event> {
        use Defect as D;
        let Some(defect) = self.defect else { return Some(event.clone()) };
        let second_pass = matches!(defect, D::StaleSecondPassTimer | D::UncheckedSecondPass);
        match (defect, event) {
            (_, Event::Gone { key: Key::Node(node) }) if second_pass => {
                for cached in
                    self.cache.pods.values().filter(|cached| cached.pod.node.as_ref() == Some(node))
                {
                    self.stale_copies
                        .insert(cached.pod.uid.clone(), StaleCopy::OnTimer(cached.pod.clone()));
                }
            }
            (D::UncheckedSecondPass, Event::Gone { key: Key::Pod(pod) }) => {
                self.stale_copies
                    .retain(|uid, copy| *uid != pod.uid || matches!(copy, StaleCopy::Queued(_)));
            }
            (D::LateCleanUp, Event::Gone { key: Key::Pod(pod) }) => {
                self.stale_copies.insert(
                    pod.uid.clone(),
                    StaleCopy::OnTimer(self.cache.pods.get(&pod.uid)?.pod.clone()),
                );
                return None;
            }
            (_, Event::Fired { timer: Timer::Retry(uid) })
                if self.stale_copies.contains_key(uid) =>
            {
                let copy = self.stale_copies.remove(uid)?;
                let (StaleCopy::OnTimer(pod) | StaleCopy::Queued(pod)) = &copy;
                return match defect {
                    D::LateCleanUp => Some(Event::Gone { key: Key::Pod(pod.reference()) }),
                    D::UncheckedSecondPass if matches!(copy, StaleCopy::OnTimer(_)) => {
                        self.stale_copies.insert(uid.clone(), StaleCopy::Queued(pod.clone()));
                        None
                    }
                    _ if self.cache.pods.contains_key(uid) => None,
                    _ => Some(seen(Pod { node: None, terminating: false, ..(**pod).clone() })),
                };
            }
            (
                D::GivesUpOnMissingVictim,
                Event::Answered { write: Write::Evict { .. }, outcome: Outcome::Gone },
            ) => {
                let claimants = self.cache.pods.values().filter(|cached| cached.claimed.is_some());
                self.given_up.extend(claimants.map(|cached| cached.pod.uid.clone()));
            }
            (
                D::CacheKeyedByName | D::RelistWithoutDiff,
                Event::Listed { kind: Kind::Pod, objects },
            ) => {
                let mut objects = objects.clone();
                for old in self.cache.pods.values().map(|cached| &cached.pod) {
                    let has = |same: &dyn Fn(&Pod) -> bool| {
                        objects.iter().any(|o| matches!(o, Object::Pod(pod) if same(pod)))
                    };
                    if !has(&|pod| pod.uid == old.uid)
                        && (defect == D::RelistWithoutDiff || has(&|pod| pod.name == old.name))
                    {
                        objects.push(Object::Pod(old.clone()));
                    }
                }
                return Some(Event::Listed { kind: Kind::Pod, objects });
            }
            (
                D::AssumptionExpires,
                Event::Answered { write: Write::Bind(place), outcome: Outcome::Done },
            ) => {
                self.cache
                    .pods
                    .retain(|uid, cached| *uid != place.pod.uid || cached.binding.is_none());
            }
            (D::KeepsDeletedClaimants, Event::Gone { key: Key::Pod(pod) })
                if self.cache.pods.get(&pod.uid).is_some_and(|it| it.claimed.is_some()) =>
            {
                return None;
            }
            (D::EmptiesUnreadyNodes, Event::Seen { object: Object::Node(node) })
                if node.cordoned =>
            {
                self.cache.pods.retain(|_, it| it.pod.node.as_ref() != Some(&node.name));
            }
            (D::ResetsUsage, Event::Seen { object: Object::Queue(queue) }) => {
                let cache = self.cache.clone();
                let queue_of = |pod: &Pod| cache.queue_of(pod.gang()?);
                self.cache
                    .pods
                    .retain(|_, it| !runs(&it.pod) || queue_of(&it.pod) != Some(&queue.name));
            }
            (D::IgnoresLateGroups, Event::Seen { object: Object::Pod(pod) }) => {
                if let Some(cached) = self.cache.pods.get_mut(&pod.uid) {
                    Arc::make_mut(&mut cached.pod).membership = pod.membership.clone();
                }
            }
            (D::ForgetsSlowVictims, Event::Fired { timer: Timer::Forget(gang) }) => {
                self.cache.forget(gang);
            }
            (D::RepeatsEvictions, Event::Answered { write: Write::Evict { pod }, .. }) => {
                self.cache.edit([pod], |cached| cached.eviction = Eviction::Failed);
                return None;
            }
            (
                D::NoEvictionRetry,
                Event::Answered { write: Write::Evict { .. }, outcome: Outcome::Failed },
            ) => return None,
            (D::DemandFromLivePods, _) => {
                for history in self.cache.histories.values_mut() {
                    history.slots.clear();
                }
            }
            _ => {}
        }
        Some(defect.misread(event))
    }

    /// What the defect does to the cache after each event and decision.
    pub(super) fn corrupt_cache(&mut self) {
        let (pods, histories) = (self.cache.pods.values_mut(), self.cache.histories.values_mut());
        match self.defect {
            Some(Defect::NoDryRun) => self.cache.refusals.clear(),
            Some(Defect::RoomNotHeld) => {
                for cached in pods {
                    cached.claimed = None;
                }
            }
            Some(Defect::IgnoresDomains) => {
                for cached in pods {
                    Arc::make_mut(&mut cached.pod).topology = Topology::default();
                }
            }
            Some(Defect::ReleasesOnTimer | Defect::ReleasesFinishingGangs) => {
                for history in histories.filter(|history| history.run.whole_run().is_some()) {
                    history.run = RunHistory::Incomplete;
                }
            }
            Some(Defect::SkipsOverlappingClaims) => {
                let pods: Vec<_> = pods.collect();
                if pods.iter().any(|cached| cached.claimed.is_some()) {
                    let skipped = pods.iter().filter(|it| it.is_pending() && it.claimed.is_none());
                    self.given_up.extend(skipped.map(|cached| cached.pod.uid.clone()));
                }
            }
            Some(Defect::StaleMinimum) => self.grown.clear(),
            _ => {}
        }
    }

    /// A standby has the watches' objects, and knows nothing of the leader's writes.
    pub(super) fn standby(&self) -> Self {
        let mut cache = self.cache.clone();
        for cached in cache.pods.values_mut() {
            *cached = CachedPod { pod: cached.pod.clone(), ..CachedPod::default() };
        }
        cache.hold.clear();
        Self { defect: self.defect, cache, ..Self::default() }
    }
}
