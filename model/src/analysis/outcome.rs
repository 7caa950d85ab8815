//! What a search of one part came to.

use std::collections::BTreeSet;

use quiesce_api::GangId;
use quiesce_api::manifest::Manifests;

use super::finding::Answer;
use super::timeline::Moment;
use super::timing::Timing;
use crate::{Counterexample, Property, Report, Verdict};

pub(super) struct Outcome {
    pub answer: Answer,
    pub covered: String,
    pub states: usize,
    pub shown: Option<Shown>,
    pub timing: Option<Timing>,
}

/// The one search that is worth showing.
pub(super) struct Shown {
    pub manifests: Manifests,
    pub is_made_up: bool,
    pub report: Report,
    pub timeline: Vec<Moment>,
}

impl Shown {
    pub fn violation(&self) -> Option<&Counterexample> {
        if let Verdict::Violated(found) = &self.report.verdict { Some(found) } else { None }
    }
}

impl Outcome {
    pub fn holds(covered: String, states: usize) -> Self {
        Self { answer: Answer::Holds, covered, states, shown: None, timing: None }
    }

    pub fn is_inconclusive(&self) -> bool {
        matches!(self.answer, Answer::Inconclusive { .. })
    }

    /// What was found, whatever the answer makes of it.
    pub fn violation(&self) -> Option<&Counterexample> {
        self.shown.as_ref()?.violation()
    }

    pub fn is_loop(&self) -> bool {
        self.violation().is_some_and(|found| found.violation.property == Property::NoLivelock)
    }

    /// The input's workloads that take part in the violation.
    pub fn cast(&self) -> Vec<&GangId> {
        let moments = self.shown.iter().filter(|it| !it.is_made_up).flat_map(|it| &it.timeline);
        let names: BTreeSet<_> = moments.flat_map(|moment| moment.holdings.keys()).collect();
        names.into_iter().collect()
    }

    /// The first that has something to tell, or else both together.
    pub fn and(self, other: Self) -> Self {
        let states = self.states + other.states;
        match (self.violation(), other.violation()) {
            (Some(_), _) => Self { states, ..self },
            (None, Some(_)) => Self { states, ..other },
            (None, None) => Self {
                answer: self.answer.max(other.answer),
                covered: format!("{}; and {}", self.covered, other.covered),
                states,
                shown: self.shown.or(other.shown),
                timing: None,
            },
        }
    }
}
