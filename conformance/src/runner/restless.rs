//! Giving up on a scheduler that neither rests nor repeats itself.
//!
//! Each step of the world costs as much as there are timers and writes, so a count of steps alone
//! would come far too late for a scheduler that piles them up.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use quiesce_api::{Action, Event, Timer};

use super::candidate::Broken;
use crate::trace::Trace;

/// Real time ends no run before this many events, so that a slow machine changes few verdicts.
const UNTIMED_EVENTS: usize = 200;

/// What a scheduler has used up of what one run allows.
#[derive(Default)]
pub(super) struct Allowance {
    /// The trace's pods and changes. The limits grow with it.
    size: usize,
    /// When the run began, and how long it may take.
    time: Option<(Instant, Duration)>,
    events: usize,
    actions: usize,
    timers: BTreeSet<Timer>,
    unanswered: usize,
}

impl Allowance {
    pub fn new(trace: &Trace, time_limit: Option<Duration>) -> Self {
        let pods: usize = trace.scenario.gangs.iter().map(|gang| gang.size() as usize).sum();
        let time = time_limit.map(|limit| (Instant::now(), limit));
        Self { size: pods + trace.scenario.script.len(), time, ..Self::default() }
    }

    /// A scheduler's timers and answers die with it.
    pub fn restart(&mut self) {
        (self.timers, self.unanswered) = Default::default();
    }

    /// Counts an event and the reply to it.
    pub fn spend(&mut self, event: &Event, actions: &[Action]) -> Result<(), Broken> {
        self.events += 1;
        match event {
            Event::Fired { timer } => _ = self.timers.remove(timer),
            Event::Answered { .. } => self.unanswered = self.unanswered.saturating_sub(1),
            _ => {}
        }
        for action in actions {
            let writes = action.writes().len();
            self.actions += writes.max(1);
            self.unanswered += writes;
            match action {
                Action::SetTimer { timer, .. } => _ = self.timers.insert(timer.clone()),
                Action::CancelTimer { timer } => _ = self.timers.remove(timer),
                _ => {}
            }
        }
        self.excess().map_or(Ok(()), |excess| {
            Err(Broken(format!("the scheduler neither rests nor repeats itself: {excess}")))
        })
    }

    fn excess(&self) -> Option<String> {
        let counts = [
            (self.timers.len(), 500 + 10 * self.size, "timers are set at once"),
            (self.unanswered, 500 + 10 * self.size, "writes are in flight at once"),
            (self.events, 4_000 + 50 * self.size, "events have been sent"),
            (self.actions, 20_000, "actions have been taken"),
        ];
        if let Some((_, most, what)) = counts.into_iter().find(|(count, most, _)| count > most) {
            return Some(format!("more than {most} {what}"));
        }
        let (began, limit) = self.time.filter(|_| self.events > UNTIMED_EVENTS)?;
        (began.elapsed() > limit).then(|| {
            format!("{} events have taken over {limit:?}, twice its time for a reply", self.events)
        })
    }
}
