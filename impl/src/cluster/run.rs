//! The life of the process: stand by, fence, list, decide, and hand over.

use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tracing::{info, warn};

use super::decide::Input;
use super::dispatch::dispatch;
use super::drive::drive;
use super::gate::Gate;
use super::health::{self, Health};
use super::lease::Candidate;
use super::metrics::Metrics;
use super::send::Sender;
use super::server::Server;
use super::source::Source;
use super::watch::Watch;
use super::{Error, Options, Shared, takeover};

/// How long writes that are already decided get to finish after `stop`.
const DRAIN: Duration = Duration::from_secs(10);

/// Schedules until `stop` completes or the Lease is lost.
pub async fn run(options: Options, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let Options { scope, election, listen, dry_run, .. } = &options;
    let server = Server::connect(scope.kubeconfig.as_deref(), scope.request_timeout).await?;
    let identity = identity();
    let candidate = Candidate::new(&server, election, &identity)?;
    let occupied = |cause| Error::Configuration(format!("cannot listen on {listen}: {cause}"));
    let listener = TcpListener::bind(listen).await.map_err(occupied)?;
    info!(address = %listener.local_addr().map_err(occupied)?, identity, dry_run, "listening");

    let (inbox, inputs) = mpsc::channel();
    let (gate, metrics, health) = (Gate::new(), Metrics::new(), Health::default());
    let record = tokio::sync::watch::Sender::new(None);
    let shared = Arc::new(Shared { gate, inbox, record, metrics, health, dry_run: *dry_run });
    let mut serving = JoinSet::new();
    serving.spawn(health::serve(listener, shared.clone()));
    let sender = Arc::new(Sender { server, shared: shared.clone(), identity, fences: 0.into() });
    let mut stop = pin!(stop);
    if *dry_run {
        // The gate never opens, and without a Lease the record of demand stays in memory.
        return schedule(&options, String::new(), &sender, inputs, stop).await;
    }

    let lead = async {
        let term = candidate.win(&shared).await;
        if term.inherited {
            tokio::select! {
                lost = candidate.hold(&shared) => return Err(lost),
                () = takeover::fence(&sender, scope, options.concurrency.get()) => {}
            }
        }
        Ok(term)
    };
    let term = tokio::select! {
        term = lead => Some(term?),
        () = &mut stop => None,
    };
    if let Some(term) = term {
        tokio::select! {
            lost = candidate.hold(&shared) => return Err(lost),
            ended = schedule(&options, term.record, &sender, inputs, stop) => ended?,
        }
    }
    shared.gate.close();
    if let Err(failure) = candidate.release(&shared).await {
        warn!(%failure, "cannot release the Lease");
    }
    info!("stopped");
    Ok(())
}

async fn schedule(
    options: &Options,
    record: String,
    sender: &Arc<Sender>,
    inputs: mpsc::Receiver<Input>,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let Sender { server, shared, .. } = &**sender;
    let scope = Arc::new(options.scope.clone());
    let mut tasks = JoinSet::new();
    tasks.spawn(dispatch(sender.clone(), options.concurrency.get()));
    for source in Source::ALL {
        let (server, scope, shared) = (server.clone(), scope.clone(), shared.clone());
        tasks.spawn(Watch { server, source, scope, shared }.run());
    }
    let (options, driven) = (options.clone(), shared.clone());
    let (ended, mut end) = oneshot::channel();
    std::thread::spawn(move || {
        drive(options, &record, &inputs, &driven);
        _ = ended.send(());
    });
    tokio::select! {
        _ = tasks.join_next() => return Err(Error::Crashed),
        _ = &mut end => return Err(Error::Crashed),
        () = stop => {}
    }
    info!("stopping");
    shared.tell(Input::Stop);
    if tokio::time::timeout(DRAIN, end).await.is_err() {
        warn!("leaving unsent writes to the next leader");
    }
    Ok(())
}

/// The host's name, for people, and a random part, since a host can run several.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "quiesce".into());
    format!("{host:.64}_{:016x}", RandomState::new().hash_one(std::process::id()))
}
