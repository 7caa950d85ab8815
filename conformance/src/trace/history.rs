//! Histories: what was observed while a trace ran, kept so that it can be judged again.

use quiesce_api::{Action, Event, Ledger};
use serde::{Deserialize, Serialize};

use super::format::{self, FormatError};
use super::{Declaration, Trace};

/// One run of one trace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct History {
    /// The format's version: [`History::VERSION`].
    pub version: u32,
    /// The scheduler.
    pub scheduler: Declaration,
    /// The trace.
    pub trace: Trace,
    /// What was observed.
    pub observed: Observed,
    /// Why the run ended before it had come to rest, if it did. Such a history never passes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_short: Option<String>,
}

/// What was observed, and from where.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Observed {
    /// Everything that the scheduler was told and did.
    Pipe(Vec<RoundTrip>),
    /// The changes to an API server's store. Lag, held room and the cache are invisible.
    Cluster(Vec<ClusterEntry>),
}

/// One event, and the scheduler's reply to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct RoundTrip {
    /// The scheduler was started afresh just before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub start: bool,
    /// The virtual time.
    pub now_ms: u64,
    /// What it was told.
    pub event: Event,
    /// What it did.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Action>,
    /// Its accounting afterwards, if it shows that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ledger: Option<Ledger>,
}

/// One observation of a cluster, in the trace's names. Those of pods are in the store's order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClusterEntry {
    /// When it was made, since the run began.
    pub at_ms: u64,
    /// What was seen.
    #[serde(rename = "saw")]
    pub event: ClusterEvent,
}

/// What can be seen of a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ClusterEvent {
    /// A change by a user, a kubelet or a controller, or an admission.
    Change(Event),
    /// The scheduler bound a pod. The event shows the pod on its node.
    Bind(Event),
    /// The scheduler evicted a pod. The event shows the pod terminating or gone.
    Eviction(Event),
    /// Probes have shown that the scheduler has seen and acted on everything so far.
    Settled,
}

impl History {
    /// The version of the format that this release writes.
    pub const VERSION: u32 = 1;

    /// The history of a run that came to rest.
    pub fn new(scheduler: Declaration, trace: Trace, observed: Observed) -> Self {
        Self { version: Self::VERSION, scheduler, trace, observed, cut_short: None }
    }

    /// Reads and validates a history.
    pub fn parse(json: &str) -> Result<Self, FormatError> {
        let history: Self = format::read(json, "history", Self::VERSION)?;
        Ok(Self { trace: history.trace.validated()?, ..history })
    }

    /// The history as the text of a file.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("keys are strings") + "\n"
    }
}
