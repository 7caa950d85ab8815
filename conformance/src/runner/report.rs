//! The results of a whole run: for people, as JSON and as JUnit.

use std::collections::BTreeSet;
use std::fmt;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use quiesce_model::Property;
use serde::Serialize;

use super::failure::listed;
use super::{Explored, Judgement, Verdict};
use crate::trace::Declaration;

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
    /// Each trace's result.
    pub results: Vec<Judgement>,
    /// What was explored besides. Of those runs, `results` has only a few that did not pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explored: Option<Explored>,
}

/// How many traces got each verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    /// Passed.
    pub pass: usize,
    /// Failed.
    pub fail: usize,
    /// Not run, for lack of a feature.
    pub unsupported: usize,
    /// Cut short.
    pub inconclusive: usize,
}

impl Report {
    /// Adds up the results.
    pub fn new(scheduler: Declaration, results: Vec<Judgement>) -> Self {
        let mut totals = Totals::default();
        let mut not_judged = BTreeSet::from(Property::ALL);
        for result in &results {
            not_judged.retain(|property| result.not_judged.contains(property));
            match result.verdict {
                Ok(Verdict::Holds) => totals.pass += 1,
                Ok(Verdict::Violated(_)) => totals.fail += 1,
                Err(_) => totals.unsupported += 1,
                Ok(Verdict::Inconclusive { .. }) => totals.inconclusive += 1,
            }
        }
        Self { version: 1, scheduler, totals, not_judged, results, explored: None }
    }

    /// Whether some trace passed, and every other is unsupported.
    pub fn conforms(&self) -> bool {
        self.totals.pass > 0 && self.totals.fail + self.totals.inconclusive == 0
    }

    /// JUnit XML, in which an unsupported trace is skipped and an inconclusive one is an error.
    pub fn junit(&self) -> String {
        let mut suite = TestSuite::new(&self.scheduler.name);
        suite.add_property(("not judged".to_owned(), listed(&self.not_judged)));
        for result in &self.results {
            let mut status = match result.verdict {
                Ok(Verdict::Holds) => TestCaseStatus::success(),
                Ok(Verdict::Violated(_)) => TestCaseStatus::non_success(NonSuccessKind::Failure),
                Err(_) => TestCaseStatus::skipped(),
                Ok(Verdict::Inconclusive { .. }) => {
                    TestCaseStatus::non_success(NonSuccessKind::Error)
                }
            };
            status.set_message(result.detail());
            if let Some(failure) = result.failure() {
                status.set_type(failure.rule.to_string()).set_description(failure.to_string());
            }
            let mut case = TestCase::new(&result.trace, status);
            case.set_classname(&self.scheduler.name);
            suite.add_test_case(case);
        }
        let mut report = quick_junit::Report::new("quiesce conform");
        report.add_test_suite(suite);
        report.to_string().expect("writing to memory cannot fail")
    }
}

impl Judgement {
    fn word(&self) -> &'static str {
        match self.verdict {
            Ok(Verdict::Holds) => "pass",
            Ok(Verdict::Violated(_)) => "FAIL",
            Ok(Verdict::Inconclusive { .. }) => "INCONCLUSIVE",
            Err(_) => "unsupported",
        }
    }

    fn detail(&self) -> String {
        match &self.verdict {
            Ok(Verdict::Holds) => String::new(),
            Ok(Verdict::Violated(failure)) => failure.headline(),
            Ok(Verdict::Inconclusive { because }) => because.clone(),
            Err(unsupported) => unsupported.to_string(),
        }
    }
}

/// One line for each trace, the steps of the first failure of each rule, and the totals.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.results.iter().map(|result| result.trace.len()).max().unwrap_or(0).min(48);
        for result in &self.results {
            let line =
                format!("{:12}  {:width$}  {}", result.word(), result.trace, result.detail());
            writeln!(f, "{}", line.trim_end())?;
        }
        let mut shown = Vec::new();
        for result in &self.results {
            let Some(failure) = result.failure().filter(|it| !shown.contains(&it.rule)) else {
                continue;
            };
            shown.push(failure.rule);
            let cut = if failure.minimal.is_some() { ", cut down" } else { "" };
            writeln!(f, "\n{}{cut}:\n{failure}{}", result.trace, failure.headline())?;
        }
        let Totals { pass, fail, unsupported, inconclusive } = self.totals;
        writeln!(
            f,
            "\n{}: {pass} passed, {fail} failed, {unsupported} unsupported, \
             {inconclusive} inconclusive",
            self.scheduler.name
        )?;
        if let Some(explored) = &self.explored {
            writeln!(f, "{explored}")?;
        }
        if !self.not_judged.is_empty() {
            writeln!(f, "not judged: {}", listed(&self.not_judged))?;
        }
        Ok(())
    }
}
