//! States and steps of the world that others stand for in a reduced search.

use std::hash::{Hash, Hasher};

use quiesce_api::Kind;

use super::step::Step;
use super::store::PodId;
use super::watch::WatchEvent;
use super::{State, World};
use crate::scenario::Expect;

/// A world, hashed without the faults that it has spent.
pub(crate) struct WithoutFaults<'a>(pub &'a World);

impl Hash for WithoutFaults<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let State {
            nodes,
            queues,
            gangs,
            pods,
            watches,
            unlisted,
            requests,
            timers,
            script_waits,
            script_position,
            faults: _,
            evictions,
        } = &self.0.state;
        (nodes, queues, gangs, pods, watches, unlisted, requests, timers).hash(hasher);
        (script_waits, script_position, evictions).hash(hasher);
    }
}

impl World {
    /// Whether all faults draw on one budget, and nothing else depends on which have happened. Of
    /// two worlds that differ only in those, the one that has spent fewer can then do all that the
    /// other can.
    pub(crate) fn has_one_fault_budget(&self) -> bool {
        let (bounds, expect) = (&self.scenario().bounds, &self.scenario().expect);
        bounds.most_faults.is_some_and(|most| bounds.faults.values().all(|own| *own >= most))
            && *expect == Expect::default()
    }

    /// Whether the step creates a pod, and thereby pushes the deletion of its predecessor out of a
    /// full watch. Delivering that first tells the scheduler the same, except that the new pod can
    /// have its predecessor's identity again.
    pub(crate) fn only_renames_a_pod(&self, step: &Step) -> bool {
        let (Step::Create(slot), bounds) = (step, &self.scenario().bounds) else { return false };
        let mut behind = self.state.watches.iter().filter(|event| event.kind() == Kind::Pod);
        let Some(WatchEvent::PodGone(old)) = behind.next() else { return false };
        let written = self.state.requests.iter().filter_map(|request| request.write.pod());
        // With any of the last three, the scheduler could tell the two orders apart.
        old.slot == *slot
            && behind.count() + 1 == usize::from(bounds.lag)
            && bounds.batching
            && self.layout.gang_of(*old).max_unavailable.is_none()
            && written.filter_map(|pod| PodId::of(&pod.uid)).all(|pod| pod.slot != *slot)
    }
}
