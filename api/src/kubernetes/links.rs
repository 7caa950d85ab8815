//! What a pod says that has a meaning only beside other objects, or a clock.

use super::{ClaimLink, Metadata, Pod, devices, membership};
use crate::{GangId, Text, Timestamp};

/// How Volcano's pod-group controller begins the names of the groups that it makes.
const DERIVED_PREFIX: &str = "podgroup-";

/// Kueue sets these on a StatefulSet's and a LeaderWorkerSet's pods, whatever their start-up order.
const ONE_BY_ONE_KEYS: [&str; 2] =
    ["kueue.x-k8s.io/pod-group-fast-admission", "kueue.x-k8s.io/pod-group-serving"];

/// A way to name a gang. Each has its own names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum GroupConvention {
    /// A Volcano PodGroup.
    Volcano,
    /// A scheduler-plugins PodGroup.
    Coscheduling,
    /// Kueue's pod group, which has no object.
    Kueue,
}

/// A gang as pods name it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupName {
    /// Its `namespace/name`.
    pub name: GangId,
    /// Among whose names.
    pub dialect: GroupConvention,
}

/// What a pod's translation leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Links {
    /// Its scheduler.
    pub scheduler: Text,
    /// That scheduler is one of ours.
    pub served: bool,
    /// The gang that it names.
    pub group: Option<GroupName>,
    /// The PodGroup that Volcano's pod-group controller has given it or would give it, if it is
    /// ours and names no other PodGroup of Volcano's.
    pub derived: Option<GroupName>,
    /// The rest of its gang may be created only once it runs.
    pub gradual: bool,
    /// Its phase is `Running`.
    pub running: bool,
    /// The Eviction API has chosen it.
    pub evicted: bool,
    /// When its grace period ends, if it is terminating.
    pub deletion: Option<Timestamp>,
    /// Its resource claims.
    pub claims: Vec<ClaimLink>,
}

impl Links {
    /// Whether Volcano's pod-group controller has put it into its gang.
    pub fn is_adopted(&self) -> bool {
        self.group.is_some() && self.group == self.derived
    }
}

impl GroupConvention {
    /// All of them, in order.
    pub const ALL: [Self; 3] = [Self::Volcano, Self::Coscheduling, Self::Kueue];

    /// Its API group.
    pub fn api_group(self) -> &'static str {
        match self {
            Self::Volcano => "scheduling.volcano.sh",
            Self::Coscheduling => "scheduling.x-k8s.io",
            Self::Kueue => "kueue.x-k8s.io",
        }
    }
}

impl Pod {
    /// What [`translate`](Self::translate) leaves out.
    pub fn links(&self, schedulers: &[impl AsRef<str>]) -> Links {
        let metadata = &self.metadata;
        let served = self.spec.is_served_by(schedulers);
        let group = membership::group_name(metadata, served).ok().flatten();
        let derived = served.then(|| derived(metadata)).filter(|derived| {
            group.as_ref().is_none_or(|it| it.dialect != GroupConvention::Volcano || it == derived)
        });
        let is_set = |key: &&str| metadata.mark(key).is_some_and(|value| value == "true");
        Links {
            scheduler: self.spec.scheduler().into(),
            served,
            gradual: group.as_ref().is_some_and(|group| group.dialect == GroupConvention::Kueue)
                && ONE_BY_ONE_KEYS.iter().any(is_set),
            group,
            derived,
            running: self.status.phase == "Running",
            evicted: (self.status.conditions.iter())
                .any(|it| it.r#type == "DisruptionTarget" && it.reason == "EvictionByEvictionAPI"),
            deletion: metadata.deletion_timestamp.map(|time| Timestamp(time.as_second())),
            claims: devices::links(self),
        }
    }
}

/// The UID in a PodGroup's name, if the name has the form that Volcano's controller gives.
pub fn derived_from(group: &str) -> Option<&str> {
    group.strip_prefix(DERIVED_PREFIX)
}

/// A pod shares its group with the other pods of its controlling owner.
pub(super) fn group_owner_uid(pod: &Metadata) -> &str {
    pod.controller().map_or(&pod.uid, |owner| &owner.uid).as_str()
}

fn derived(pod: &Metadata) -> GroupName {
    let name = GangId::within(pod.namespace(), &[DERIVED_PREFIX, group_owner_uid(pod)].concat());
    GroupName { name, dialect: GroupConvention::Volcano }
}
