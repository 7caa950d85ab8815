//! The properties. This file names them, `clause.rs` lists the clauses of each, `actions.rs` and
//! `at_rest.rs` say when a clause is broken, and `judge.rs` applies all that to a scheduler.
//!
//! `starts.rs` and `evictions.rs` state what every scheduler owes, apart from the clauses and
//! without the ranking. `priority.rs` has the promises that only other schedulers make.

pub(crate) mod actions;
mod at_rest;
pub(crate) mod clause;
mod evictions;
pub(crate) mod judge;
mod lemma;
mod lineage;
mod priority;
mod remedy;
mod starts;

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something that must hold. `docs/properties.md` defines each.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Property {
    /// No fair cycle contains an eviction.
    NoLivelock,
    /// What the scheduler knows to be deleted is never queued, bound, given room or evicted.
    NoDeletedScheduled,
    /// At rest the cache equals a recount from the store.
    CacheConverges,
    /// No bind overfills a node, or goes to one that does not take the pod.
    NodeCapacity,
    /// No start passes a limit at any level, or takes what is reserved.
    QuotaLimit,
    /// Binding starts only with room for the whole minimum.
    GangStart,
    /// A gang's required domain holds.
    Topology,
    /// No eviction takes another scheduler's pod, a protected one, or what a guarantee, a queue that
    /// is not reclaimable or a disruption budget keeps.
    EvictionPermitted,
    /// At rest no failed start holds room, nor a gang that cannot be repaired and is in another's way.
    GangWhole,
    /// Victims are permitted, suffice, and include none to spare.
    EvictionJustified,
    /// Held room stays with its gang, and only with one that could use it.
    RoomHeld,
    /// At rest nothing waits that could start.
    NoLostWakeup,
    /// At rest no gang waits that its guarantee covers and permitted victims would make room for.
    GuaranteeHonoured,
    /// A gang that ran whole is released only for another that needs its room, and none in part.
    ReleaseJustified,
    /// Admissions and starts leave a queue's quota to the gangs that are ahead of them.
    LineKept,
    /// Every start and claim improves the ranking on which the proof of `no-livelock` rests.
    RankingImproves,
    /// No gang takes room in which one of higher priority in its queue could have started.
    StartsByPriority,
    /// No gang is evicted if those of lower priority in its queue would have made the room.
    LowestVictims,
    /// What the scenario expects happens.
    Progress,
}

impl Property {
    /// Every property, the eight universal ones first.
    pub const ALL: [Self; 19] = [
        Self::NoLivelock,
        Self::NoDeletedScheduled,
        Self::CacheConverges,
        Self::NodeCapacity,
        Self::QuotaLimit,
        Self::GangStart,
        Self::Topology,
        Self::EvictionPermitted,
        Self::GangWhole,
        Self::EvictionJustified,
        Self::RoomHeld,
        Self::NoLostWakeup,
        Self::GuaranteeHonoured,
        Self::ReleaseJustified,
        Self::LineKept,
        Self::RankingImproves,
        Self::StartsByPriority,
        Self::LowestVictims,
        Self::Progress,
    ];

    /// Whether it binds every scheduler, whatever that promises.
    pub fn is_universal(self) -> bool {
        self <= Self::EvictionPermitted
    }

    /// Everything that Quiesce promises: all but the two that put priority before standing.
    pub fn all() -> BTreeSet<Self> {
        &BTreeSet::from(Self::ALL) - &[Self::StartsByPriority, Self::LowestVictims].into()
    }

    /// What binds every scheduler: the universal properties, and the scenario's progress.
    pub fn universal() -> BTreeSet<Self> {
        Self::ALL.into_iter().filter(|p| p.is_universal() || *p == Self::Progress).collect()
    }

    /// Its name in output and files.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoLivelock => "no-livelock",
            Self::NoDeletedScheduled => "no-deleted-scheduled",
            Self::CacheConverges => "cache-converges",
            Self::NodeCapacity => "node-capacity",
            Self::QuotaLimit => "quota-limit",
            Self::GangStart => "gang-start",
            Self::Topology => "topology",
            Self::EvictionPermitted => "eviction-permitted",
            Self::GangWhole => "gang-whole",
            Self::EvictionJustified => "eviction-justified",
            Self::RoomHeld => "room-held",
            Self::NoLostWakeup => "no-lost-wakeup",
            Self::GuaranteeHonoured => "guarantee-honoured",
            Self::ReleaseJustified => "release-justified",
            Self::LineKept => "line-kept",
            Self::RankingImproves => "ranking-improves",
            Self::StartsByPriority => "starts-by-priority",
            Self::LowestVictims => "lowest-victims",
            Self::Progress => "progress",
        }
    }

    /// What it demands, for somebody who is told that it broke.
    pub fn demand(self) -> &'static str {
        match self {
            Self::NoLivelock => "once outside changes stop, evictions stop too",
            Self::NoDeletedScheduled => {
                "a pod that is known to be deleted is never kept, bound, given room or evicted"
            }
            Self::CacheConverges => "at rest, the scheduler's ledger matches the cluster",
            Self::NodeCapacity => {
                "a pod goes only to a node that takes it and has room, counting terminating pods \
                 and binds in flight"
            }
            Self::QuotaLimit => {
                "a gang starts only in an open queue that admits it, outside reserved room and \
                 within every limit above it, counting terminating pods and binds in flight"
            }
            Self::GangStart => {
                "one action places all that a gang's minimum lacks, each role's included, and no \
                 gated pod"
            }
            Self::Topology => "members that require a domain share one",
            Self::EvictionPermitted => {
                "no eviction takes a foreign or protected pod, or what a guarantee, a disruption \
                 budget or a queue that is not reclaimable keeps, or serves a gang that may not evict"
            }
            Self::GangWhole => {
                "at rest, no failed start holds room, and no gang that cannot be repaired blocks \
                 another"
            }
            Self::EvictionJustified => {
                "victims are outranked by their claimant, make room for it, and are all needed"
            }
            Self::RoomHeld => {
                "room is held only for a gang that could use it, and no other takes it"
            }
            Self::NoLostWakeup => {
                "at rest, nothing waits that could start in free room or, with eviction-justified, \
                 by permitted evictions"
            }
            Self::GuaranteeHonoured => {
                "at rest, no gang waits that a guarantee covers and permitted victims would make \
                 room for"
            }
            Self::ReleaseJustified => {
                "a gang that has run whole is released only for another that needs its room, and \
                 none in part"
            }
            Self::LineKept => "a queue's quota is left to the gangs that are ahead in line",
            Self::RankingImproves => "every start and claim improves the ranking of what is placed",
            Self::StartsByPriority => {
                "no gang takes room in which one of higher priority in its queue could have started"
            }
            Self::LowestVictims => {
                "no gang is evicted if those of lower priority in its queue would have made the room"
            }
            Self::Progress => "what the scenario expects must happen",
        }
    }

    pub(crate) fn broken(self, because: impl Into<String>) -> Violation {
        Violation { property: self, because: because.into() }
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A broken property.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[error("{property}: {because}")]
pub struct Violation {
    /// Which.
    pub property: Property,
    /// How, in the user's own names.
    pub because: String,
}
