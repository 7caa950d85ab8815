//! Which faults the scenario's budgets still allow, and what a restart does.

use quiesce_api::Kind;

use super::step::Step;
use super::store::{NodeState, PodId};
use super::writes::Stage;
use super::{Effects, World};
use crate::scenario::{Change, Fault, GangKind};

impl World {
    pub(super) fn fault_steps(&self, steps: &mut Vec<Step>) {
        let (state, bounds) = (&self.state, &self.scenario().bounds);
        let nodes = || (0..).zip(&state.nodes);
        steps.extend(
            nodes()
                .filter(|(_, state)| **state == NodeState::Lost)
                .map(|(node, _)| Step::ReturnNode(node)),
        );
        let spent: u32 = state.faults.iter().copied().map(u32::from).sum();
        if bounds.most_faults.is_some_and(|most| spent >= most.into()) {
            return;
        }
        let running = || state.pods.iter().filter(|pod| pod.runs()).map(|pod| pod.id);
        let sent = || {
            state
                .requests
                .iter()
                .filter(|request| request.stage == Stage::Sent)
                .map(|request| request.write.clone())
        };
        for (&fault, &most) in &bounds.faults {
            if state.faults[fault as usize] >= most {
                continue;
            }
            match fault {
                Fault::PodDeletion => {
                    let pods = state.pods.iter().filter(|pod| !pod.is_terminating());
                    steps.extend(pods.map(|pod| Step::DeletePod(pod.id)));
                }
                Fault::GangDeletion => {
                    let gangs = (0..).zip(&state.gangs).filter(|(_, gang)| gang.exists);
                    steps.extend(gangs.map(|(gang, _)| Step::DeleteGang(gang)));
                }
                Fault::PodSuccess => {
                    let ours = |pod: &PodId| self.layout.gang_of(*pod).kind != GangKind::Foreign;
                    steps.extend(running().filter(ours).map(Step::SucceedPod));
                }
                Fault::PodFailure => steps.extend(running().map(Step::FailPod)),
                Fault::NodeLoss => steps.extend(
                    nodes()
                        .filter(|(_, state)| state.exists())
                        .map(|(node, _)| Step::LoseNode(node)),
                ),
                Fault::FailedWrite => {
                    steps.extend(sent().map(Step::FailWrite));
                    let nominees =
                        state.pods.iter().filter(|pod| pod.nomination_in_flight.is_some());
                    steps.extend(nominees.map(|pod| Step::LoseNomination(pod.id)));
                }
                Fault::LostAnswer => steps.extend(
                    sent()
                        .flat_map(|write| [Step::TimeOut(write.clone()), Step::LoseAnswer(write)]),
                ),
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
                    || scripted(|change| {
                        matches!(
                            change,
                            Change::AddNode(_) | Change::DeleteNode(_) | Change::Cordon(_)
                        )
                    })
            }
            Kind::Queue => {
                scripted(|change| matches!(change, Change::SetQueue(_) | Change::DeleteQueue(_)))
            }
            Kind::Budget => scenario.gangs.iter().any(|gang| gang.max_unavailable.is_some()),
            _ => true,
        }
    }

    /// The dead scheduler's writes have landed or never will.
    pub(super) fn restart(&mut self, effects: &mut Effects) {
        self.state.requests.clear();
        for pod in &mut self.state.pods {
            pod.nomination_in_flight = None;
        }
        self.take_over(effects);
    }

    pub(super) fn take_over(&mut self, effects: &mut Effects) {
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
