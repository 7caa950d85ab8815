//! The commands that talk to a cluster as its scheduler does.

mod crds;
mod explain;
mod queues;
mod run;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use miette::IntoDiagnostic;
use quiesce_api::QueueName;
use quiesce_api::manifest::Source;
use quiesce_scheduler::cluster::{Scope, Snapshot};

pub use self::crds::crds;
pub use self::explain::Explain;
pub use self::queues::Queues;
pub use self::run::Run;
use crate::exit::Exit;

/// Which cluster, and which part of it is Quiesce's.
#[derive(clap::Args)]
struct ScopeArguments {
    /// The kubeconfig [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// A spec.schedulerName that Quiesce serves; repeat it for several
    #[arg(long, value_name = "NAME", default_value = "quiesce", value_delimiter = ',')]
    scheduler_name: Vec<String>,
    /// Admit PodGroups that have no pods yet only in this queue; repeat it for several [default: all]
    #[arg(long, value_name = "QUEUE", value_delimiter = ',')]
    own_queue: Vec<String>,
    /// The deadline of each request to the API server
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = duration)]
    request_timeout: Duration,
}

impl From<ScopeArguments> for Scope {
    fn from(arguments: ScopeArguments) -> Self {
        let mut scope = Self::default();
        scope.kubeconfig = arguments.kubeconfig;
        scope.schedulers = arguments.scheduler_name;
        scope.owned_queues = arguments.own_queue.iter().map(QueueName::new).collect();
        scope.request_timeout = arguments.request_timeout;
        scope
    }
}

/// The arguments of a command that only reads.
#[derive(clap::Args)]
struct Query {
    #[command(flatten)]
    scope: ScopeArguments,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Query {
    fn snapshot(self) -> miette::Result<Snapshot> {
        block_on(Snapshot::take(&self.scope.into()))?.into_diagnostic()
    }
}

/// The objects of a cluster that `check` reads.
pub fn export(kubeconfig: &Path, with_workloads: bool) -> miette::Result<Vec<Source>> {
    let runtime = tokio::runtime::Runtime::new().into_diagnostic()?;
    runtime
        .block_on(quiesce_scheduler::cluster::export(kubeconfig, with_workloads))
        .into_diagnostic()
}

fn print(text: impl std::fmt::Display) -> miette::Result<Exit> {
    writeln!(std::io::stdout(), "{text}").into_diagnostic()?;
    Ok(Exit::Holds)
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|it| it.try_into().ok());
    let sensible = Duration::from_millis(1)..=Duration::from_secs(24 * 60 * 60);
    parsed.filter(|it| sensible.contains(it)).ok_or("expected a time from 1ms to 24h, such as 15s")
}

fn block_on<T>(work: impl Future<Output = T>) -> miette::Result<T> {
    // The engine has a thread of its own. The rest is waiting, and more threads only wake each other.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().into_diagnostic()?;
    let result = runtime.block_on(work);
    // A name look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    Ok(result)
}
