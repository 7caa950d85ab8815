//! What can happen next, and what it does.

use quiesce_api::{Event, Kind, Outcome, Phase, Timer, Write};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::store::{NodeState, PodId, PodState};
use super::writes::Stage;
use super::{Delivery, Effects, World};
use crate::scenario::{Arrival, Change, Fault, GangKind};

/// One thing that happens. Numbers are positions in the scenario's lists.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Step {
    /// The scheduler takes this one of the decisions open to it.
    Decide(u32),
    /// The oldest undelivered event of a kind reaches the scheduler.
    Deliver(Kind),
    /// A watch that was down lists again.
    Relist(Kind),
    /// A write reaches the store.
    Land(Write),
    /// A write's answer reaches the scheduler.
    Answer(Write),
    /// A write that timed out reaches the store after all.
    LandLate(Write),
    /// A write that timed out is dropped for good.
    Drop(Write),
    /// A controller creates a pod for this slot.
    Create(u16),
    /// A pod that is terminating, has failed or has lost its node is removed.
    Exit(PodId),
    /// A terminating pod succeeds or fails.
    End(PodId),
    /// A terminating pod outstays its grace period.
    Overstay(PodId),
    /// A pod that its gang no longer wants is deleted.
    Collect(PodId),
    /// A member of an endless gang finishes.
    Complete(PodId),
    /// A pod is put into its group.
    Join(PodId),
    /// The scheduler finds that a gang's victims will not be replaced.
    Abandon(u16),
    /// Another scheduler evicts for a pod of its own, and nominates the node.
    Preempt(PodId),
    /// Another scheduler binds a pod of its own.
    Seat(PodId),
    /// A pod's nomination reaches the store.
    Nominate(PodId),
    /// A timer fires.
    Fire(Timer),
    /// A gang that may arrive at any time does.
    Arrive(u16),
    /// The script's next change happens.
    Play,
    /// A fault: somebody deletes a pod.
    DeletePod(PodId),
    /// A fault: somebody deletes a gang.
    DeleteGang(u16),
    /// A fault: a pod succeeds.
    SucceedPod(PodId),
    /// A fault: a pod fails.
    FailPod(PodId),
    /// A fault: a node is deleted.
    LoseNode(u16),
    /// A node that was lost is re-created.
    ReturnNode(u16),
    /// A fault: a write fails without landing.
    FailWrite(Write),
    /// A fault: a write times out before it has landed.
    TimeOut(Write),
    /// A fault: a write lands and its answer is lost.
    LoseAnswer(Write),
    /// A fault: a watch breaks and loses its events.
    Break(Kind),
    /// A fault: the scheduler restarts.
    Restart,
    /// A fault: the scheduler restarts while its writes can still land.
    Takeover,
    /// A fault: a pod's nomination never lands.
    LoseNomination(PodId),
    /// A gang's controller restarts or ends it, since an evicted member is gone.
    React(u16),
}

/// Where a step comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The system itself. Such steps have no budget, and one that stays possible happens.
    System,
    /// The scenario's arrivals and script.
    Script,
    /// A budget of faults.
    Fault,
}

impl Step {
    /// Where it comes from.
    pub fn origin(&self) -> Origin {
        match self {
            Self::Arrive(_) | Self::Play => Origin::Script,
            Self::ReturnNode(_) => Origin::Fault,
            _ if self.fault().is_some() => Origin::Fault,
            _ => Origin::System,
        }
    }

    /// The budget that it draws on.
    pub fn fault(&self) -> Option<Fault> {
        Some(match self {
            Self::DeletePod(_) => Fault::PodDeletion,
            Self::DeleteGang(_) => Fault::GangDeletion,
            Self::SucceedPod(_) => Fault::PodSuccess,
            Self::FailPod(_) => Fault::PodFailure,
            Self::LoseNode(_) => Fault::NodeLoss,
            Self::FailWrite(_) | Self::LoseNomination(_) => Fault::FailedWrite,
            Self::TimeOut(_) | Self::LoseAnswer(_) => Fault::LostAnswer,
            Self::Break(_) => Fault::Relist,
            Self::Restart => Fault::Restart,
            Self::Takeover => Fault::Takeover,
            _ => return None,
        })
    }
}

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
            (waits && !self.cast.scripted.contains(&gang)).then_some(gang as u16)
        })
    }

    /// The change that [`Step::Play`] would make.
    pub fn next_change(&self) -> Option<&Change> {
        self.scenario().script.get(usize::from(self.state.played))
    }

    fn system_steps(&self, steps: &mut Vec<Step>) {
        let state = &self.state;
        let behind = state.watches.chunk_by(|a, b| a.kind() == b.kind());
        steps.extend(behind.map(|notices| Step::Deliver(notices[0].kind())));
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
            let gang = self.cast.gang_of(pod.id);
            steps.extend(pod.nominating.map(|_| Step::Nominate(pod.id)));
            if self.exit_steps(pod, steps) {
                continue;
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

    fn fault_steps(&self, steps: &mut Vec<Step>) {
        let (state, bounds) = (&self.state, &self.scenario().bounds);
        let nodes = || (0..).zip(&state.nodes);
        steps.extend(
            nodes().filter(|(_, s)| **s == NodeState::Lost).map(|(n, _)| Step::ReturnNode(n)),
        );
        let spent: u32 = state.faults.iter().copied().map(u32::from).sum();
        if bounds.most_faults.is_some_and(|most| spent >= most.into()) {
            return;
        }
        let running = || state.pods.iter().filter(|pod| pod.runs()).map(|pod| pod.id);
        let sent =
            || state.requests.iter().filter(|r| r.stage == Stage::Sent).map(|r| r.write.clone());
        for (&fault, _) in
            bounds.faults.iter().filter(|(f, most)| state.faults[**f as usize] < **most)
        {
            match fault {
                Fault::PodDeletion => {
                    let pods = state.pods.iter().filter(|pod| !pod.terminating);
                    steps.extend(pods.map(|pod| Step::DeletePod(pod.id)));
                }
                Fault::GangDeletion => {
                    let gangs = (0..).zip(&state.gangs).filter(|(_, gang)| gang.exists);
                    steps.extend(gangs.map(|(gang, _)| Step::DeleteGang(gang)));
                }
                Fault::PodSuccess => {
                    let ours = |pod: &PodId| self.cast.gang_of(*pod).kind != GangKind::Foreign;
                    steps.extend(running().filter(ours).map(Step::SucceedPod));
                }
                Fault::PodFailure => steps.extend(running().map(Step::FailPod)),
                Fault::NodeLoss => steps
                    .extend(nodes().filter(|(_, s)| s.exists()).map(|(n, _)| Step::LoseNode(n))),
                Fault::FailedWrite => {
                    steps.extend(sent().map(Step::FailWrite));
                    let nominees = state.pods.iter().filter(|pod| pod.nominating.is_some());
                    steps.extend(nominees.map(|pod| Step::LoseNomination(pod.id)));
                }
                Fault::LostAnswer => steps
                    .extend(sent().flat_map(|w| [Step::TimeOut(w.clone()), Step::LoseAnswer(w)])),
                Fault::Relist => {
                    let up =
                        Kind::REQUIRED.into_iter().filter(|kind| !state.unlisted.contains(kind));
                    steps.extend(up.filter(|kind| self.can_change(*kind)).map(Step::Break));
                }
                Fault::Restart => steps.push(Step::Restart),
                Fault::Takeover => steps.push(Step::Takeover),
            }
        }
    }

    /// Whether objects of a kind ever change. If none does, the moment of listing cannot matter.
    fn can_change(&self, kind: Kind) -> bool {
        let scenario = self.scenario();
        let scripted = |about: fn(&Change) -> bool| scenario.script.iter().any(about);
        match kind {
            Kind::Node => {
                scenario.bounds.faults.contains_key(&Fault::NodeLoss)
                    || scripted(|c| {
                        matches!(c, Change::AddNode(_) | Change::DeleteNode(_) | Change::Cordon(_))
                    })
            }
            Kind::Queue => scripted(|c| matches!(c, Change::SetQueue(_) | Change::DeleteQueue(_))),
            Kind::Budget => scenario.gangs.iter().any(|gang| gang.max_unavailable.is_some()),
            _ => true,
        }
    }

    /// Takes a step that is possible. `known` says which pods the scheduler may still remember.
    pub(crate) fn apply(&mut self, step: &Step, known: impl Fn(PodId) -> bool) -> Effects {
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
                self.finish_stale_writes(*slot, &known, &mut effects);
                self.create(*slot, known);
            }
            Step::Exit(pod) | Step::Complete(pod) => self.remove_pod(*pod),
            Step::Collect(pod) => self.change(*pod, Self::collect),
            Step::DeletePod(pod) => self.change(*pod, Self::delete_pod),
            Step::End(pod) => self.change(*pod, Self::end),
            Step::Overstay(pod) => {
                self.change(*pod, |world, pod| world.put_pod(PodState { stuck: true, ..pod }));
            }
            Step::Join(pod) => {
                self.change(*pod, |world, pod| world.put_pod(PodState { loose: false, ..pod }));
            }
            Step::Abandon(gang) => self.abandon((*gang).into(), &mut effects),
            Step::React(gang) => self.react((*gang).into()),
            Step::Preempt(pod) => self.change(*pod, |world, pod| world.preempt(pod, &mut effects)),
            Step::Seat(pod) => self.change(*pod, Self::seat),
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
            Step::Break(kind) => {
                self.state.watches.retain(|notice| notice.kind() != *kind);
                self.state.unlisted.push(*kind);
                self.state.unlisted.sort();
            }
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

    /// The dead scheduler's writes have landed or never will.
    pub(super) fn restart(&mut self, effects: &mut Effects) {
        self.state.requests.clear();
        self.state.pods.iter_mut().for_each(|pod| pod.nominating = None);
        self.take_over(effects);
    }

    fn take_over(&mut self, effects: &mut Effects) {
        effects.restarted = true;
        self.inherit_writes();
        self.state.watches.clear();
        self.state.timers.clear();
        self.state.unlisted = Kind::REQUIRED.to_vec();
        for kind in Kind::REQUIRED {
            if !self.can_change(kind) {
                effects.deliveries.push(self.relist(kind));
            }
        }
    }
}
