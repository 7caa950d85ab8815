//! Cutting a failing trace down.

use std::collections::BTreeSet;

use quiesce_model::scenario::{Change, Expect};
use quiesce_model::{Property, Step};

use super::{Failure, Judgement, Verdict};
use crate::trace::Trace;

/// Makes its nth cut, if it has that many.
type Cut = fn(&mut Trace, usize) -> Option<()>;

/// Which steps of an imposed order can matter to a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Steps {
    /// Each one, as in virtual time.
    Each,
    /// Too few to be worth a run each, as on a cluster. The order stays or goes whole.
    #[cfg(feature = "cluster")]
    Whole,
}

/// Looks for a failure of the same rule in a trace from which no single step, change, gang,
/// member, node or queue can be dropped. It proposes traces, and its caller plays them.
pub(crate) struct Shrinker<'a> {
    failure: &'a mut Failure,
    best: Trace,
    cuts: Vec<Cut>,
    /// The position in `cuts` of the kind that is being tried.
    kind: usize,
    /// Which cut of that kind comes next.
    nth: usize,
    /// Whether this pass over the cuts has kept one.
    shrank: bool,
    /// A run can take a minute, so none is made twice.
    tried: Vec<Trace>,
    most_runs: usize,
}

impl<'a> Shrinker<'a> {
    pub fn new(trace: &Trace, failure: &'a mut Failure, steps: Steps, most_runs: usize) -> Self {
        let (mut best, mut cuts) = (trace.clone(), vec![drop_order as Cut]);
        if steps == Steps::Each {
            cuts.push(|trace, at| drop_from_end(&mut trace.order, at).map(drop));
            cuts.push(|trace, at| drop_from_end(&mut trace.repeat, at).map(drop));
        }
        // What a trace expects is true only of its own cluster and script.
        if failure.rule != Property::Progress {
            best.scenario.expect = Expect::default();
            cuts.extend([drop_gang as Cut, drop_member, drop_node, drop_change, drop_queue]);
        }
        Self { failure, best, cuts, kind: 0, nth: 0, shrank: false, tried: Vec::new(), most_runs }
    }

    /// The next trace to play, unless none is left or the runs are spent.
    pub fn propose(&mut self) -> Option<Trace> {
        while self.tried.len() < self.most_runs {
            let Some(cut) = self.cuts.get(self.kind) else {
                if !self.shrank {
                    return None;
                }
                (self.kind, self.nth, self.shrank) = (0, 0, false);
                continue;
            };
            let mut smaller = self.best.clone();
            if cut(&mut smaller, self.nth).is_none() {
                (self.kind, self.nth) = (self.kind + 1, 0);
                continue;
            }
            self.nth += 1;
            if let Some(smaller) = smaller.validated().ok().filter(|it| !self.tried.contains(it)) {
                self.tried.push(smaller.clone());
                return Some(smaller);
            }
        }
        None
    }

    /// Takes the result of the last trace proposed. If the same rule broke, that is the failure.
    pub fn take_result(&mut self, smaller: Trace, judgement: Judgement) {
        if let Ok(Verdict::Violated(found)) = judgement.verdict
            && found.rule == self.failure.rule
        {
            *self.failure = Failure { minimal: Some(smaller.clone()), ..*found };
            (self.best, self.shrank) = (smaller, true);
            // The next cut of this kind has moved into this one's place.
            self.nth -= 1;
        }
    }
}

fn drop_order(trace: &mut Trace, at: usize) -> Option<()> {
    if at > 0 || trace.order.is_empty() && trace.repeat.is_empty() {
        return None;
    }
    (trace.order, trace.repeat) = (Vec::new(), Vec::new());
    Some(())
}

/// With the gang goes all that names it.
fn drop_gang(trace: &mut Trace, at: usize) -> Option<()> {
    let gang = drop_from_end(&mut trace.scenario.gangs, at)?.name;
    trace.scenario.script.retain(|change| match change {
        Change::Submit(named)
        | Change::Delete(named)
        | Change::Finish(named)
        | Change::Grow(named)
        | Change::SetMin { gang: named, .. } => *named != gang,
        Change::DeletePod(pod) | Change::SucceedPod(pod) | Change::FailPod(pod) => pod.gang != gang,
        _ => true,
    });
    if let Some(staging) = &mut trace.cluster {
        staging.exit_ms.remove(&gang);
        staging.gap_ms.remove(&gang);
        staging.uid_order.retain(|other| *other != gang);
    }
    let position = (trace.scenario.gangs.len() - at) as u16;
    trace.order.retain(|step| *step != Step::Arrive(position));
    for step in &mut trace.order {
        if let Step::Arrive(later) = step {
            *later -= u16::from(*later > position);
        }
    }
    Some(())
}

fn drop_member(trace: &mut Trace, at: usize) -> Option<()> {
    let sets = trace.scenario.gangs.iter_mut().flat_map(|gang| &mut gang.members);
    let set = sets.filter(|set| set.count > 0).nth(at)?;
    set.count -= 1;
    set.on.truncate(set.count as usize);
    Some(())
}

fn drop_node(trace: &mut Trace, at: usize) -> Option<()> {
    drop_from_end(&mut trace.scenario.nodes, at).map(drop)
}

fn drop_change(trace: &mut Trace, at: usize) -> Option<()> {
    drop_from_end(&mut trace.scenario.script, at).map(drop)
}

/// Only a queue that no gang or queue is in: a missing one would be a new situation.
fn drop_queue(trace: &mut Trace, at: usize) -> Option<()> {
    let scenario = &mut trace.scenario;
    let parents = scenario.queues.iter().filter_map(|queue| queue.parent.clone());
    let used: BTreeSet<_> = scenario.gangs.iter().map(|gang| gang.queue()).chain(parents).collect();
    let mut idle = (0..scenario.queues.len()).filter(|i| !used.contains(&scenario.queues[*i].name));
    let position = idle.nth(at)?;
    scenario.queues.remove(position);
    Some(())
}

fn drop_from_end<T>(items: &mut Vec<T>, at: usize) -> Option<T> {
    Some(items.remove(items.len().checked_sub(at + 1)?))
}
