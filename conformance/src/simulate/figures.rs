//! What a replay reports.

use quiesce_api::QueueName;
use quiesce_model::{Property, Violation};
use serde::Serialize;

/// The result of one replay. Unless the verdict is a pass, it covers only the part that was played.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Figures {
    /// Whether the engine kept the `properties` to the end of the trace.
    pub verdict: Verdict,
    /// The properties that were judged.
    pub properties: Vec<Property>,
    /// How many actions on pods were judged.
    pub actions: u64,
    /// How many nodes the cluster has.
    pub nodes: usize,
    /// How many GPUs they have.
    pub gpus: u64,
    /// The time from the first submission until the last job ended.
    pub seconds: f64,
    /// The part of that time for which GPUs were taken, from 0 to 1.
    pub utilisation: f64,
    /// All jobs.
    pub total: Usage,
    /// The queues, each followed by those below it.
    pub queues: Vec<QueueFigures>,
    /// The first few jobs that can never start.
    pub stranded: Vec<Stranded>,
}

/// How a replay ended. It holds if the whole trace was played, and no property was broken.
pub type Verdict = quiesce_model::Verdict<TimedViolation>;

/// A property that the engine broke, and where in the trace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TimedViolation {
    /// Which, and how.
    pub violation: Violation,
    /// When, counted from the first submission.
    pub second: u64,
    /// The trace's line for the job that the engine acted on.
    pub line: Option<u64>,
}

/// A queue's quotas in GPUs, and how the jobs in and below it fared.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct QueueFigures {
    /// Its name.
    pub name: QueueName,
    /// The queue above it.
    pub parent: Option<QueueName>,
    /// How many queues are above it.
    pub depth: usize,
    /// What it never lends.
    pub reserved: u64,
    /// What it can reclaim.
    pub guaranteed: u64,
    /// What it never exceeds.
    pub limit: Option<u64>,
    /// Its jobs.
    #[serde(flatten)]
    pub usage: Usage,
}

/// How some jobs fared.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Usage {
    /// How many the trace has.
    pub jobs: usize,
    /// How many of them finished.
    pub finished: usize,
    /// What they took, lost hours included.
    pub gpu_hours: f64,
    /// Work that evictions undid, and the time that victims took to exit.
    pub lost_gpu_hours: f64,
    /// How often one of them was evicted.
    pub evictions: u64,
    /// How long those that finished waited, before their start and after evictions together.
    pub wait_seconds: Option<Waits>,
    /// What they took and waited for over time.
    pub timeline: Timeline,
}

/// A distribution of waits. Percentiles are by nearest rank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Waits {
    /// The mean.
    pub mean: f64,
    /// The median.
    pub median: f64,
    /// The 95th percentile.
    pub p95: f64,
    /// The maximum.
    pub longest: f64,
}

/// Mean numbers of GPUs, in equal steps that together make up [`Figures::seconds`].
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Timeline {
    /// Taken by jobs.
    pub taken: Vec<f64>,
    /// Asked for by jobs that wait.
    pub waiting: Vec<f64>,
}

/// A job that still waits when all others have ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stranded {
    /// Its line in the trace.
    pub line: u64,
    /// The engine's explanation.
    pub because: String,
}
