//! The scheduler's writes, on their way to the store and back.

use quiesce_api::{Action, Event, NodeName, Outcome, Place, PodRef, Write};

use super::store::{GangState, PodId, PodState};
use super::{Delivery, Effects, World};
use crate::scenario::{Change, Fault, GangKind};
use crate::spec::property::Property;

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

fn is_question(write: &Write) -> bool {
    matches!(write, Write::TryBind(_) | Write::TryEvict { .. } | Write::Confirm { .. })
}

impl World {
    /// Takes in a scheduler's action.
    pub(crate) fn perform(&mut self, action: &Action) {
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
                displaced.iter().for_each(|pod| self.nominate(pod, None));
                places.iter().for_each(|place| self.nominate(&place.pod, Some(&place.node)));
            }
            Action::Unclaim { pods } => pods.iter().for_each(|pod| self.nominate(pod, None)),
            _ => {}
        }
    }

    /// Only a restarted scheduler reads nominations, so they are kept only where one can be.
    fn nominate(&mut self, pod: &PodRef, node: Option<&NodeName>) {
        let scenario = self.scenario();
        let is_write = scenario.bounds.faults.contains_key(&Fault::Takeover);
        let restarts = scenario.bounds.faults.contains_key(&Fault::Restart)
            || scenario.script.contains(&Change::Restart);
        let node = node.and_then(|node| self.cast.node_index(node));
        let Some(pod) = PodId::of(&pod.uid).and_then(|pod| self.pod_mut(pod)) else { return };
        if is_write {
            // It is pinned to the pod's version, so a later one takes the place of an earlier.
            pod.nominating = (pod.nominated != node && pod.node.is_none()).then_some(node);
        } else if restarts {
            pod.nominated = node;
        }
    }

    pub(super) fn end_nomination(&mut self, pod: PodId, lands: bool) {
        let Some(pod) = self.pod_mut(pod) else { return };
        if let Some(node) = pod.nominating.take().filter(|_| lands) {
            pod.nominated = node;
        }
    }

    /// Nobody waits for a dead scheduler's answers, but what it has sent can still land.
    pub(super) fn inherit_writes(&mut self) {
        self.state.requests.retain_mut(|request| {
            let stage = std::mem::replace(&mut request.stage, Stage::Inherited);
            let is_read =
                is_question(&request.write) || matches!(request.write, Write::Settle { .. });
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
        let at = self.state.requests.iter().position(|r| r.write == *write && at_stage(r.stage))?;
        Some(self.state.requests.remove(at).stage)
    }

    /// `told` replaces the true answer.
    pub(super) fn land(&mut self, write: &Write, told: Option<Outcome>, effects: &mut Effects) {
        self.take(write, |stage| stage == Stage::Sent);
        let outcome = self.execute(write, effects);
        self.put(write.clone(), Stage::Landed(told.unwrap_or(outcome)));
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
        if outcome == Outcome::Unknown && !is_question(write) {
            self.put(write.clone(), Stage::TimedOut);
        }
        effects.deliveries.push(answered(write, outcome));
    }

    /// Ends the writes to a slot's pods whose deletion the scheduler has already learnt of. They can
    /// change nothing, and left in flight for any number of re-creations they would have no bound.
    pub(super) fn finish_stale_writes(
        &mut self,
        slot: u16,
        known: impl Fn(PodId) -> bool,
        effects: &mut Effects,
    ) {
        let is_stale = |request: &&Request| {
            let pod = request.write.pod().and_then(|pod| PodId::of(&pod.uid));
            pod.is_some_and(|pod| pod.slot == slot && self.pod(pod).is_none() && !known(pod))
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

    /// What the API server does with a write.
    fn execute(&mut self, write: &Write, effects: &mut Effects) -> Outcome {
        let yes = |holds| if holds { Outcome::Done } else { Outcome::Refused };
        if let Write::Admit { gang } | Write::Confirm { gang, .. } = write {
            let gang = self.cast.gang_index(gang).filter(|gang| self.state.gangs[*gang].exists);
            let Some((gang, state)) = gang.map(|gang| (gang, self.state.gangs[gang])) else {
                return Outcome::Gone;
            };
            if let Write::Confirm { min, .. } = write {
                return yes(state.min == *min);
            }
            if state.awaits_admission {
                self.put_gang(gang, GangState { awaits_admission: false, ..state });
            }
            return Outcome::Done;
        }
        let Some(pod) = write.pod().and_then(|pod| self.addressee(pod, effects)) else {
            return Outcome::Gone;
        };
        match write {
            Write::Bind(_) | Write::TryBind(_) if self.cast.spec_of(pod.id).refuse_binds => {
                Outcome::Refused
            }
            Write::Bind(_) | Write::TryBind(_) if pod.node.is_some() => Outcome::Unknown,
            Write::Bind(place) => self.bind(pod, place, effects),
            Write::Settle { pod: settled } => {
                let fenced = |r: &Request| {
                    r.stage.is_late() && matches!(&r.write, Write::Bind(p) if p.pod == *settled)
                };
                self.state.requests.retain(|request| !fenced(request));
                yes(pod.node.is_some())
            }
            Write::Evict { .. } if self.may_evict(pod) => {
                if !pod.terminating {
                    effects.evicted = true;
                    self.note_victim(pod.id);
                    let most = self.scenario().expect.evictions.map(|expected| expected.ends().1);
                    self.state.evictions +=
                        u32::from(most.is_some_and(|most| self.state.evictions <= most));
                }
                self.delete_pod(self.pod(pod.id).unwrap_or(pod));
                Outcome::Done
            }
            Write::Evict { .. } | Write::TryEvict { .. } => yes(self.may_evict(pod)),
            _ => Outcome::Done,
        }
    }

    /// A write that is not pinned to the UID lands on whichever pod has the name.
    fn addressee(&self, pod: &PodRef, effects: &mut Effects) -> Option<PodState> {
        let own = PodId::of(&pod.uid).and_then(|id| self.pod(id));
        if own.is_some() || self.manners.pins_writes {
            return own;
        }
        let namesake =
            self.state.pods.iter().find(|other| self.cast.reference(other.id).name == pod.name)?;
        let because = format!("a write meant for a deleted {} lands on its namesake", pod.name);
        effects.violations.push(Property::NoDeletedScheduled.broken(because));
        Some(*namesake)
    }

    fn may_evict(&self, pod: PodState) -> bool {
        let has_budget = self.cast.gang_of(pod.id).max_unavailable.is_some();
        let exhausted =
            has_budget && self.state.gangs[self.cast.slot(pod.id).gang].disruptions == 0;
        !(self.cast.spec_of(pod.id).refuse_evictions || pod.runs() && exhausted)
    }

    fn bind(&mut self, pod: PodState, place: &Place, effects: &mut Effects) -> Outcome {
        let Some(node) = self.cast.node_index(&place.node) else { return Outcome::Refused };
        // A foreign pod may have arrived unseen, but for its own pods a scheduler has no excuse.
        if !self.has_room(node, pod.id, |other| self.cast.gang_of(other).kind != GangKind::Foreign)
        {
            let because = format!("{} landed on {}, which was full", place.pod.name, place.node);
            effects.violations.push(Property::NodeCapacity.broken(because));
        }
        self.put_pod(PodState { node: Some(node), nominated: None, nominating: None, ..pod });
        effects.violations.extend(self.too_many_running(self.cast.slot(pod.id).gang));
        Outcome::Done
    }
}

fn answered(write: &Write, outcome: Outcome) -> Delivery {
    Delivery::Event(Event::Answered { write: write.clone(), outcome })
}
