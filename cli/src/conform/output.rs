//! Where results go: the terminal, JUnit, and a folder of histories.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use miette::{IntoDiagnostic, Result, WrapErr};
use quiesce_conformance::pipe::Log;
use quiesce_conformance::{History, Judgement, Report, Trace};

use super::gate::{Gate, GateArguments};
use crate::exit::Exit;

#[derive(Args)]
pub struct Output {
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    pub gate: GateArguments,
}

impl Output {
    pub fn report(&self, mut report: Report, gate: &Gate) -> Result<Exit> {
        gate.apply(&mut report);
        print(&match self.json {
            true => serde_json::to_string_pretty(&report).into_diagnostic()? + "\n",
            false => report.to_string(),
        })?;
        if let Some(path) = &self.junit {
            write(path, &report.junit())?;
        }
        Ok(match report.is_violated() {
            true => Exit::Violated,
            false if report.conforms() => Exit::Holds,
            false => Exit::Inconclusive,
        })
    }
}

pub fn list(traces: &[Trace]) -> Result<Exit> {
    let entry = |trace: &Trace| {
        let needs: Vec<_> = trace.needs.iter().map(ToString::to_string).collect();
        format!("{} [{}]\n    {}\n", trace.name(), needs.join(", "), trace.scenario.about)
    };
    print(&traces.iter().map(entry).collect::<String>())?;
    Ok(Exit::Holds)
}

pub fn save(folder: &Path, judgement: &Judgement, history: &History) -> Result<()> {
    // A trace's name is its author's text, and must not lead out of the folder.
    let escape = |byte: u8| match byte {
        b'-' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let file = judgement.trace.bytes().map(escape).collect::<String>() + ".json";
    if let Some(failure) = judgement.failure() {
        let minimal = failure.minimal.as_ref().unwrap_or(&history.trace);
        write(&folder.join("failures").join(&file), &minimal.to_json())?;
    }
    match &judgement.verdict {
        Err(_unsupported) => Ok(()),
        Ok(_) => write(&folder.join("histories").join(&file), &history.to_json()),
    }
}

pub fn log(path: &Path) -> Result<Log> {
    writing(path, || File::create(path)).map(Log::new)
}

fn write(path: &Path, text: &str) -> Result<()> {
    writing(path, || fs::write(path, text))
}

fn writing<T>(path: &Path, write: impl FnOnce() -> io::Result<T>) -> Result<T> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| write());
    written.into_diagnostic().wrap_err_with(|| format!("cannot write {}", path.display()))
}

/// A reader that leaves early, as `head` does, changes no verdict.
fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.into_diagnostic(),
    }
}
