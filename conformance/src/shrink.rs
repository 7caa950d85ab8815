//! Cutting a failing trace down.

use quiesce_model::Property;
use quiesce_model::scenario::Expect;

use crate::{Failure, Judgement, Trace, Verdict};

/// The most runs that are spent on one failure.
const MOST_RUNS: usize = 300;

/// Replaces the failure by one of the same rule in a trace from which no single step, change,
/// gang, member or node can be dropped.
pub(crate) fn cut_down(
    trace: &Trace,
    failure: &mut Failure,
    mut play: impl FnMut(&Trace) -> Judgement,
) {
    let rule = failure.rule;
    let mut best = trace.clone();
    // What a trace expects is true only of its own cluster and script.
    let cuts = if rule == Property::Progress { &CUTS[..3] } else { &CUTS[..] };
    if rule != Property::Progress {
        best.scenario.expect = Expect::default();
    }
    let (mut runs, mut shrank) = (0, true);
    while std::mem::take(&mut shrank) {
        for cut in cuts {
            let mut at = 0;
            while runs < MOST_RUNS {
                let mut smaller = best.clone();
                if cut(&mut smaller, at).is_none() {
                    break;
                }
                runs += 1;
                match play(&smaller).verdict {
                    Verdict::Fail(found) if found.rule == rule => {
                        *failure = Failure { minimal: Some(smaller.clone()), ..*found };
                        (best, shrank) = (smaller, true);
                    }
                    _ => at += 1,
                }
            }
        }
    }
}

/// Each makes its nth cut, if it has that many. A cut that leaves an invalid scenario is
/// inconclusive when played, and so is not kept.
const CUTS: [fn(&mut Trace, usize) -> Option<()>; 7] = [
    |trace, at| {
        let imposes = !(trace.order.is_empty() && trace.repeat.is_empty());
        (at == 0 && imposes).then(|| (trace.order, trace.repeat) = (Vec::new(), Vec::new()))
    },
    |trace, at| drop_from_end(&mut trace.order, at),
    |trace, at| drop_from_end(&mut trace.repeat, at),
    |trace, at| drop_from_end(&mut trace.scenario.script, at),
    |trace, at| drop_from_end(&mut trace.scenario.gangs, at),
    |trace, at| {
        let set = trace.scenario.gangs.iter_mut().flat_map(|gang| &mut gang.members).nth(at)?;
        set.count = set.count.saturating_sub(1);
        set.on.truncate(set.count as usize);
        Some(())
    },
    |trace, at| drop_from_end(&mut trace.scenario.nodes, at),
];

fn drop_from_end<T>(items: &mut Vec<T>, at: usize) -> Option<()> {
    items.remove(items.len().checked_sub(at + 1)?);
    Some(())
}
