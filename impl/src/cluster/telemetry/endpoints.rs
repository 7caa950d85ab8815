//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::net::TcpListener;

use super::health::{Health, Readiness};
use super::metrics::Metrics;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// What the listener reads.
pub struct Endpoints {
    pub health: Arc<Health>,
    pub metrics: Arc<Metrics>,
    /// Whether this replica may write at this moment.
    pub is_leading: Box<dyn Fn() -> bool + Send + Sync>,
    pub dry_run: bool,
}

impl Endpoints {
    /// Serves until it is dropped.
    pub async fn serve(self, listener: TcpListener) {
        let metrics = async |State(this): State<Arc<Self>>| {
            ([(CONTENT_TYPE, OPEN_METRICS)], this.metrics.render((this.is_leading)()))
        };
        let routes = Router::new()
            .route("/healthz", get(async |State(this): State<Arc<Self>>| this.liveness()))
            .route("/readyz", get(async |State(this): State<Arc<Self>>| this.readiness()))
            .route("/metrics", get(metrics));
        // axum retries a failed accept itself, and never returns.
        _ = axum::serve(listener, routes.with_state(Arc::new(self))).await;
    }

    fn liveness(&self) -> (StatusCode, &'static str) {
        if self.health.is_stuck() {
            return (StatusCode::INTERNAL_SERVER_ERROR, "the engine is stuck\n");
        }
        (StatusCode::OK, "ok\n")
    }

    fn readiness(&self) -> (StatusCode, &'static str) {
        let unavailable = StatusCode::SERVICE_UNAVAILABLE;
        match self.health.readiness() {
            Readiness::Starting => (unavailable, "the cluster has not been listed\n"),
            Readiness::StandingBy => (StatusCode::OK, "standing by\n"),
            Readiness::Synced if self.dry_run => (StatusCode::OK, "dry run\n"),
            Readiness::Synced if (self.is_leading)() => (StatusCode::OK, "leading\n"),
            Readiness::Synced => (unavailable, "the Lease has not been renewed\n"),
        }
    }
}
