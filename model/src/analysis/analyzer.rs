//! The questions about one set of workloads, within the limits of a whole review.

use std::sync::Arc;
use std::time::Instant;

use quiesce_api::manifest::Manifests;

use super::outcome::{Outcome, Search};
use super::problem::{self, Problem};
use super::report::timeline;
use super::timing::{self, Timing};
use super::{Evictions, Rules, Unusable};
use crate::schedulers::drivers::Checkable;
use crate::schedulers::model::Granularity;
use crate::{Options, Verdict};

pub(super) struct Analyzer {
    pub rules: Rules,
    pub makes_up: bool,
    pub options: Options,
    pub engine: Arc<dyn Checkable>,
    pub began: Instant,
}

/// Which loops count as a violation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Loops {
    Any,
    /// Those that last in every simulated run.
    Steady,
}

/// Reads as `the 3 workloads of the input, arriving in any order`.
pub(super) fn the_workloads(manifests: &Manifests) -> String {
    let count = manifests.workloads.len();
    let plural = if count == 1 { "" } else { "s" };
    format!("the {count} workload{plural} of the input, arriving in any order")
}

impl Analyzer {
    /// Runs the checker, and then asks whether a loop lasts, if only such a one counts.
    pub fn check_workloads(
        &self,
        name: &str,
        manifests: &Manifests,
        cross_check: bool,
        loops: Loops,
    ) -> Result<Outcome, Unusable> {
        let outcome = self.run_checker(name, manifests, cross_check)?;
        if !outcome.is_loop() || loops == Loops::Any || self.rules == Rules::QUIESCE {
            return Ok(outcome);
        }
        let Some(settled) = self.rules.scheduler.without_unknowns(manifests) else {
            return self.with_timing(outcome, manifests, self.timing(manifests)?);
        };
        match self.run_checker(name, &settled, false)? {
            again if again.is_loop() => self.with_timing(again, &settled, self.timing(&settled)?),
            _ => self.with_timing(outcome, manifests, None),
        }
    }

    /// A loop without a steady timing is no verdict.
    fn with_timing(
        &self,
        outcome: Outcome,
        manifests: &Manifests,
        timing: Option<Timing>,
    ) -> Result<Outcome, Unusable> {
        if timing.as_ref().is_some_and(Timing::is_steady) {
            return Ok(Outcome { timing, ..outcome });
        }
        let scheduler = self.rules.scheduler;
        let own_doubt = scheduler.doubt_about_loop(manifests, self.deadline())?;
        let doubt = match (own_doubt, scheduler.unknown(manifests)) {
            (Some(doubt), _) => doubt,
            _ if self.out_of_time().is_some() => "no time was left to see if it lasts".into(),
            (_, Some(unknown)) => format!("it depends on {unknown}"),
            _ => "it needs events to fall just so, and may die out by itself".into(),
        };
        let verdict = Verdict::Inconclusive { because: format!("a loop was found, but {doubt}") };
        Ok(Outcome { verdict, timing, ..outcome })
    }

    /// Whether a simulation says that the workloads loop by themselves.
    pub fn is_steady(&self, manifests: &Manifests) -> Result<bool, Unusable> {
        let settled = self.rules.scheduler.without_unknowns(manifests);
        if let Some(settled) = &settled
            && self.search_without_lag(settled)?.0 != Evictions::MaybeEndless
        {
            return Ok(false);
        }
        let timing = self.timing(settled.as_ref().unwrap_or(manifests))?;
        Ok(timing.as_ref().is_some_and(Timing::is_steady))
    }

    fn run_checker(
        &self,
        name: &str,
        manifests: &Manifests,
        cross_check: bool,
    ) -> Result<Outcome, Unusable> {
        if let Some(because) = problem::too_large(manifests, self.rules) {
            let nothing = Outcome::holds("none of the input's workloads".into(), 0);
            return Ok(Outcome { verdict: Verdict::Inconclusive { because }, ..nothing });
        }
        let most_time =
            self.options.most_time.map(|most| most.saturating_sub(self.began.elapsed()));
        let options = Options { most_time, cross_check, ..self.options.clone() };
        let problem = Problem::new(name, manifests, self.rules, &self.engine)?;
        let report = problem.check(&options)?;
        let (verdict, timeline) = match &report.verdict {
            Verdict::Holds => (Verdict::Holds, Vec::new()),
            Verdict::Violated(found) => (Verdict::Violated(()), timeline::of(&problem, found)?),
            Verdict::Inconclusive { because } => {
                let cut_short = Verdict::Inconclusive { because: because.clone() };
                (self.out_of_time().unwrap_or(cut_short), Vec::new())
            }
        };
        let races = match self.rules.scheduler.granularity() {
            Granularity::Pods => "",
            Granularity::Workloads => ", with at most one exit that races a batch of requeueing",
        };
        let (covered, states) = (the_workloads(manifests) + races, report.states);
        let search = Search { manifests: manifests.clone(), is_made_up: false, report, timeline };
        Ok(Outcome { verdict, covered, states, search: Some(search), timing: None })
    }

    pub fn search_without_lag(
        &self,
        manifests: &Manifests,
    ) -> Result<(Evictions, usize), Unusable> {
        Ok(self.rules.model(manifests, self.deadline())?.search(self.options.most_states))
    }

    fn timing(&self, manifests: &Manifests) -> Result<Option<Timing>, Unusable> {
        timing::find(manifests, self.rules, self.deadline())
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.began.checked_add(self.options.most_time?)
    }

    pub fn out_of_states(&self, states: usize) -> Option<Verdict<()>> {
        let most = Some(self.options.most_states).filter(|most| states > *most)?;
        Some(Verdict::Inconclusive {
            because: format!("the search stopped at its limit of {most} states"),
        })
    }

    pub fn out_of_time(&self) -> Option<Verdict<()>> {
        let most = self.options.most_time.filter(|most| self.began.elapsed() >= *most)?;
        Some(Verdict::Inconclusive {
            because: format!("the search stopped at its limit of {most:?}"),
        })
    }
}
