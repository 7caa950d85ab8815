//! Turns the times of a run's binds into its score.
//!
//! Nothing is sampled, bucketed or trimmed. Kubernetes' own benchmark once dropped its last partial
//! second, and failed because the scheduler had become faster (kubernetes#130974).

use std::time::Duration;

use serde::Serialize;

/// A run's score. Times are seconds since its start.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Measure {
    pub bound: usize,
    /// Until the last bind, or the whole limit if a pod stayed unbound.
    pub elapsed: f64,
    /// `bound` over `elapsed`.
    pub rate: f64,
    /// The rate from the first bind to the last. It leaves the start out, so it is no score: a run
    /// whose first bind comes later has a higher one.
    pub steady_rate: Option<f64>,
    pub first: Option<f64>,
    /// Percentiles are over all pods, so there is none that an unbound pod would have to give.
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p99: Option<f64>,
}

impl Measure {
    /// Scores a run that had until `limit` to bind `pods`.
    pub fn of(binds: impl IntoIterator<Item = Duration>, pods: usize, limit: Duration) -> Self {
        let mut binds: Vec<_> = binds.into_iter().filter(|time| *time <= limit).collect();
        binds.sort();
        let percentile = |percent: usize| {
            let nearest_rank = (pods * percent).div_ceil(100);
            binds.get(nearest_rank.saturating_sub(1)).map(Duration::as_secs_f64)
        };
        let elapsed = percentile(100).unwrap_or(limit.as_secs_f64());
        let span = percentile(100).zip(percentile(0)).map(|(last, first)| last - first);
        Self {
            bound: binds.len(),
            elapsed,
            rate: binds.len() as f64 / elapsed,
            steady_rate: span.filter(|span| *span > 0.0).map(|span| (pods - 1) as f64 / span),
            first: percentile(0),
            p50: percentile(50),
            p90: percentile(90),
            p99: percentile(99),
        }
    }
}
