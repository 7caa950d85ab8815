//! One set of workloads at a time, within the limits of a whole review.

use std::time::Instant;

use quiesce_api::manifest::Manifests;

use super::finding::Answer;
use super::missing::Unusable;
use super::name::Rules;
use super::outcome::{Outcome, Shown};
use super::screen::{Outlook, Screen};
use super::timing::{self, Timing};
use super::trial::{self, Trial};
use super::{kueue, timeline, volcano};
use crate::{Options, Subject, Verdict};

const KUEUE_RACES: &str = ", with at most one exit that races a batch of requeueing";

pub(super) struct Reviewer<'a, S> {
    pub rules: Rules,
    pub makes_up: bool,
    pub options: &'a Options,
    pub engine: &'a S,
    pub began: Instant,
}

/// Which loops count as a violation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Any,
    Steady,
}

/// Reads as `the 3 workloads of the input, arriving in any order`.
pub(super) fn the_workloads(manifests: &Manifests) -> String {
    let count = manifests.workloads.len();
    let plural = if count == 1 { "" } else { "s" };
    format!("the {count} workload{plural} of the input, arriving in any order")
}

impl<S: Subject> Reviewer<'_, S> {
    /// Explores the workloads, and then asks whether a loop lasts, if only such a one is wanted.
    pub fn examine(
        &self,
        name: &str,
        manifests: &Manifests,
        cross_check: bool,
        wanted: Wanted,
    ) -> Result<Outcome, Unusable> {
        let mut outcome = self.search(name, manifests, cross_check)?;
        if !outcome.is_loop() || wanted == Wanted::Any || self.rules == Rules::Quiesce {
            return Ok(outcome);
        }
        let plain = self.without_unknowns(manifests);
        let again = plain.as_ref().map(|plain| self.search(name, plain, false)).transpose()?;
        let (mut manifests, mut is_real) = (manifests, again.is_none());
        if let Some((again, plain)) = again.filter(Outcome::is_loop).zip(plain.as_ref()) {
            (outcome, manifests, is_real) = (again, plain, true);
        }
        outcome.timing = if is_real { self.timing(manifests)? } else { None };
        if !outcome.timing.as_ref().is_some_and(Timing::is_steady) {
            outcome.answer = Answer::Inconclusive { because: self.doubt(manifests)? };
        }
        Ok(outcome)
    }

    fn without_unknowns(&self, manifests: &Manifests) -> Option<Manifests> {
        (self.rules == Rules::Kueue0_19).then(|| kueue::without_unknowns(manifests))?
    }

    /// Whether a simulation says that the workloads loop by themselves.
    pub fn is_steady(&self, manifests: &Manifests) -> Result<bool, Unusable> {
        let plain = self.without_unknowns(manifests);
        if let Some(plain) = &plain
            && self.screen(plain)?.0 != Outlook::Suspect
        {
            return Ok(false);
        }
        let timing = self.timing(plain.as_ref().unwrap_or(manifests))?;
        Ok(timing.as_ref().is_some_and(Timing::is_steady))
    }

    /// Why a loop for which no steady timing was found is no verdict.
    fn doubt(&self, manifests: &Manifests) -> Result<String, Unusable> {
        let scores = |version| volcano::saving_scores(manifests, version, self.deadline());
        let unknown = (self.rules == Rules::Kueue0_19).then(|| kueue::unknown(manifests)).flatten();
        let doubt = match (self.rules.volcano().map(scores).transpose()?.flatten(), unknown) {
            (Some(node), _) => format!(
                "the scores of nodes are not modelled, and there is none if they favour the \
                 {node} node"
            ),
            _ if self.out_of_time().is_some() => "no time was left to see if it lasts".into(),
            (_, Some(unknown)) => format!("it depends on {unknown}"),
            _ => "it needs events to fall just so, and may die out by itself".into(),
        };
        Ok(format!("a loop was found, but {doubt}"))
    }

    /// The full checker on the workloads that the manifests have.
    pub fn search(
        &self,
        name: &str,
        manifests: &Manifests,
        cross_check: bool,
    ) -> Result<Outcome, Unusable> {
        if let Some(because) = trial::too_large(manifests, self.rules) {
            let answer = Answer::Inconclusive { because };
            return Ok(Outcome {
                answer,
                ..Outcome::holds("none of the input's workloads".into(), 0)
            });
        }
        let most_time =
            self.options.most_time.map(|most| most.saturating_sub(self.began.elapsed()));
        let options = Options { most_time, cross_check, ..self.options.clone() };
        let trial = Trial::new(name, manifests, self.rules, self.engine)?;
        let report = trial.check(&options)?;
        let (answer, timeline) = match &report.verdict {
            Verdict::Holds => (Answer::Holds, Vec::new()),
            Verdict::Violated(found) => (Answer::Violated, timeline::of(&trial, found)?),
            Verdict::Inconclusive { because } => {
                let cut_short = Answer::Inconclusive { because: because.clone() };
                (self.out_of_time().unwrap_or(cut_short), Vec::new())
            }
        };
        let races = if self.rules == Rules::Kueue0_19 { KUEUE_RACES } else { "" };
        Ok(Outcome {
            answer,
            covered: the_workloads(manifests) + races,
            states: report.states,
            shown: Some(Shown {
                manifests: manifests.clone(),
                is_made_up: false,
                report,
                timeline,
            }),
            timing: None,
        })
    }

    pub fn screen(&self, manifests: &Manifests) -> Result<(Outlook, usize), Unusable> {
        self.rules.study(
            manifests,
            self.deadline(),
            Screen { most_states: self.options.most_states },
        )
    }

    fn timing(&self, manifests: &Manifests) -> Result<Option<Timing>, Unusable> {
        timing::find(manifests, self.rules, self.deadline())
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.began.checked_add(self.options.most_time?)
    }

    pub fn out_of_states(&self, states: usize) -> Option<Answer> {
        let most = Some(self.options.most_states).filter(|most| states > *most)?;
        Some(Answer::Inconclusive {
            because: format!("the search stopped at its limit of {most} states"),
        })
    }

    pub fn out_of_time(&self) -> Option<Answer> {
        let most = self.options.most_time.filter(|most| self.began.elapsed() >= *most)?;
        Some(Answer::Inconclusive {
            because: format!("the search stopped at its limit of {most:?}"),
        })
    }
}
