//! How pods end and go.

use quiesce_api::Phase;

use super::store::PodState;
use super::{Step, World};
use crate::scenario::{Ending, Exit};

impl World {
    /// The steps by which a pod that is terminating, has failed or has lost its node leaves.
    /// Returns whether it is such a pod.
    pub(super) fn exit_steps(&self, pod: &PodState, steps: &mut Vec<Step>) -> bool {
        let gang = self.cast.gang_of(pod.id);
        let stranded = pod.takes_room()
            && pod.node.is_some_and(|node| !self.state.nodes[usize::from(node)].exists());
        if pod.terminating && pod.takes_room() && !stranded {
            steps.extend(match (gang.exits, gang.exits_as) {
                (Exit::Never, _) => None,
                (_, Some(_)) => Some(Step::End(pod.id)),
                (_, None) => Some(Step::Exit(pod.id)),
            });
            let overstays = gang.exits != Exit::InTime && !pod.stuck;
            steps.extend(overstays.then_some(Step::Overstay(pod.id)));
            return true;
        }
        let goes = pod.terminating || pod.phase == Phase::Failed || stranded;
        steps.extend(goes.then_some(Step::Exit(pod.id)));
        goes
    }

    /// A terminating pod reaches its last phase.
    pub(super) fn end(&mut self, pod: PodState) {
        let phase = match self.cast.gang_of(pod.id).exits_as {
            Some(Ending::Succeeded) => Phase::Succeeded,
            Some(Ending::Failed) | None => Phase::Failed,
        };
        self.put_pod(PodState { phase, stuck: false, ..pod });
    }
}
