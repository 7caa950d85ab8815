//! Counterexamples, described in the user's own names.

use std::fmt;

use serde::Serialize;

use crate::checker::system::{Exchange, State, System};
use crate::environment::{Step, describe_action};
use crate::spec::property::{Property, Violation};

/// A run that breaks a property.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Counterexample {
    /// What it breaks.
    pub violation: Violation,
    /// A shortest way in.
    pub steps: Vec<Step>,
    /// The steps that then repeat for ever, if the property fails in a cycle.
    pub cycle: Vec<Step>,
    /// The way in, as sentences.
    pub story: Vec<String>,
    /// The cycle, as sentences.
    pub cycle_story: Vec<String>,
}

impl Counterexample {
    pub(crate) fn replay(
        system: &System,
        first: &State,
        violation: Violation,
        steps: Vec<Step>,
        cycle: Vec<Step>,
    ) -> Self {
        // Which event came when explains a stale cache, and only clutters a loop.
        let in_full = violation.property != Property::NoLivelock;
        let mut state = first.clone();
        let mut story: Vec<String> = system.prelude.iter().filter_map(describe_decision).collect();
        story.extend(narrate(system, &mut state, &steps, in_full));
        let cycle_story = narrate(system, &mut state, &cycle, in_full);
        Self { violation, steps, cycle, story, cycle_story }
    }
}

fn describe_decision(exchange: &Exchange) -> Option<String> {
    match exchange {
        Exchange::Action(action) => describe_action(action),
        _ => None,
    }
}

/// Takes the steps and describes them. Unless `in_full`, the traffic with the API server is left out.
pub(crate) fn narrate(
    system: &System,
    state: &mut State,
    steps: &[Step],
    in_full: bool,
) -> Vec<String> {
    let mut story = Vec::new();
    for step in steps {
        let is_traffic = matches!(step, Step::Land(_) | Step::Answer(_));
        if !matches!(step, Step::Deliver(_)) && (in_full || !is_traffic) {
            story.extend(state.world.describe(step));
        }
        let mut exchanges = Vec::new();
        system.advance(state, step, Some(&mut exchanges));
        story.extend(exchanges.iter().filter_map(|exchange| match exchange {
            Exchange::Event(event) if in_full => state.world.describe_event(event),
            _ => describe_decision(exchange),
        }));
    }
    story
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.violation)?;
        let mut numbers = 1..;
        for (heading, sentences) in
            [("The steps in:", &self.story), ("Then, for ever:", &self.cycle_story)]
        {
            if !sentences.is_empty() {
                writeln!(f, "\n{heading}")?;
            }
            for (sentence, number) in sentences.iter().zip(&mut numbers) {
                writeln!(f, "{number:>4}. {sentence}")?;
            }
        }
        Ok(())
    }
}
