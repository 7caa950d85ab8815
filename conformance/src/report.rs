//! The results of a whole run: for people, as JSON and as JUnit.

use std::collections::BTreeSet;
use std::fmt;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use quiesce_model::Property;
use serde::Serialize;

use crate::verdict::listed;
use crate::{Declaration, Judgement, Verdict};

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
                Verdict::Pass => totals.pass += 1,
                Verdict::Fail(_) => totals.fail += 1,
                Verdict::Unsupported { .. } => totals.unsupported += 1,
                Verdict::Inconclusive { .. } => totals.inconclusive += 1,
            }
        }
        Self { version: 1, scheduler, totals, not_judged, results }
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
                Verdict::Pass => TestCaseStatus::success(),
                Verdict::Fail(_) => TestCaseStatus::non_success(NonSuccessKind::Failure),
                Verdict::Unsupported { .. } => TestCaseStatus::skipped(),
                Verdict::Inconclusive { .. } => TestCaseStatus::non_success(NonSuccessKind::Error),
            };
            status.set_message(result.verdict.detail());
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

impl Verdict {
    fn word(&self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail(_) => "FAIL",
            Self::Unsupported { .. } => "unsupported",
            Self::Inconclusive { .. } => "INCONCLUSIVE",
        }
    }

    fn detail(&self) -> String {
        match self {
            Self::Pass => String::new(),
            Self::Fail(failure) => failure.headline(),
            Self::Unsupported { obstacle: Some(what), .. } => format!("cannot stage {what}"),
            Self::Unsupported { lacks, .. } => format!("needs {}", listed(lacks)),
            Self::Inconclusive { reason } => reason.clone(),
        }
    }
}

/// One line for each trace, the story of the first failure of each rule, and the totals.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.results.iter().map(|result| result.trace.len()).max().unwrap_or(0).min(48);
        for Judgement { trace, verdict, .. } in &self.results {
            let line = format!("{:12}  {trace:width$}  {}", verdict.word(), verdict.detail());
            writeln!(f, "{}", line.trim_end())?;
        }
        let mut told = Vec::new();
        for result in &self.results {
            let Some(failure) = result.failure().filter(|it| !told.contains(&it.rule)) else {
                continue;
            };
            told.push(failure.rule);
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
        if !self.not_judged.is_empty() {
            writeln!(f, "not judged: {}", listed(&self.not_judged))?;
        }
        Ok(())
    }
}
