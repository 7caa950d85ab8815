//! Probes and Prometheus metrics.

mod endpoints;
mod health;
mod metrics;

pub use self::endpoints::Endpoints;
pub use self::health::{Health, Readiness};
pub use self::metrics::{Measurement, Metrics};
