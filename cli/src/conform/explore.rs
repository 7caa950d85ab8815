//! The flags of the exploration that follows the traces, and its progress bar.

use std::num::NonZeroUsize;
use std::thread;
use std::time::{Duration, Instant};

use clap::{Args, value_parser};
use miette::Result;
use quiesce_conformance::{Exploration, Explored, History, Judgement, Runner, Trace};

/// Runs are planned a few dozen at a time, so more processes would mostly wait.
const MOST_DEFAULT_JOBS: usize = 8;

#[derive(Args)]
#[group(id = "exploration", conflicts_with = "list")]
pub struct ExploreArguments {
    /// Explore other orders, faults and clusters. With TRACE, only orders through those
    #[arg(long, value_name = "N")]
    pub seed: Option<u32>,
    /// Explore for this long, and not for a fixed count of steps. On a cluster, play generated
    /// clusters for this long, in place of the built-in traces
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    pub time_limit: Option<u32>,
    /// How many schedulers explore at once. The result is the same [default: the cores, up to 8]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=64), conflicts_with = "kubeconfig")]
    jobs: Option<u8>,
    /// Play the traces, and explore nothing
    #[arg(long, conflicts_with_all = ["seed", "time_limit", "jobs"])]
    traces_only: bool,
}

impl ExploreArguments {
    /// What to explore from now on. Traces that are named are varied only on request.
    pub fn exploration(&self, is_whole_suite: bool) -> Option<Exploration> {
        let mut exploration = Exploration::default();
        exploration.seed = self.seed.unwrap_or_default();
        exploration.generates_clusters = is_whole_suite;
        if let Some(seconds) = self.time_limit {
            exploration.steps = u64::MAX;
            exploration.deadline = Some(Instant::now() + Duration::from_secs(seconds.into()));
        }
        let is_asked = self.seed.is_some() || self.time_limit.is_some();
        (is_asked || is_whole_suite && !self.traces_only).then_some(exploration)
    }

    pub fn jobs(&self) -> usize {
        let cores = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.jobs.map_or_else(|| cores().min(MOST_DEFAULT_JOBS), usize::from)
    }
}

/// Explores under a bar of the steps, or of the seconds if those are what is limited.
pub fn show(
    exploration: &Exploration,
    runners: &mut [Runner],
    traces: &[Trace],
) -> Result<(Explored, Vec<(Judgement, History)>)> {
    let began = Instant::now();
    let seconds = exploration.deadline.map(|end| (end - began).as_secs());
    let bar = super::progress_bar(seconds.unwrap_or(exploration.steps))?;
    let result = exploration.run(runners, traces, |explored| {
        bar.set_position(seconds.map_or(explored.steps, |_| began.elapsed().as_secs()));
        bar.set_message(format!("exploring: {} runs, {} failed", explored.runs, explored.fail));
    });
    bar.finish_and_clear();
    Ok(result)
}
