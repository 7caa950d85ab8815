//! Another scheduler on the same nodes, which preempts as kube-scheduler does.

use super::step::Step;
use super::store::{PodId, PodState};
use super::{Effects, World};
use crate::scenario::GangKind;

impl World {
    /// What it can do for a pod of its own that waits.
    pub(super) fn foreign_step(&self, pod: &PodState) -> Option<Step> {
        let node = self.layout.slot(pod.id).on?;
        if pod.node.is_some() || !self.state.nodes[usize::from(node)].exists() {
            return None;
        }
        if self.has_room(node, pod.id, |_| true) {
            return Some(Step::Seat(pod.id));
        }
        let waits = pod.nominated.is_some() && self.is_freeing(node, pod.id);
        let stays = |other| self.stays(other) && !self.is_preemptible_by(other, pod.id);
        (!waits && self.has_room(node, pod.id, stays)).then_some(Step::Preempt(pod.id))
    }

    fn stays(&self, pod: PodId) -> bool {
        self.pod(pod).is_some_and(|pod| pod.runs())
    }

    fn is_freeing(&self, node: u16, pod: PodId) -> bool {
        self.has_room(node, pod, |other| self.stays(other))
    }

    fn is_preemptible_by(&self, victim: PodId, preemptor: PodId) -> bool {
        let (victim, preemptor) = (self.layout.gang_of(victim), self.layout.gang_of(preemptor));
        victim.kind != GangKind::Foreign && victim.priority < preemptor.priority
    }

    /// The victims are deleted first, and the node is nominated after that.
    pub(super) fn preempt(&mut self, pod: PodState, effects: &mut Effects) {
        let Some(node) = self.layout.slot(pod.id).on else { return };
        for victim in self.state.pods.clone() {
            let in_the_way = victim.runs() && victim.node == Some(node);
            if in_the_way
                && self.is_preemptible_by(victim.id, pod.id)
                && !self.is_freeing(node, pod.id)
            {
                effects.evicted = true;
                self.delete_pod(victim);
            }
        }
        if pod.nominated.is_none() {
            self.put_pod(PodState { nominated: Some(node), ..pod });
        }
    }

    pub(super) fn bind_foreign(&mut self, pod: PodState) {
        self.put_pod(PodState { node: self.layout.slot(pod.id).on, nominated: None, ..pod });
    }
}
