//! `quiesce simulate`.

mod comparison;
mod input;
mod page;
mod table;
mod text;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use jiff::SignedDuration;
use miette::{IntoDiagnostic, Result, miette};
use quiesce_conformance::simulate::{Change, Figures, Replay, Settings, Verdict};
use quiesce_model::before_deadline;
use quiesce_scheduler::Engine;
use serde::Serialize;
use serde_json::json;

use self::input::{Input, Selection};
use crate::check::reported;
use crate::check::text::print;
use crate::exit::Exit;

/// The version of what `--json` prints.
const JSON_VERSION: u32 = 1;
/// However short the time limit, bad input is still told from good.
const SHORTEST_READING: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// How often a job saves its work, such as 30m; with `never`, an evicted job starts over.
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = checkpoint)]
    checkpoint: std::option::Option<Duration>,
    /// How long an evicted job keeps its GPUs.
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    exit_time: Duration,
    /// Judge the policies as well as the safety properties. This is far slower.
    #[arg(long)]
    policies: bool,
    /// Stop after this long, reading included, as inconclusive.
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
    /// The one of them that the reader must not miss.
    #[serde(skip)]
    derived_quotas: Option<String>,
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
    fn other_assumptions(&self) -> impl Iterator<Item = &String> {
        self.assumptions.iter().filter(|it| Some(*it) != self.derived_quotas.as_ref())
    }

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
        let limit = Duration::from_secs(self.time_limit);
        let selection = self.selection.clone();
        let deadline = began.checked_add(limit.max(SHORTEST_READING));
        let Some(input) = in_time(deadline, move || selection.read()) else {
            return Ok(self.give_up_reading(began));
        };
        // A replay that is left behind still borrows it.
        let input: &'static Input = Box::leak(Box::new(input?));
        // A path that cannot be written is found out before the wait, not after it.
        if let Some(path) = &self.report {
            save(path, "")?;
        }

        let (baseline, changed) = self.replay_both(input, began.checked_add(limit));
        let verdicts = || [&baseline].into_iter().chain(&changed).map(|it| &it.verdict);
        let (exit, result) = if verdicts().any(|it| matches!(it, Verdict::Violated(_))) {
            (Exit::Violated, "violated")
        } else if verdicts().all(|it| *it == Verdict::Holds) {
            (Exit::Holds, "holds")
        } else {
            (Exit::Inconclusive, "inconclusive")
        };
        let changes = self.selection.what_if.iter().map(Change::to_string).collect();
        let outcome = Outcome {
            version: JSON_VERSION,
            result,
            trace: input.name.clone(),
            assumptions: [input.jobs.notes(), input.baseline.notes(), &[self.behaviour()]].concat(),
            derived_quotas: input.baseline.note_on_derived_quotas().map(Into::into),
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

    fn give_up_reading(&self, began: Instant) -> Exit {
        let because = "the time limit was reached before the input was read";
        if let Some(path) = &self.report {
            eprintln!("{} is not written: {because}", path.display());
        }
        if self.json {
            let outcome = json!({
                "version": JSON_VERSION,
                "result": "inconclusive",
                "because": because,
                "elapsedMs": began.elapsed().as_millis(),
            });
            print(format_args!("{outcome}\n"));
        } else {
            print(format_args!("Inconclusive: {because}.\n"));
        }
        Exit::Inconclusive
    }

    /// The two run side by side, under one bar that shows only on a terminal.
    fn replay_both(
        &self,
        input: &'static Input,
        deadline: Option<Instant>,
    ) -> (Figures, Option<Figures>) {
        let mut settings = Settings::default();
        (settings.checkpoint, settings.exit_time) = (self.checkpoint, self.exit_time);
        settings.policies = self.policies;
        settings.most_time = deadline.map(|it| it.saturating_duration_since(Instant::now()));

        let style = ProgressStyle::with_template("[{bar:30}] {percent}% of the jobs, {elapsed}");
        let style = style.expect("the template is valid").progress_chars("=> ");
        let replays = 1 + u64::from(input.changed.is_some());
        let bar = ProgressBar::new(replays * input.jobs.count() as u64).with_style(style);
        bar.enable_steady_tick(Duration::from_millis(250));
        let play = |cluster| {
            let replay = Arc::new(Replay::new(&input.jobs, cluster, settings.clone()));
            let (played, bar) = (replay.clone(), bar.clone());
            in_time(deadline, move || played.play(Engine::default(), &|| bar.inc(1)))
                .unwrap_or_else(|| replay.cut_short())
        };
        let figures = std::thread::scope(|scope| {
            let changed = input.changed.as_ref().map(|cluster| scope.spawn(move || play(cluster)));
            let baseline = play(&input.baseline);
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

/// Nothing, if the work is late.
fn in_time<T: Send + 'static>(
    deadline: Option<Instant>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    before_deadline(deadline, move |report| _ = report(work())).pop()
}

fn save(path: &Path, contents: &str) -> Result<()> {
    std::fs::write(path, contents).map_err(|cause| miette!("{}: {cause}", path.display()))
}
