//! What the searches of one partition came to.

use std::collections::BTreeSet;

use quiesce_api::manifest::Manifests;

use super::verdict::{self, Evidence};
use super::{TimelineEntry, Timing};
use crate::{Counterexample, Property, Report, Verdict};

pub(super) struct Outcome {
    /// It does not yet allow for settings that are not modelled.
    pub verdict: Verdict<()>,
    pub covered: String,
    pub states: usize,
    /// The one search that is worth showing.
    pub search: Option<Search>,
    pub timing: Option<Timing>,
}

/// One run of the checker.
pub(super) struct Search {
    pub manifests: Manifests,
    pub is_made_up: bool,
    pub report: Report,
    pub timeline: Vec<TimelineEntry>,
}

impl Search {
    pub fn violation(&self) -> Option<&Counterexample> {
        if let Verdict::Violated(found) = &self.report.verdict { Some(found) } else { None }
    }
}

impl Outcome {
    pub fn holds(covered: String, states: usize) -> Self {
        Self { verdict: Verdict::Holds, covered, states, search: None, timing: None }
    }

    /// What was found, whatever the verdict makes of it.
    pub fn violation(&self) -> Option<&Counterexample> {
        self.search.as_ref()?.violation()
    }

    pub fn is_loop(&self) -> bool {
        self.violation().is_some_and(|found| found.violation.property == Property::NoLivelock)
    }

    pub fn evidence(&self) -> Evidence<'_> {
        let Some(search) = self.search.as_ref().filter(|it| it.violation().is_some()) else {
            return Evidence::NoViolation;
        };
        let entries = if search.is_made_up { &[][..] } else { &search.timeline };
        let names: BTreeSet<_> = entries.iter().flat_map(|entry| entry.holdings.keys()).collect();
        Evidence::Violation { participants: names.into_iter().collect() }
    }

    /// The first that has a violation, or else both together.
    pub fn and(self, other: Self) -> Self {
        let states = self.states + other.states;
        match (self.violation(), other.violation()) {
            (Some(_), _) => Self { states, ..self },
            (None, Some(_)) => Self { states, ..other },
            (None, None) => Self {
                verdict: verdict::worse(self.verdict, other.verdict),
                covered: format!("{}; and {}", self.covered, other.covered),
                states,
                search: self.search.or(other.search),
                timing: None,
            },
        }
    }
}
