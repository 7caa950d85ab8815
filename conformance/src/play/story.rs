//! A run in words.

use quiesce_model::scenario::GangSpec;
use quiesce_model::{Exchange, Property, Scenario, Step, Violation, World, tell_action};

use super::Clock;
use crate::verdict::{Cycle, Failure, LAPS, Verdict, listed};

struct Line {
    /// How many steps had been taken before it.
    turn: usize,
    text: String,
    /// It is about a watch event or a write on its way.
    is_traffic: bool,
}

pub(super) struct Story {
    lines: Vec<Line>,
    pub turn: usize,
    pub clock: Clock,
}

impl Story {
    pub fn new(scenario: &Scenario) -> Self {
        let mut story = Self { lines: Vec::new(), turn: 0, clock: Clock::default() };
        story.add(Some(setting(scenario)), false);
        story
    }

    fn add(&mut self, text: Option<String>, is_traffic: bool) {
        self.lines.extend(text.map(|text| Line { turn: self.turn, text, is_traffic }));
    }

    /// Tells a step that is about to be taken. A delivery is told by its event.
    pub fn step(&mut self, world: &World, step: &Step) {
        self.turn += 1;
        if !matches!(step, Step::Deliver(_)) {
            self.add(world.tell(step), matches!(step, Step::Land(_) | Step::Answer(_)));
        }
    }

    pub fn exchanges(&mut self, world: &World, exchanges: &[Exchange]) {
        for exchange in exchanges {
            match exchange {
                Exchange::Event(event) => {
                    self.clock.hear(event);
                    self.add(world.tell_event(event), true);
                }
                Exchange::Action(action) => {
                    self.clock.watch(action);
                    self.add(tell_action(action), false);
                }
                _ => {}
            }
        }
    }

    pub fn rest(&mut self) {
        self.add(Some("Nothing more happens.".into()), false);
    }

    /// Ends the story. If its last turns were laps of `period` turns each, only the first is told.
    pub fn fail(mut self, violation: Violation, period: Option<usize>) -> Verdict {
        // Traffic explains a stale cache, and only clutters a loop.
        self.lines.retain(|line| !line.is_traffic || violation.property != Property::NoLivelock);
        let cycle = period.map(|period| {
            let way_in = self.turn - period * LAPS;
            self.lines.retain(|line| line.turn <= way_in + period);
            Cycle { from: self.lines.partition_point(|line| line.turn <= way_in) + 1, count: LAPS }
        });
        Failure::verdict(violation, self.lines.into_iter().map(|line| line.text).collect(), cycle)
    }
}

fn setting(scenario: &Scenario) -> String {
    let gang = |gang: &GangSpec| {
        let sets = gang.members.iter().map(|set| match set.on.is_empty() {
            true => format!("{} x {}", set.count, set.requests),
            false => format!("{} x {}, on {}", set.count, set.requests, listed(&set.on)),
        });
        format!("{} ({})", gang.name, listed(sets))
    };
    let nodes = scenario.nodes.iter().map(|node| format!("{} ({})", node.name, node.allocatable));
    format!("Nodes: {}. Gangs: {}.", listed(nodes), listed(scenario.gangs.iter().map(gang)))
}
