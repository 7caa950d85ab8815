//! `quiesce check` and `quiesce explore`.

pub mod explore;
mod input;
mod inventory;
mod page;
mod progress;
mod sarif;
pub mod text;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use miette::{IntoDiagnostic, Result, bail, miette};
use quiesce_api::manifest::Manifests;
use quiesce_conformance::{CheckError, Production, Trace, Unsupported};
use quiesce_model::analysis::{self, Request, Rules};
use quiesce_model::{
    Machines, Options, Report, Scenario, Subject, Sweep, Verdict, before_deadline,
};
use serde_json::json;

use self::input::{Input, Selection};
use self::progress::Progress;
use crate::conform::spawn;
use crate::exit::Exit;

/// The version of what `--json` prints.
const JSON_VERSION: u32 = 1;

/// Manifests can be of any size, and a program can have endless states. So their checks have a time
/// limit even if none is asked for.
const DEFAULT_SECONDS: u64 = 300;
/// Even with no time to search, bad input is reported as such.
const SHORTEST_READING: Duration = Duration::from_secs(1);

/// How long past the time limit a check has to end by itself, before it is left behind.
const GRACE: Duration = Duration::from_secs(2);

/// Why a scenario has no report.
enum NoReport {
    Unsupported(Unsupported),
    /// Its search had not ended when the time limit was long past.
    Late,
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Leave out the input's workloads, and try small made-up sets of them.
    #[arg(long)]
    queues_only: bool,
    /// Check only the input's workloads, and make up none.
    #[arg(long, conflicts_with = "queues_only")]
    workloads_only: bool,
    /// Sweep wide families of small clusters, with the engine and with the model's machines.
    #[arg(long, conflicts_with_all = ["Selection", "queues_only", "workloads_only", "report", "sarif", "save_trace"])]
    deep: bool,
    /// Check this scheduler, which speaks the pipe protocol, in place of Quiesce's engine.
    #[arg(long, value_name = "CMD", conflicts_with_all = ["deep", "rules", "kubeconfig"])]
    exec: Option<String>,
    /// How long that scheduler has for each reply.
    #[arg(long, value_name = "SECONDS", default_value_t = 10, requires = "exec")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
    /// Stop after this long, reading included, as inconclusive. For manifests and with --exec the
    /// default is 300.
    #[arg(long, value_name = "SECONDS")]
    time_limit: Option<u64>,
    /// Stop a search that has found more states than this, as inconclusive.
    #[arg(long, value_name = "COUNT")]
    state_limit: Option<usize>,
    /// Stop a search before the process takes this much memory, as inconclusive.
    #[arg(long, value_name = "MiB", default_value_t = 2048)]
    memory_limit: usize,
    /// Print the result as JSON.
    #[arg(long)]
    json: bool,
    /// Also write the result for manifests as a self-contained HTML page.
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Also write the result for manifests as SARIF, for the lines of a pull request.
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Write the first counterexample as a trace for `quiesce conform`.
    #[arg(long, value_name = "FILE")]
    save_trace: Option<PathBuf>,
}

/// The scheduler that the rules `quiesce` stand for.
fn engine() -> impl Subject {
    Production::new()
}

/// Errors name a file and a line, so they are printed whole for editors and CI to pick up.
pub fn reported(result: Result<Exit>) -> Exit {
    result.unwrap_or_else(|error| {
        for line in text::plain(error).lines() {
            eprintln!("error: {line}");
        }
        Exit::BadInput
    })
}

/// A violation outweighs a missing verdict.
fn worst(exits: impl IntoIterator<Item = Exit>) -> Exit {
    let weight = |exit: &Exit| (*exit == Exit::Violated, *exit == Exit::Inconclusive);
    exits.into_iter().max_by_key(weight).unwrap_or(Exit::Holds)
}

fn exit_of<Witness>(verdict: &Verdict<Witness>) -> Exit {
    match verdict {
        Verdict::Holds => Exit::Holds,
        Verdict::Violated(_) => Exit::Violated,
        Verdict::Inconclusive { .. } => Exit::Inconclusive,
    }
}

fn word(exit: Exit) -> &'static str {
    match exit {
        Exit::Holds => "holds",
        Exit::Violated => "violated",
        Exit::BadInput | Exit::Inconclusive => "inconclusive",
    }
}

fn save(path: &Path, contents: &str) -> Result<()> {
    std::fs::write(path, contents).map_err(|cause| miette!("{}: {cause}", path.display()))
}

fn save_trace(path: &Path, trace: Option<Trace>) -> Result<()> {
    let Some(trace) = trace else {
        eprintln!("{} is not written: there is no counterexample", path.display());
        return Ok(());
    };
    save(path, &trace.to_json())
}

impl Arguments {
    pub fn run(&self) -> Exit {
        if self.deep {
            return self.sweeps();
        }
        let began = Instant::now();
        let Some(input) = self.read_in_time() else { return self.give_up("read", began) };
        reported(input.and_then(|input| match input {
            Input::Scenarios(scenarios) => self.scenarios(&scenarios, began),
            Input::Manifests(..) if self.exec.is_some() => {
                bail!("--exec needs scenarios, and the input is manifests")
            }
            Input::Manifests(manifests, rules) => self.manifests(manifests.into(), rules, began),
        }))
    }

    /// The time limit for reading, for manifests and for a program.
    fn patience(&self) -> Duration {
        Duration::from_secs(self.time_limit.unwrap_or(DEFAULT_SECONDS))
    }

    fn last_moment(&self, began: Instant) -> Option<Instant> {
        began.checked_add(self.patience().max(SHORTEST_READING))?.checked_add(GRACE)
    }

    /// A pipe or a cluster may never answer, so the reader has a thread that can be left behind.
    fn read_in_time(&self) -> Option<Result<Input>> {
        let (selection, with_workloads) = (self.selection.clone(), !self.queues_only);
        let deadline = Instant::now().checked_add(self.patience().max(SHORTEST_READING));
        before_deadline(deadline, move |report| _ = report(selection.read(with_workloads))).pop()
    }

    /// Ends a run whose time ran out before it had a result.
    fn give_up(&self, undone: &str, began: Instant) -> Exit {
        let because =
            format!("the input was not {undone} within the limit of {:?}", self.patience());
        for path in [&self.report, &self.sarif, &self.save_trace].into_iter().flatten() {
            eprintln!("{} is not written: {because}", path.display());
        }
        let result = json!({"because": because, "findings": []});
        self.conclude(Exit::Inconclusive, began, result, &format!("Inconclusive: {because}"))
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        let is_limited = self.time_limit.is_some() || self.exec.is_some();
        options.most_time = is_limited.then(|| self.patience());
        options.most_states = self.state_limit.unwrap_or(options.most_states);
        options.most_memory = Some(self.memory_limit.saturating_mul(1 << 20));
        options
    }

    fn scenarios(&self, scenarios: &[Scenario], began: Instant) -> Result<Exit> {
        if self.queues_only || self.report.is_some() || self.sarif.is_some() {
            bail!("--queues-only, --report and --sarif need manifests");
        }
        let (mut exits, mut results) = (Vec::new(), Vec::new());
        let mut first_trace = None;
        for scenario in scenarios {
            let mut options = self.options();
            options.most_time = options.most_time.map(|most| most.saturating_sub(began.elapsed()));
            let progress = Progress::show(&scenario.name, &options.progress, options.most_time);
            let report = self.search(scenario, &options, began);
            drop(progress);
            let report = match report? {
                Ok(report) => report,
                Err(missing) => {
                    let (words, mut result) = match missing {
                        NoReport::Unsupported(lack) => (
                            format!("unsupported: {lack}"),
                            json!({"unsupported": lack.to_string()}),
                        ),
                        NoReport::Late => {
                            let because = format!("the limit of {:?} has passed", self.patience());
                            let words = format!("inconclusive: {because}");
                            (words, json!({"verdict": Verdict::<()>::Inconclusive { because }}))
                        }
                    };
                    if !self.json {
                        text::print(format_args!("{}: {words}\n\n", text::plain(&scenario.name)));
                    }
                    exits.push(Exit::Inconclusive);
                    result["scenario"] = json!(scenario.name);
                    results.push(result);
                    continue;
                }
            };
            exits.push(exit_of(&report.verdict));
            if !self.json {
                text::print(text::scenario(&report));
            }
            if let Verdict::Violated(found) = &report.verdict {
                first_trace.get_or_insert_with(|| Trace::from_counterexample(scenario, found));
            }
            let mut result = json!(report);
            result["elapsedMs"] = json!(report.elapsed.as_millis());
            results.push(result);
        }
        if let Some(path) = &self.save_trace {
            save_trace(path, first_trace)?;
        }
        let held = exits.iter().filter(|exit| **exit == Exit::Holds).count();
        let summary = format!("{held} of {} scenarios hold within their bounds", scenarios.len());
        let result = match &self.exec {
            Some(command) => json!({"exec": command, "scenarios": results}),
            None => json!({"rules": Rules::QUIESCE, "scenarios": results}),
        };
        Ok(self.conclude(worst(exits), began, result, &summary))
    }

    /// Each scenario gets a process of its own, since one keeps every state that it has named.
    fn search(
        &self,
        scenario: &Scenario,
        options: &Options,
        began: Instant,
    ) -> Result<Result<Report, NoReport>> {
        let deadline = options.most_time.and_then(|_| self.last_moment(began));
        let Some(command) = &self.exec else {
            let (scenario, options) = (scenario.clone(), options.clone());
            let check = move || quiesce_model::check(&scenario, &engine(), &options);
            let report = before_deadline(deadline, move |report| _ = report(check())).pop();
            return Ok(report.transpose().into_diagnostic()?.ok_or(NoReport::Late));
        };
        // A process is never left behind, so no reply is awaited for longer than is left.
        let left = deadline.map(|it| it.saturating_duration_since(Instant::now()).as_secs());
        let timeout = self.timeout.min(left.unwrap_or(u64::MAX));
        if timeout == 0 {
            return Ok(Err(NoReport::Late));
        }
        match quiesce_conformance::check(scenario, spawn(command, timeout, None)?, options) {
            Err(CheckError::Unsupported(lack)) => Ok(Err(NoReport::Unsupported(lack))),
            report => report.map(Ok).into_diagnostic(),
        }
    }

    fn sweeps(&self) -> Exit {
        let (began, mut exits, mut results, mut states) =
            (Instant::now(), Vec::new(), Vec::new(), 0);
        let sweeps = Sweep::deep();
        let mut left = 2 * sweeps.len() as u32;
        for (subject, sweep) in sweeps.iter().flat_map(|it| [("engine", it), ("machines", it)]) {
            // Each sweep gets its part of the time, so that a limit cuts them all and skips none.
            let mut options = self.options();
            options.most_time =
                options.most_time.map(|most| most.saturating_sub(began.elapsed()) / left);
            left -= 1;
            let progress = Progress::show(subject, &options.progress, options.most_time);
            let report = match subject {
                "engine" => sweep.check(&Production::recounted(), &options),
                _ => sweep.check(&Machines::new(), &options),
            };
            drop(progress);
            if !self.json {
                text::print(text::sweep(subject, &report));
            }
            states += report.states;
            exits.push(exit_of(&report.verdict));
            let mut result = json!(report);
            result["subject"] = json!(subject);
            results.push(result);
        }
        let exit = worst(exits);
        self.conclude(
            exit,
            began,
            json!({"sweeps": results}),
            &format!("Result over {states} states: {}", word(exit)),
        )
    }

    fn manifests(&self, manifests: Arc<Manifests>, rules: Rules, began: Instant) -> Result<Exit> {
        let (mut options, mut request) = (self.options(), Request::new(rules));
        options.most_time = Some(self.patience());
        options.most_states = self.state_limit.unwrap_or(usize::MAX);
        (request.makes_up, request.began) = (!self.workloads_only, began);
        let progress = Progress::show(rules.name(), &options.progress, options.most_time);
        let input = manifests.clone();
        let review = move || analysis::review(&input, &request, &engine(), &options);
        let review =
            before_deadline(self.last_moment(began), move |report| _ = report(review())).pop();
        drop(progress);
        let Some(review) = review.transpose().into_diagnostic()? else {
            return Ok(self.give_up("checked", began));
        };
        let exit = worst(review.findings.iter().map(|finding| exit_of(&finding.verdict)));
        if !self.json {
            text::print(format_args!("{}\n", text::review(&review)));
        }
        self.conclude(exit, began, json!(review), &format!("Result under {rules}: {}", word(exit)));
        match &self.save_trace {
            Some(path) if Trace::is_writable_for(rules) => {
                let found = review.leading();
                save_trace(path, found.and_then(|it| Trace::from_finding(it, &manifests, rules)))?;
            }
            Some(path) => {
                eprintln!("{} is not written: no trace can be made for {rules}", path.display())
            }
            None => {}
        }
        if let Some(path) = &self.report {
            save(path, &page::render(&review).into_diagnostic()?)?;
        }
        if let Some(path) = &self.sarif {
            save(path, &format!("{:#}\n", sarif::render(&review)))?;
        }
        Ok(exit)
    }

    /// Prints the last line, or all of the JSON.
    fn conclude(
        &self,
        exit: Exit,
        began: Instant,
        mut result: serde_json::Value,
        summary: &str,
    ) -> Exit {
        if self.json {
            result["version"] = json!(JSON_VERSION);
            result["result"] = json!(word(exit));
            result["elapsedMs"] = json!(began.elapsed().as_millis());
            text::print(format_args!("{result:#}\n"));
        } else {
            text::print(format_args!("{summary} ({:.1?}).\n", began.elapsed()));
        }
        exit
    }
}
