//! `quiesce conform`, `quiesce judge` and `quiesce pipe`.

mod input;
#[cfg(feature = "cluster")]
mod live;
mod live_arguments;
mod output;

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use clap::{Args, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use miette::{IntoDiagnostic, Result, bail, miette};
use quiesce_conformance::pipe::{Child, serve};
use quiesce_conformance::{
    Declaration, History, InProcess, Judgement, Report, Runner, Trace, generate,
};

use self::live_arguments::LiveArguments;
use self::output::Output;
use crate::exit::Exit;

#[derive(Args)]
pub struct Conform {
    /// Names of built-in traces, trace files or folders of them [default: every built-in trace]
    #[arg(value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// A scheduler that speaks the pipe protocol [default: Quiesce's engine, in this process]
    #[arg(long, value_name = "CMD")]
    exec: Option<String>,
    /// How long that scheduler has for each reply
    #[arg(long, value_name = "SECONDS", default_value_t = 10, requires = "exec")]
    #[arg(value_parser = value_parser!(u64).range(1..=86_400))]
    timeout: u64,
    /// Also walk the model through each trace this often, and run the walks that add coverage
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = value_parser!(u32).range(..=10_000))]
    walks: u32,
    /// Save each trace's history, and each failure's minimal trace, in this folder
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// List the traces and what they need, and run nothing
    #[arg(long, conflicts_with_all = ["exec", "save", "json", "junit"])]
    list: bool,
    #[command(flatten)]
    cluster: LiveArguments,
    #[command(flatten)]
    output: Output,
}

impl Conform {
    pub fn run(self) -> Result<Exit> {
        let mut traces = input::traces(&self.traces)?;
        if self.walks > 0 {
            traces.extend(walks(&traces, self.walks));
        }
        if self.list {
            return output::list(&traces);
        }
        #[cfg(not(feature = "cluster"))]
        if self.cluster.kubeconfig.is_some() {
            return Err(crate::cluster::refusal("--kubeconfig"));
        }
        #[cfg(feature = "cluster")]
        if let Some(mut live) = live::Live::connect(&self.cluster)? {
            let exit = self.run_each(&traces, live.declaration().clone(), |it| live.run(it))?;
            return Ok(live.exit(exit));
        }
        let mut runner = match &self.exec {
            Some(line) => Runner::new(self.spawn(line)?),
            None => Runner::new(InProcess::quiesce()),
        };
        self.run_each(&traces, runner.declaration().clone(), |trace| {
            let (judgement, history) = runner.run(trace);
            Ok((judgement, Some(history)))
        })
    }

    fn spawn(&self, line: &str) -> Result<Child> {
        let words = shlex::split(line).ok_or_else(|| miette!("--exec: a quote is not closed"))?;
        let Some((program, arguments)) = words.split_first() else {
            bail!("--exec: the command is empty");
        };
        let mut command = Command::new(program);
        command.args(arguments);
        Child::spawn(command, Duration::from_secs(self.timeout)).into_diagnostic()
    }

    fn run_each(
        &self,
        traces: &[Trace],
        scheduler: Declaration,
        mut run: impl FnMut(&Trace) -> Result<(Judgement, Option<History>)>,
    ) -> Result<Exit> {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}");
        let bar = ProgressBar::new(traces.len() as u64).with_style(style.into_diagnostic()?);
        let mut results = Vec::new();
        for trace in traces {
            bar.set_message(trace.name().to_owned());
            let (judgement, history) = run(trace)?;
            if let (Some(folder), Some(history)) = (&self.save, history) {
                output::save(folder, &judgement, &history)?;
            }
            results.push(judgement);
            bar.inc(1);
        }
        bar.finish_and_clear();
        self.output.report(&Report::new(scheduler, results))
    }
}

/// Generates traces, and says how much they cover.
fn walks(traces: &[Trace], walks: u32) -> Vec<Trace> {
    let (mut kept, mut taken, mut offered) = (Vec::new(), 0, 0);
    for generated in traces.iter().map(|trace| generate(trace, walks)) {
        kept.extend(generated.traces);
        (taken, offered) = (taken + generated.taken, offered + generated.offered);
    }
    eprintln!("{} walks take {taken} of the {offered} transitions on offer", kept.len());
    kept
}

#[derive(Args)]
pub struct Judge {
    /// History files of one scheduler, or folders of them
    #[arg(value_name = "HISTORY", required = true)]
    histories: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Judge {
    pub fn run(self) -> Result<Exit> {
        let histories = input::read(&self.histories, History::parse)?;
        let scheduler = &histories[0].scheduler;
        if let Some(other) = histories.iter().find(|other| other.scheduler != *scheduler) {
            let (one, other) = (&scheduler.name, &other.scheduler.name);
            bail!("the histories are of two schedulers, `{one}` and `{other}`: judge each alone");
        }
        let results = histories.iter().map(History::judge).collect();
        self.output.report(&Report::new(scheduler.clone(), results))
    }
}

pub fn pipe() -> Result<Exit> {
    serve(&mut InProcess::quiesce(), io::stdin().lock(), io::stdout().lock()).into_diagnostic()?;
    Ok(Exit::Holds)
}
