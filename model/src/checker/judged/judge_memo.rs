//! A memo of the judge's steps.
//!
//! A scheduler keeps more than its judge does, such as which gangs it has yet to look at. So several
//! of its states share one of the judge's, and each step is judged once for them all.

use std::sync::{Arc, OnceLock};

use super::states::{Cause, Replay, States};
use super::verdicts;
use crate::scenario::Situation;
use crate::spec::property::Violation;
use crate::spec::property::judge::Judge;
use crate::subject::fingerprint;

#[derive(Clone, Copy, Hash)]
pub(super) struct JudgeId(u32);

#[derive(Default)]
struct Facts {
    /// What the step that leads here breaks. It is part of the view.
    violation: Option<Box<Violation>>,
    /// A bit for each situation that is asked about.
    shown: OnceLock<u16>,
    may_rest: OnceLock<bool>,
}

pub(super) struct JudgeMemo {
    states: States<Judge, Facts>,
    situations: Vec<Situation>,
}

impl Replay for Judge {
    fn replay(&mut self, cause: &Cause, _: &Self) {
        match cause {
            Cause::Event(event) => self.observe_event(event),
            Cause::Decision(_, actions) => _ = self.observe_decision(actions),
            Cause::Restart => self.restart(),
        }
    }
}

impl JudgeMemo {
    pub const FIRST: JudgeId = JudgeId(0);

    pub fn new(first: Judge, situations: Vec<Situation>, capacity: usize) -> Self {
        let view = fingerprint(&(&first, None::<Violation>));
        Self { states: States::new(first, view, Facts::default(), capacity), situations }
    }

    pub fn first(&self) -> &Judge {
        &self.states.first
    }

    pub fn state(&self, id: JudgeId) -> Arc<Judge> {
        self.states.state(id.0)
    }

    /// The judge after a step, whose fingerprint is `key`.
    pub fn after(&self, JudgeId(id): JudgeId, key: u64, cause: &Cause) -> JudgeId {
        JudgeId(self.states.follow(id, key, || {
            let before = self.states.state(id);
            let mut judge = Judge::clone(&before);
            let violation = match cause {
                Cause::Event(event) => verdicts::of_event(&before, &mut judge, event),
                Cause::Decision(_, actions) => verdicts::of_decision(&mut judge, actions),
                Cause::Restart => {
                    judge.restart();
                    None
                }
            };
            let view = fingerprint(&(&judge, &violation));
            self.states.find(view).unwrap_or_else(|| {
                let facts = Facts { violation: violation.map(Box::new), ..Facts::default() };
                let next = self.states.add(view, Some((id, cause.clone())), facts);
                self.states.keep(next, judge);
                next
            })
        }))
    }

    /// What the step that leads to this state breaks.
    pub fn violation(&self, id: JudgeId) -> Option<&Violation> {
        self.states.facts(id.0).violation.as_deref()
    }

    pub fn shows(&self, id: JudgeId, situation: Situation) -> bool {
        let bit = |situation: &Situation| 1 << *situation as u16;
        let shown = self.states.facts(id.0).shown.get_or_init(|| {
            let judge = self.state(id);
            let shown = self.situations.iter().filter(|it| verdicts::shows(&judge, **it));
            shown.fold(0, |bits, situation| bits | bit(situation))
        });
        shown & bit(&situation) != 0
    }

    pub fn at_rest(&self, id: JudgeId) -> Result<(), Violation> {
        let verdict = || self.state(id).at_rest();
        let may_rest = *self.states.facts(id.0).may_rest.get_or_init(|| verdict().is_ok());
        if may_rest { Ok(()) } else { verdict() }
    }
}
