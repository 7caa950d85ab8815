//! Histories: what was observed while a trace ran, kept so that it can be judged again.

mod outside;
mod progress;
mod replay;

use quiesce_api::{Action, Event, Ledger};
use serde::{Deserialize, Serialize};

use crate::format::{self, FormatError};
use crate::{Declaration, Judgement, Trace};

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
    Pipe(Vec<Turn>),
    /// The changes to an API server's store. Lag, held room and the cache are invisible.
    Cluster(Vec<Entry>),
}

/// One event, and the scheduler's reply to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Turn {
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
    /// Its books afterwards, if it opens them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ledger: Option<Ledger>,
}

/// One observation of a cluster, in the trace's names. Those of pods are in the store's order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Entry {
    /// When it was made, since the run began.
    pub at_ms: u64,
    /// What was seen.
    pub saw: Sighting,
}

/// What can be seen of a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Sighting {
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

    /// Judges what can be observed in it.
    ///
    /// A runner can judge a cluster's history as it grows, with `cut_short` set, and stop at the
    /// first failure: a loop fails once it has been seen often enough.
    pub fn judge(&self) -> Judgement {
        let lacks = self.trace.lacks(&self.scheduler);
        match &self.observed {
            _ if !lacks.is_empty() => Judgement::unsupported(&self.trace, lacks),
            Observed::Pipe(turns) => replay::judge(self, turns),
            Observed::Cluster(entries) => outside::judge(self, entries),
        }
    }
}
