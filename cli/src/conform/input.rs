//! Finding the traces and histories that the command line names.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::slice;

use miette::{IntoDiagnostic, Result, bail};
use quiesce_api::manifest::{Origin, Source};
use quiesce_conformance::{FormatError, Trace, suite};

/// A built-in trace's name stands for that trace; a file of the same name is `./NAME`.
pub fn traces(arguments: &[PathBuf]) -> Result<Vec<Trace>> {
    let built_in = suite();
    if arguments.is_empty() {
        return Ok(built_in);
    }
    let mut traces = Vec::new();
    for argument in arguments {
        match built_in.iter().find(|trace| argument.as_os_str() == trace.name()) {
            Some(trace) => traces.push(trace.clone()),
            None if argument != "-" && !argument.exists() => bail!(
                "{}: there is no such file or built-in trace; see `quiesce conform --list`",
                argument.display()
            ),
            None => traces.extend(read(slice::from_ref(argument), Trace::parse)?),
        }
    }
    let mut names = BTreeSet::new();
    if let Some(trace) = traces.iter().find(|trace| !names.insert(trace.name())) {
        bail!("there are two traces named `{}`", trace.name());
    }
    Ok(traces)
}

/// Reads at least one file for each path.
pub fn read<T>(paths: &[PathBuf], parse: fn(&str) -> Result<T, FormatError>) -> Result<Vec<T>> {
    let read = |source: &Source| {
        let origin = |line| Origin { line, ..Origin::file(&source.name) };
        parse(&source.text).map_err(|error| origin(error.line).error(error)).into_diagnostic()
    };
    Source::load(paths).into_diagnostic()?.iter().map(read).collect()
}
