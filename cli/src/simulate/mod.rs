//! `quiesce simulate`.

mod page;
mod table;
mod text;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use jiff::SignedDuration;
use miette::{IntoDiagnostic, Result, bail, miette};
use quiesce_api::manifest::{Manifests, Source};
use quiesce_conformance::simulate::{
    Change, Cluster, Figures, Hardware, Jobs, Settings, Verdict, replay,
};
use quiesce_scheduler::Engine;
use serde::Serialize;

use crate::check::reported;
use crate::check::text::print;
use crate::exit::Exit;

/// The version of what `--json` prints.
const JSON_VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Arguments {
    /// The trace, or `-` for standard input. Columns: timestamp, duration (seconds), num_gpus, and
    /// optionally queue and priority.
    #[arg(value_name = "JOBS.csv")]
    jobs: PathBuf,
    /// Manifests with queues, nodes or both: files or folders. What they lack is derived.
    #[arg(value_name = "PATH")]
    manifests: Vec<PathBuf>,
    /// How many nodes there are. By default, enough for the demand 90% of the time.
    #[arg(long, value_name = "N")]
    nodes: Option<usize>,
    /// How many GPUs each of them has [default: 8]
    #[arg(long, value_name = "N")]
    gpus_per_node: Option<u64>,
    /// What the manifests call a GPU [default: nvidia.com/gpu]
    #[arg(long, value_name = "NAME")]
    resource: Option<String>,
    /// Also play the trace with this change, and compare: QUEUE.guaranteed=GPUS (likewise reserved,
    /// limit, weight, reclaimable) or nodes=N. Several changes apply together.
    #[arg(long, value_name = "CHANGE")]
    what_if: Vec<Change>,
    /// How often a job saves its work, such as 30m; with `never`, an evicted job starts over.
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = checkpoint)]
    checkpoint: std::option::Option<Duration>,
    /// How long an evicted job keeps its GPUs.
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    exit_time: Duration,
    /// Judge the policies as well as the safety properties. This is far slower.
    #[arg(long)]
    policies: bool,
    /// Stop after this long, as inconclusive.
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    time_limit: u64,
    /// Print the result as JSON.
    #[arg(long)]
    json: bool,
    /// Also write the result as a self-contained HTML page, with plots.
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let signed = text.parse::<SignedDuration>().ok();
    signed.and_then(|it| it.try_into().ok()).ok_or("write a time such as 30s, 15m or 2h")
}

fn checkpoint(text: &str) -> Result<Option<Duration>, &'static str> {
    if text.eq_ignore_ascii_case("never") { Ok(None) } else { duration(text).map(Some) }
}

/// Everything that is reported.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    version: u32,
    result: &'static str,
    trace: String,
    assumptions: Vec<String>,
    baseline: Figures,
    what_if: Option<WhatIf>,
    elapsed_ms: u128,
}

#[derive(Serialize)]
struct WhatIf {
    changes: Vec<String>,
    #[serde(flatten)]
    figures: Figures,
}

impl Outcome {
    /// Each replay, with what it is called.
    fn replays(&self) -> Vec<(String, &Figures)> {
        let changed = self.what_if.iter().map(|it| (it.changes.join(", "), &it.figures));
        let changed = changed.map(|(changes, figures)| (format!("With {changes}"), figures));
        [("Baseline".to_owned(), &self.baseline)].into_iter().chain(changed).collect()
    }
}

impl Arguments {
    pub fn run(&self) -> Exit {
        reported(self.simulate())
    }

    fn simulate(&self) -> Result<Exit> {
        let began = Instant::now();
        if self.jobs.is_dir() {
            bail!("{}: this is a folder, and the trace must be a CSV file", self.jobs.display());
        }
        let source = Source::load(std::slice::from_ref(&self.jobs)).into_diagnostic()?.remove(0);
        let jobs = Jobs::read(&source).into_diagnostic()?;
        let cluster = self.cluster(&jobs)?;
        let changed = (!self.what_if.is_empty()).then(|| cluster.changed(&self.what_if));
        let changed = changed.transpose().into_diagnostic()?;
        // A path that cannot be written is found out before the wait, not after it.
        if let Some(path) = &self.report {
            save(path, "")?;
        }

        let (baseline, changed) = self.replay_both(&jobs, &cluster, changed.as_ref());
        let verdicts = || [&baseline].into_iter().chain(&changed).map(|it| &it.verdict);
        let (exit, result) = if verdicts().any(|it| matches!(it, Verdict::Violated(_))) {
            (Exit::Violated, "violated")
        } else if verdicts().all(|it| *it == Verdict::Holds) {
            (Exit::Holds, "holds")
        } else {
            (Exit::Inconclusive, "inconclusive")
        };
        let changes = self.what_if.iter().map(Change::to_string).collect();
        let outcome = Outcome {
            version: JSON_VERSION,
            result,
            trace: source.name,
            assumptions: [jobs.notes(), cluster.notes(), &[self.behaviour()]].concat(),
            baseline,
            what_if: changed.map(|figures| WhatIf { changes, figures }),
            elapsed_ms: began.elapsed().as_millis(),
        };
        if self.json {
            print(serde_json::to_string(&outcome).into_diagnostic()? + "\n");
        } else {
            print(text::render(&outcome));
        }
        if let Some(path) = &self.report {
            save(path, &page::render(&outcome).into_diagnostic()?)?;
        }
        Ok(exit)
    }

    fn cluster(&self, jobs: &Jobs) -> Result<Cluster> {
        let sources = Source::load(&self.manifests).into_diagnostic()?;
        let manifests = Manifests::read(&sources).into_diagnostic()?;
        let mut hardware = Hardware::default();
        (hardware.nodes, hardware.gpus_per_node) = (self.nodes, self.gpus_per_node);
        hardware.resource = self.resource.as_deref().map_or(hardware.resource, Into::into);
        let cluster = Cluster::new(jobs, &manifests, &hardware).into_diagnostic()?;
        let found = manifests.nodes.len() + manifests.queues.len() + manifests.volcano.queues.len();
        match self.manifests.first() {
            Some(path) if found == 0 => bail!("{}: no Node or Queue was found", path.display()),
            _ => Ok(cluster),
        }
    }

    /// The two run side by side, under one bar that shows only on a terminal.
    fn replay_both(
        &self,
        jobs: &Jobs,
        baseline: &Cluster,
        changed: Option<&Cluster>,
    ) -> (Figures, Option<Figures>) {
        let mut settings = Settings::default();
        (settings.checkpoint, settings.exit_time) = (self.checkpoint, self.exit_time);
        settings.policies = self.policies;
        settings.most_time = Some(Duration::from_secs(self.time_limit));

        let style = ProgressStyle::with_template("[{bar:30}] {percent}% of the jobs, {elapsed}");
        let style = style.expect("the template is valid").progress_chars("=> ");
        let replays = 1 + u64::from(changed.is_some());
        let bar = ProgressBar::new(replays * jobs.count() as u64).with_style(style);
        bar.enable_steady_tick(Duration::from_millis(250));
        let play = |cluster| replay(Engine::default(), jobs, cluster, &settings, &|| bar.inc(1));
        let figures = std::thread::scope(|scope| {
            let changed = changed.map(|cluster| scope.spawn(move || play(cluster)));
            let baseline = play(baseline);
            let joined = changed.map(|thread| thread.join());
            (baseline, joined.transpose().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        bar.finish_and_clear();
        figures
    }

    fn behaviour(&self) -> String {
        let show = |time: Duration| table::time(time.as_secs_f64());
        let resumes = self.checkpoint.map_or("starts over".into(), |every| {
            format!("resumes from its last checkpoint, of which it takes one every {}", show(every))
        });
        format!("An evicted job keeps its GPUs for {}, and {resumes}.", show(self.exit_time))
    }
}

fn save(path: &Path, contents: &str) -> Result<()> {
    std::fs::write(path, contents).map_err(|cause| miette!("{}: {cause}", path.display()))
}
