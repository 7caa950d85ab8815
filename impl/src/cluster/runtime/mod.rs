//! The life of the process: stand by, fence, list, decide, and hand over.

mod decider_thread;
mod shared;

use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tracing::{info, warn};

use self::decider_thread::run_decider;
use self::shared::Shared;
use super::client::ApiServer;
use super::decider::Input;
use super::leader::{LeaderElector, fence_earlier_writes};
use super::telemetry::Endpoints;
use super::watch::{Reflector, Resource};
use super::write::{Writer, dispatch};
use super::{Error, Options};

/// How long writes that are already decided get to finish after `stop`.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// Schedules until `stop` completes or the Lease is lost.
pub async fn run(options: Options, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let Options { scope, election, listen, dry_run, .. } = &options;
    let server = ApiServer::connect(scope.kubeconfig.as_deref(), scope.request_timeout).await?;
    let identity = identity();
    let (sender, inputs) = mpsc::channel();
    let shared = Arc::new(Shared::new(sender));
    let elector = LeaderElector::new(&server, election, &identity, shared.gate.clone())?;
    let occupied = |cause| Error::Configuration(format!("cannot listen on {listen}: {cause}"));
    let listener = TcpListener::bind(listen).await.map_err(occupied)?;
    info!(address = %listener.local_addr().map_err(occupied)?, identity, dry_run, "listening");

    let mut serving = JoinSet::new();
    serving.spawn(endpoints(&shared, *dry_run).serve(listener));
    let writer =
        Arc::new(Writer::new(server, shared.gate.clone(), shared.metrics.clone(), identity));
    let mut stop = pin!(stop);
    if *dry_run {
        // The gate never opens, and without a Lease the record of demand stays in memory.
        return schedule(&options, String::new(), &writer, &shared, inputs, stop).await;
    }

    let recorded = |number, is_kept| shared.send_to_decider(Input::Recorded { number, is_kept });
    let hold_lease = || elector.hold(shared.record.subscribe(), recorded);
    let take_over = async {
        let term = elector.acquire(&shared.health).await;
        if term.inherited {
            tokio::select! {
                lost = hold_lease() => return Err(lost),
                () = fence_earlier_writes(&writer, scope, options.concurrency.get()) => {}
            }
        }
        Ok(term)
    };
    let term = tokio::select! {
        term = take_over => Some(term?),
        () = &mut stop => None,
    };
    if let Some(term) = term {
        tokio::select! {
            lost = hold_lease() => return Err(lost),
            ended = schedule(&options, term.record, &writer, &shared, inputs, stop) => ended?,
        }
    }
    shared.gate.close();
    if let Err(failure) = elector.release(shared.record.subscribe()).await {
        warn!(%failure, "cannot release the Lease");
    }
    info!("stopped");
    Ok(())
}

fn endpoints(shared: &Shared, dry_run: bool) -> Endpoints {
    let (gate, health, metrics) =
        (shared.gate.clone(), shared.health.clone(), shared.metrics.clone());
    Endpoints { health, metrics, is_leading: Box::new(move || gate.is_leading()), dry_run }
}

/// Runs the dispatcher, the reflectors and the engine's thread until `stop`.
async fn schedule(
    options: &Options,
    record: String,
    writer: &Arc<Writer>,
    shared: &Arc<Shared>,
    inputs: mpsc::Receiver<Input>,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let mut tasks = JoinSet::new();
    tasks.spawn(dispatch(writer.clone(), options.concurrency.get(), {
        let shared = shared.clone();
        move |reply| shared.send_to_decider(Input::Replied(reply))
    }));
    let scope = Arc::new(options.scope.clone());
    // Pods take longest to list, so they get the connection that is open already.
    for resource in Resource::ALL.into_iter().rev() {
        let (server, metrics, shared) =
            (writer.server().clone(), shared.metrics.clone(), shared.clone());
        let handler = move |update| shared.watched(resource, update);
        tasks.spawn(Reflector::new(server, resource, scope.clone(), metrics, handler).run());
    }
    let (ended, mut end) = oneshot::channel();
    std::thread::spawn({
        let (options, shared) = (options.clone(), shared.clone());
        move || {
            run_decider(options, &record, &inputs, &shared);
            _ = ended.send(());
        }
    });
    tokio::select! {
        _ = tasks.join_next() => return Err(Error::Crashed),
        _ = &mut end => return Err(Error::Crashed),
        () = stop => {}
    }
    info!("stopping");
    shared.send_to_decider(Input::Stop);
    if tokio::time::timeout(DRAIN_TIMEOUT, end).await.is_err() {
        warn!("leaving unsent writes to the next leader");
    }
    Ok(())
}

/// The host's name, for people, and a random part, since a host can run several.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "quiesce".into());
    format!("{host:.64}_{:016x}", RandomState::new().hash_one(std::process::id()))
}
