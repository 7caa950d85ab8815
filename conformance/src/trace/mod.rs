//! The file formats. A trace is one path through a scenario, which any scheduler can be taken
//! along. A history is what one scheduler did on it.

mod declaration;
mod feature;
mod finding;
mod format;
mod generate;
mod history;
mod staging;
mod suite;

use std::collections::BTreeSet;

use quiesce_api::{QueueName, Write};
use quiesce_model::scenario::{Between, Expect, Situation};
use quiesce_model::{Counterexample, Property, Scenario, Step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use declaration::Declaration;
pub use feature::Feature;
pub use format::FormatError;
pub(crate) use generate::{Dice, certain_progress, cluster_named, seeds, walk_named};
pub use generate::{Generated, generate, generate_cluster, generate_clusters};
pub use history::{ClusterEntry, ClusterEvent, History, Observed, RoundTrip};
pub use staging::{KueueJob, Staging};
pub use suite::suite;

/// The most nodes, queues, pods or changes in a trace that is read from text.
const MOST_OF_EACH: usize = 256;

/// A scenario, and the order in which things happen in it.
///
/// It says what the cluster does, never what the scheduler must decide, so it accepts every legal
/// outcome. After `order` the script is played, each change once the last has been dealt with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Trace {
    /// The format's version: 1.
    pub version: u32,
    /// What a scheduler must implement. Features that the scenario plainly uses are implied.
    #[serde(default)]
    pub needs: BTreeSet<Feature>,
    /// The policies on which the scenario's `expect` rests. A scheduler that does not promise them
    /// all is only expected to keep `neverAbove`, and to end with something running.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub assumes: BTreeSet<Property>,
    /// The cluster, its gangs, its script and the progress expected. Its name is the trace's.
    pub scenario: Scenario,
    /// Steps of the world to take first. One that is not possible when its turn comes is skipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub order: Vec<Step>,
    /// Steps to take after those, round and round, for as long as any is possible.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repeat: Vec<Step>,
    /// It is worth playing without `order` and `repeat` too, and on a cluster it is played so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub order_optional: bool,
    /// Settings for a run on a cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Staging>,
}

impl Trace {
    /// The version of the format that this release writes.
    pub const VERSION: u32 = 1;

    /// Plays a scenario of the model in order. Its expectations are those of the specification, so
    /// they assume every policy that bears on the situations which it is about.
    pub fn from_scenario(scenario: &Scenario) -> Self {
        let mut assumes: BTreeSet<_> = Property::all()
            .range(Property::GangWhole..=Property::GuaranteeHonoured)
            .copied()
            .collect();
        assumes.extend(scenario.expect.reaches.iter().filter_map(|situation| match situation {
            Situation::PartialGang => Some(Property::ReleaseJustified),
            Situation::Line => Some(Property::LineKept),
            _ => None,
        }));
        Self {
            version: Self::VERSION,
            needs: Feature::used_by(scenario),
            assumes,
            scenario: scenario.clone(),
            order: Vec::new(),
            repeat: Vec::new(),
            order_optional: false,
            cluster: None,
        }
    }

    /// Imposes the order of a counterexample that `check` found in the scenario.
    pub fn from_counterexample(scenario: &Scenario, found: &Counterexample) -> Self {
        Self {
            order: found.steps.clone(),
            repeat: found.cycle.clone(),
            ..Self::from_scenario(scenario)
        }
    }

    /// Reads and validates a trace.
    pub fn parse(json: &str) -> Result<Self, FormatError> {
        format::read::<Self>(json, "trace", Self::VERSION)?.validated()
    }

    pub(crate) fn validated(mut self) -> Result<Self, FormatError> {
        format::require_version("trace", Self::VERSION, self.version)?;
        let scenario = &self.scenario;
        scenario.validate().map_err(FormatError::new)?;
        if let Some(field) = scenario.beyond_traces() {
            return Err(FormatError::new(format!(
                "`{field}` is for `quiesce check`: a trace cannot have it"
            )));
        }
        if scenario.name.is_empty() {
            return Err(FormatError::new("the scenario has no name"));
        }
        let pods = scenario.gangs.iter().map(|gang| gang.size() as usize).sum();
        let sizes = [pods, scenario.nodes.len(), scenario.queues.len(), scenario.script.len()];
        if sizes.iter().any(|size| *size > MOST_OF_EACH) {
            return Err(FormatError::new(format!(
                "a trace has at most {MOST_OF_EACH} each of pods, nodes, queues and changes"
            )));
        }
        let named = self.cluster.iter().flat_map(|staging| {
            let exits = staging.exit_ms.keys().map(|name| ("exitMs", name));
            let gaps = staging.gap_ms.keys().map(|name| ("gapMs", name));
            exits.chain(gaps).chain(staging.uid_order.iter().map(|name| ("uidOrder", name)))
        });
        for (field, name) in named {
            if scenario.gangs.iter().all(|gang| gang.name != *name) {
                let cause = format!("cluster.{field} names {name}, which is no gang");
                return Err(FormatError::new(cause));
            }
        }
        let is_unknown = |name: &&QueueName| scenario.queues.iter().all(|it| it.name != **name);
        if let Some(name) = self.cluster.iter().flat_map(Staging::queues).find(is_unknown) {
            let cause = format!("cluster.queueSpecs names {name}, which is no queue");
            return Err(FormatError::new(cause));
        }
        self.needs.extend(Feature::used_by(scenario));
        Ok(self)
    }

    /// The trace as the text of a file.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("keys are strings") + "\n"
    }

    /// The format's JSON Schema.
    pub fn schema() -> String {
        format!("{:#}\n", schemars::schema_for!(Self).as_value())
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.scenario.name
    }

    /// The trace as a cluster plays it.
    #[cfg(feature = "cluster")]
    pub(crate) fn without_optional_order(&self) -> Self {
        match self.order_optional {
            true => Self { order: Vec::new(), repeat: Vec::new(), ..self.clone() },
            false => self.clone(),
        }
    }

    /// The features that it needs and the scheduler does not declare.
    pub(crate) fn lacks(&self, scheduler: &Declaration) -> BTreeSet<Feature> {
        &self.needs - &scheduler.features
    }

    /// The promises for want of which some of its expectation is not held against this scheduler.
    pub(crate) fn waiver(&self, scheduler: &Declaration) -> BTreeSet<Property> {
        let Expect { running, total, on, evictions, .. } = &self.scenario.expect;
        if running.is_empty() && total.is_none() && on.is_empty() && evictions.is_none() {
            return BTreeSet::new();
        }
        &self.assumes - &scheduler.obligations()
    }

    /// The progress that it expects of this scheduler. No policy excuses passing a ceiling.
    pub(crate) fn expectation(&self, scheduler: &Declaration) -> Expect {
        let expect = &self.scenario.expect;
        if self.waiver(scheduler).is_empty() {
            return expect.clone();
        }
        let runs = expect.running.values().chain(&expect.total).any(|count| count.ends().0 > 0);
        // A scheduler that may release any partial gang can end with nothing running.
        let keeps =
            |policy| !self.assumes.contains(&policy) || scheduler.promises.contains(&policy);
        let runs = runs && keeps(Property::ReleaseJustified);
        let pods = self.scenario.gangs.iter().map(|gang| gang.size()).sum();
        let total = runs.then_some(Between::Range(1, pods));
        Expect { total, never_above: expect.never_above.clone(), ..Expect::default() }
    }
}

/// The write that a step is about.
pub(crate) fn write_of(step: &Step) -> Option<&Write> {
    match step {
        Step::Land(write)
        | Step::Answer(write)
        | Step::LandLate(write)
        | Step::Drop(write)
        | Step::FailWrite(write)
        | Step::TimeOut(write)
        | Step::LoseAnswer(write) => Some(write),
        _ => None,
    }
}
