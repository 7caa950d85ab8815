//! Every interleaving of one scenario, for a scheduler that is seen only from outside.

use std::num::NonZeroUsize;
use std::time::Instant;

use quiesce_model::scenario::Expect;
use quiesce_model::{
    Counterexample, Options, Property, Report, Scenario, ScenarioError, Verdict, suite,
};

use super::replies::{Identity, Recalled};
use crate::runner::{Broken, Candidate, play};
use crate::trace::{Declaration, Trace};

/// Why a search could not begin.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The scenario is not valid.
    #[error(transparent)]
    Scenario(#[from] ScenarioError),
    /// The scenario uses a feature that the scheduler does not declare.
    #[error("{0}")]
    Unsupported(crate::Unsupported),
    /// The scheduler did not start.
    #[error(transparent)]
    Broken(#[from] Broken),
}

/// Explores every interleaving of the scenario, as [`quiesce_model::check`] does, and judges what
/// the candidate owes and promises. It decides after each event, whatever the bounds say.
///
/// Of the options, only the limits count. Unless the candidate [names its states](Candidate::state),
/// two runs meet only if it was told the same, so a scenario in which it retries for ever cannot be
/// exhausted.
///
/// ```
/// use quiesce_conformance::{InProcess, check};
/// use quiesce_model::{Options, Scenario, Verdict};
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
/// let report = check(&scenario, InProcess::quiesce(), &Options::default())?;
/// assert_eq!(report.verdict, Verdict::Holds);
/// # Ok::<(), quiesce_conformance::CheckError>(())
/// ```
pub fn check(
    scenario: &Scenario,
    candidate: impl Candidate,
    options: &Options,
) -> Result<Report, CheckError> {
    let (began, scheduler) = (Instant::now(), candidate.declaration().clone());
    let trace = Trace::from_scenario(scenario);
    let lacks = trace.lacks(&scheduler);
    if !lacks.is_empty() {
        return Err(CheckError::Unsupported(crate::Unsupported::Features(lacks)));
    }
    let (mut scenario, mut options) = (scenario.clone(), options.clone());
    scenario.bounds.batching = false;
    (options.properties, options.threads) = (scheduler.obligations(), NonZeroUsize::MIN);
    // A built-in scenario expects what Quiesce's policies lead to.
    let is_waived =
        !trace.assumes.is_subset(&options.properties) && suite().contains(&trace.scenario);
    if is_waived {
        options.properties.remove(&Property::Progress);
        scenario.expect = Expect::default();
    }
    let subject = Recalled::new(Box::new(candidate))?;
    let is_real = |found: &Counterexample| happens(found, &scenario, &subject, &scheduler);

    let mut found = None;
    if !subject.names_states() {
        let mut guess = options.clone();
        (guess.cross_check, guess.most_time) = (false, options.most_time.map(|most| most / 2));
        let report = quiesce_model::check(&scenario, &subject.with(Identity::Observed), &guess)?;
        found = matches!(&report.verdict, Verdict::Violated(it) if is_real(it)).then_some(report);
    }
    options.most_time = options.most_time.map(|most| most.saturating_sub(began.elapsed()));
    let mut report =
        found.map_or_else(|| quiesce_model::check(&scenario, &subject, &options), Ok)?;
    if let Some(Broken(because)) = subject.broken() {
        report.verdict = Verdict::Inconclusive { because };
    }
    report.not_judged.extend(is_waived.then_some(Property::Progress));
    report.elapsed = began.elapsed();
    Ok(report)
}

/// Whether the same property breaks when the counterexample is played as a trace.
fn happens(
    found: &Counterexample,
    scenario: &Scenario,
    subject: &Recalled,
    scheduler: &Declaration,
) -> bool {
    let mut trace = Trace::from_counterexample(scenario, found);
    trace.assumes.clear();
    let judgement = play(&trace, subject, scheduler);
    judgement.failure().is_some_and(|failure| failure.rule == found.violation.property)
}
