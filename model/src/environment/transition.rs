//! The transition relation: which steps are possible, and what each does.

use quiesce_api::{Event, Outcome, Phase};

use super::step::Step;
use super::store::{Deletion, NodeState, PodId, PodState};
use super::writes::Stage;
use super::{Delivery, Effects, World};
use crate::scenario::{Arrival, Change};

impl World {
    /// Every step that is possible now, the system's first and timers last among those. `deciding`
    /// says that the scheduler has a decision left to take, so that nothing has settled yet.
    pub(crate) fn steps(&self, deciding: bool, steps: &mut Vec<Step>) {
        let before = steps.len();
        self.system_steps(steps);
        let settled = steps.len() == before && !deciding;
        steps.extend(self.state.timers.iter().cloned().map(Step::Fire));
        steps.extend(self.yet_to_arrive().map(Step::Arrive));
        if self.next_change().is_some_and(|change| self.may_play(change, settled)) {
            steps.push(Step::Play);
        }
        self.fault_steps(steps);
    }

    pub(super) fn yet_to_arrive(&self) -> impl Iterator<Item = u16> {
        let gangs = self.state.gangs.iter().zip(&self.scenario().gangs).enumerate();
        gangs.filter_map(|(gang, (state, spec))| {
            let waits = spec.arrives == Arrival::AnyTime && state.submissions == 0;
            (waits && !self.layout.scripted.contains(&gang)).then_some(gang as u16)
        })
    }

    /// The change that [`Step::Play`] would make.
    pub(crate) fn next_change(&self) -> Option<&Change> {
        self.scenario().script.get(usize::from(self.state.script_position))
    }

    fn system_steps(&self, steps: &mut Vec<Step>) {
        let state = &self.state;
        let behind = state.watches.chunk_by(|a, b| a.kind() == b.kind());
        steps.extend(behind.map(|events| Step::Deliver(events[0].kind())));
        steps.extend(state.unlisted.iter().copied().map(Step::Relist));
        for request in state.requests.chunk_by(PartialEq::eq).map(|equal| &equal[0]) {
            let write = request.write.clone();
            match request.stage {
                Stage::Sent => steps.push(Step::Land(write)),
                Stage::Landed(_) => steps.push(Step::Answer(write)),
                Stage::TimedOut | Stage::Inherited => {
                    steps.extend([Step::LandLate(write.clone()), Step::Drop(write)])
                }
            }
        }
        for pod in &state.pods {
            let gang = self.layout.gang_of(pod.id);
            steps.extend(pod.nomination_in_flight.map(|_| Step::Nominate(pod.id)));
            if self.exit_steps(pod, steps) {
                continue;
            }
            if pod.young && pod.runs() {
                steps.push(Step::Mature(pod.id));
            }
            if self.is_unwanted(pod) {
                steps.push(Step::Collect(pod.id));
            } else if pod.runs() && gang.endless {
                steps.push(Step::Complete(pod.id));
            } else if gang.preempts {
                steps.extend(self.foreign_step(pod));
            }
        }
        self.controller_steps(steps);
    }

    /// Takes a step that is possible. `remembers` says which pods the scheduler may still remember.
    pub(crate) fn apply(&mut self, step: &Step, remembers: impl Fn(PodId) -> bool) -> Effects {
        let mut effects = Effects::default();
        if let Some(fault) = step.fault() {
            self.state.faults[fault as usize] += 1;
        }
        match step {
            Step::Decide(_) => {}
            Step::Deliver(kind) => effects.deliveries.extend(self.deliver(*kind)),
            Step::Relist(kind) => effects.deliveries.push(self.relist(*kind)),
            Step::Land(write) => self.land(write, None, &mut effects),
            Step::LoseAnswer(write) => self.land(write, Some(Outcome::Unknown), &mut effects),
            Step::Answer(write) => self.answer(write, &mut effects),
            Step::LandLate(write) => self.land_late(write, &mut effects),
            Step::Drop(write) => _ = self.take(write, Stage::is_late),
            Step::FailWrite(write) => self.give_up(write, Outcome::Failed, &mut effects),
            Step::TimeOut(write) => self.give_up(write, Outcome::Unknown, &mut effects),
            Step::Create(slot) => {
                self.finish_stale_writes(*slot, &remembers, &mut effects);
                self.create(*slot, remembers);
            }
            Step::Exit(pod) | Step::Complete(pod) => self.remove_pod(*pod),
            Step::Collect(pod) => self.change(*pod, Self::collect),
            Step::DeletePod(pod) => self.change(*pod, Self::delete_pod),
            Step::End(pod) => self.change(*pod, Self::end),
            Step::Overstay(pod) => {
                self.change(*pod, |world, pod| {
                    world.put_pod(PodState { deletion: Deletion::Stuck, ..pod })
                });
            }
            Step::Join(pod) => {
                self.change(*pod, |world, pod| world.put_pod(PodState { ungrouped: false, ..pod }));
            }
            Step::Mature(pod) => {
                self.change(*pod, |world, pod| world.put_pod(PodState { young: false, ..pod }));
            }
            Step::Abandon(gang) => self.abandon((*gang).into(), &mut effects),
            Step::React(gang) => self.react((*gang).into()),
            Step::Preempt(pod) => self.change(*pod, |world, pod| world.preempt(pod, &mut effects)),
            Step::Seat(pod) => self.change(*pod, Self::bind_foreign),
            Step::Nominate(pod) => self.end_nomination(*pod, true),
            Step::LoseNomination(pod) => self.end_nomination(*pod, false),
            Step::Fire(timer) => {
                self.state.timers.retain(|other| other != timer);
                effects.deliveries.push(Delivery::Event(Event::Fired { timer: timer.clone() }));
            }
            Step::Arrive(gang) => self.submit((*gang).into()),
            Step::Play => self.play(&mut effects),
            Step::DeleteGang(gang) => self.delete_gang((*gang).into()),
            Step::SucceedPod(pod) => self.end_pod(*pod, Phase::Succeeded),
            Step::FailPod(pod) => self.end_pod(*pod, Phase::Failed),
            Step::LoseNode(node) => self.put_node(*node, NodeState::Lost),
            Step::ReturnNode(node) => self.put_node(*node, NodeState::Ready),
            Step::Break(kind) => self.break_watch(*kind),
            Step::Restart => self.restart(&mut effects),
            Step::Takeover => self.take_over(&mut effects),
        }
        self.catch_up(&mut effects);
        effects
    }

    fn change(&mut self, pod: PodId, change: impl FnOnce(&mut Self, PodState)) {
        if let Some(pod) = self.pod(pod) {
            change(self, pod);
        }
    }
}
