//! How a scheduler failed a trace.

use std::fmt;

use quiesce_model::{Property, Violation};
use serde::Serialize;

use crate::trace::Trace;

/// How a trace went. It holds if the run came to rest with the expected progress, and nothing that
/// was judged broke.
pub type Verdict = quiesce_model::Verdict<Box<Failure>>;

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
    /// For missed progress, what the trace says that it is about, since no rule explains that.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub about: String,
    /// The cluster, and then every step up to that one. A cycle is given once.
    #[serde(rename = "story")]
    pub steps: Vec<String>,
    /// For a loop, which of those steps repeat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycle: Option<Cycle>,
    /// The trace that the steps are of, if it was cut down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimal: Option<Trace>,
}

/// The last steps of a failure, which were seen again and again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Cycle {
    /// The first step that repeats, counted from 1.
    pub from: usize,
    /// How many times in a row the cycle was seen.
    pub count: usize,
}

/// The most steps before a cycle that are printed.
const MOST_STEPS_SHOWN: usize = 60;

/// How often a cycle must be seen before it is taken to go on for ever. What a scheduler keeps
/// to itself, such as a count of attempts, could still end it.
pub(crate) const LAPS: usize = 8;

impl Failure {
    /// A violation at the last of the steps.
    pub(crate) fn verdict(
        violation: Violation,
        steps: Vec<String>,
        cycle: Option<Cycle>,
    ) -> Verdict {
        let Violation { property: rule, because: cause } = violation;
        Verdict::Violated(Box::new(Self {
            rule,
            step: steps.len(),
            cause,
            about: String::new(),
            steps,
            cycle,
            minimal: None,
        }))
    }

    /// The rule, the step and the cause, in one line.
    pub fn headline(&self) -> String {
        format!("{} broke at step {}: {}", self.rule, self.step, self.cause)
    }

    /// The steps, the headline, and what the rule demands.
    pub(super) fn story(&self) -> String {
        let story =
            format!("{self}{}\nThe rule: {}. {}", self.headline(), self.rule.demand(), self.about);
        story.trim_end().to_owned()
    }
}

/// The numbered steps. The first, which is the cluster, is never left out.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = self.cycle.map_or(self.steps.len(), |cycle| cycle.from - 1);
        let skipped = 2..prefix.saturating_sub(MOST_STEPS_SHOWN) + 1;
        for (number, step) in (1..).zip(&self.steps) {
            if skipped.contains(&number) {
                if number == skipped.start {
                    writeln!(f, "({} steps are left out)", skipped.len())?;
                }
                continue;
            }
            if let Some(cycle) = self.cycle.filter(|cycle| cycle.from == number) {
                writeln!(f, "Then, {} times in a row:", cycle.count)?;
            }
            writeln!(f, "{number:>4}. {}", step.replace('\n', "\n      "))?;
        }
        Ok(())
    }
}

/// Lists names with commas.
pub(crate) fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
