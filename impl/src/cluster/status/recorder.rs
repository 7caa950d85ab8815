//! The Event recorder: which Events pods get, and those that are still to be posted.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use quiesce_api::{Outcome, Place, PodRef};

use super::pod::WaitReason;
use crate::cluster::watch::Cache;
use crate::cluster::write::{EvictionCause, PodEvent};

/// Events are best effort: beyond this many, the oldest are dropped.
const MAX_EVENTS: usize = 10_000;

#[derive(Default)]
pub struct EventRecorder {
    preempted: VecDeque<PodEvent>,
    scheduled: VecDeque<PodEvent>,
    /// The first of each set of binds that is under way, and how many others it has.
    first_binds: HashMap<PodRef, usize>,
    /// What each waiting pod was last told.
    announced: HashMap<PodRef, Arc<WaitReason>>,
    announced_after_sweep: usize,
}

impl EventRecorder {
    pub fn evicted(&mut self, pod: &PodRef, cause: &EvictionCause) {
        push(&mut self.preempted, PodEvent::preempted(pod, cause));
    }

    /// Pods that are bound together share one Event, since each costs more than its bind.
    pub fn binding(&mut self, places: &[Place]) {
        if let [first, others @ ..] = places {
            self.first_binds.insert(first.pod.clone(), others.len());
        }
    }

    pub fn bind_answered(&mut self, place: &Place, outcome: Outcome) {
        if let (Some(others), Outcome::Done) = (self.first_binds.remove(&place.pod), outcome) {
            push(&mut self.scheduled, PodEvent::scheduled(place, others));
        }
    }

    /// The Event that goes with a change of a waiting pod's condition, if the pod has a new reason
    /// or the gist of its message is new. Counts and holders change with every pod that comes or
    /// goes, and are no news.
    pub fn waiting(
        &mut self,
        pod: PodRef,
        reason: Arc<WaitReason>,
        is_new_reason: bool,
        cache: &Cache,
    ) -> Option<PodEvent> {
        let is_new_gist = self.announced.get(&pod).is_some_and(|last| last.gist != reason.gist);
        let event = (is_new_reason || is_new_gist)
            .then(|| PodEvent::failed_scheduling(&pod, &reason.message));
        self.announced.insert(pod, reason);
        if self.announced.len() > 2 * self.announced_after_sweep {
            self.announced.retain(|pod, _| cache.pod(pod).is_some_and(|pod| pod.node.is_none()));
            self.announced_after_sweep = self.announced.len();
        }
        event
    }

    pub fn pop_preempted(&mut self) -> Option<PodEvent> {
        self.preempted.pop_front()
    }

    pub fn pop_scheduled(&mut self) -> Option<PodEvent> {
        self.scheduled.pop_front()
    }

    pub fn is_empty(&self) -> bool {
        self.preempted.is_empty() && self.scheduled.is_empty()
    }
}

fn push(events: &mut VecDeque<PodEvent>, event: PodEvent) {
    if events.len() == MAX_EVENTS {
        events.pop_front();
    }
    events.push_back(event);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pods_that_are_bound_together_share_one_event() {
        let place = |name: &str| Place {
            pod: PodRef { name: name.into(), uid: name.into() },
            node: "n".into(),
        };
        let (mut recorder, places) = (EventRecorder::default(), ["x/a", "x/b", "x/c"].map(place));
        recorder.binding(&places);
        for place in places.iter().rev() {
            recorder.bind_answered(place, Outcome::Done);
        }
        let notes =
            Vec::from_iter(recorder.scheduled.iter().map(|it| it.to_json("")["note"].clone()));
        assert_eq!(
            notes,
            ["Successfully assigned x/a to n, and placed 2 more of its gang with it"]
        );
    }
}
