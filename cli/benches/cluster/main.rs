//! Schedulers side by side on a real API server. `scripts/cluster-bench` runs it, and
//! `docs/performance.md` gives the method.

mod audit;
mod bare;
mod contender;
mod devices;
#[allow(dead_code, unused_imports, reason = "the tests use the rest of it")]
#[path = "../../tests/cluster/harness/mod.rs"]
mod harness;
mod measure;
mod objects;
mod observer;
mod probes;
mod report;
mod run;
mod workload;
mod writes;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, ValueEnum, value_parser};

use self::contender::{Contender, Programs};
use self::report::Report;
use self::workload::{Plan, Workload};

/// Measures schedulers side by side, each on a fresh control plane.
#[derive(Parser)]
#[command(
    name = "cluster-bench",
    bin_name = "scripts/cluster-bench",
    after_help = "Exit status: 0 every run was verified, 1 one was not, 2 bad usage."
)]
struct Arguments {
    /// Run only these workloads [default: all but limits]
    #[arg(long, value_delimiter = ',')]
    workload: Vec<Workload>,
    /// Run only these contenders [default: all, and Volcano only with --volcano]
    #[arg(long, value_delimiter = ',')]
    contender: Vec<Contender>,
    /// The size of each workload, in percent
    #[arg(long, value_name = "PERCENT", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u16).range(1..=1000))]
    scale: u16,
    /// Run each workload so many times, and give the medians of the ratios
    #[arg(long, value_name = "TIMES", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u8).range(1..))]
    repeat: u8,
    /// How long a contender may take
    #[arg(long, value_name = "SECONDS", default_value_t = 90)]
    #[arg(value_parser = value_parser!(u16).range(1..))]
    limit: u16,
    /// Volcano's vc-scheduler
    #[arg(long, value_name = "FILE", value_parser = program)]
    volcano: Option<String>,
    /// Another build of quiesce [default: this checkout's]
    #[arg(long, value_name = "FILE", value_parser = program)]
    quiesce: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Be the bare client, with this kubeconfig.
    #[arg(long, hide = true, requires = "workload")]
    bare: Option<PathBuf>,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// Cargo runs a benchmark in its package's folder, so a relative path starts from the caller's.
fn program(path: &str) -> Result<String, String> {
    let path = PathBuf::from(std::env::var_os("CALLER").unwrap_or_default()).join(path);
    if path.is_file() { Ok(path.display().to_string()) } else { Err("no such file".into()) }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Arguments {
        workload, contender, scale, repeat, limit, volcano, quiesce, json, bare, ..
    } = Arguments::parse();
    if let Some(kubeconfig) = bare {
        match bare::run(&kubeconfig, &Plan::new(workload[0], scale)).await {}
    }
    if contender.contains(&Contender::Volcano) && volcano.is_none() {
        let message = "the contender volcano needs --volcano FILE";
        Arguments::command().error(ErrorKind::MissingRequiredArgument, message).exit();
    }
    let mut contenders = chosen(&contender);
    contenders.retain(|contender| *contender != Contender::Volcano || volcano.is_some());
    let programs = Programs { quiesce: quiesce.unwrap_or(harness::QUIESCE.into()), volcano };

    let mut report = Report::new(scale, contenders.iter().map(|it| (*it, programs.version(*it))));
    let has_contender =
        |it: &Workload| contenders.iter().any(|contender| contender.takes_part_in(*it));
    let mut workloads = chosen(&workload);
    // It takes longer to stage than the others take to run.
    workloads.retain(|it| *it != Workload::Limits || !workload.is_empty());
    let workloads = workloads.into_iter().filter(has_contender);
    for workload in workloads.flat_map(|it| std::iter::repeat_n(it, repeat.into())) {
        let plan = Plan::new(workload, scale);
        let mut runs = Vec::new();
        for contender in contenders.iter().filter(|it| it.takes_part_in(workload)) {
            eprintln!("{workload}: {contender}");
            let limit = Duration::from_secs(limit.into());
            runs.push(run::run(&plan, *contender, &programs, limit).await);
        }
        report.add(&plan, runs);
    }
    if json {
        println!("{}", serde_json::to_string_pretty(&report).unwrap());
    } else {
        print!("{report}");
    }
    if report.is_verified() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Those that are named, or all if none is.
fn chosen<T: ValueEnum + PartialEq>(named: &[T]) -> Vec<T> {
    let all = T::value_variants().iter();
    all.filter(|it| named.is_empty() || named.contains(it)).cloned().collect()
}
