//! What a project's CI holds a run to: the features and promises that must be there, and the
//! failures that are known.

use std::path::{Path, PathBuf};

use clap::Args;
use miette::{IntoDiagnostic, Result, bail};
use quiesce_api::manifest::{Origin, Source};
use quiesce_conformance::{Case, Judgement, Report, Requirement, Trace, UnknownRequirement, suite};
use quiesce_model::Property;

/// In place of a name, it stands for every case.
const ANY: &str = "*";

#[derive(Args)]
pub struct GateArguments {
    /// Fail unless the scheduler has these features and promises
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = requirement)]
    require: Vec<Requirement>,
    /// Cases that are known to fail, one `NAME [PROPERTY]` to a line. They must not pass
    #[arg(long, value_name = "FILE")]
    expected_failures: Option<PathBuf>,
}

fn requirement(name: &str) -> Result<Requirement, UnknownRequirement> {
    name.trim().to_lowercase().parse()
}

impl GateArguments {
    /// The file may name any built-in or generated case, be it one of this run or not, and `traces`.
    pub fn load(&self, traces: &[Trace]) -> Result<Gate> {
        let expected = match &self.expected_failures {
            Some(path) => read(path, &[traces.to_vec(), suite()].concat())?,
            None => Vec::new(),
        };
        Ok(Gate { required: self.require.clone(), expected })
    }
}

pub struct Gate {
    required: Vec<Requirement>,
    expected: Vec<ExpectedFailure>,
}

struct ExpectedFailure {
    /// Any case, if absent.
    case: Option<Case>,
    /// Any property, if absent.
    rule: Option<Property>,
}

impl Gate {
    pub fn apply(&self, report: &mut Report) {
        if !self.required.is_empty() {
            report.require(&self.required);
        }
        report.expect_failures(|result| self.expects_to_fail(result));
    }

    pub fn expects_failures(&self) -> bool {
        !self.expected.is_empty()
    }

    /// The cases that are listed by name.
    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.expected.iter().flat_map(|expected| &expected.case)
    }

    /// A case that breaks another property than the listed one has a new failure.
    pub fn expects_to_fail(&self, result: &Judgement) -> bool {
        let is_it = |case: &Case| case.trace().name() == result.trace;
        self.expected.iter().any(|ExpectedFailure { case, rule }| match result.failure() {
            Some(failure) => {
                case.as_ref().is_none_or(is_it) && rule.is_none_or(|rule| rule == failure.rule)
            }
            None => case.as_ref().is_some_and(is_it),
        })
    }
}

fn read(path: &Path, traces: &[Trace]) -> Result<Vec<ExpectedFailure>> {
    if path.is_dir() {
        bail!("--expected-failures: {} is a folder", path.display());
    }
    let mut expected = Vec::new();
    for source in Source::load(&[path.to_owned()]).into_diagnostic()? {
        let text = source.text.replace("\r\n", "\n");
        for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
            let origin = Origin { line: Some(number), ..Origin::file(&source.name) };
            let entry = parse(line, traces).map_err(|cause| origin.error(cause));
            expected.extend(entry.into_diagnostic()?);
        }
    }
    Ok(expected)
}

fn parse(line: &str, traces: &[Trace]) -> Result<Option<ExpectedFailure>, String> {
    let words: Vec<_> = line.split_whitespace().take_while(|it| !it.starts_with('#')).collect();
    let Some((last, others)) = words.split_last() else { return Ok(None) };
    // The name of a user's trace may have spaces in it, and capitals.
    let case = |words: &[&str]| {
        let name = words.join(" ");
        Case::named(&name, traces).or_else(|| Case::named(&name.to_lowercase(), traces))
    };
    if let Some(case) = case(&words) {
        return Ok(Some(ExpectedFailure { case: Some(case), rule: None }));
    }
    let rule = Property::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(last));
    let unknown = |words: &[&str]| {
        Err(format!("there is no case `{}`; see `quiesce conform --list`", words.join(" ")))
    };
    match (case(others), rule) {
        (Some(case), Some(_)) => Ok(Some(ExpectedFailure { case: Some(case), rule })),
        (None, Some(_)) if others == [ANY] => Ok(Some(ExpectedFailure { case: None, rule })),
        _ if words == [ANY] => Err(format!("`{ANY}` needs a property after it")),
        (None, Some(_)) if !others.is_empty() => unknown(others),
        (None, _) if others != [ANY] => unknown(&words),
        _ => Err(format!("there is no property `{last}`")),
    }
}
