//! A run in words.

use quiesce_model::scenario::Change;
use quiesce_model::{Exchange, Property, Scenario, Step, Violation, World, describe_action};

use crate::runner::clock::Clock;
use crate::runner::failure::{Cycle, Failure, LAPS, Verdict};
use crate::runner::setting::{describe_cluster, describe_queue};

struct Line {
    /// How many steps had been taken before it.
    steps_taken: usize,
    text: String,
    /// It is about a watch event or a write on its way.
    is_traffic: bool,
}

pub(super) struct Transcript {
    lines: Vec<Line>,
    pub steps_taken: usize,
    pub clock: Clock,
    /// How much of the script has happened.
    changes: usize,
}

impl Transcript {
    pub fn new(scenario: &Scenario) -> Self {
        let mut transcript =
            Self { lines: Vec::new(), steps_taken: 0, clock: Clock::default(), changes: 0 };
        transcript.add(Some(describe_cluster(scenario)), false);
        transcript
    }

    fn add(&mut self, text: Option<String>, is_traffic: bool) {
        if let Some(text) = text {
            self.lines.push(Line { steps_taken: self.steps_taken, text, is_traffic });
        }
    }

    /// Describes a step that is about to be taken. A delivery is described by its event.
    pub fn step(&mut self, world: &World, step: &Step) {
        self.steps_taken += 1;
        let text = match (step, world.scenario().script.get(self.changes)) {
            (Step::Deliver(_), _) => None,
            (Step::Play, Some(Change::SetQueue(queue))) => {
                Some(format!("Queue {} is written.", describe_queue(queue)))
            }
            _ => world.describe(step),
        };
        self.changes += usize::from(*step == Step::Play);
        self.add(text, matches!(step, Step::Land(_) | Step::Answer(_)));
    }

    pub fn exchanges(&mut self, world: &World, exchanges: &[Exchange]) {
        for exchange in exchanges {
            match exchange {
                Exchange::Event(event) => {
                    self.clock.handle_event(event);
                    self.add(world.describe_event(event), true);
                }
                Exchange::Action(action) => {
                    self.clock.handle_action(action);
                    self.add(describe_action(action), false);
                }
                _ => {}
            }
        }
    }

    pub fn rest(&mut self) {
        self.add(Some("Nothing more happens.".into()), false);
    }

    /// Ends the transcript. If it ends in laps of `period` steps each, only the first is kept.
    pub fn fail(mut self, violation: Violation, period: Option<usize>) -> Verdict {
        // Traffic explains a stale cache, and only clutters a loop.
        self.lines.retain(|line| !line.is_traffic || violation.property != Property::NoLivelock);
        let cycle = period.map(|period| {
            let prefix = self.steps_taken - period * LAPS;
            self.lines.retain(|line| line.steps_taken <= prefix + period);
            Cycle {
                from: self.lines.partition_point(|line| line.steps_taken <= prefix) + 1,
                count: LAPS,
            }
        });
        Failure::verdict(violation, self.lines.into_iter().map(|line| line.text).collect(), cycle)
    }
}
