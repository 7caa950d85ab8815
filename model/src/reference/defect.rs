//! Seeded defects: ways for the reference scheduler to be wrong, which show that each check can
//! fail.
//!
//! They live in the model alone. The production engine has no switch for any of them.

use std::fmt;

use crate::spec::property::Property;
use crate::spec::property::clause::Clause;

macro_rules! defects {
    ($($(#[$doc:meta])* $defect:ident $name:literal => $property:ident,)*) => {
        /// A way for the reference scheduler to be wrong.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Defect {
            $($(#[$doc])* $defect,)*
        }

        impl Defect {
            /// Every defect.
            pub const ALL: &[Self] = &[$(Self::$defect,)*];

            /// Its name.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$defect => $name,)*
                }
            }

            /// The property that should catch it.
            pub fn caught_by(self) -> Property {
                match self {
                    $(Self::$defect => Property::$property,)*
                }
            }
        }
    };
}

defects! {
    /// kueue#5511: the timer for a second pass holds a copy of the pod, and outlives its deletion.
    StaleSecondPassTimer "stale-second-pass-timer" => NoDeletedScheduled,
    /// kueue#5511: a second pass that is already queued does not check that its pod still exists.
    UncheckedSecondPass "unchecked-second-pass" => NoDeletedScheduled,
    /// kueue#5511: a deleted pod leaves the cache only some time later.
    LateCleanUp "late-clean-up" => NoDeletedScheduled,
    /// kueue#5511: a claimant whose victim is not found is never tried again.
    GivesUpOnMissingVictim "gives-up-on-missing-victim" => NoLostWakeup,
    /// Writes are addressed by name alone.
    UnpinnedWrites "unpinned-writes" => NoDeletedScheduled,
    /// A relist takes a namesake for the pod that it knew.
    CacheKeyedByName "cache-keyed-by-name" => CacheConverges,
    /// A relist adds and updates, and removes nothing.
    RelistWithoutDiff "relist-without-diff" => CacheConverges,
    /// A bound pod stops counting before its echo arrives.
    AssumptionExpires "assumption-expires" => NodeCapacity,
    /// A terminating pod counts as gone.
    IgnoresTerminating "ignores-terminating" => NodeCapacity,
    /// A new leader decides from the cache that it had as a standby.
    WarmFailover "warm-failover" => NodeCapacity,
    /// Limits are not looked at.
    IgnoresLimits "ignores-limits" => QuotaLimit,
    /// Reserved room is lent.
    LendsReserved "lends-reserved" => QuotaLimit,
    /// Members are bound one by one, as each finds room.
    BindsOneByOne "binds-one-by-one" => GangStart,
    /// Required domains are not looked at.
    IgnoresDomains "ignores-domains" => Topology,
    /// A gang keeps to its domain, and its subgroups to none.
    IgnoresSubgroupDomains "ignores-subgroup-domains" => Topology,
    /// The members of a subgroup are bound one by one.
    SplitsSubgroups "splits-subgroups" => GangStart,
    /// volcano#410: any node that fits will do, so pods that need no GPU strand those of a node.
    IgnoresPreferences "ignores-preferences" => Progress,
    /// A gang is a victim from the moment that it is bound.
    IgnoresMinRunTime "ignores-min-run-time" => EvictionPermitted,
    /// A pod's cooldown is not looked at.
    IgnoresCooldown "ignores-cooldown" => EvictionPermitted,
    /// A gang's minimum run time is never seen to end.
    StaysYoung "stays-young" => GuaranteeHonoured,
    /// Protected pods are victims like any other.
    EvictsProtected "evicts-protected" => EvictionPermitted,
    /// A start that failed keeps its room.
    NeverReleases "never-releases" => GangWhole,
    /// A member that succeeded counts as lost.
    ForgetsSucceeded "forgets-succeeded" => EvictionJustified,
    /// Any pending pod reclaims surplus members, as in Volcano 1.10.
    AnyPendingPodReclaims "any-pending-pod-reclaims" => NoLivelock,
    /// A starving gang evicts whole gangs that it does not outrank.
    StarvingOnly "starving-only" => NoLivelock,
    /// Demand and age are counted from the pods that exist.
    DemandFromLivePods "demand-from-live-pods" => NoLivelock,
    /// A gang whose bind was refused tries again without a dry run.
    NoDryRun "no-dry-run" => NoLivelock,
    /// More is evicted than the claimant needs.
    EvictsTooMany "evicts-too-many" => EvictionJustified,
    /// A minimum is evicted and its gang's surplus left running.
    BreaksGangs "breaks-gangs" => EvictionJustified,
    /// A minimum yields to an older gang of equal priority.
    EqualPriorityPreempts "equal-priority-preempts" => EvictionJustified,
    /// kueue#3779: a queue above its fair share reclaims from one within its own.
    ReclaimsAboveShare "reclaims-above-share" => EvictionJustified,
    /// An eviction in flight is sent again.
    RepeatsEvictions "repeats-evictions" => EvictionJustified,
    /// Freed room goes to whoever fits first.
    RoomNotHeld "room-not-held" => RoomHeld,
    /// A claim is kept when it is of no use any more.
    KeepsUselessClaims "keeps-useless-claims" => RoomHeld,
    /// Nothing is ever evicted for a claimant.
    NeverEvicts "never-evicts" => GuaranteeHonoured,
    /// An eviction that failed is not sent again.
    NoEvictionRetry "no-eviction-retry" => NoLostWakeup,
    /// No room is held for a large gang that waits.
    NoHoldForWaiting "no-hold-for-waiting" => Progress,
    /// New members are bound without reading their group afresh.
    StaleMinimum "stale-minimum" => Progress,
    /// A pod that is about to be put into a group counts as a starving gang of one.
    IgnoresLateGroups "ignores-late-groups" => NoLivelock,
    /// A victim's demand ends with a timer, however slowly it exits or comes back.
    ForgetsSlowVictims "forgets-slow-victims" => NoLivelock,
    /// Room that another scheduler has freed for its nominee counts as free.
    IgnoresNominees "ignores-nominees" => NoLivelock,
    /// A claim is given up whenever a victim outstays its grace period.
    DropsStalledClaims "drops-stalled-claims" => NoLivelock,
    /// Within a queue, higher priority preempts whatever the standings.
    PriorityAboveStanding "priority-above-standing" => NoLivelock,
    /// A claimant waits for a victim that never goes.
    WaitsForStuckVictim "waits-for-stuck-victim" => Progress,
    /// Any gang below its minimum is evicted once a timer fires.
    ReleasesOnTimer "releases-on-timer" => ReleaseJustified,
    /// A gang that cannot be repaired keeps its room from one that could use it.
    KeepsStrandedGangs "keeps-stranded-gangs" => GangWhole,
    /// volcano#394: a victim that exits with 0 counts towards its gang's minimum.
    ExitCountsAsSuccess "exit-counts-as-success" => GangStart,
    /// kueue#534: quota goes to whoever fits first.
    NoLineForQuota "no-line-for-quota" => LineKept,
    /// Every group that could ever run is admitted at once.
    AdmitsEverything "admits-everything" => LineKept,
    /// A new leader does not stop its predecessor's binds from landing.
    NoFence "no-fence" => NodeCapacity,
    /// Host ports and anti-affinity are not looked at.
    IgnoresExclusion "ignores-exclusion" => NodeCapacity,
    /// Devices are counted by class on each node, whichever other nodes and classes have them too.
    CountsDevicesByNode "counts-devices-by-node" => NodeCapacity,
    /// A budget's status is believed although it may not count earlier evictions yet.
    TrustsStaleBudgets "trusts-stale-budgets" => NoLivelock,
    /// KAI#1556: what a pod asks for beyond whole cores, as its sidecar does, is not counted.
    UndercountsRequests "undercounts-requests" => NodeCapacity,
    /// KAI#1968: a gang that is finishing looks broken, and is cleaned up.
    ReleasesFinishingGangs "releases-finishing-gangs" => ReleaseJustified,
    /// kubernetes#102339: a claimant that is deleted keeps its room.
    KeepsDeletedClaimants "keeps-deleted-claimants" => NoDeletedScheduled,
    /// kueue#11137: a request that overflows 64 bits slips under every limit.
    WrapsQuantities "wraps-quantities" => QuotaLimit,
    /// kueue#12735: the pods of a node that is not ready stop counting there.
    EmptiesUnreadyNodes "empties-unready-nodes" => NodeCapacity,
    /// kueue#2873, kueue#8755: a queue that is edited or re-created has no usage.
    ResetsUsage "resets-usage" => NodeCapacity,
    /// kueue#13863: a gang that waits while another claims is skipped. On a busy cluster that is
    /// always so, and here it is for good.
    SkipsOverlappingClaims "skips-overlapping-claims" => GuaranteeHonoured,
    /// volcano#4607: a victim is a single pod, whatever its gang's minimum.
    EvictsSinglePods "evicts-single-pods" => EvictionJustified,
    /// volcano#5130: an admitted gang is charged twice.
    ChargesTwice "charges-twice" => NoLostWakeup,
    /// YUNIKORN-2795: each child inherits its parent's guarantee.
    InheritsGuarantees "inherits-guarantees" => GuaranteeHonoured,
    /// A claimant is ranked with its charge in one pool, and then placed and charged in another.
    RanksInAnotherPool "ranks-in-another-pool" => NoLivelock,
    /// Quota by pool counts as quota of the whole resource.
    MergesPools "merges-pools" => GuaranteeHonoured,
    /// A limit on a pool is not looked at.
    IgnoresPoolLimits "ignores-pool-limits" => QuotaLimit,
    /// YUNIKORN-3092: nothing is evicted while room is held for a waiting gang.
    HoldShieldsVictims "hold-shields-victims" => GuaranteeHonoured,
}

impl Defect {
    /// The defects of the eviction rule that show without any fault, refusal or script.
    #[doc(hidden)]
    pub const OF_THE_EVICTION_RULE: &[Self] = &[
        Self::AnyPendingPodReclaims,
        Self::StarvingOnly,
        Self::DemandFromLivePods,
        Self::EvictsTooMany,
        Self::BreaksGangs,
        Self::EqualPriorityPreempts,
        Self::RoomNotHeld,
        Self::NeverEvicts,
    ];

    /// The clauses that it does not heed.
    pub(crate) fn waives(self) -> &'static [Clause] {
        match self {
            Self::IgnoresLimits => &[Clause::Limit],
            Self::LendsReserved => &[Clause::Reserved],
            Self::EvictsProtected => &[Clause::Unprotected],
            Self::BindsOneByOne => &[Clause::Minimum],
            Self::AnyPendingPodReclaims => {
                &[Clause::Starving, Clause::Outranks, Clause::Standing, Clause::Share]
            }
            Self::StarvingOnly | Self::RanksInAnotherPool => {
                &[Clause::Outranks, Clause::Standing, Clause::Share]
            }
            Self::PriorityAboveStanding => &[Clause::Standing],
            Self::NoLineForQuota => &[Clause::Line],
            Self::ReclaimsAboveShare => &[Clause::Share],
            Self::EvictsTooMany => &[Clause::NoneToSpare],
            Self::BreaksGangs => &[Clause::WholeGang],
            Self::EqualPriorityPreempts => &[Clause::Priority],
            _ => &[],
        }
    }
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
