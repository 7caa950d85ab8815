//! How hostile a scenario's world is.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// The bounds of a search. The system's own steps, re-creation included, have none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Bounds {
    /// How many events each watch may be behind.
    pub lag: u8,
    /// Other things may happen between a write's landing and its answer.
    #[serde(skip_serializing_if = "is_default")]
    pub late_answers: bool,
    /// The scheduler may take in any number of events before it decides, as a deployed one does.
    /// Without this it decides after each event, which makes for far fewer states.
    pub batching: bool,
    /// How many faults may happen in all; each kind also has its own budget.
    #[serde(skip_serializing_if = "is_default")]
    pub most_faults: Option<u8>,
    /// How often each fault may happen, at any moment.
    #[serde(skip_serializing_if = "is_default")]
    pub faults: BTreeMap<Fault, u8>,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            lag: 1,
            late_answers: false,
            batching: true,
            most_faults: None,
            faults: BTreeMap::new(),
        }
    }
}

/// Something that may happen at any moment, or never.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Fault {
    /// Somebody deletes a pod.
    PodDeletion,
    /// Somebody deletes a gang.
    GangDeletion,
    /// A running pod succeeds.
    PodSuccess,
    /// A running pod fails.
    PodFailure,
    /// A node is deleted, and may be re-created.
    NodeLoss,
    /// A write fails without landing.
    FailedWrite,
    /// A write times out, and lands before that, after that or never.
    LostAnswer,
    /// A watch breaks and loses its events.
    Relist,
    /// The scheduler restarts, or another replica takes over.
    Restart,
    /// The same, with writes still on their way. Nominations are then writes too, which land late
    /// or fail.
    Takeover,
}

impl Fault {
    /// Every fault.
    pub const ALL: [Self; 10] = [
        Self::PodDeletion,
        Self::GangDeletion,
        Self::PodSuccess,
        Self::PodFailure,
        Self::NodeLoss,
        Self::FailedWrite,
        Self::LostAnswer,
        Self::Relist,
        Self::Restart,
        Self::Takeover,
    ];

    /// Whether it changes what there is to schedule, so that expected counts no longer apply.
    pub(crate) fn changes_the_workload(self) -> bool {
        self <= Self::NodeLoss
    }

    fn words(self) -> &'static str {
        match self {
            Self::PodDeletion => "pod deletion",
            Self::GangDeletion => "gang deletion",
            Self::PodSuccess => "pod success",
            Self::PodFailure => "pod failure",
            Self::NodeLoss => "node loss",
            Self::FailedWrite => "failed write",
            Self::LostAnswer => "lost answer",
            Self::Relist => "relist",
            Self::Restart => "restart",
            Self::Takeover => "takeover",
        }
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "watch lag {}", self.lag)?;
        if self.late_answers {
            f.write_str(", late answers")?;
        }
        f.write_str(if self.batching { ", batching" } else { ", no batching" })?;
        if self.faults.is_empty() {
            return f.write_str(", no faults");
        }
        let budget = |(fault, most): (&Fault, _)| format!("{} x{most}", fault.words());
        let budgets = self.faults.iter().map(budget).collect::<Vec<_>>().join(", ");
        match self.most_faults {
            Some(most) => write!(f, ", any {most} of: {budgets}"),
            None => write!(f, ", {budgets}"),
        }
    }
}
