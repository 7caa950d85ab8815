//! `quiesce conform --kubeconfig`: traces against the scheduler on a cluster.

use std::path::{Path, PathBuf};
use std::time::Duration;

use miette::{IntoDiagnostic, bail, miette};
use quiesce_conformance::live::{self, Profile};
use quiesce_conformance::{Declaration, History, Judgement, Trace, Verdict};
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::input;
use super::live_arguments::LiveArguments;
use crate::exit::Exit;

/// The cluster's runner, behind calls that block.
pub struct Live {
    runner: live::Runner,
    reruns: usize,
    interrupted: watch::Receiver<bool>,
    state: State,
    runtime: Runtime,
}

/// How the cluster has fared so far.
enum State {
    /// No trace has been played, so an error loses no results.
    Unused,
    Working,
    /// The scheduler or the API server has failed, and each further trace would wait in vain.
    Failed(String),
    /// Objects are left behind, which would disturb further traces.
    Dirty(String),
}

impl Live {
    pub fn connect(arguments: &LiveArguments, cuts_down: bool) -> miette::Result<Self> {
        let (Some(path), Some(profile)) = (&arguments.kubeconfig, &arguments.profile) else {
            bail!("--kubeconfig needs --profile");
        };
        let profile = profile_named(profile)?;
        let runtime = Runtime::new().into_diagnostic()?;
        let patience = Duration::from_secs(arguments.patience.into());
        let runner = runtime.block_on(live::Runner::connect(path, profile, patience));
        let runner = runner.into_diagnostic()?;
        if !arguments.allow_real_nodes {
            match runtime.block_on(runner.refuse_real_nodes()) {
                Err(error @ live::Error::RealNode(_)) => {
                    return Err(miette!(
                        help = "use an empty cluster, or --allow-real-nodes",
                        "{error}"
                    ));
                }
                other => other.into_diagnostic()?,
            }
        }
        let (interrupt, interrupted) = watch::channel(false);
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let mut signals = runtime.block_on(async { signal(kind) }).into_diagnostic()?;
            let interrupt = interrupt.clone();
            runtime.spawn(async move {
                signals.recv().await;
                interrupt.send_replace(true);
            });
        }
        let reruns = if cuts_down { arguments.reruns } else { 0 };
        Ok(Self { runner, reruns, interrupted, state: State::Unused, runtime })
    }

    pub fn declaration(&self) -> &Declaration {
        self.runner.declaration()
    }

    /// Plays a trace, and cuts it down if it fails. After Ctrl-C, or once the scheduler or the API
    /// server has gone away, every further trace is inconclusive.
    pub fn run(&mut self, trace: &Trace) -> miette::Result<(Judgement, Option<History>)> {
        if *self.interrupted.borrow() {
            return Ok((Judgement::inconclusive(trace, "interrupted"), None));
        }
        if let State::Failed(cause) | State::Dirty(cause) = &self.state {
            return Ok((Judgement::inconclusive(trace, format!("not run: {cause}")), None));
        }
        let (mut judgement, history) =
            match self.runtime.block_on(self.runner.run(trace, self.interruption())) {
                Err(live::Error::LeftBehind { history, source }) => {
                    self.note_leftovers(trace, &source);
                    return Ok((history.judge(), Some(*history)));
                }
                Err(error) if matches!(self.state, State::Working) => {
                    self.state = State::Failed(error.to_string());
                    (Judgement::inconclusive(trace, error), None)
                }
                played => played.into_diagnostic()?,
            };
        if history.is_some() {
            self.state = State::Working;
        }
        if let Ok(Verdict::Violated(failure)) = &mut judgement.verdict {
            let cut = self.runner.shrink(trace, failure, self.reruns, self.interruption());
            match self.runtime.block_on(cut) {
                Ok(()) => {}
                Err(live::Error::LeftBehind { source, .. }) => {
                    self.note_leftovers(trace, &source);
                }
                Err(error) => {
                    eprintln!("warning: {} is not cut down any further: {error}", trace.name());
                }
            }
        }
        Ok((judgement, history))
    }

    /// Whether no further trace will be played.
    pub fn has_stopped(&self) -> bool {
        *self.interrupted.borrow() || matches!(self.state, State::Failed(_) | State::Dirty(_))
    }

    fn note_leftovers(&mut self, trace: &Trace, cause: &live::Error) {
        let name = trace.name();
        eprintln!("error: {name} left objects with the label conform.quiesce.dev/run: {cause}");
        eprintln!("help: `quiesce conform --kubeconfig FILE --clean-up` removes them");
        self.state = State::Dirty(cause.to_string());
    }

    /// A run that left objects behind is an error, unless it has a failure to report.
    pub fn exit(&self, of_results: Exit) -> Exit {
        match self.state {
            State::Dirty(_) if of_results != Exit::Violated => Exit::BadInput,
            _ => of_results,
        }
    }

    fn interruption(&self) -> impl Future<Output = ()> + use<> {
        let mut interrupted = self.interrupted.clone();
        async move { drop(interrupted.wait_for(|stop| *stop).await) }
    }
}

/// A built-in profile's name stands for that profile; a file of the same name is `./NAME`.
fn profile_named(argument: &Path) -> miette::Result<Profile> {
    if let Some(profile) = Profile::ALL.into_iter().find(|it| argument.as_os_str() == &*it.name()) {
        return Ok(profile);
    }
    if argument != "-" && (!argument.exists() || argument.is_dir()) {
        let names = Profile::ALL.map(|profile| profile.name()).join(", ");
        bail!("--profile: {} is neither a file nor one of {names}", argument.display());
    }
    Ok(input::read(&[PathBuf::from(argument)], Profile::parse)?.swap_remove(0))
}

/// `quiesce conform --clean-up`.
pub fn clean_up(kubeconfig: &Path) -> miette::Result<Exit> {
    let cleaning = async { live::Cluster::connect(kubeconfig).await?.clean_up().await };
    let done = Runtime::new().into_diagnostic()?.block_on(cleaning).into_diagnostic()?;
    for (run, count) in &done.removed {
        println!("Removed {count} objects of the run {run}.");
    }
    for run in &done.running {
        println!("The run {run} is still going, and was left alone.");
    }
    if done.removed.is_empty() {
        println!("There was nothing to remove.");
    }
    Ok(Exit::Holds)
}
