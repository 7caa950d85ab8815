//! The schedulers whose rules can be checked.

use std::fmt;
use std::str::FromStr;
use std::time::Instant;

use quiesce_api::manifest::{Dialect, Manifests};
use serde::{Serialize, Serializer};

use super::kueue::Cycles;
use super::missing::Unusable;
use super::sketch::{Sketch, Study};
use super::volcano::{Sessions, Version};

/// A scheduler and its release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rules {
    /// Quiesce's production engine.
    Quiesce,
    /// Volcano 1.10.
    Volcano1_10,
    /// Volcano 1.15.
    Volcano1_15,
    /// Kueue 0.19.
    Kueue0_19,
}

impl Rules {
    /// All of them, each scheduler's newest last.
    pub const ALL: [Self; 4] =
        [Self::Quiesce, Self::Volcano1_10, Self::Volcano1_15, Self::Kueue0_19];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Quiesce => "quiesce",
            Self::Volcano1_10 => "volcano@1.10",
            Self::Volcano1_15 => "volcano@1.15",
            Self::Kueue0_19 => "kueue@0.19",
        }
    }

    /// The newest rules of each scheduler that some of the objects belong to.
    pub fn suited_to(manifests: &Manifests) -> Vec<Self> {
        let has = |dialect| manifests.workloads.iter().any(|workload| workload.dialect == dialect);
        let (volcano, kueue) = (&manifests.volcano, &manifests.kueue);
        let ours = has(Dialect::Quiesce) || !manifests.queues.is_empty();
        // Quiesce serves Volcano's queues and PodGroups too.
        let volcanos = volcano.config.is_some()
            || (!ours && (has(Dialect::Volcano) || !volcano.queues.is_empty()));
        let kueues = has(Dialect::Kueue)
            || kueue.config.is_some()
            || kueue.queues.len()
                + kueue.cohorts.len()
                + kueue.local_queues.len()
                + kueue.flavors.len()
                > 0;
        let suited =
            [(ours, Self::Quiesce), (volcanos, Self::Volcano1_15), (kueues, Self::Kueue0_19)];
        suited.into_iter().filter_map(|(suits, rules)| suits.then_some(rules)).collect()
    }

    /// Puts these rules' sketch of one complete part to some use.
    pub(super) fn study<S: Study>(
        self,
        part: &Manifests,
        deadline: Option<Instant>,
        study: S,
    ) -> Result<S::Result, Unusable> {
        fn limited<K: Sketch>(sketch: K, deadline: Option<Instant>) -> K {
            sketch.overflow().give_up_at(deadline);
            sketch
        }
        match (self, self.volcano()) {
            (_, Some(version)) => {
                Ok(study.of(&limited(Sessions::new(part, version, S::NAMES_ALL)?, deadline)))
            }
            (Self::Kueue0_19, _) => Ok(study.of(&limited(Cycles::new(part)?, deadline))),
            _ => Err(Unusable::because(format!("the rules {self} are the engine, not a model"))),
        }
    }

    pub(super) fn volcano(self) -> Option<Version> {
        match self {
            Self::Volcano1_10 => Some(Version::V1_10),
            Self::Volcano1_15 => Some(Version::V1_15),
            Self::Quiesce | Self::Kueue0_19 => None,
        }
    }
}

impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Rules {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|rules| rules.name().eq_ignore_ascii_case(text));
        known.ok_or_else(|| format!("the rules are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

impl Serialize for Rules {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
