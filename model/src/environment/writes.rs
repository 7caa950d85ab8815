//! The scheduler's writes, on their way to the store and back.

use quiesce_api::{Action, Event, NodeName, Outcome, PodRef, Write};

use super::store::PodId;
use super::{Delivery, Effects, World};
use crate::scenario::{Change, Fault};
use crate::spec::property::Violation;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Request {
    pub write: Write,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Stage {
    Sent,
    /// The store has acted, and the answer is on its way.
    Landed(Outcome),
    /// Answered as unknown, and still able to land.
    TimedOut,
    /// Sent by a scheduler that has since died, and still able to land.
    Inherited,
}

impl Stage {
    pub fn is_late(self) -> bool {
        matches!(self, Self::TimedOut | Self::Inherited)
    }
}

fn is_read_only(write: &Write) -> bool {
    matches!(write, Write::TryBind(_) | Write::TryEvict { .. } | Write::Confirm { .. })
}

impl World {
    /// Takes in a scheduler's action, and says what the store alone shows to be wrong with it.
    pub(crate) fn perform(&mut self, action: &Action) -> Option<Violation> {
        let violation = match action {
            Action::Bind { places } => self.partial_start(places),
            _ => None,
        };
        for write in action.writes() {
            self.put(write, Stage::Sent);
        }
        match action {
            Action::SetTimer { timer, .. } => {
                if let Err(at) = self.state.timers.binary_search(timer) {
                    self.state.timers.insert(at, timer.clone());
                }
            }
            Action::CancelTimer { timer } => self.state.timers.retain(|other| other != timer),
            Action::Claim { places, displaced, .. } => {
                for pod in displaced {
                    self.nominate(pod, None);
                }
                for place in places {
                    self.nominate(&place.pod, Some(&place.node));
                }
            }
            Action::Unclaim { pods } => {
                for pod in pods {
                    self.nominate(pod, None);
                }
            }
            _ => {}
        }
        violation
    }

    /// Only a restarted scheduler reads nominations, so they are kept only where one can be.
    fn nominate(&mut self, pod: &PodRef, node: Option<&NodeName>) {
        let scenario = self.scenario();
        let is_write = scenario.bounds.faults.contains_key(&Fault::Takeover);
        let restarts = scenario.bounds.faults.contains_key(&Fault::Restart)
            || scenario.script.contains(&Change::Restart);
        let node = node.and_then(|node| self.layout.node_index(node));
        let Some(pod) = PodId::of(&pod.uid).and_then(|pod| self.pod_mut(pod)) else { return };
        if is_write {
            // It is pinned to the pod's version, so a later one takes the place of an earlier.
            pod.nomination_in_flight =
                (pod.nominated != node && pod.node.is_none()).then_some(node);
        } else if restarts {
            pod.nominated = node;
        }
    }

    pub(super) fn end_nomination(&mut self, pod: PodId, lands: bool) {
        let Some(pod) = self.pod_mut(pod) else { return };
        if let Some(node) = pod.nomination_in_flight.take().filter(|_| lands) {
            pod.nominated = node;
        }
    }

    /// Nobody waits for a dead scheduler's answers, but what it has sent can still land.
    pub(super) fn inherit_writes(&mut self) {
        self.state.requests.retain_mut(|request| {
            let stage = std::mem::replace(&mut request.stage, Stage::Inherited);
            let is_read =
                is_read_only(&request.write) || matches!(request.write, Write::Settle { .. });
            !is_read && !matches!(stage, Stage::Landed(_))
        });
    }

    pub(super) fn fence_predecessor(&mut self) {
        self.state.requests.retain(|request| {
            request.stage != Stage::Inherited || !matches!(request.write, Write::Bind(_))
        });
    }

    fn put(&mut self, write: Write, stage: Stage) {
        let request = Request { write, stage };
        let at = self.state.requests.partition_point(|other| *other < request);
        self.state.requests.insert(at, request);
    }

    pub(super) fn take(
        &mut self,
        write: &Write,
        at_stage: impl Fn(Stage) -> bool,
    ) -> Option<Stage> {
        let at = self
            .state
            .requests
            .iter()
            .position(|request| request.write == *write && at_stage(request.stage))?;
        Some(self.state.requests.remove(at).stage)
    }

    /// `reported` replaces the true answer.
    pub(super) fn land(&mut self, write: &Write, reported: Option<Outcome>, effects: &mut Effects) {
        self.take(write, |stage| stage == Stage::Sent);
        let outcome = self.execute(write, effects);
        self.put(write.clone(), Stage::Landed(reported.unwrap_or(outcome)));
        if !self.scenario().bounds.late_answers {
            self.answer(write, effects);
        }
    }

    pub(super) fn answer(&mut self, write: &Write, effects: &mut Effects) {
        if let Some(Stage::Landed(outcome)) =
            self.take(write, |stage| matches!(stage, Stage::Landed(_)))
        {
            effects.deliveries.push(answered(write, outcome));
        }
    }

    pub(super) fn land_late(&mut self, write: &Write, effects: &mut Effects) {
        self.take(write, Stage::is_late);
        self.execute(write, effects);
    }

    pub(super) fn give_up(&mut self, write: &Write, outcome: Outcome, effects: &mut Effects) {
        self.take(write, |stage| stage == Stage::Sent);
        if outcome == Outcome::Unknown && !is_read_only(write) {
            self.put(write.clone(), Stage::TimedOut);
        }
        effects.deliveries.push(answered(write, outcome));
    }

    /// Ends the writes to a slot's pods whose deletion the scheduler has already learnt of. They can
    /// change nothing, and left in flight for any number of re-creations they would have no bound.
    pub(super) fn finish_stale_writes(
        &mut self,
        slot: u16,
        remembers: impl Fn(PodId) -> bool,
        effects: &mut Effects,
    ) {
        let is_stale = |request: &&Request| {
            let pod = request.write.pod().and_then(|pod| PodId::of(&pod.uid));
            pod.is_some_and(|pod| pod.slot == slot && self.pod(pod).is_none() && !remembers(pod))
        };
        let stale: Vec<Request> = self.state.requests.iter().filter(is_stale).cloned().collect();
        for Request { write, stage } in stale {
            self.take(&write, |other| other == stage);
            effects.deliveries.extend(match stage {
                Stage::Sent => Some(answered(&write, Outcome::Gone)),
                Stage::Landed(outcome) => Some(answered(&write, outcome)),
                Stage::TimedOut | Stage::Inherited => None,
            });
        }
    }
}

fn answered(write: &Write, outcome: Outcome) -> Delivery {
    Delivery::Event(Event::Answered { write: write.clone(), outcome })
}
