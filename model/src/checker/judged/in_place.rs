//! Stepping a scheduler in place, for a run that never turns back.

use std::ops::Deref;
use std::sync::OnceLock;

use quiesce_api::{Action, Ledger, Uid};

use super::{JudgedSubject, Stepper};
use crate::environment::{Delivery, PodId, World};
use crate::scenario::Situation;
use crate::spec::property::Violation;
use crate::subject::Decision;

pub(crate) struct InPlace;

/// The scheduler, and what it has been asked since it last changed.
pub(crate) struct InPlaceState {
    pub judged: JudgedSubject,
    pub ledger: Option<Ledger>,
    decisions: OnceLock<Vec<Decision>>,
}

impl From<JudgedSubject> for InPlaceState {
    fn from(judged: JudgedSubject) -> Self {
        Self { ledger: judged.subject.ledger(), judged, decisions: OnceLock::new() }
    }
}

impl InPlaceState {
    fn changed(&mut self) {
        (self.ledger, self.decisions) = (self.judged.subject.ledger(), OnceLock::new());
    }
}

impl Stepper for InPlace {
    type Handle = InPlaceState;

    fn deliver(
        &self,
        state: &mut InPlaceState,
        delivery: &Delivery,
        world: &World,
    ) -> Result<(), Violation> {
        let verdict = state.judged.judge_event(&world.event(delivery));
        state.changed();
        verdict
    }

    fn restart(&self, state: &mut InPlaceState) {
        *state = state.judged.restarted().into();
    }

    fn choices(&self, state: &InPlaceState) -> usize {
        state.decisions.get_or_init(|| state.judged.subject.decisions()).len()
    }

    fn decide(
        &self,
        state: &mut InPlaceState,
        choice: usize,
        perform: impl FnOnce(&[Action]),
    ) -> Result<(), Violation> {
        let mut decisions =
            state.decisions.take().unwrap_or_else(|| state.judged.subject.decisions());
        let (subject, actions) = decisions.swap_remove(choice);
        state.judged.subject = subject;
        state.changed();
        perform(&actions);
        state.judged.judge_actions(&actions)
    }

    fn remembers(&self, state: &InPlaceState, pod: PodId) -> bool {
        let uid = pod.uid();
        state.judged.remembered(state.ledger.as_ref()).any(|other| *other == uid)
    }

    fn deleted_pod_kept(&self, state: &InPlaceState) -> Option<Uid> {
        state.judged.deleted_pod_kept(state.ledger.as_ref())
    }

    fn shows(&self, state: &InPlaceState, situation: Situation) -> bool {
        state.judged.shows(situation)
    }

    fn at_rest(&self, state: &InPlaceState) -> Result<(), Violation> {
        state.judged.judge.at_rest()
    }

    fn subject(&self, state: &InPlaceState) -> impl Deref<Target = JudgedSubject> {
        &state.judged
    }

    fn ledger(&self, state: &InPlaceState) -> Option<Ledger> {
        state.ledger.clone()
    }
}
