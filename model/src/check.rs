//! Checking one scheduler in one scenario, over every interleaving within its bounds.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde::Serialize;
use stateright::Model;

use crate::property::Property;
use crate::scenario::{Bounds, Scenario, ScenarioError};
use crate::search::breadth::{Ending, Search};
use crate::search::stateright::{Checked, Opinion};
use crate::story::Counterexample;
use crate::subject::Subject;
use crate::system::System;

/// How many states of the scheduler a search keeps at hand.
const REMEMBERED: usize = 30_000;

/// What to judge, and when to give up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The properties that the scheduler is held to.
    pub properties: BTreeSet<Property>,
    /// A search that finds more states than this is inconclusive.
    pub most_states: usize,
    /// A search that takes longer than this is inconclusive.
    pub most_time: Option<Duration>,
    /// Whether Stateright searches too, on a second thread, and must agree.
    pub cross_check: bool,
    /// Kept at the number of states found so far.
    pub progress: Arc<AtomicU64>,
}

impl Default for Options {
    fn default() -> Self {
        Self::judging(Property::all())
    }
}

impl Options {
    /// The default limits, for these properties.
    pub fn judging(properties: impl IntoIterator<Item = Property>) -> Self {
        Self {
            properties: properties.into_iter().collect(),
            most_states: 20_000_000,
            most_time: None,
            cross_check: true,
            progress: Arc::default(),
        }
    }
}

/// The answer of a check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "result", rename_all = "camelCase")]
pub enum Verdict {
    /// The search was complete, and every judged property holds within the bounds.
    Holds,
    /// A property is broken. The search stops there, so it says nothing about the others.
    Violated(Counterexample),
    /// There is no answer.
    Inconclusive {
        /// Why not.
        because: String,
    },
}

/// What a check found, and what it covered.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The scenario's name.
    pub scenario: String,
    /// The answer.
    pub verdict: Verdict,
    /// The properties that were judged.
    pub properties: Vec<Property>,
    /// Those asked for that cannot be observed in this scheduler or scenario.
    pub not_judged: Vec<Property>,
    /// The bounds within which the answer holds.
    pub bounds: Bounds,
    /// How many distinct states were found.
    pub states: usize,
    /// How many steps were taken between them.
    pub transitions: u64,
    /// How long it took.
    #[serde(skip)]
    pub elapsed: Duration,
}

/// Explores every interleaving of the scenario with the scheduler.
///
/// ```
/// use quiesce_model::{Machines, Options, Scenario, Verdict, check};
///
/// let scenario = Scenario::parse(
///     "
///     version: 1
///     name: one-gang
///     nodes: [{name: n1, allocatable: {cpu: 2}}]
///     gangs: [{name: pair, arrives: anyTime, members: [{count: 2, requests: {cpu: 1}}]}]
///     expect: {running: {pair: 2}}
///     ",
/// )?;
/// assert_eq!(check(&scenario, &Machines::new(), &Options::default())?.verdict, Verdict::Holds);
/// # Ok::<(), quiesce_model::ScenarioError>(())
/// ```
pub fn check<S: Subject>(
    scenario: &Scenario,
    subject: &S,
    options: &Options,
) -> Result<Report, ScenarioError> {
    let system = || System::new(scenario, subject, &options.properties, REMEMBERED);
    let second = options.cross_check.then(system).transpose()?;
    Ok(search(&system()?, second, options))
}

fn search(system: &System, second: Option<System>, options: &Options) -> Report {
    let began = Instant::now();
    let abandoned = Arc::new(AtomicBool::new(false));
    let second = second.map(|system| Checked { system, abandoned: abandoned.clone() });
    let second = second.map(|model| std::thread::spawn(|| model.opinion()));
    let mut search = Search::new(system);
    let ending = search.run(options);
    abandoned.store(!matches!(ending, Ending::Exhausted), Ordering::Relaxed);
    let opinion =
        second.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));

    let own =
        Opinion { states: search.states(), safe: true, reaches_all: search.unreached.is_empty() };
    let missed =
        search.unreached.first().filter(|_| options.properties.contains(&Property::Progress));
    let verdict = match (ending, opinion, missed) {
        (Ending::Found { violation, steps, cycle }, ..) => {
            Verdict::Violated(Counterexample::tell(system, violation, steps, cycle))
        }
        (Ending::CutShort(because), ..) => Verdict::Inconclusive { because },
        (Ending::Exhausted, Some(other), _) if other != own => Verdict::Inconclusive {
            because: format!("the two searches disagree: {own:?}, and Stateright's {other:?}"),
        },
        (Ending::Exhausted, _, Some(situation)) => {
            let violation =
                Property::Progress.broken(format!("no run reaches {}", situation.words()));
            Verdict::Violated(Counterexample::tell(system, violation, Vec::new(), Vec::new()))
        }
        (Ending::Exhausted, _, None) => Verdict::Holds,
    };

    let scenario = system.first.world.scenario();
    let endless = scenario.gangs.iter().any(|gang| gang.endless);
    let (not_judged, properties) = options.properties.iter().partition(|property| match property {
        Property::CacheConverges => endless || system.first.mind.ledger.is_none(),
        Property::GangWhole | Property::NoLostWakeup | Property::GuaranteeHonoured => endless,
        _ => false,
    });
    Report {
        scenario: scenario.name.clone(),
        verdict,
        properties,
        not_judged,
        bounds: scenario.bounds.clone(),
        states: search.states(),
        transitions: search.transitions,
        elapsed: began.elapsed(),
    }
}

/// Serves Stateright's Explorer for the scenario until the process ends.
pub fn explore<S: Subject>(
    scenario: &Scenario,
    subject: &S,
    properties: &BTreeSet<Property>,
    address: SocketAddr,
) -> Result<(), ScenarioError> {
    let system = System::new(scenario, subject, properties, REMEMBERED)?;
    Checked { system, abandoned: Arc::default() }.checker().serve(address);
    Ok(())
}
