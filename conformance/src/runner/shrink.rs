//! Cutting a failing trace down.

use quiesce_model::Property;
use quiesce_model::scenario::Expect;

use super::cuts::{self, Cut};
use super::{Failure, Judgement, Verdict};
use crate::trace::{Trace, certain_progress};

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
    /// Whether the trace expects what is certain, which can be worked out anew after a cut.
    expects_the_certain: bool,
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
        let (mut best, mut cuts) = (trace.clone(), vec![cuts::drop_order as Cut]);
        let is_about_progress = failure.rule == Property::Progress;
        let expects_the_certain = is_about_progress
            && trace.assumes.is_empty()
            && trace.scenario.expect == certain_progress(&trace.scenario, &trace.needs);
        if !is_about_progress {
            best.scenario.expect = Expect::default();
        }
        // Any other expectation is true only of its own cluster and script.
        if !is_about_progress || expects_the_certain {
            cuts.extend(cuts::OF_SCENARIO);
        }
        if steps == Steps::Each {
            cuts.extend(cuts::OF_STEPS);
        }
        let tried = Vec::new();
        Self {
            failure,
            best,
            cuts,
            expects_the_certain,
            kind: 0,
            nth: 0,
            shrank: false,
            tried,
            most_runs,
        }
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
            if self.expects_the_certain {
                smaller.scenario.expect = certain_progress(&smaller.scenario, &smaller.needs);
            }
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
