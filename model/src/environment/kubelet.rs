//! How pods end and go.

use quiesce_api::Phase;

use super::World;
use super::step::Step;
use super::store::{Deletion, PodState};
use crate::scenario::{Ending, Exit};

impl World {
    /// The steps by which a pod that is terminating, has failed or has lost its node leaves.
    /// Returns whether it is such a pod.
    pub(super) fn exit_steps(&self, pod: &PodState, steps: &mut Vec<Step>) -> bool {
        let gang = self.layout.gang_of(pod.id);
        let lost_its_node = pod.takes_room()
            && pod.node.is_some_and(|node| !self.state.nodes[usize::from(node)].exists());
        if pod.is_terminating() && pod.takes_room() && !lost_its_node {
            match (gang.exits, gang.exits_as) {
                (Exit::Never, _) => {}
                (_, Some(_)) => steps.push(Step::End(pod.id)),
                (_, None) => steps.push(Step::Exit(pod.id)),
            }
            if gang.exits != Exit::InTime && !pod.is_stuck() {
                steps.push(Step::Overstay(pod.id));
            }
            return true;
        }
        let goes = pod.is_terminating() || pod.phase == Phase::Failed || lost_its_node;
        if goes {
            steps.push(Step::Exit(pod.id));
        }
        goes
    }

    /// A terminating pod reaches its last phase.
    pub(super) fn end(&mut self, pod: PodState) {
        let phase = match self.layout.gang_of(pod.id).exits_as {
            Some(Ending::Succeeded) => Phase::Succeeded,
            Some(Ending::Failed) | None => Phase::Failed,
        };
        self.put_pod(PodState { phase, deletion: Deletion::Terminating, ..pod });
    }
}
