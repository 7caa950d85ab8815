//! Measures how faithful the rules of `quiesce check` are to the real Volcano and Kueue.
//! docs/testing.md has the commands, and docs/schedulers.md the results. Their samples are:
//!
//! | Scheduler | Configurations | `--seed` | `--count` |
//! |---|---|---|---|
//! | Volcano 1.15.1 | capacity, proportion | 4 | 10 |
//! | | hierarchy | 1 and 2 | 10 |
//! | | the others | 1 | 10 |
//! | Volcano 1.10.2 | capacity; proportion | 2 | 20; 10 |
//! | Kueue | fair, classic | 2 | 20 |
//! | | both with `flavors`, and classic with `partial` | 1 | 12 |
//! | | usage with `usage` and `partial` | 4 | 10 |
//! | | with `topology` | 1 to 16 | one pass each |
//!
//! Budgets and quotas keep a fixed status, and cooldowns and waiting times are one second. The audit
//! can fail: `tally --rules volcano@1.15` refuses 10 of the 49 histories of Volcano 1.10.2.

mod draw;
mod history;
mod sample;
mod tally;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::Mutex;

use clap::Parser;
use miette::{IntoDiagnostic, Result, bail};
use quiesce_api::manifest::Dialect;
use quiesce_model::analysis::Rules;

use crate::draw::Feature;
use crate::sample::{Case, Prediction, Sample};
use crate::tally::Outcome;

/// A loop can hang on a race or on the order of random UIDs, so it gets this many runs to show.
const ATTEMPTS: usize = 3;

#[derive(Parser)]
enum Stage {
    /// Draws a seeded sample of configurations, and writes each with its prediction and trace.
    Draw {
        folder: PathBuf,
        #[arg(long)]
        rules: Rules,
        /// The configuration that the scheduler runs with.
        #[arg(long)]
        config: PathBuf,
        #[arg(long, default_value_t = 1)]
        seed: u64,
        /// How many to keep. Half of them are predicted to loop, if that many are drawn.
        #[arg(long, default_value_t = 24)]
        count: usize,
        /// A feature of the scheduler that the clusters use. It may be given more than once.
        #[arg(long = "with", value_enum)]
        features: Vec<Feature>,
    },
    /// Plays the traces to the scheduler that runs on a cluster. It goes on where it was stopped.
    Replay {
        folder: PathBuf,
        #[arg(long)]
        kubeconfig: PathBuf,
        /// How many at once. Volcano's shares span the cluster, so it takes only one.
        #[arg(long, default_value_t = 1)]
        jobs: usize,
        #[arg(long, default_value = env!("CARGO_BIN_EXE_quiesce"))]
        quiesce: PathBuf,
    },
    /// Compares the histories with the predictions and the rules. Fails if they disagree.
    Tally {
        #[arg(required = true)]
        folders: Vec<PathBuf>,
        /// Hold the histories to other rules than those that made the predictions.
        #[arg(long)]
        rules: Option<Rules>,
    },
}

fn main() -> Result<ExitCode> {
    match Stage::parse() {
        Stage::Draw { folder, rules, config, seed, count, features } => {
            Sample::draw(&folder, rules, &config, seed, count, &features)?;
        }
        Stage::Replay { folder, kubeconfig, jobs, quiesce } => {
            replay(&Sample::read(&folder)?, &kubeconfig, jobs, &quiesce)?;
        }
        Stage::Tally { folders, rules } => return tally::run(&folders, rules),
    }
    Ok(ExitCode::SUCCESS)
}

fn replay(sample: &Sample, kubeconfig: &Path, jobs: usize, quiesce: &Path) -> Result<()> {
    let profile = if sample.rules()?.dialect() == Dialect::Kueue { "kueue" } else { "volcano" };
    if profile == "volcano" && jobs > 1 {
        bail!("traces that share a Volcano would change each other's shares");
    }
    let play = |case: &Case| loop {
        let histories = sample.histories(case)?;
        let attempts = if case.prediction == Prediction::Clean { 1 } else { ATTEMPTS };
        if histories.len() >= attempts
            || histories.iter().any(|it| Outcome::of(it) == Outcome::Looped)
        {
            return Ok(());
        }
        let (folder, history) = sample.attempt(case, histories.len() + 1);
        let mut command = Command::new(quiesce);
        command.arg("conform").arg(sample.file(case, "trace")).arg("--save").arg(folder);
        command.arg("--kubeconfig").arg(kubeconfig).args(["--profile", profile, "--patience=120"]);
        command.arg("--reruns=0");
        let status = command.stdout(Stdio::null()).status().into_diagnostic()?;
        if !history.exists() {
            bail!("{} left no history: {status}", case.name);
        }
        println!("{}: {status}", case.name);
    };
    let left = Mutex::new(sample.cases.iter());
    let work = || std::iter::from_fn(|| left.lock().ok()?.next()).try_for_each(play);
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a replay does not panic"))
    })
}
