//! The progress that a scenario expects. A scheduler that does nothing breaks no safety property,
//! so without this a pass would say little.

use std::collections::BTreeMap;
use std::fmt;

use quiesce_api::{GangId, NodeName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// What must be true at rest once every gang has arrived and the script has run out. Runs in which
/// a fault deleted or ended something are exempt.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Expect {
    /// How many members of a gang run.
    #[serde(skip_serializing_if = "is_default")]
    pub running: BTreeMap<GangId, Between>,
    /// How many pods run in all.
    #[serde(skip_serializing_if = "is_default")]
    pub total: Option<Between>,
    /// The only nodes on which a gang's members run.
    #[serde(skip_serializing_if = "is_default")]
    pub on: BTreeMap<GangId, Vec<NodeName>>,
    /// How many pods were evicted.
    #[serde(skip_serializing_if = "is_default")]
    pub evictions: Option<Between>,
    /// How many members of a gang run at most, at any moment.
    #[serde(skip_serializing_if = "is_default")]
    pub never_above: BTreeMap<GangId, u32>,
    /// Situations that some run must reach, or the scenario misses its point.
    #[serde(skip_serializing_if = "is_default")]
    pub reaches: Vec<Situation>,
}

/// A number, or the least and the most of a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Between {
    /// This many.
    Exactly(u32),
    /// From the first to the second.
    Range(u32, u32),
}

impl Between {
    /// The least and the most.
    pub fn ends(self) -> (u32, u32) {
        match self {
            Self::Exactly(count) => (count, count),
            Self::Range(least, most) => (least, most),
        }
    }

    /// Whether a count is expected.
    pub fn contains(self, count: u32) -> bool {
        let (least, most) = self.ends();
        (least..=most).contains(&count)
    }
}

impl fmt::Display for Between {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(count) => write!(f, "{count}"),
            Self::Range(least, most) => write!(f, "{least} to {most}"),
        }
    }
}

/// Something that a scenario can be about.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Situation {
    /// A bind is in flight.
    Bind,
    /// An eviction is in flight.
    Eviction,
    /// Room is held for a claimant.
    Claim,
    /// Room is held for the gang at the head of the line.
    Hold,
    /// A gang holds room below its minimum.
    PartialGang,
    /// A bind was refused.
    RefusedBind,
    /// An eviction was refused.
    RefusedEviction,
    /// A write is in flight to a pod that no longer exists.
    WriteToDeleted,
    /// A write is in flight to a pod whose name a newer pod now has.
    WriteToNamesake,
    /// A write whose answer was lost can still land.
    LateWrite,
    /// A timer is armed for a pod or gang that no longer exists.
    TimerOfDeleted,
    /// Quota is kept for a waiting gang.
    Line,
    /// A pod is still terminating after its grace period.
    StuckPod,
}

impl Situation {
    /// Every situation.
    pub const ALL: [Self; 13] = [
        Self::Bind,
        Self::Eviction,
        Self::Claim,
        Self::Hold,
        Self::PartialGang,
        Self::RefusedBind,
        Self::RefusedEviction,
        Self::WriteToDeleted,
        Self::WriteToNamesake,
        Self::LateWrite,
        Self::TimerOfDeleted,
        Self::Line,
        Self::StuckPod,
    ];

    /// The situation in words.
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Bind => "a bind",
            Self::Eviction => "an eviction",
            Self::Claim => "room held for a claimant",
            Self::Hold => "room held for a waiting gang",
            Self::PartialGang => "a partial gang",
            Self::RefusedBind => "a refused bind",
            Self::RefusedEviction => "a refused eviction",
            Self::WriteToDeleted => "a write to a deleted pod",
            Self::WriteToNamesake => "a write that meets a namesake",
            Self::LateWrite => "a write that can land after its answer was lost",
            Self::TimerOfDeleted => "a timer that outlives a deletion",
            Self::Line => "quota kept for a waiting gang",
            Self::StuckPod => "a pod that outstays its grace period",
        }
    }
}
