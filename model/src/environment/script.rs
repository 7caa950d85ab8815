//! What the script does to the store.

use quiesce_api::{GangId, NodeName, Phase, QueueName, Timer};

use super::store::{GangState, NodeState, PodId, PodState};
use super::watch::WatchEvent;
use super::{Effects, World};
use crate::scenario::{Change, Member};

impl World {
    pub(super) fn submit(&mut self, gang: usize) {
        let (spec, before) = (&self.scenario().gangs[gang], self.state.gangs[gang]);
        let state = GangState {
            exists: true,
            awaits_admission: spec.awaits_admission,
            submissions: before.submissions + 1,
            min: spec.min(),
            replicas: (spec.size() - spec.later) as u16,
            created: 0,
            finished: 0,
            ..before
        };
        self.put_gang(gang, state);
    }

    pub(super) fn delete_gang(&mut self, gang: usize) {
        let state = self.state.gangs[gang];
        if state.exists {
            self.put_gang(gang, GangState { exists: false, created: 0, ..state });
        }
    }

    pub(super) fn end_pod(&mut self, pod: PodId, phase: Phase) {
        if let Some(pod) = self.pod(pod).filter(PodState::runs) {
            self.put_pod(PodState { phase, ..pod });
        }
    }

    pub(super) fn may_play(&self, change: &Change, settled: bool) -> bool {
        let retry = |timer: &Timer| matches!(timer, Timer::Backoff(_) | Timer::Retry(_));
        match change {
            _ if self.state.script_waits => false,
            Change::Settle => settled,
            Change::Rest => settled && self.state.timers.iter().all(retry),
            Change::Submit(gang) => {
                let gang = self.gang(gang);
                self.state.gangs[gang].exists
                    || self.pods_in(self.layout.members[gang].clone()).is_empty()
            }
            _ => true,
        }
    }

    pub(super) fn play(&mut self, effects: &mut Effects) {
        let layout = self.layout.clone();
        let change = &layout.scenario.script[usize::from(self.state.script_position)];
        self.state.script_position += 1;
        match change {
            Change::Settle | Change::Rest => {}
            Change::Submit(gang) if self.state.gangs[self.gang(gang)].exists => {}
            Change::Submit(gang) => self.submit(self.gang(gang)),
            Change::Delete(gang) => self.delete_gang(self.gang(gang)),
            Change::Finish(gang) => {
                let running: Vec<_> = self.running(self.gang(gang)).map(|pod| pod.id).collect();
                for pod in running {
                    self.end_pod(pod, Phase::Succeeded);
                }
            }
            Change::Grow(gang) => {
                let gang = self.gang(gang);
                self.state.gangs[gang].replicas = layout.members[gang].len() as u16;
            }
            Change::Ungate(gang) => {
                let gang = self.gang(gang);
                self.state.gangs[gang].ungated = true;
                let pods = self.pods_in(layout.members[gang].clone()).to_vec();
                for pod in pods.into_iter().filter(|pod| pod.gated) {
                    self.put_pod(PodState { gated: false, ..pod });
                }
            }
            Change::Shrink { gang, members } => {
                let gang = self.gang(gang);
                let replicas = &mut self.state.gangs[gang].replicas;
                *replicas = (*replicas).min(u16::try_from(*members).unwrap_or(u16::MAX));
            }
            Change::Roll(gang) => {
                let slots = &layout.members[self.gang(gang)];
                for pod in &mut self.state.pods {
                    pod.outdated |= pod.runs() && slots.contains(&pod.id.slot.into());
                }
            }
            Change::SetMin { gang, min } => {
                let gang = self.gang(gang);
                if self.state.gangs[gang].exists {
                    self.put_gang(gang, GangState { min: *min, ..self.state.gangs[gang] });
                }
            }
            Change::DeletePod(pod) => {
                if let Some(pod) = self.member(pod) {
                    self.delete_pod(pod);
                }
            }
            Change::SucceedPod(pod) => {
                if let Some(pod) = self.member(pod) {
                    self.end_pod(pod.id, Phase::Succeeded);
                }
            }
            Change::FailPod(pod) => {
                if let Some(pod) = self.member(pod) {
                    self.end_pod(pod.id, Phase::Failed);
                }
            }
            Change::DeleteNode(node) => self.put_node(self.node(node), NodeState::Absent),
            Change::AddNode(node) => self.put_node(self.node(node), NodeState::Ready),
            Change::Cordon(node) => self.put_node(self.node(node), NodeState::Cordoned),
            Change::SetQueue(queue) => {
                let version = layout.queues.iter().position(|other| **other == *queue);
                let version = version.expect("the layout has every version") as u32;
                self.remove_queue(&queue.name);
                self.state.queues.push(version);
                self.notify(WatchEvent::Queue { version, exists: true });
            }
            Change::DeleteQueue(queue) => {
                if let Some(version) = self.remove_queue(queue) {
                    self.notify(WatchEvent::Queue { version, exists: false });
                }
            }
            Change::Restart => self.restart(effects),
        }
    }

    fn remove_queue(&mut self, name: &QueueName) -> Option<u32> {
        let at = self
            .state
            .queues
            .iter()
            .position(|version| self.layout.queue_name(*version) == name)?;
        Some(self.state.queues.remove(at))
    }

    fn member(&self, pod: &Member) -> Option<PodState> {
        let slot = self.layout.members[self.gang(&pod.gang)].start + pod.member as usize;
        self.pods_in(slot..slot + 1).iter().find(|pod| !pod.is_terminating()).copied()
    }

    pub(super) fn gang(&self, name: &GangId) -> usize {
        self.layout.gang_index(name).expect("the scenario was validated")
    }

    fn node(&self, name: &NodeName) -> u16 {
        self.layout.node_index(name).expect("the scenario was validated")
    }
}
