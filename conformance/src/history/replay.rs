//! Judging a pipe's history: the trace is played again, to the recorded replies.

use quiesce_api::{Action, Event, Ledger};

use super::{History, Turn};
use crate::{Broken, Candidate, Declaration, Judgement, Runner};

pub(super) fn judge(history: &History, turns: &[Turn]) -> Judgement {
    if let Some(reason) = &history.cut_short {
        return Judgement::inconclusive(&history.trace, reason);
    }
    let recording =
        Recording { scheduler: history.scheduler.clone(), turns: turns.into(), used: 0 };
    let (judgement, replayed) = Runner::new(recording).record(&history.trace);
    if replayed.cut_short.is_none() && replayed.observed != history.observed {
        return Judgement::inconclusive(&history.trace, "the history is not a run of its trace");
    }
    judgement
}

struct Recording {
    scheduler: Declaration,
    turns: Vec<Turn>,
    used: usize,
}

impl Candidate for Recording {
    fn declaration(&self) -> &Declaration {
        &self.scheduler
    }

    fn start(&mut self) -> Result<(), Broken> {
        Ok(())
    }

    fn step(&mut self, _: u64, events: &[Event]) -> Result<Vec<Action>, Broken> {
        let turn = self.turns.get(self.used);
        self.used += 1;
        match turn {
            Some(turn) if events == std::slice::from_ref(&turn.event) => Ok(turn.actions.clone()),
            Some(_) => Err(Broken(format!("turn {} does not follow from the trace", self.used))),
            None => Err(Broken("the history ends before its trace does".into())),
        }
    }

    fn ledger(&mut self) -> Result<Option<Ledger>, Broken> {
        Ok(self.turns[self.used - 1].ledger.clone())
    }
}
