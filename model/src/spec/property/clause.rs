//! The clauses of the specification, each of which belongs to one property.

use std::fmt::Display;

use quiesce_api::Text;

use super::{Property, Violation};

macro_rules! clauses {
    ($($property:ident { $($clause:ident: $words:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Clause {
            $($($clause,)*)*
        }

        impl Breach {
            pub fn violation(&self) -> Violation {
                match self.clause {
                    $($(Clause::$clause => Property::$property.broken(format!($words, self.by)),)*)*
                }
            }
        }
    };
}

clauses! {
    NoDeletedScheduled {
        Exists: "the scheduler acts on {}, which it knows to be deleted or has never seen",
        Alive: "{} is given room although the scheduler knows that it is leaving or has ended",
    }
    NodeCapacity {
        Listed: "{} is placed before the scheduler has listed the cluster",
        Unbound: "{} is placed although it is already bound or being bound",
        Suits: "{} is placed on a node that is unknown or does not take it",
        Fits: "{} is bound to a node that has no room for it",
    }
    QuotaLimit {
        Open: "{} is let into a queue that does not admit it",
        Limit: "a start takes queue {} past its limit",
        Pool: "{} is placed outside the pool that its gang is charged to",
        Reserved: "{} takes room that is reserved for others",
    }
    GangStart {
        OneGang: "{} is placed without a known gang, or together with another gang",
        Ungated: "{} is placed although it has a scheduling gate",
        Minimum: "{} starts without room for its whole minimum",
        Subgroup: "the subgroup {} starts with too few of its members",
    }
    Topology {
        Domain: "{} is placed outside its gang's required domain",
    }
    EvictionJustified {
        Starving: "{} claims room for more than its minimum",
        Declared: "{} claims room that is no part of its demand",
        MayEvict: "{} evicts although its policy or a refused bind forbids that",
        Placed: "{} is evicted although it is no placed member of a known gang in a known queue",
        Outranks: "{} is evicted for a claimant that does not outrank it",
        Standing: "{} is evicted within its queue for a claimant whose standing is worse",
        Guarantee: "{} is evicted from outside the queue whose guarantee covers it",
        Share: "{} is evicted within its queue's fair share, for a queue that is above its own",
        Reclaimable: "{} is evicted from a queue that is not reclaimable",
        Priority: "{} is evicted within its queue by a claimant of too low a priority",
        Unprotected: "{} is evicted although it is protected or its eviction was refused",
        RunTime: "{} is evicted before its minimum run time or its cooldown is over",
        WholeGang: "part of the minimum of {} is evicted and the rest is left running",
        Budget: "more pods are evicted than the disruption budget {} allows",
        OneBudget: "{} is evicted although it is under two disruption budgets, which is never allowed",
        Suffices: "the victims do not make room for {}",
        NoneToSpare: "{} is evicted although the claimant would fit without that",
        Once: "{} is evicted again while it is already leaving",
        Claimant: "{} is evicted with no claimant to hold the room, and its gang is not partial",
    }
    RoomHeld {
        Claimed: "{} takes room that is held for a claimant",
        Held: "{} takes room that is held for a waiting gang which it does not outrank",
        Promised: "{} takes room that is promised to the members that another gang has declared",
        Nominated: "{} takes room that another scheduler has freed for a pod of no lower priority",
        Displaces: "{} loses its held room to a gang that does not outrank it or may not preempt",
        Keeps: "the room held for {} is given up although it is still of use",
        OfUse: "room is held for {}, which could not use it",
    }
    ReleaseJustified {
        FailedStart: "{} is evicted although it has run whole and no other gang gains by it",
        AllOrNone: "{} is released although not all of it can go",
    }
    LineKept {
        Line: "{} takes quota that is kept for a gang ahead of it",
        Turn: "{} is admitted although its queue cannot hold it beside the gangs ahead of it",
    }
    RankingImproves {
        Improves: "placing {} does not improve the ranking",
    }
}

/// A clause that an action breaks, and over whom.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Breach {
    pub clause: Clause,
    by: Text,
}

impl Clause {
    /// The clauses whose condition is false.
    pub fn broken<const N: usize>(conditions: [(Self, bool); N]) -> Vec<Self> {
        conditions.into_iter().filter(|(_, holds)| !holds).map(|(clause, _)| clause).collect()
    }

    pub fn by(self, who: impl Display) -> Breach {
        Breach { clause: self, by: who.to_string().into() }
    }

    pub fn unless(self, holds: bool, who: impl Display) -> Option<Breach> {
        (!holds).then(|| self.by(who))
    }
}
