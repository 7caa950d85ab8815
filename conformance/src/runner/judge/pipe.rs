//! Judging a pipe's history: the trace is played again, to the recorded replies.

use quiesce_api::{Action, Event, Ledger};

use crate::runner::{Broken, Candidate, Judgement, Runner};
use crate::trace::{Declaration, History, RoundTrip};

pub(super) fn judge(history: &History, round_trips: &[RoundTrip]) -> Judgement {
    if let Some(reason) = &history.cut_short {
        return Judgement::inconclusive(&history.trace, reason);
    }
    let recording = Recording {
        scheduler: history.scheduler.clone(),
        round_trips: round_trips.into(),
        used: 0,
    };
    let (judgement, replayed) = Runner::new(recording).record(&history.trace);
    if replayed.cut_short.is_none() && replayed.observed != history.observed {
        return Judgement::inconclusive(&history.trace, "the history is not a run of its trace");
    }
    judgement
}

struct Recording {
    scheduler: Declaration,
    round_trips: Vec<RoundTrip>,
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
        let round_trip = self.round_trips.get(self.used);
        self.used += 1;
        match round_trip {
            Some(round_trip) if events == std::slice::from_ref(&round_trip.event) => {
                Ok(round_trip.actions.clone())
            }
            Some(_) => Err(Broken(format!("turn {} does not follow from the trace", self.used))),
            None => Err(Broken("the history ends before its trace does".into())),
        }
    }

    fn ledger(&mut self) -> Result<Option<Ledger>, Broken> {
        Ok(self.round_trips[self.used - 1].ledger.clone())
    }
}
