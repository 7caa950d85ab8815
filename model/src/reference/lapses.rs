//! How the seeded defects corrupt the machines' cache.

use std::collections::BTreeMap;
use std::sync::Arc;

use quiesce_api::{Event, Key, Kind, Object, Outcome, Phase, Pod, Timer, Topology, Uid, Write};

use super::{Defect, Machines};
use crate::spec::cache::{Eviction, Known};

/// Pods that a defect keeps on a timer, and whether that has already fired once.
pub(super) type Copies = BTreeMap<Uid, (Arc<Pod>, bool)>;

fn seen(pod: Pod) -> Event {
    Event::Seen { object: Object::Pod(Arc::new(pod)) }
}

impl Machines {
    /// The event as the defect has it, or nothing if the defect swallows it.
    pub(super) fn distort(&mut self, defect: Defect, event: &Event) -> Option<Event> {
        use Defect as D;
        let second_pass = matches!(defect, D::StaleSecondPassTimer | D::UncheckedSecondPass);
        match (defect, event) {
            (_, Event::Gone { key: Key::Node(node) }) if second_pass => {
                for known in
                    self.cache.pods.values().filter(|known| known.pod.node.as_ref() == Some(node))
                {
                    self.copies.insert(known.pod.uid.clone(), (known.pod.clone(), false));
                }
            }
            (D::UncheckedSecondPass, Event::Gone { key: Key::Pod(pod) }) => {
                self.copies.retain(|uid, (_, queued)| *uid != pod.uid || *queued);
            }
            (D::LateCleanUp, Event::Gone { key: Key::Pod(pod) }) => {
                self.copies
                    .insert(pod.uid.clone(), (self.cache.pods.get(&pod.uid)?.pod.clone(), false));
                return None;
            }
            (_, Event::Fired { timer: Timer::Retry(uid) }) if self.copies.contains_key(uid) => {
                let (pod, queued) = self.copies.remove(uid)?;
                return match defect {
                    D::LateCleanUp => Some(Event::Gone { key: Key::Pod(pod.reference()) }),
                    D::UncheckedSecondPass if !queued => {
                        self.copies.insert(uid.clone(), (pod, true)).and(None)
                    }
                    _ if self.cache.pods.contains_key(uid) => None,
                    _ => Some(seen(Pod { node: None, terminating: false, ..(*pod).clone() })),
                };
            }
            (
                D::GivesUpOnMissingVictim,
                Event::Answered { write: Write::Evict { .. }, outcome: Outcome::Gone },
            ) => {
                let claimants = self.cache.pods.values().filter(|known| known.claimed.is_some());
                self.parked.extend(claimants.map(|known| known.pod.uid.clone()));
            }
            (
                D::CacheKeyedByName | D::RelistWithoutDiff,
                Event::Listed { kind: Kind::Pod, objects },
            ) => {
                let mut objects = objects.clone();
                for old in self.cache.pods.values().map(|known| &known.pod) {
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
                    .retain(|uid, known| *uid != place.pod.uid || known.binding.is_none());
            }
            (_, Event::Seen { object: Object::Pod(pod) })
                if defect == D::IgnoresTerminating && pod.terminating
                    || defect == D::ForgetsSucceeded && pod.phase == Phase::Succeeded =>
            {
                return Some(seen(Pod { phase: Phase::Failed, ..(**pod).clone() }));
            }
            (D::ExitCountsAsSuccess, Event::Seen { object: Object::Pod(pod) })
                if pod.phase == Phase::Succeeded =>
            {
                return Some(seen(Pod { terminating: false, ..(**pod).clone() }));
            }
            (D::WaitsForStuckVictim, Event::Seen { object: Object::Pod(pod) }) => {
                return Some(seen(Pod { stuck: false, ..(**pod).clone() }));
            }
            (D::IgnoresLateGroups, Event::Seen { object: Object::Pod(pod) }) => {
                if let Some(known) = self.cache.pods.get_mut(&pod.uid) {
                    Arc::make_mut(&mut known.pod).membership = pod.membership.clone();
                }
            }
            (D::IgnoresNominees, Event::Seen { object: Object::Pod(pod) }) => {
                return Some(seen(Pod { nominated: None, ..(**pod).clone() }));
            }
            (D::ForgetsSlowVictims, Event::Fired { timer: Timer::Forget(gang) }) => {
                self.cache.forget(gang);
            }
            (D::RepeatsEvictions, Event::Answered { write: Write::Evict { pod }, .. }) => {
                self.cache.edit([pod], |known| known.eviction = Eviction::Owed);
                return None;
            }
            (
                D::NoEvictionRetry,
                Event::Answered { write: Write::Evict { .. }, outcome: Outcome::Failed },
            ) => return None,
            (D::DemandFromLivePods, _) => {
                self.cache.memories.values_mut().for_each(|memory| memory.slots.clear())
            }
            _ => {}
        }
        Some(event.clone())
    }

    /// What the defect does to the cache after each event and decision.
    pub(super) fn erode(&mut self, defect: Defect) {
        let pods = self.cache.pods.values_mut();
        match defect {
            Defect::NoDryRun => {
                self.cache.memories.values_mut().for_each(|memory| memory.refused_at = None)
            }
            Defect::RoomNotHeld => pods.for_each(|known| known.claimed = None),
            Defect::IgnoresDomains => {
                pods.for_each(|known| Arc::make_mut(&mut known.pod).topology = Topology::default())
            }
            Defect::ReleasesOnTimer => {
                self.cache.memories.values_mut().for_each(|memory| memory.ran = None)
            }
            Defect::StaleMinimum => self.grown.clear(),
            _ => {}
        }
    }

    /// A standby has the watches' objects, and knows nothing of the leader's writes.
    pub(super) fn standby(&self) -> Self {
        let mut cache = self.cache.clone();
        cache
            .pods
            .values_mut()
            .for_each(|known| *known = Known { pod: known.pod.clone(), ..Known::default() });
        cache.hold.clear();
        Self { defect: self.defect, cache, ..Self::default() }
    }
}
