//! What is sent, and what comes back.

use quiesce_api::{Outcome, PodRef, Text, Uid, Write};
use serde_json::Value;

use super::event::PodEvent;
use super::eviction_queue::{BatchId, DryRun};
use super::fair_queue::Tenant;
use crate::cluster::watch::{ObjectRef, OwnerRef, OwnerStates};

/// Something to send.
pub enum Job {
    /// One of the engine's writes.
    Write(Write, WriteContext),
    /// The dry run of one of a decision's evictions.
    DryRunEviction(BatchId, PodRef),
    /// In place of many dry runs in one namespace, a look for what could refuse one of them.
    FindGuards(Vec<DryRun>),
    /// An eviction that a predecessor decided and did not get to.
    InheritedEviction(PodRef),
    /// Room is held for a pod, or no longer.
    Nominate(StatusPatch),
    /// A claim is given a volume or a node.
    PatchVolume(VolumePatch),
    /// A resource claim is given devices, or gives them back.
    PatchClaim(ClaimPatch),
    Report(Report),
    /// Owners are read, to learn whether they will create more pods.
    ReadOwners(Vec<OwnerRef>),
}

/// How a job ended. A nomination or a patch of a volume or claim that lands shows in the watch.
pub enum Reply {
    Write(Write, Outcome),
    DryRunEviction(BatchId, Outcome),
    /// If nothing guards the pods, their dry runs would pass.
    Guards {
        dry_runs: Vec<DryRun>,
        is_guarded: bool,
    },
    InheritedEviction(PodRef, Outcome),
    /// With the pod's name.
    NominationFailed(Text),
    VolumePatchFailed(PodRef, Outcome),
    ClaimPatchFailed(ClaimPatch, Outcome),
    /// Some status is not what it should be. The report keeps its slot until `ReportEnded`.
    ReportFailed,
    ReportEnded,
    Owners(OwnerStates),
}

/// What a write needs beyond what the engine says.
#[derive(Default)]
pub struct WriteContext {
    /// Where its PodGroup is, if it is about one.
    pub group: Option<ObjectRef>,
    /// For an admission, the version of the PodGroup that the watch showed to be pending.
    pub pending_version: Option<Text>,
    /// For a bind, the next member of the same start.
    pub bound_with: Option<Uid>,
    /// For a dry run of a bind, the write to one of the pod's claims that was refused.
    pub refused: Option<ClaimPatch>,
}

/// A change to the status of one version of an object.
pub struct StatusPatch {
    pub object: ObjectRef,
    pub version: Text,
    pub status: Value,
}

/// A patch, an Event, or a patch and then an Event if the patch lands.
pub struct Report {
    pub patch: Option<StatusPatch>,
    pub event: Option<PodEvent>,
}

/// A change to a claim or a volume, for the sake of a pod.
pub struct VolumePatch {
    pub pod: PodRef,
    pub path: String,
    pub patch: Value,
}

/// A change to one version of a resource claim.
#[derive(Clone)]
pub struct ClaimPatch {
    pub name: Text,
    pub version: Text,
    pub body: Value,
    pub tenant: Tenant,
}
