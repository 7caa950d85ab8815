//! Liveness and readiness, and the listener that serves them with the metrics.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::net::TcpListener;

use super::Shared;

/// An engine that is busy for this long is stuck, and must not keep the Lease.
const STUCK_AFTER: Duration = Duration::from_secs(300);

/// What the probes are answered from.
#[derive(Default)]
pub struct Health {
    standing_by: AtomicBool,
    synced: AtomicBool,
    busy_since: Mutex<Option<Instant>>,
}

impl Health {
    /// Whether this replica could take over. That makes it ready, or no rollout would finish.
    pub fn stand_by(&self, able: bool) {
        self.standing_by.store(able, Relaxed);
    }

    /// The engine knows the whole cluster.
    pub fn synced(&self) {
        self.synced.store(true, Relaxed);
    }

    /// Since when the engine is at work, if it is.
    pub fn busy(&self, since: Option<Instant>) {
        *self.busy_since.lock().unwrap_or_else(PoisonError::into_inner) = since;
    }
}

/// Serves until it is dropped.
pub async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let metrics = async |State(shared): State<Arc<Shared>>| {
        ([(CONTENT_TYPE, OPEN_METRICS)], shared.metrics.render(shared.leads()))
    };
    let routes = Router::new()
        .route("/healthz", get(live))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics));
    // axum retries a failed accept itself, and never returns.
    _ = axum::serve(listener, routes.with_state(shared)).await;
}

async fn live(State(shared): State<Arc<Shared>>) -> (StatusCode, &'static str) {
    match *shared.health.busy_since.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(since) if since.elapsed() > STUCK_AFTER => {
            (StatusCode::INTERNAL_SERVER_ERROR, "the engine is stuck\n")
        }
        _ => (StatusCode::OK, "ok\n"),
    }
}

async fn ready(State(shared): State<Arc<Shared>>) -> (StatusCode, &'static str) {
    let Health { standing_by, synced, .. } = &shared.health;
    if standing_by.load(Relaxed) {
        (StatusCode::OK, "standing by\n")
    } else if !synced.load(Relaxed) {
        (StatusCode::SERVICE_UNAVAILABLE, "the cluster has not been listed\n")
    } else if shared.dry_run {
        (StatusCode::OK, "dry run\n")
    } else if shared.leads() {
        (StatusCode::OK, "leading\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the Lease has not been renewed\n")
    }
}
