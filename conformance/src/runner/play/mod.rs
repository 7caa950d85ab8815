//! Playing a trace in the model's world, under the model's judge.

mod step_order;
mod transcript;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use quiesce_model::{Origin, Property, Run, Step, Subject, Violation};

use self::step_order::StepOrder;
use self::transcript::Transcript;
use super::failure::{LAPS, Verdict};
use super::judgement::{Judgement, Unsupported};
use crate::trace::{Declaration, Trace};

/// A run that has neither rested nor repeated itself after this many steps is inconclusive.
const MOST_STEPS: usize = 20_000;

/// Plays a trace to one of the model's subjects, such as the machines with a seeded defect.
///
/// Any other scheduler is played to by a [`Runner`](crate::Runner), which builds on this.
pub fn play<S: Subject>(trace: &Trace, subject: &S, scheduler: &Declaration) -> Judgement {
    play_guided(trace, subject, scheduler, &mut |_| None)
}

/// Chooses the next step among those that are possible. It is asked until it chooses none.
pub(super) type Guide<'a> = &'a mut dyn FnMut(&[Step]) -> Option<Step>;

/// The run is that of a trace with the guide's steps for its order.
pub(super) fn play_guided<S: Subject>(
    trace: &Trace,
    subject: &S,
    scheduler: &Declaration,
    guide: Guide,
) -> Judgement {
    let lacks = trace.lacks(scheduler);
    if !lacks.is_empty() {
        return Judgement::unsupported(trace, Unsupported::Features(lacks));
    }
    let mut scenario = trace.scenario.clone();
    // A candidate's decision cannot be taken back, so the world cannot put it off.
    scenario.bounds.batching = false;
    scenario.expect = trace.expectation(scheduler);
    let judged = scheduler.obligations();
    let mut run = match Run::new(&scenario, subject, &judged) {
        Ok(run) => run,
        Err(error) => return Judgement::inconclusive(trace, error),
    };
    let verdict = follow(trace, &mut run, guide);

    let not_judged = run.not_judged();
    if let Some(property) =
        run.violation().map(|it| it.property).filter(|it| not_judged.contains(it))
    {
        return Judgement::inconclusive(
            trace,
            format!("{property} is too hard to judge on this cluster"),
        );
    }
    let mut judged = &judged - &not_judged;
    if verdict == Verdict::Holds && !run.world().is_as_scripted() {
        judged.remove(&Property::Progress);
    }
    Judgement::new(trace, scheduler, verdict, &judged)
}

/// The last visit to a state, and how regularly it has recurred.
#[derive(Clone, Copy)]
struct Visit {
    steps_taken: usize,
    evictions: u64,
    period: usize,
    laps: usize,
}

fn follow(trace: &Trace, run: &mut Run, guide: Guide) -> Verdict {
    let mut guide = Some(guide);
    let (mut step_order, mut transcript) =
        (StepOrder::new(trace), Transcript::new(&trace.scenario));
    let mut visits: HashMap<u64, Visit> = HashMap::new();
    let mut decisions = 0;
    let streams: Vec<_> = trace.scenario.gangs.iter().filter(|gang| gang.endless).collect();
    let mut last_streamed = None;
    transcript.exchanges(run.world(), run.prelude());
    while transcript.steps_taken < MOST_STEPS {
        if let Some(violation) = run.violation() {
            return transcript.fail(violation.clone(), None);
        }
        let mut state = DefaultHasher::new();
        (run.fingerprint(), &step_order).hash(&mut state);
        let now = Visit {
            steps_taken: transcript.steps_taken,
            evictions: run.evictions(),
            period: 0,
            laps: 0,
        };
        let last = visits.entry(state.finish()).or_insert(now);
        let (period, evicted) =
            (now.steps_taken - last.steps_taken, now.evictions - last.evictions);
        let laps = if period == last.period { last.laps + 1 } else { 1 };
        *last = Visit { period, laps, ..now };
        if streams.iter().any(|gang| run.world().running_members(&gang.name) > 0) {
            last_streamed = Some(now.steps_taken);
        }
        // A cycle is not judged at the moment when a stream's pods have all just finished.
        let is_between_arrivals = last_streamed
            .is_some_and(|steps_taken| (1..period).contains(&(now.steps_taken - steps_taken)));
        if laps == LAPS && decisions >= period {
            let because = "the scheduler decides for ever, and lets nothing else happen".into();
            return Verdict::Inconclusive { because };
        } else if laps == LAPS && evicted > 0 {
            let because = format!("the same state came back {LAPS} times, with evictions between");
            return transcript
                .fail(Violation { property: Property::NoLivelock, because }, Some(period));
        } else if laps == LAPS && !is_between_arrivals {
            return at_rest(run, transcript, Some(period));
        }

        let possible = run.steps();
        match guide.as_mut().and_then(|guide| guide(&possible)) {
            Some(step) => step_order.extend(step),
            None => guide = None,
        }
        let Some(step) = step_order.next(&possible, &transcript.clock) else {
            transcript.rest();
            return at_rest(run, transcript, None);
        };
        // The next outside change need never come, and would hide a lost wake-up if it did.
        if possible.iter().all(|step| step.origin() != Origin::System)
            && let Err(violation) = run.at_rest()
        {
            transcript.rest();
            return transcript.fail(violation, None);
        }
        decisions = if matches!(step, Step::Decide(_)) { decisions + 1 } else { 0 };
        transcript.step(run.world(), &step);
        let exchanges = run.take(&step);
        transcript.exchanges(run.world(), &exchanges);
    }
    Verdict::Inconclusive { because: format!("neither rest nor a cycle within {MOST_STEPS} steps") }
}

fn at_rest(run: &Run, transcript: Transcript, period: Option<usize>) -> Verdict {
    match run.at_rest() {
        Err(violation) => transcript.fail(violation, period),
        Ok(()) if run.world().is_played_out() => Verdict::Holds,
        Ok(()) => Verdict::Inconclusive {
            because: "the script waits for the scheduler to settle, which it never does".into(),
        },
    }
}
