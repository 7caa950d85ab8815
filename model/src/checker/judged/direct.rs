//! Stepping a scheduler in place, for a run that never turns back.

use std::ops::Deref;
use std::sync::OnceLock;

use quiesce_api::{Action, Ledger, Uid};

use super::{JudgedSubject, Stepper, watch};
use crate::environment::{Delivery, PodId, World};
use crate::scenario::Situation;
use crate::spec::property::Violation;
use crate::subject::Choice;

pub(crate) struct Direct;

/// The scheduler, and what it has been asked since it last changed.
pub(crate) struct Current {
    pub judged: JudgedSubject,
    pub ledger: Option<Ledger>,
    choices: OnceLock<Vec<Choice>>,
}

impl From<JudgedSubject> for Current {
    fn from(judged: JudgedSubject) -> Self {
        Self { ledger: judged.subject.books(), judged, choices: OnceLock::new() }
    }
}

impl Current {
    fn changed(&mut self) {
        (self.ledger, self.choices) = (self.judged.subject.books(), OnceLock::new());
    }
}

impl Stepper for Direct {
    type Handle = Current;

    fn hear(&self, now: &mut Current, delivery: &Delivery, world: &World) {
        now.judged.hear(&world.event(delivery));
        now.changed();
    }

    fn restart(&self, now: &mut Current) {
        *now = now.judged.restarted().into();
    }

    fn choices(&self, now: &Current) -> usize {
        now.choices.get_or_init(|| now.judged.subject.choices()).len()
    }

    fn decide(
        &self,
        now: &mut Current,
        choice: usize,
        perform: impl FnOnce(&[Action]),
    ) -> Result<(), Violation> {
        let mut choices = now.choices.take().unwrap_or_else(|| now.judged.subject.choices());
        let (subject, actions) = choices.swap_remove(choice);
        now.judged.subject = subject;
        now.changed();
        perform(&actions);
        watch(&mut now.judged.judge, &actions)
    }

    fn knows(&self, now: &Current, pod: PodId) -> bool {
        let uid = pod.uid();
        now.judged.remembered(now.ledger.as_ref()).any(|other| *other == uid)
    }

    fn ghost(&self, now: &Current) -> Option<Uid> {
        now.judged.ghost(now.ledger.as_ref())
    }

    fn shows(&self, now: &Current, situation: Situation) -> bool {
        now.judged.shows(situation)
    }

    fn at_rest(&self, now: &Current) -> Result<(), Violation> {
        now.judged.judge.at_rest()
    }

    fn open(&self, now: &Current) -> impl Deref<Target = JudgedSubject> {
        &now.judged
    }

    fn books(&self, now: &Current) -> Option<Ledger> {
        now.ledger.clone()
    }
}
