//! Finding the traces and histories that the command line names.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{iter, slice};

use miette::{IntoDiagnostic, Result, bail};
use quiesce_api::manifest::{Origin, Source};
use quiesce_conformance::{Case, FormatError, Trace, suite};

/// A name that a run prints stands for what was run; a file of the same name is `./NAME`. A walk or
/// an order through a trace from a file can be named beside that file.
pub fn cases(arguments: &[PathBuf]) -> Result<Vec<Case>> {
    let built_in = suite();
    if arguments.is_empty() {
        return Ok(built_in.into_iter().map(Case::from).collect());
    }
    let named = |argument: &PathBuf, traces: &[Trace]| Case::named(argument.to_str()?, traces);
    let mut found = Vec::new();
    for argument in arguments {
        let is_file = argument == "-" || argument.exists() && named(argument, &built_in).is_none();
        let paths = if is_file { slice::from_ref(argument) } else { &[] };
        found.push(read(paths, Trace::parse)?);
    }
    let mut known = found.concat();
    known.extend(built_in);
    let mut cases = Vec::new();
    for (argument, found) in iter::zip(arguments, found) {
        match found.is_empty().then(|| named(argument, &known)) {
            None => cases.extend(found.into_iter().map(Case::from)),
            Some(Some(case)) => cases.push(case),
            Some(None) => bail!(
                "{}: there is no such file or built-in trace; see `quiesce conform --list`",
                argument.display()
            ),
        }
    }
    let mut names = BTreeSet::new();
    if let Some(name) = cases.iter().map(|case| case.trace().name()).find(|it| !names.insert(*it)) {
        bail!("there are two traces named `{name}`");
    }
    Ok(cases)
}

/// Reads at least one file for each path.
pub fn read<T>(paths: &[PathBuf], parse: fn(&str) -> Result<T, FormatError>) -> Result<Vec<T>> {
    let read = |source: &Source| {
        let origin = |line| Origin { line, ..Origin::file(&source.name) };
        parse(&source.text).map_err(|error| origin(error.line).error(error)).into_diagnostic()
    };
    Source::load(paths).into_diagnostic()?.iter().map(read).collect()
}
