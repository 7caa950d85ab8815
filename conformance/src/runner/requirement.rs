//! What a run must have covered before it counts as a pass.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use quiesce_model::Property;
use serde::Serialize;

use super::failure::listed;
use crate::trace::{Declaration, Feature};

/// With none of these, the traces that are left say little about a batch scheduler.
const MAIN_FEATURES: [Feature; 3] = [Feature::Gangs, Feature::Queues, Feature::Preemption];

/// Something that a scheduler must have declared, so that dropping it cannot turn a run green.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Requirement {
    /// A feature.
    Feature(Feature),
    /// A property, which must be universal or promised, and judged in some trace.
    Property(Property),
}

/// A name that is neither a feature's nor a property's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the features are {}; the properties are {}", listed(Feature::ALL), listed(Property::ALL))]
#[non_exhaustive]
pub struct UnknownRequirement;

/// `topology` is the feature, since the property of that name binds everybody.
impl FromStr for Requirement {
    type Err = UnknownRequirement;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let feature = Feature::ALL.into_iter().find(|it| it.to_string() == name);
        let property = || Property::ALL.into_iter().find(|it| it.name() == name);
        feature
            .map(Self::Feature)
            .or_else(|| property().map(Self::Property))
            .ok_or(UnknownRequirement)
    }
}

impl Requirement {
    pub(super) fn unmet(
        self,
        scheduler: &Declaration,
        not_judged: &BTreeSet<Property>,
    ) -> Option<Unmet> {
        match self {
            Self::Feature(it) => (!scheduler.features.contains(&it)).then_some(Unmet::Feature(it)),
            Self::Property(it) if !scheduler.obligations().contains(&it) => {
                Some(Unmet::Promise(it))
            }
            Self::Property(it) => not_judged.contains(&it).then_some(Unmet::NotJudged(it)),
        }
    }
}

/// Why a run is no pass, whatever its traces did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", content = "name", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Unmet {
    /// A required feature is not declared.
    Feature(Feature),
    /// A required policy is not promised.
    Promise(Property),
    /// A required property was judged in no trace.
    NotJudged(Property),
    /// Nothing was required, and traces were skipped for a scheduler that declares next to nothing.
    TooFewFeatures,
}

impl Unmet {
    /// What is unmet where nobody has said what is required. `lacks` kept traces from running.
    pub(super) fn by_default(scheduler: &Declaration, lacks: &BTreeSet<Feature>) -> Option<Self> {
        let has_none = MAIN_FEATURES.iter().all(|it| !scheduler.features.contains(it));
        (has_none && !lacks.is_empty()).then_some(Self::TooFewFeatures)
    }

    /// Whether the scheduler is at fault. If not, the run is inconclusive.
    pub fn is_violation(self) -> bool {
        matches!(self, Self::Feature(_) | Self::Promise(_))
    }
}

impl fmt::Display for Unmet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Feature(it) => write!(f, "the feature {it} is required, and not declared"),
            Self::Promise(it) => write!(f, "the policy {it} is required, and not promised"),
            Self::NotJudged(it) => write!(f, "{it} is required, and no trace could judge it"),
            Self::TooFewFeatures => write!(
                f,
                "the scheduler declares none of {}, so little was tested; if that is all it is \
                 meant to do, say what it must keep, as in `--require progress`",
                listed(MAIN_FEATURES)
            ),
        }
    }
}
