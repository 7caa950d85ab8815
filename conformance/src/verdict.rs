//! What a trace says about a scheduler.

use std::collections::BTreeSet;
use std::fmt;

use quiesce_model::{Property, Violation};
use serde::Serialize;

use crate::{Feature, Trace};

/// The result of one trace.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Judgement {
    /// The trace's name.
    pub trace: String,
    /// How it went.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The properties that were not promised or could not be observed.
    pub not_judged: BTreeSet<Property>,
}

impl Judgement {
    /// A trace that was not run because the scheduler lacks these features.
    pub fn unsupported(trace: &Trace, lacks: BTreeSet<Feature>) -> Self {
        Self::unjudged(trace, Verdict::Unsupported { lacks, obstacle: None })
    }

    /// A trace that was not run because this cannot be set up on the cluster.
    pub fn unstageable(trace: &Trace, obstacle: impl fmt::Display) -> Self {
        let obstacle = Some(obstacle.to_string());
        Self::unjudged(trace, Verdict::Unsupported { lacks: BTreeSet::new(), obstacle })
    }

    /// A trace that could not be run to its end.
    pub fn inconclusive(trace: &Trace, reason: impl fmt::Display) -> Self {
        Self::unjudged(trace, Verdict::Inconclusive { reason: reason.to_string() })
    }

    fn unjudged(trace: &Trace, verdict: Verdict) -> Self {
        Self { trace: trace.name().to_owned(), verdict, not_judged: Property::ALL.into() }
    }

    /// What broke, if the trace failed.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.verdict {
            Verdict::Fail(failure) => Some(failure),
            _ => None,
        }
    }
}

/// How a trace went.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "verdict", rename_all = "camelCase")]
pub enum Verdict {
    /// It came to rest with the expected progress, and nothing that was judged broke.
    Pass,
    /// A rule broke.
    Fail(Box<Failure>),
    /// It was not run. This is neither a pass nor a failure.
    Unsupported {
        /// What it needs and the scheduler does not declare.
        lacks: BTreeSet<Feature>,
        /// Or else, what cannot be set up for this scheduler on a cluster.
        #[serde(skip_serializing_if = "Option::is_none")]
        obstacle: Option<String>,
    },
    /// Nothing broke, but the run was cut short.
    Inconclusive {
        /// Why.
        reason: String,
    },
}

/// Which rule broke at which step.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// The rule.
    pub rule: Property,
    /// The step at which it broke, counted from 1.
    pub step: usize,
    /// What was wrong.
    pub cause: String,
    /// Every step up to that one. A cycle is told once.
    pub story: Vec<String>,
    /// For a loop, which of those steps repeat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycle: Option<Cycle>,
    /// The trace that the story is of, if it was cut down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimal: Option<Trace>,
}

/// The last steps of a story, which were seen again and again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Cycle {
    /// The first step that repeats, counted from 1.
    pub from: usize,
    /// How many times in a row the cycle was seen.
    pub count: usize,
}

/// The longest story that is told whole.
const LONGEST_STORY: usize = 60;

/// How often a cycle must be seen before it is taken to go on for ever. What a scheduler keeps
/// to itself, such as a count of attempts, could still end it.
pub(crate) const LAPS: usize = 8;

impl Failure {
    /// A violation at the last step of the story.
    pub(crate) fn verdict(
        violation: Violation,
        story: Vec<String>,
        cycle: Option<Cycle>,
    ) -> Verdict {
        let Violation { property: rule, because: cause } = violation;
        Verdict::Fail(Box::new(Self {
            rule,
            step: story.len(),
            cause,
            story,
            cycle,
            minimal: None,
        }))
    }

    /// The rule, the step and the cause, in one line.
    pub fn headline(&self) -> String {
        format!("{} broke at step {}: {}", self.rule, self.step, self.cause)
    }
}

/// The story, one numbered step to a line.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let way_in = self.cycle.map_or(self.story.len(), |cycle| cycle.from - 1);
        let skipped = way_in.saturating_sub(LONGEST_STORY);
        if skipped > 0 {
            writeln!(f, "({skipped} earlier steps)")?;
        }
        for (number, step) in (1..).zip(&self.story).skip(skipped) {
            if let Some(cycle) = self.cycle.filter(|cycle| cycle.from == number) {
                writeln!(f, "Then, {} times in a row:", cycle.count)?;
            }
            writeln!(f, "{number:>4}. {step}")?;
        }
        Ok(())
    }
}

/// Lists names with commas.
pub(crate) fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
