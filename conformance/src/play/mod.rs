//! Playing a trace in the model's world, under the model's judge.

mod agenda;
mod clock;
mod story;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use quiesce_model::{Property, Run, Step, Subject, Violation};

use self::agenda::Agenda;
pub(crate) use self::agenda::write_of;
pub(crate) use self::clock::Clock;
use self::story::Story;
use crate::verdict::LAPS;
use crate::{Declaration, Judgement, Trace, Verdict};

/// A run that has neither rested nor repeated itself after this many steps is inconclusive.
const MOST_STEPS: usize = 20_000;

/// Plays a trace to one of the model's subjects, such as the machines with a seeded defect.
///
/// Any other scheduler is played to by a [`Runner`](crate::Runner), which builds on this.
pub fn play<S: Subject>(trace: &Trace, subject: &S, scheduler: &Declaration) -> Judgement {
    let lacks = trace.lacks(scheduler);
    if !lacks.is_empty() {
        return Judgement::unsupported(trace, lacks);
    }
    let mut scenario = trace.scenario.clone();
    scenario.expect = trace.expectation(scheduler);
    let mut judged = scheduler.obligations();
    let mut run = match Run::new(&scenario, subject, &judged) {
        Ok(run) => run,
        Err(error) => return Judgement::inconclusive(trace, error),
    };
    let verdict = follow(trace, &mut run);

    if run.ledger().is_none() {
        judged.remove(&Property::CacheConverges);
    }
    if scenario.gangs.iter().any(|gang| gang.endless) {
        use Property::{CacheConverges, GangWhole, GuaranteeHonoured, NoLostWakeup};
        judged = &judged - &[CacheConverges, GangWhole, GuaranteeHonoured, NoLostWakeup].into();
    }
    Judgement { trace: trace.name().to_owned(), verdict, not_judged: &Property::all() - &judged }
}

/// The last visit to a state, and how regularly it has recurred.
#[derive(Clone, Copy)]
struct Visit {
    turn: usize,
    evictions: u64,
    period: usize,
    laps: usize,
}

fn follow(trace: &Trace, run: &mut Run) -> Verdict {
    let (mut agenda, mut story) = (Agenda::new(trace), Story::new(&trace.scenario));
    let mut visits: HashMap<u64, Visit> = HashMap::new();
    let mut decisions = 0;
    let streams: Vec<_> = trace.scenario.gangs.iter().filter(|gang| gang.endless).collect();
    let mut last_streamed = None;
    story.exchanges(run.world(), run.prelude());
    while story.turn < MOST_STEPS {
        if let Some(violation) = run.violation() {
            return story.fail(violation.clone(), None);
        }
        let mut state = DefaultHasher::new();
        (run.fingerprint(), &agenda).hash(&mut state);
        let now = Visit { turn: story.turn, evictions: run.evictions(), period: 0, laps: 0 };
        let last = visits.entry(state.finish()).or_insert(now);
        let (period, evicted) = (now.turn - last.turn, now.evictions - last.evictions);
        let laps = if period == last.period { last.laps + 1 } else { 1 };
        *last = Visit { period, laps, ..now };
        if streams.iter().any(|gang| run.world().running_members(&gang.name) > 0) {
            last_streamed = Some(now.turn);
        }
        // A cycle is not judged at the moment when a stream's pods have all just finished.
        let is_lull = last_streamed.is_some_and(|turn| (1..period).contains(&(now.turn - turn)));
        if laps == LAPS && decisions >= period {
            let reason = "the scheduler decides for ever, and lets nothing else happen".into();
            return Verdict::Inconclusive { reason };
        } else if laps == LAPS && evicted > 0 {
            let because = format!("the same state came back {LAPS} times, with evictions between");
            return story.fail(Violation { property: Property::NoLivelock, because }, Some(period));
        } else if laps == LAPS && !is_lull {
            return at_rest(run, story, Some(period));
        }

        let Some(step) = agenda.next(&run.steps(), &story.clock) else {
            story.rest();
            return at_rest(run, story, None);
        };
        decisions = if matches!(step, Step::Decide(_)) { decisions + 1 } else { 0 };
        story.step(run.world(), &step);
        let exchanges = run.take(&step);
        story.exchanges(run.world(), &exchanges);
    }
    Verdict::Inconclusive { reason: format!("neither rest nor a cycle within {MOST_STEPS} steps") }
}

fn at_rest(run: &Run, story: Story, period: Option<usize>) -> Verdict {
    match run.at_rest() {
        Err(violation) => story.fail(violation, period),
        Ok(()) if run.world().is_played_out() => Verdict::Pass,
        Ok(()) => Verdict::Inconclusive {
            reason: "the script waits for the scheduler to settle, which it never does".into(),
        },
    }
}
