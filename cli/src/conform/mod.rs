//! `quiesce conform`, `quiesce judge` and `quiesce pipe`.

mod explore;
mod gate;
mod input;
mod judge;
#[cfg(feature = "cluster")]
mod live;
mod live_arguments;
#[cfg(feature = "cluster")]
mod live_run;
mod output;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{io, iter};

use clap::{Args, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use miette::{IntoDiagnostic, Result, bail, miette};
use quiesce_conformance::pipe::{Child, Log, serve};
use quiesce_conformance::{
    Case, Generated, History, InProcess, Judgement, Report, Runner, Trace, generate,
};

use self::explore::ExploreArguments;
use self::gate::Gate;
pub use self::judge::Judge;
use self::live_arguments::LiveArguments;
use self::output::Output;
use crate::exit::Exit;

#[derive(Args)]
pub struct Conform {
    /// Names that a run has printed, trace files or folders of them [default: every built-in trace,
    /// and then an exploration]
    #[arg(value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// A scheduler that speaks the pipe protocol [default: Quiesce's engine, in this process]
    #[arg(long, value_name = "CMD")]
    exec: Option<String>,
    /// How long that scheduler has for each reply
    #[arg(long, value_name = "SECONDS", default_value_t = 10, requires = "exec")]
    #[arg(value_parser = value_parser!(u64).range(1..=86_400))]
    timeout: u64,
    /// Write every request to that scheduler, with its reply, to this file as a line of JSON
    #[arg(long, value_name = "FILE", requires = "exec")]
    log: Option<PathBuf>,
    /// Also walk the model through each trace this often, and run the walks that add coverage
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(value_parser = value_parser!(u32).range(..=i64::from(Generated::MOST_WALKS)))]
    walks: u32,
    /// Stop at the first failure
    #[arg(long)]
    fail_fast: bool,
    /// Report failures as they were found, without cutting them down
    #[arg(long)]
    no_reduce: bool,
    /// Save each trace's history, and each failure's minimal trace, in this folder
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// List the traces and what they need, and run nothing
    #[arg(long, conflicts_with_all = ["exec", "save", "json", "junit"])]
    list: bool,
    #[command(flatten)]
    explore: ExploreArguments,
    #[command(flatten)]
    cluster: LiveArguments,
    #[command(flatten)]
    output: Output,
}

impl Conform {
    pub fn run(self) -> Result<Exit> {
        #[cfg(feature = "cluster")]
        if let Some(path) = self.cluster.kubeconfig.as_ref().filter(|_| self.cluster.clean_up) {
            return live::clean_up(path);
        }
        let mut cases = input::cases(&self.traces)?;
        let traces: Vec<_> = cases.iter().map(|case| case.trace().clone()).collect();
        if self.walks > 0 {
            cases.extend(walks(&traces, self.walks).into_iter().map(Case::from));
        }
        if self.list {
            return output::list(
                &cases.iter().map(|case| case.trace().clone()).collect::<Vec<_>>(),
            );
        }
        let gate = self.output.gate.load(&traces)?;
        #[cfg(not(feature = "cluster"))]
        if self.cluster.kubeconfig.is_some() {
            return Err(crate::cluster::refusal("--kubeconfig"));
        }
        let seeded = cases.iter().find(|case| case.is_seeded_order());
        if let Some(case) = seeded.filter(|_| self.cluster.kubeconfig.is_some()) {
            let name = case.trace().name();
            bail!(
                "{name}: a seeded order is drawn over the pipe; --save writes a failure as a trace"
            );
        }
        #[cfg(feature = "cluster")]
        if self.cluster.kubeconfig.is_some() {
            return self.run_on_cluster(&cases, &gate);
        }
        if self.traces.is_empty() {
            // An exploration names only what fails, so it could not show that one of these passes.
            for listed in gate.cases() {
                if cases.iter().all(|case| case.trace().name() != listed.trace().name()) {
                    cases.push(listed.clone());
                }
            }
        }
        self.output.report(self.play(&cases, &traces, &gate)?, &gate)
    }

    /// Plays the cases in virtual time, and then explores.
    fn play(&self, cases: &[Case], traces: &[Trace], gate: &Gate) -> Result<Report> {
        let mut runner = self.runner()?;
        let scheduler = runner.declaration().clone();
        let mut results = self.run_each(cases, gate, |case| {
            let (mut judgement, history) = case.record(&mut runner);
            if !self.no_reduce {
                runner.cut_down(&history.trace, &mut judgement);
            }
            Ok((judgement, Some(history)))
        })?;
        let has_ended =
            runner.has_given_up() || results.last().is_some_and(|it| self.stops_at(it, gate));
        let Some(mut exploration) =
            self.explore.exploration(self.traces.is_empty()).filter(|_| !has_ended)
        else {
            return Ok(Report::new(scheduler, results));
        };
        exploration.fails_fast = self.fail_fast && !gate.expects_failures();
        exploration.cuts_down = !self.no_reduce;
        let jobs = if self.log.is_some() { 1 } else { self.explore.jobs() };
        // A program that cannot run twice at once is explored by one process.
        let others = (1..jobs).map_while(|_| self.runner().ok());
        let mut runners: Vec<_> = iter::once(runner).chain(others).collect();
        let (explored, named) = explore::show(&exploration, &mut runners, traces)?;
        for (judgement, history) in named {
            if results.iter().all(|result| result.trace != judgement.trace) {
                self.save(&judgement, &history)?;
                results.push(judgement);
            }
        }
        let mut report = Report::new(scheduler, results);
        report.explored = Some(explored);
        Ok(report)
    }

    fn runner(&self) -> Result<Runner> {
        let log = self.log.as_deref().map(output::log).transpose()?;
        Ok(match &self.exec {
            Some(line) => Runner::new(spawn(line, self.timeout, log)?),
            None => Runner::new(InProcess::quiesce()),
        })
    }

    fn stops_at(&self, judgement: &Judgement, gate: &Gate) -> bool {
        self.fail_fast && judgement.failure().is_some() && !gate.expects_to_fail(judgement)
    }

    fn save(&self, judgement: &Judgement, history: &History) -> Result<()> {
        self.save.as_ref().map_or(Ok(()), |folder| output::save(folder, judgement, history))
    }

    fn run_each(
        &self,
        cases: &[Case],
        gate: &Gate,
        mut run: impl FnMut(&Case) -> Result<(Judgement, Option<History>)>,
    ) -> Result<Vec<Judgement>> {
        let bar = progress_bar(cases.len() as u64)?;
        let mut results = Vec::new();
        for case in cases {
            bar.set_message(case.trace().name().to_owned());
            let (judgement, history) = run(case)?;
            history.map_or(Ok(()), |history| self.save(&judgement, &history))?;
            let stops = self.stops_at(&judgement, gate);
            results.push(judgement);
            bar.inc(1);
            if stops {
                break;
            }
        }
        bar.finish_and_clear();
        Ok(results)
    }
}

/// Runs the command of `--exec`.
pub fn spawn(line: &str, timeout: u64, log: Option<Log>) -> Result<Child> {
    let words = shlex::split(line).ok_or_else(|| miette!("--exec: a quote is not closed"))?;
    let Some((program, arguments)) = words.split_first() else {
        bail!("--exec: the command is empty");
    };
    let mut command = Command::new(program);
    command.args(arguments);
    Child::spawn_logged(command, Duration::from_secs(timeout), log).into_diagnostic()
}

fn progress_bar(length: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}");
    Ok(ProgressBar::new(length).with_style(style.into_diagnostic()?))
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

pub fn pipe() -> Result<Exit> {
    serve(&mut InProcess::quiesce(), io::stdin().lock(), io::stdout().lock()).into_diagnostic()?;
    Ok(Exit::Holds)
}
