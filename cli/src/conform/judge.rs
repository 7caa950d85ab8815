//! `quiesce judge`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Args, value_parser};
use miette::{Result, bail};
use quiesce_conformance::{History, Judgement, Report};
use quiesce_model::before_deadline;

use super::input;
use super::output::Output;
use crate::exit::Exit;

#[derive(Args)]
pub struct Judge {
    /// History files of one scheduler, or folders of them
    #[arg(value_name = "HISTORY", required = true)]
    histories: Vec<PathBuf>,
    /// Stop after this long, reading included. The histories that are left are inconclusive
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..))]
    time_limit: Option<u64>,
    #[command(flatten)]
    output: Output,
}

impl Judge {
    pub fn run(self) -> Result<Exit> {
        let Self { histories: paths, time_limit, output } = self;
        let deadline =
            time_limit.and_then(|it| Instant::now().checked_add(Duration::from_secs(it)));
        let in_time = format!("within the limit of {}s", time_limit.unwrap_or_default());
        let read = move || input::read(&paths, History::parse);
        let Some(histories) = before_deadline(deadline, move |report| _ = report(read())).pop()
        else {
            eprintln!("Inconclusive: the histories were not read {in_time}.");
            return Ok(Exit::Inconclusive);
        };
        let histories = histories?;
        let scheduler = histories[0].scheduler.clone();
        if let Some(other) = histories.iter().find(|other| other.scheduler != scheduler) {
            let (one, other) = (&scheduler.name, &other.scheduler.name);
            bail!("the histories are of two schedulers, `{one}` and `{other}`: judge each alone");
        }
        let traces: Vec<_> = histories.iter().map(|history| history.trace.clone()).collect();
        let gate = output.gate.load(&traces)?;
        let mut results = before_deadline(deadline, move |report| {
            histories.iter().all(|history| report(history.judge()));
        });
        let late = |trace| Judgement::inconclusive(trace, format!("it was not judged {in_time}"));
        results.extend(traces[results.len()..].iter().map(late));
        output.report(Report::new(scheduler, results), &gate)
    }
}
