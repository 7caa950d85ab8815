//! Checking one scheduler in one scenario, over every interleaving within its bounds.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use serde::Serialize;
use stateright::Model;

use crate::checker::counterexample::Counterexample;
use crate::checker::judged::{Memo, Stepper};
use crate::checker::search::breadth::{Ending, Search};
use crate::checker::search::limits::Limits;
use crate::checker::search::stateright::{Checked, Opinion};
use crate::checker::system::{State, System};
use crate::checker::verdict::Verdict;
use crate::scenario::{Bounds, Scenario, ScenarioError};
use crate::spec::property::Property;
use crate::subject::Subject;

/// Stateright gets one more thread for each so many states.
const STATES_PER_THREAD: usize = 10_000;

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
    /// A search is inconclusive if the whole process comes near to taking this many bytes.
    pub most_memory: Option<usize>,
    /// Whether Stateright repeats a complete search, and must agree.
    pub cross_check: bool,
    /// How many threads search. The result does not depend on it.
    pub threads: NonZeroUsize,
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
            most_memory: None,
            cross_check: true,
            threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            progress: Arc::default(),
        }
    }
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
    /// How many distinct states the scheduler was in, counting those between two of its steps.
    #[serde(skip)]
    pub scheduler_states: usize,
    /// How long it took.
    #[serde(skip)]
    pub elapsed: Duration,
    /// The part of that which went into finding and judging fair cycles.
    #[serde(skip)]
    pub elapsed_on_cycles: Duration,
    /// The part of that which went into Stateright's search.
    #[serde(skip)]
    pub elapsed_on_cross_check: Duration,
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
    let (system, first) = System::start(scenario, subject, &options.properties, Memo::new)?;
    Ok(search(Arc::new(system), &first, options))
}

fn search(system: Arc<System>, first: &State, options: &Options) -> Report {
    let began = Instant::now();
    let limits = Arc::new(Limits::new(options));
    let mut search = Search::new(&system, first, options);
    let mut ending = search.run(&limits);
    let (states, transitions) = (search.states(), search.transitions);
    let (missed, elapsed_on_cycles) = (search.unreached.first().copied(), search.cycle_time);
    drop(search);

    let searched = began.elapsed();
    if options.cross_check && matches!(ending, Ending::Exhausted) {
        let own = Opinion { states, safe: true, reaches_all: missed.is_none() };
        let threads = options.threads.get().min(1 + states / STATES_PER_THREAD);
        let other =
            Checked { system: system.clone(), first: first.clone(), limits: limits.clone() }
                .opinion(threads);
        ending = match limits.reached() {
            _ if other == own => Ending::Exhausted,
            Some(limit) => Ending::at_limit(limit.into()),
            None => Ending::CutShort(format!(
                "the two searches disagree: {own:?}, and Stateright's {other:?}"
            )),
        };
    }
    let elapsed_on_cross_check = began.elapsed() - searched;

    let violated = |violation, steps, cycle| {
        Verdict::Violated(Counterexample::replay(&system, first, violation, steps, cycle))
    };
    let verdict = match (ending, missed) {
        (Ending::Found { violation, steps, cycle }, _) => violated(violation, steps, cycle),
        (Ending::CutShort(because), _) => Verdict::Inconclusive { because },
        (Ending::Exhausted, Some(missed)) if options.properties.contains(&Property::Progress) => {
            let because = format!("no run reaches {}", missed.words());
            violated(Property::Progress.broken(because), Vec::new(), Vec::new())
        }
        (Ending::Exhausted, _) => Verdict::Holds,
    };

    let scenario = first.world.scenario();
    let endless = scenario.gangs.iter().any(|gang| gang.endless);
    let (not_judged, properties) = options.properties.iter().partition(|property| match property {
        Property::CacheConverges => endless || system.stepper.books(&first.judged).is_none(),
        Property::GangWhole | Property::NoLostWakeup | Property::GuaranteeHonoured => endless,
        _ => false,
    });
    Report {
        scenario: scenario.name.clone(),
        verdict,
        properties,
        not_judged,
        bounds: scenario.bounds.clone(),
        states,
        transitions,
        scheduler_states: system.stepper.len(),
        elapsed: began.elapsed(),
        elapsed_on_cycles,
        elapsed_on_cross_check,
    }
}

/// Serves Stateright's Explorer for the scenario until the process ends.
pub fn explore<S: Subject>(
    scenario: &Scenario,
    subject: &S,
    properties: &BTreeSet<Property>,
    address: SocketAddr,
) -> Result<(), ScenarioError> {
    let (system, first) = System::start(scenario, subject, properties, Memo::new)?;
    Checked { system: Arc::new(system), first, limits: Arc::default() }.checker().serve(address);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Defect, Machines, suite};

    fn outcome(name: &str, subject: &Machines, threads: usize, stepper: usize) -> impl Eq + use<> {
        let scenario = suite().into_iter().find(|scenario| scenario.name == name).unwrap();
        let options = Options { threads: threads.try_into().unwrap(), ..Options::default() };
        let memo = |first, scenario: &_| Memo::keeping(stepper, first, scenario);
        let (system, first) = System::start(&scenario, subject, &options.properties, memo).unwrap();
        let report = search(Arc::new(system), &first, &options);
        assert!(!matches!(report.verdict, Verdict::Inconclusive { .. }), "{:?}", report.verdict);
        (report.verdict, report.states, report.transitions)
    }

    #[test]
    fn the_result_depends_neither_on_the_threads_nor_on_how_many_minds_are_kept() {
        for (name, subject) in [
            ("volcano-5805", Machines::new()),
            ("kubernetes-137308", Machines::with(Defect::WarmFailover)),
            ("gang-refused-member", Machines::with(Defect::NoDryRun)),
        ] {
            assert!(
                outcome(name, &subject, 1, 100_000) == outcome(name, &subject, 4, 50),
                "{name}"
            );
        }
    }
}
