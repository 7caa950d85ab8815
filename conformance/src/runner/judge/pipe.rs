//! Judging a pipe's history: the trace is played again, to the recorded replies.

use std::sync::Arc;

use quiesce_api::{Action, Event, Ledger, Object};

use crate::runner::{Broken, Candidate, Judgement, Runner};
use crate::trace::{Declaration, History, Observed, RoundTrip};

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
    let is_repeated = matches!(&replayed.observed, Observed::Pipe(again)
        if again.iter().map(comparable).eq(round_trips.iter().map(comparable)));
    if replayed.cut_short.is_none() && !is_repeated {
        return Judgement::inconclusive(&history.trace, "the history is not a run of its trace");
    }
    judgement
}

fn comparable(round_trip: &RoundTrip) -> RoundTrip {
    RoundTrip { event: comparable_event(&round_trip.event), ..round_trip.clone() }
}

/// Histories of release 0.1.0 lack a budget's `desiredHealthy`.
fn comparable_event(event: &Event) -> Event {
    let mut event = event.clone();
    let objects = match &mut event {
        Event::Seen { object } => std::slice::from_mut(object),
        Event::Listed { objects, .. } => objects,
        _ => &mut [],
    };
    for object in objects {
        if let Object::Budget(budget) = object {
            Arc::make_mut(budget).desired_healthy = 0;
        }
    }
    event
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
        let follows =
            |it: &RoundTrip| events.iter().map(comparable_event).eq([comparable_event(&it.event)]);
        match round_trip {
            Some(round_trip) if follows(round_trip) => Ok(round_trip.actions.clone()),
            Some(_) => Err(Broken(format!("turn {} does not follow from the trace", self.used))),
            None => Err(Broken("the history ends before its trace does".into())),
        }
    }

    fn ledger(&mut self) -> Result<Option<Ledger>, Broken> {
        Ok(self.round_trips[self.used - 1].ledger.clone())
    }
}
