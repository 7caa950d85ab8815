//! The results of a whole run: for people, as JSON and as JUnit.

use std::collections::BTreeSet;
use std::fmt;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use quiesce_model::Property;
use serde::Serialize;

use super::failure::listed;
use super::{Explored, Judgement, Requirement, Unmet, Unsupported, Verdict};
use crate::trace::{Declaration, Feature};

/// The results of some traces against one scheduler. It serialises to the output of `--json`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    version: u32,
    /// The scheduler.
    pub scheduler: Declaration,
    /// How many traces got each verdict.
    pub totals: Totals,
    /// The properties that no trace judged.
    pub not_judged: BTreeSet<Property>,
    /// The features for want of which traces were not run.
    pub lacks: BTreeSet<Feature>,
    /// Why the run is no pass, whatever its traces did.
    pub unmet: Vec<Unmet>,
    /// Each trace's result.
    pub results: Vec<Judgement>,
    /// What was explored besides. Of those runs, `results` has only a few that did not pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explored: Option<Explored>,
}

/// How many traces got each verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    /// Passed.
    pub pass: usize,
    /// Failed.
    pub fail: usize,
    /// Not run, for lack of a feature.
    pub unsupported: usize,
    /// Cut short.
    pub inconclusive: usize,
    /// Of those that passed, how many had their expectation waived.
    pub waived: usize,
    /// Of those that passed, how many are listed as known failures.
    pub unexpected_pass: usize,
    /// Of those that failed, how many are listed as known failures.
    pub expected_fail: usize,
}

impl Totals {
    fn of(results: &[Judgement]) -> Self {
        let mut totals = Self::default();
        for result in results {
            match result.verdict {
                Ok(Verdict::Holds) => totals.pass += 1,
                Ok(Verdict::Violated(_)) => totals.fail += 1,
                Err(_) => totals.unsupported += 1,
                Ok(Verdict::Inconclusive { .. }) => totals.inconclusive += 1,
            }
            totals.waived += usize::from(!result.waived.is_empty());
            totals.unexpected_pass += usize::from(result.outcome() == Outcome::UnexpectedPass);
            totals.expected_fail += usize::from(result.outcome() == Outcome::ExpectedFail);
        }
        totals
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let among =
            |count, what| if count > 0 { format!(" ({count} {what})") } else { String::new() };
        let Self { pass, fail, unsupported, inconclusive, .. } = self;
        let waived = among(self.waived, "with the expected progress waived");
        let unexpected = among(self.unexpected_pass, "unexpectedly");
        let expected = among(self.expected_fail, "as expected");
        write!(
            f,
            "{pass} passed{waived}{unexpected}, {fail} failed{expected}, {unsupported} unsupported, \
             {inconclusive} inconclusive"
        )
    }
}

impl Report {
    /// Adds up the results.
    pub fn new(scheduler: Declaration, results: Vec<Judgement>) -> Self {
        let (mut not_judged, mut lacks) = (BTreeSet::from(Property::ALL), BTreeSet::new());
        for result in &results {
            not_judged.retain(|property| result.not_judged.contains(property));
            if let Err(Unsupported::Features(features)) = &result.verdict {
                lacks.extend(features);
            }
        }
        let unmet = Unmet::by_default(&scheduler, &lacks).into_iter().collect();
        let totals = Totals::of(&results);
        Self { version: 1, scheduler, totals, not_judged, lacks, unmet, results, explored: None }
    }

    /// Says what the scheduler must have. Any declaration that has this is then enough.
    pub fn require(&mut self, required: &[Requirement]) {
        let unmet = required.iter().filter_map(|it| it.unmet(&self.scheduler, &self.not_judged));
        self.unmet = unmet.collect();
    }

    /// Marks the results that are listed as known failures.
    pub fn expect_failures(&mut self, is_listed: impl Fn(&Judgement) -> bool) {
        for result in &mut self.results {
            result.expected_to_fail = is_listed(result);
        }
        self.totals = Totals::of(&self.results);
    }

    /// Whether a trace failed or passed against expectation, or something required is not declared.
    pub fn is_violated(&self) -> bool {
        let Totals { fail, expected_fail, unexpected_pass, .. } = self.totals;
        fail > expected_fail || unexpected_pass > 0 || self.unmet.iter().any(|it| it.is_violation())
    }

    /// Whether some trace was run, each that was went as expected, and nothing is unmet.
    pub fn conforms(&self) -> bool {
        let Totals { pass, fail, inconclusive, .. } = self.totals;
        pass + fail > 0 && inconclusive == 0 && self.unmet.is_empty() && !self.is_violated()
    }

    /// JUnit XML. An inconclusive trace is an error. One that is unsupported, waived or a known
    /// failure is skipped.
    pub fn junit(&self) -> String {
        let mut suite = TestSuite::new(&self.scheduler.name);
        suite.add_property(("not judged".to_owned(), listed(&self.not_judged)));
        suite.add_property(("not declared".to_owned(), listed(&self.lacks)));
        let failed = || TestCaseStatus::non_success(NonSuccessKind::Failure);
        let undecided = || TestCaseStatus::non_success(NonSuccessKind::Error);
        let mut add = |name: &str, status| {
            let mut case = TestCase::new(name, status);
            case.set_classname(&self.scheduler.name);
            suite.add_test_case(case);
        };
        for result in &self.results {
            let mut status = match result.outcome() {
                Outcome::Pass => TestCaseStatus::success(),
                Outcome::Fail | Outcome::UnexpectedPass => failed(),
                Outcome::Inconclusive => undecided(),
                Outcome::Waived | Outcome::ExpectedFail | Outcome::Unsupported => {
                    TestCaseStatus::skipped()
                }
            };
            status.set_message(result.detail());
            if let Some(failure) = result.failure() {
                status.set_type(failure.rule.to_string()).set_description(failure.story());
            }
            add(&result.trace, status);
        }
        if !self.unmet.is_empty() {
            let is_violation = self.unmet.iter().any(|it| it.is_violation());
            let mut status = if is_violation { failed() } else { undecided() };
            status.set_message(Vec::from_iter(self.unmet.iter().map(Unmet::to_string)).join("; "));
            add("requirements", status);
        }
        let mut report = quick_junit::Report::new("quiesce conform");
        report.add_test_suite(suite);
        report.to_string().expect("writing to memory cannot fail")
    }
}

/// A verdict as a report shows it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Pass,
    Waived,
    UnexpectedPass,
    Fail,
    ExpectedFail,
    Inconclusive,
    Unsupported,
}

impl Judgement {
    fn outcome(&self) -> Outcome {
        match self.verdict {
            Ok(Verdict::Holds) if self.expected_to_fail => Outcome::UnexpectedPass,
            Ok(Verdict::Holds) if !self.waived.is_empty() => Outcome::Waived,
            Ok(Verdict::Holds) => Outcome::Pass,
            Ok(Verdict::Violated(_)) if self.expected_to_fail => Outcome::ExpectedFail,
            Ok(Verdict::Violated(_)) => Outcome::Fail,
            Ok(Verdict::Inconclusive { .. }) => Outcome::Inconclusive,
            Err(_) => Outcome::Unsupported,
        }
    }

    fn word(&self) -> &'static str {
        match self.outcome() {
            Outcome::Pass => "pass",
            Outcome::Waived => "waived",
            Outcome::UnexpectedPass => "XPASS",
            Outcome::Fail => "FAIL",
            Outcome::ExpectedFail => "xfail",
            Outcome::Inconclusive => "INCONCLUSIVE",
            Outcome::Unsupported => "unsupported",
        }
    }

    fn detail(&self) -> String {
        match &self.verdict {
            Ok(Verdict::Holds) if self.expected_to_fail => {
                "it passes, so take it off the list of expected failures".into()
            }
            Ok(Verdict::Holds) if !self.waived.is_empty() => {
                format!("progress is waived without {}", listed(&self.waived))
            }
            Ok(Verdict::Holds) => String::new(),
            Ok(Verdict::Violated(failure)) if self.expected_to_fail => {
                format!("as expected, {}", failure.headline())
            }
            Ok(Verdict::Violated(failure)) => failure.headline(),
            Ok(Verdict::Inconclusive { because }) => because.clone(),
            Err(unsupported) => unsupported.to_string(),
        }
    }
}

/// One line for each trace, the steps of the first new failure of each rule, and the totals.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.results.iter().map(|result| result.trace.len()).max().unwrap_or(0).min(48);
        for result in &self.results {
            let line =
                format!("{:12}  {:width$}  {}", result.word(), result.trace, result.detail());
            writeln!(f, "{}", line.trim_end())?;
        }
        let mut shown = Vec::new();
        for result in self.results.iter().filter(|result| !result.expected_to_fail) {
            let Some(failure) = result.failure().filter(|it| !shown.contains(&it.rule)) else {
                continue;
            };
            shown.push(failure.rule);
            let cut = if failure.minimal.is_some() { ", cut down" } else { "" };
            writeln!(f, "\n{}{cut}:\n{}", result.trace, failure.story())?;
        }
        writeln!(f, "\n{}: {}", self.scheduler.name, self.totals)?;
        if let Some(explored) = &self.explored {
            writeln!(f, "{explored}")?;
        }
        if !self.lacks.is_empty() {
            writeln!(f, "not declared, so not tested: {}", listed(&self.lacks))?;
        }
        if !self.not_judged.is_empty() {
            writeln!(f, "not judged: {}", listed(&self.not_judged))?;
        }
        for unmet in &self.unmet {
            writeln!(f, "{}: {unmet}", if unmet.is_violation() { "FAIL" } else { "INCONCLUSIVE" })?;
        }
        Ok(())
    }
}
