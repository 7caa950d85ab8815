//! `quiesce run`.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::time::Duration;

use clap::{ArgAction, ValueEnum};
use miette::IntoDiagnostic;
use quiesce_scheduler::Strategy;
use quiesce_scheduler::cluster::{self, Error, Options};
use tracing_subscriber::EnvFilter;

use super::{ScopeArguments, block_on, duration};
use crate::exit::Exit;

#[derive(clap::Args)]
#[command(after_help = "Logs are JSON lines on standard error; RUST_LOG sets the level.\n\
                        Exit status: 0 after SIGTERM or SIGINT, 2 bad usage, 3 the Lease was lost \
                        or a part failed.")]
pub struct Run {
    #[command(flatten)]
    scope: ScopeArguments,
    /// Where to serve /healthz, /readyz and /metrics; port 0 takes a free one, which is logged
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// Decide and log, but write nothing, not even the Lease
    #[arg(long)]
    dry_run: bool,
    /// How many requests are under way at once
    #[arg(long, value_name = "N", default_value = "32")]
    concurrency: NonZeroUsize,
    /// The least time between two updates of status
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = duration)]
    status_interval: Duration,
    /// Whether a gang may evict gangs of other queues
    #[arg(long, value_name = "BOOL", default_value_t = true, action = ArgAction::Set)]
    reclaim: bool,
    /// Whether a gang may evict gangs of its own queue
    #[arg(long, value_name = "BOOL", default_value_t = true, action = ArgAction::Set)]
    preemption: bool,
    /// Which of the nodes that a pod likes equally well it gets
    #[arg(long, value_name = "STRATEGY", value_enum, default_value_t = Placement::Pack)]
    placement: Placement,
    /// How often the owners of evicted pods that have not come back are read
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    owner_interval: Duration,
    /// The wait before a gang is released: one whose start failed, or one whose replacements cannot
    /// be placed while another gang could start in its room
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = duration)]
    grace: Duration,
    /// The Lease that replicas compete for
    #[arg(long, value_name = "NAME", default_value = "quiesce")]
    lease_name: String,
    /// Its namespace [default: that of the kubeconfig's context, or the pod's]
    #[arg(long, value_name = "NAMESPACE")]
    lease_namespace: Option<String>,
    /// How long a standby waits after the last renewal that it saw
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = duration)]
    lease_duration: Duration,
    /// How long the leader goes on writing after its last renewal
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    renew_deadline: Duration,
    /// How often the Lease is renewed or asked for
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = duration)]
    retry_period: Duration,
}

#[derive(Clone, Copy, ValueEnum)]
enum Placement {
    /// The fullest
    Pack,
    /// The emptiest
    Spread,
}

impl From<Run> for Options {
    fn from(arguments: Run) -> Self {
        let mut options = Self::default();
        options.scope = arguments.scope.into();
        options.listen = arguments.listen;
        options.dry_run = arguments.dry_run;
        options.concurrency = arguments.concurrency;
        options.status_interval = arguments.status_interval;
        options.owner_interval = arguments.owner_interval;
        options.settings.reclaim = arguments.reclaim;
        options.settings.preemption = arguments.preemption;
        options.settings.strategy = match arguments.placement {
            Placement::Pack => Strategy::Pack,
            Placement::Spread => Strategy::Spread,
        };
        options.settings.grace = arguments.grace;
        options.election.name = arguments.lease_name;
        options.election.namespace = arguments.lease_namespace;
        options.election.duration = arguments.lease_duration;
        options.election.renew_deadline = arguments.renew_deadline;
        options.election.retry_period = arguments.retry_period;
        options
    }
}

impl Run {
    pub fn run(self) -> miette::Result<Exit> {
        // The shell logs each failed request itself, with its path.
        let quiet = || EnvFilter::new("info,kube_client=off");
        let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| quiet());
        let logs = tracing_subscriber::fmt().json().flatten_event(true).with_target(false);
        logs.with_env_filter(filter).with_writer(std::io::stderr).init();
        let ended =
            block_on(async { Ok::<_, std::io::Error>(cluster::run(self.into(), stop()?).await) });
        match ended?.into_diagnostic()? {
            Ok(()) => Ok(Exit::Holds),
            Err(error @ Error::Configuration(_)) => Err(error).into_diagnostic(),
            Err(error) => {
                tracing::error!(%error, "exiting");
                Ok(Exit::Inconclusive)
            }
        }
    }
}

/// Completes on SIGTERM or SIGINT.
#[cfg(unix)]
fn stop() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Completes on Ctrl-C.
#[cfg(windows)]
fn stop() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}
