//! What controllers and the script do to the store.

use quiesce_api::{GangId, NodeName, Phase, QueueName, Timer, Uid};

use super::store::{GangState, NodeState, Notice, PodId, PodState};
use super::{Effects, World};
use crate::scenario::{Change, GangKind, Member, Replacement};

impl World {
    pub(super) fn submit(&mut self, gang: usize) {
        let (spec, before) = (&self.scenario().gangs[gang], self.state.gangs[gang]);
        let state = GangState {
            exists: true,
            awaits_admission: spec.awaits_admission,
            submissions: before.submissions + 1,
            min: spec.min(),
            wanted: (spec.size() - spec.later) as u16,
            begun: 0,
            ..before
        };
        self.put_gang(gang, state);
    }

    pub(super) fn delete_gang(&mut self, gang: usize) {
        let state = self.state.gangs[gang];
        if state.exists {
            self.put_gang(gang, GangState { exists: false, begun: 0, ..state });
        }
    }

    pub(super) fn end_pod(&mut self, pod: PodId, phase: Phase) {
        if let Some(pod) = self.pod(pod).filter(PodState::runs) {
            self.put_pod(PodState { phase, ..pod });
        }
    }

    /// The slot whose first pod is due. A controller creates those one by one, in order.
    pub(super) fn next_first_slot(&self, gang: usize) -> Option<u16> {
        let state = &self.state.gangs[gang];
        let slot = self.cast.members[gang].start as u16 + state.begun;
        let due = state.exists && !state.awaits_admission && state.begun < state.wanted;
        (due && self.may_appear(slot)).then_some(slot)
    }

    /// The slots whose pod is due to be replaced.
    pub(super) fn slots_to_refill(&self, gang: usize) -> impl Iterator<Item = u16> {
        let spec = &self.scenario().gangs[gang];
        let begun =
            if spec.replaces == Replacement::Never { 0 } else { self.state.gangs[gang].begun };
        let overlaps = spec.replaces == Replacement::WhileExiting && !spec.namesakes;
        let slots = self.cast.members[gang].clone().take(begun.into());
        let vacant = move |slot: &usize| {
            self.pods_in(*slot..slot + 1).iter().all(|pod| overlaps && pod.terminating)
        };
        slots.filter(vacant).map(|slot| slot as u16).filter(|slot| self.may_appear(*slot))
    }

    /// Another scheduler's pod appears only where the store has room for it.
    fn may_appear(&self, slot: u16) -> bool {
        let pod = PodId { slot, life: 0 };
        let fits = |node: u16| {
            self.state.nodes[usize::from(node)].exists() && self.has_room(node, pod, |_| true)
        };
        self.cast.gang_of(pod).kind != GangKind::Foreign || self.cast.slot(pod).on.is_some_and(fits)
    }

    pub(super) fn create(&mut self, slot: u16, known: impl Fn(PodId) -> bool) {
        let mut lives = (0..u16::MAX).map(|life| PodId { slot, life });
        let id = lives.find(|pod| !self.mentions(*pod) && !known(*pod));
        let id = id.expect("a slot's old pods are forgotten long before its lives run out");
        let (gang, on, kind) =
            (self.cast.slot(id).gang, self.cast.slot(id).on, self.cast.gang_of(id).kind);
        let first = self.next_first_slot(gang) == Some(slot);
        let state = &mut self.state.gangs[gang];
        state.begun += u16::from(first);
        let original = first && state.submissions == 1;
        self.put_pod(PodState {
            id,
            node: on.filter(|_| original || kind == GangKind::Foreign),
            nominated: None,
            phase: Phase::Active,
            terminating: false,
            // A group carries its gang's age, so there a pod's own would only multiply states.
            replacement: !original && matches!(kind, GangKind::Labelled | GangKind::Solo),
        });
    }

    fn mentions(&self, pod: PodId) -> bool {
        let is = |uid: &Uid| PodId::of(uid) == Some(pod);
        self.pod(pod).is_some()
            || self.state.watches.contains(&Notice::PodGone(pod))
            || self.state.requests.iter().any(|r| r.write.pod().is_some_and(|p| is(&p.uid)))
            || self.state.timers.iter().any(|timer| matches!(timer, Timer::Retry(uid) if is(uid)))
    }

    pub(super) fn may_play(&self, change: &Change, settled: bool) -> bool {
        let retry = |timer: &Timer| matches!(timer, Timer::Backoff(_) | Timer::Retry(_));
        match change {
            Change::Settle => settled,
            Change::Rest => settled && self.state.timers.iter().all(retry),
            Change::Submit(gang) => {
                let gang = self.gang(gang);
                self.state.gangs[gang].exists
                    || self.pods_in(self.cast.members[gang].clone()).is_empty()
            }
            _ => true,
        }
    }

    pub(super) fn play(&mut self, effects: &mut Effects) {
        let cast = self.cast.clone();
        let change = &cast.scenario.script[usize::from(self.state.played)];
        self.state.played += 1;
        match change {
            Change::Settle | Change::Rest => {}
            Change::Submit(gang) if self.state.gangs[self.gang(gang)].exists => {}
            Change::Submit(gang) => self.submit(self.gang(gang)),
            Change::Delete(gang) => self.delete_gang(self.gang(gang)),
            Change::Finish(gang) => {
                let running: Vec<_> = self.running(self.gang(gang)).map(|pod| pod.id).collect();
                running.into_iter().for_each(|pod| self.end_pod(pod, Phase::Succeeded));
            }
            Change::Grow(gang) => {
                let gang = self.gang(gang);
                self.state.gangs[gang].wanted = cast.members[gang].len() as u16;
            }
            Change::SetMin { gang, min } => {
                let gang = self.gang(gang);
                if self.state.gangs[gang].exists {
                    self.put_gang(gang, GangState { min: *min, ..self.state.gangs[gang] });
                }
            }
            Change::DeletePod(pod) => {
                self.member(pod).into_iter().for_each(|pod| self.delete_pod(pod))
            }
            Change::SucceedPod(pod) => {
                self.member(pod).into_iter().for_each(|pod| self.end_pod(pod.id, Phase::Succeeded))
            }
            Change::FailPod(pod) => {
                self.member(pod).into_iter().for_each(|pod| self.end_pod(pod.id, Phase::Failed))
            }
            Change::DeleteNode(node) => self.put_node(self.node(node), NodeState::Absent),
            Change::AddNode(node) => self.put_node(self.node(node), NodeState::Ready),
            Change::Cordon(node) => self.put_node(self.node(node), NodeState::Cordoned),
            Change::SetQueue(queue) => {
                let version = cast.queues.iter().position(|other| **other == *queue);
                let version = version.expect("the cast has every version") as u32;
                self.remove_queue(&queue.name);
                self.state.queues.push(version);
                self.notify(Notice::Queue { version, exists: true });
            }
            Change::DeleteQueue(queue) => {
                if let Some(version) = self.remove_queue(queue) {
                    self.notify(Notice::Queue { version, exists: false });
                }
            }
            Change::Restart => self.restart(effects),
        }
    }

    fn remove_queue(&mut self, name: &QueueName) -> Option<u32> {
        let at =
            self.state.queues.iter().position(|version| self.cast.queue_name(*version) == name)?;
        Some(self.state.queues.remove(at))
    }

    fn member(&self, pod: &Member) -> Option<PodState> {
        let slot = self.cast.members[self.gang(&pod.gang)].start + pod.member as usize;
        self.pods_in(slot..slot + 1).iter().find(|pod| !pod.terminating).copied()
    }

    pub(super) fn gang(&self, name: &GangId) -> usize {
        self.cast.gang_index(name).expect("the scenario was validated")
    }

    fn node(&self, name: &NodeName) -> u16 {
        self.cast.node_index(name).expect("the scenario was validated")
    }
}
