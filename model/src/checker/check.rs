//! Checking one scheduler in one scenario, over every interleaving within its bounds.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::checker::counterexample::Counterexample;
use crate::checker::judged::{JudgedId, JudgedSubject, Memo};
use crate::checker::options::Options;
use crate::checker::search::breadth_first::{Search, SearchOutcome};
use crate::checker::search::limits::Limits;
use crate::checker::search::stateright::{StaterightModel, Summary};
use crate::checker::system::{State, System};
use crate::checker::verdict::Verdict;
use crate::scenario::{Bounds, Scenario, ScenarioError};
use crate::spec::property::Property;
use crate::subject::{DynSubject, Subject};

/// Stateright gets one more thread for each so many states.
const STATES_PER_THREAD: usize = 10_000;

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
    /// Those asked for that cannot be observed in this scheduler or scenario, or that it would
    /// take too long a search for placements or victims to judge.
    pub not_judged: Vec<Property>,
    /// The bounds within which the answer holds.
    pub bounds: Bounds,
    /// How many distinct states were found.
    pub states: usize,
    /// How many steps were taken between them.
    pub transitions: u64,
    /// How many distinct states the scheduler was in, counting those between two of its steps.
    #[doc(hidden)]
    #[serde(skip)]
    pub scheduler_states: usize,
    /// How long it took.
    #[serde(skip)]
    pub elapsed: Duration,
    /// The part of that which went into finding and judging fair cycles.
    #[doc(hidden)]
    #[serde(skip)]
    pub elapsed_on_cycles: Duration,
    /// The part of that which went into Stateright's search.
    #[doc(hidden)]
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
    check_with(scenario, subject, options, Memo::new)
}

/// `memo` may return that of earlier checks with the same subject, options and bounds.
pub(super) fn check_with(
    scenario: &Scenario,
    subject: &dyn DynSubject,
    options: &Options,
    memo: impl FnOnce(JudgedSubject, &Scenario) -> (Memo, JudgedId),
) -> Result<Report, ScenarioError> {
    let memo = |first, scenario: &Scenario| {
        let (mut memo, first) = memo(first, scenario);
        memo.recounts_every_step = !options.reduces;
        (memo, first)
    };
    let (system, first) = System::start(scenario, subject, &options.properties, memo)?;
    Ok(search(Arc::new(system), &first, options))
}

fn search(system: Arc<System>, first: &State, options: &Options) -> Report {
    let began = Instant::now();
    let limits = Arc::new(Limits::new(options));
    let mut search = Search::new(&system, first, options);
    let mut outcome = search.run(&limits);
    let (states, transitions) = (search.states(), search.transitions);
    let (missed, elapsed_on_cycles) = (search.unreached.iter().min().copied(), search.cycle_time);
    drop(search);

    let searched = began.elapsed();
    if options.cross_check && !options.reduces && matches!(outcome, SearchOutcome::Exhausted) {
        let own = Summary { states, safe: true, reaches_all: missed.is_none() };
        let threads = options.threads.get().min(1 + states / STATES_PER_THREAD);
        let other = StaterightModel {
            system: system.clone(),
            first: first.clone(),
            limits: limits.clone(),
        }
        .search(threads);
        outcome = match limits.reached() {
            _ if other == own => SearchOutcome::Exhausted,
            Some(limit) => SearchOutcome::at_limit(limit.into()),
            None => SearchOutcome::Inconclusive(format!(
                "the two searches disagree: {own:?}, and Stateright's {other:?}"
            )),
        };
    }
    let elapsed_on_cross_check = began.elapsed() - searched;

    let violated = |violation, steps, cycle| {
        Verdict::Violated(Counterexample::replay(&system, first, violation, steps, cycle))
    };
    let cut_short = system.cut_short(first);
    let rests_on_a_guess = match &outcome {
        SearchOutcome::Found { violation, .. } => cut_short.contains(&violation.property),
        SearchOutcome::Exhausted => !cut_short.is_empty(),
        SearchOutcome::Inconclusive(_) => false,
    };
    let verdict = match (outcome, missed) {
        _ if rests_on_a_guess => Verdict::Inconclusive {
            because: "whether some gang could start has too many placements or victims to try"
                .into(),
        },
        (SearchOutcome::Found { violation, steps, cycle }, _) => violated(violation, steps, cycle),
        (SearchOutcome::Inconclusive(because), _) => Verdict::Inconclusive { because },
        (SearchOutcome::Exhausted, Some(missed))
            if options.properties.contains(&Property::Progress) =>
        {
            let because = format!("no run reaches {}", missed.words());
            violated(Property::Progress.broken(because), Vec::new(), Vec::new())
        }
        (SearchOutcome::Exhausted, _) => Verdict::Holds,
    };

    let scenario = first.world.scenario();
    let not_judged = system.not_judged(first);
    Report {
        scenario: scenario.name.clone(),
        verdict,
        properties: options.properties.difference(&not_judged).copied().collect(),
        not_judged: not_judged.into_iter().collect(),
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
    StaterightModel { system: Arc::new(system), first, limits: Arc::default() }.serve(address);
    Ok(())
}

#[cfg(test)]
mod tests;
