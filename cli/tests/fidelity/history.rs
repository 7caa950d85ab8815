//! A cluster's history in the terms of the rules.

use std::collections::{BTreeMap, BTreeSet};

use quiesce_api::{Event, Key, Object, Pod};
use quiesce_conformance::{ClusterEvent, History, Observed};
use quiesce_model::analysis::{Observation, ObservedPod};

/// In a history that was cut off, the rounds of this last stretch may lack some of their writes.
const RAGGED_MS: u64 = 2000;

fn slot(pod: &Pod) -> Option<ObservedPod> {
    Some(ObservedPod { workload: pod.gang()?.clone(), role: pod.role.clone(), index: pod.index? })
}

pub fn is_write(seen: &Observation) -> bool {
    matches!(seen, Observation::Enqueued(_) | Observation::Bound(..) | Observation::Evicted(_))
}

pub fn observations(history: &History) -> Vec<Observation> {
    let Observed::Cluster(entries) = &history.observed else { return Vec::new() };
    let cut = history.cut_short.as_ref().and(entries.last());
    let mut ending = cut.map(|last| last.at_ms.saturating_sub(RAGGED_MS));
    let (mut all, mut slots, mut submitted) = (Vec::new(), BTreeMap::new(), BTreeSet::new());
    let (mut bound, mut restarting) = (BTreeSet::new(), BTreeSet::new());
    for entry in entries {
        all.extend(ending.take_if(|at| *at < entry.at_ms).map(|_| Observation::Ending));
        let seen = match &entry.event {
            ClusterEvent::Settled => Some(Observation::Rested),
            ClusterEvent::Bind(Event::Seen { object: Object::Pod(pod) }) => {
                bound.insert(pod.uid.clone());
                slot(pod).zip(pod.node.clone()).map(|(slot, node)| Observation::Bound(slot, node))
            }
            ClusterEvent::Eviction(Event::Seen { object: Object::Pod(pod) }) => {
                slot(pod).map(Observation::Evicted)
            }
            ClusterEvent::Change(Event::Seen { object: Object::Queue(queue) }) => {
                Some(Observation::Opened(queue.name.clone()))
            }
            ClusterEvent::Change(Event::Gone { key: Key::Group(name) }) => {
                restarting.insert(name.clone());
                Some(Observation::Restarted(name.clone()))
            }
            // The new PodGroup, the deletions and the end of pods that wait are all of that restart.
            ClusterEvent::Change(Event::Seen { object: Object::Group(group) })
                if restarting.remove(&group.name) =>
            {
                None
            }
            ClusterEvent::Change(Event::Seen { object: Object::Pod(pod) }) if pod.terminating => {
                if !bound.contains(&pod.uid) {
                    slots.remove(&pod.uid);
                }
                None
            }
            ClusterEvent::Change(Event::Seen { object: Object::Group(group) }) => {
                Some(match submitted.insert(group.name.clone()) {
                    true => Observation::Submitted(group.name.clone()),
                    false => Observation::Enqueued(group.name.clone()),
                })
            }
            ClusterEvent::Change(Event::Seen { object: Object::Pod(pod) }) => {
                slot(pod).map(|slot| {
                    // Kueue's Job is not in the history. It was created after the last rest, and
                    // can have caused evictions before its pod appeared.
                    if submitted.insert(slot.workload.clone()) {
                        let since = all.iter().rposition(|seen| *seen == Observation::Rested);
                        let at = (since.unwrap_or(0)..all.len()).find(|at| is_write(&all[*at]));
                        all.insert(
                            at.unwrap_or(all.len()),
                            Observation::Submitted(slot.workload.clone()),
                        );
                    }
                    slots.insert(pod.uid.clone(), slot.clone());
                    Observation::Created(slot)
                })
            }
            ClusterEvent::Change(Event::Gone { key: Key::Pod(pod) }) => {
                slots.remove(&pod.uid).map(Observation::Gone)
            }
            _ => None,
        };
        all.extend(seen);
    }
    all
}
