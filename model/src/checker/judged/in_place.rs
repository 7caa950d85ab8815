//! Stepping a scheduler in place, for a run that never turns back.

use std::sync::OnceLock;

use quiesce_api::{Action, Event, Ledger, Uid};

use super::states::{Cause, Replay};
use super::{JudgedSubject, Stepper, verdicts};
use crate::environment::{Delivery, PodId, World};
use crate::scenario::Situation;
use crate::spec::property::Violation;
use crate::spec::property::judge::Judge;
use crate::subject::{Decision, DynSubject};

pub(crate) struct InPlace {
    /// The subject as the run began, from which a restart starts.
    fresh: Box<dyn DynSubject>,
}

/// The scheduler and its judge, and what it has been asked since it last changed.
pub(crate) struct InPlaceState {
    subject: Box<dyn DynSubject>,
    pub judge: Judge,
    pub ledger: Option<Ledger>,
    decisions: OnceLock<Vec<Decision>>,
}

impl InPlace {
    pub fn new(JudgedSubject { subject, judge }: JudgedSubject) -> (Self, InPlaceState) {
        let (fresh, ledger) = (subject.clone(), subject.ledger());
        (Self { fresh }, InPlaceState { subject, judge, ledger, decisions: OnceLock::new() })
    }
}

impl InPlaceState {
    fn changed(&mut self) {
        (self.ledger, self.decisions) = (self.subject.ledger(), OnceLock::new());
    }

    /// The verdict on a step, of which the judge has found this.
    fn verdict(&self, found: Option<Violation>) -> Result<(), Violation> {
        found.or_else(|| verdicts::miscount(&*self.subject, &self.judge)).map_or(Ok(()), Err)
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
        let event = world.event(delivery);
        state.subject.handle(&event);
        state.changed();
        let found = if verdicts::judges_ranking(&state.judge) {
            verdicts::of_event(&state.judge.clone(), &mut state.judge, &event)
        } else {
            state.judge.observe_event(&event);
            None
        };
        state.verdict(found)
    }

    fn restart(&self, state: &mut InPlaceState) {
        state.judge.restart();
        self.handover(state).into_iter().for_each(|event| state.judge.observe_event(&event));
        state.subject.replay(&Cause::Restart, &self.fresh);
        state.changed();
    }

    fn choices(&self, state: &InPlaceState) -> usize {
        state.decisions.get_or_init(|| state.subject.decisions()).len()
    }

    fn decide(
        &self,
        state: &mut InPlaceState,
        choice: usize,
        perform: impl FnOnce(&[Action]),
    ) -> Result<(), Violation> {
        let mut decisions = state.decisions.take().unwrap_or_else(|| state.subject.decisions());
        let (subject, actions) = decisions.swap_remove(choice);
        state.subject = subject;
        state.changed();
        perform(&actions);
        let found = verdicts::of_decision(&mut state.judge, &actions);
        state.verdict(found)
    }

    fn remembers(&self, state: &InPlaceState, pod: PodId) -> bool {
        let uid = pod.uid();
        verdicts::remembered(&state.judge, state.ledger.as_ref()).any(|other| *other == uid)
    }

    fn deleted_pod_kept(&self, state: &InPlaceState) -> Option<Uid> {
        verdicts::deleted_pod_kept(&state.judge, state.ledger.as_ref())
    }

    fn shows(&self, state: &InPlaceState, situation: Situation) -> bool {
        verdicts::shows(&state.judge, situation)
    }

    fn at_rest(&self, state: &InPlaceState) -> Result<(), Violation> {
        state.judge.at_rest()
    }

    fn handover(&self, state: &InPlaceState) -> Option<Event> {
        verdicts::handover(&*state.subject)
    }

    fn has_guessed(&self, state: &InPlaceState) -> bool {
        state.judge.cache.cut_short.is_set()
    }

    fn ledger(&self, state: &InPlaceState) -> Option<Ledger> {
        state.ledger.clone()
    }
}
