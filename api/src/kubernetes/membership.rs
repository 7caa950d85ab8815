//! What a pod's labels and annotations say about its gang.

use jiff::SignedDuration;
use smol_str::format_smolstr;

use super::links::group_owner_uid;
use super::{GroupConvention, GroupName, Metadata, Pod, derived_from};
use crate::{GangId, Membership, QueueName, RoleName, Text, Topology};

const VOLCANO_GROUP: &str = "scheduling.k8s.io/group-name";
const VOLCANO_MIN: &str = "scheduling.volcano.sh/group-min-member";
const KUEUE_COUNT: &str = "kueue.x-k8s.io/pod-group-total-count";

const GROUP_KEYS: [(&str, GroupConvention); 3] = [
    (VOLCANO_GROUP, GroupConvention::Volcano),
    ("scheduling.x-k8s.io/pod-group", GroupConvention::Coscheduling),
    ("kueue.x-k8s.io/pod-group-name", GroupConvention::Kueue),
];

/// The marks of a pod without which the rest of its gang is useless.
const LEADER_MARKS: [(&str, &str); 5] = [
    ("ray.io/node-type", "head"),
    ("spark-role", "driver"),
    ("training.kubeflow.org/job-role", "master"),
    ("training.kubeflow.org/job-role", "launcher"),
    ("leaderworkerset.sigs.k8s.io/worker-index", "0"),
];

/// What such a pod's role is usually called.
const LEADER_ROLES: [&str; 6] = ["master", "launcher", "leader", "chief", "driver", "head"];

const ROLE_KEYS: [&str; 4] = [
    "volcano.sh/task-spec",
    "jobset.sigs.k8s.io/replicatedjob-name",
    "training.kubeflow.org/replica-type",
    "ray.io/group",
];

const INDEX_KEYS: [&str; 6] = [
    "kueue.x-k8s.io/pod-group-pod-index",
    "volcano.sh/task-index",
    "training.kubeflow.org/replica-index",
    "leaderworkerset.sigs.k8s.io/worker-index",
    "batch.kubernetes.io/job-completion-index",
    "apps.kubernetes.io/pod-index",
];

/// The most pods that an indexed Job runs at once. A JobSet's ranks advance by this for each Job.
pub(super) const RANKS_PER_JOB: u32 = 100_000;

/// The gang of one of our pods. If that cannot be told, the pod stands alone, and the second
/// value names the field that keeps it pending.
pub(super) fn of(pod: &Metadata, priority: i32) -> (Membership, Option<Text>) {
    let alone = || Membership::Solo { gang: by_owner(pod, priority), queue: pod.queue() };
    match declared(pod, priority) {
        Ok(membership) => (membership.unwrap_or_else(alone), None),
        Err(key) => (alone(), Some(annotation(key))),
    }
}

/// The gang that is charged for a pod which another scheduler has bound.
pub(super) fn charged(pod: &Metadata, priority: i32) -> Membership {
    match (group_name(pod, false), pod.named_queue()) {
        (Ok(Some(group)), _) if group.dialect != GroupConvention::Kueue => {
            Membership::Group { gang: group.name }
        }
        // Its gang's minimum is the other scheduler's business.
        (_, Some(queue)) => Membership::Solo { gang: by_owner(pod, priority), queue },
        (_, None) => Membership::Foreign,
    }
}

/// The gang that a pod names, or the key whose value is no name.
pub(super) fn group_name(pod: &Metadata, served: bool) -> Result<Option<GroupName>, &'static str> {
    let mut keys = GROUP_KEYS;
    // Volcano's controller adopts pods whatever other gang they declare, which must not split it.
    if served && is_adopted(pod) {
        keys.rotate_left(1);
    }
    let mut marks = keys.into_iter().filter_map(|(key, it)| Some((key, it, pod.mark(key)?)));
    match marks.next() {
        // No object has such a name, and the identities of `by_owner` do.
        Some((key, _, name)) if name.contains(':') => Err(key),
        Some((_, dialect, name)) => {
            Ok(Some(GroupName { name: GangId::within(pod.namespace(), name), dialect }))
        }
        None => Ok(None),
    }
}

fn is_adopted(pod: &Metadata) -> bool {
    pod.mark(VOLCANO_GROUP).and_then(|name| derived_from(name)) == Some(group_owner_uid(pod))
}

fn declared(pod: &Metadata, priority: i32) -> Result<Option<Membership>, &'static str> {
    let labelled = |gang, key: &'static str| {
        let min = pod.mark(key).and_then(|min| min.parse().ok()).filter(|min| *min > 0);
        Ok(Some(Membership::Labelled { gang, queue: pod.queue(), min: min.ok_or(key)? }))
    };
    match group_name(pod, true)? {
        Some(GroupName { name, dialect: GroupConvention::Kueue }) => labelled(name, KUEUE_COUNT),
        Some(group) => Ok(Some(Membership::Group { gang: group.name })),
        None if pod.mark(VOLCANO_MIN).is_some() => labelled(by_owner(pod, priority), VOLCANO_MIN),
        None => Ok(None),
    }
}

/// The minimum that a pod states for a gang that Volcano's controller makes or may make. That
/// controller reads the annotation only from the owner, and would give the group a minimum of 1.
pub(super) fn min(pod: &Metadata) -> Result<u32, Text> {
    let applies = |_: &&Text| match group_name(pod, true) {
        Ok(Some(group)) => group.dialect == GroupConvention::Volcano,
        _ => true,
    };
    match pod.mark(VOLCANO_MIN).filter(applies) {
        Some(min) => min.parse().map_err(|_| annotation(VOLCANO_MIN)),
        None => Ok(0),
    }
}

pub(super) fn annotation(key: &str) -> Text {
    format_smolstr!("metadata.annotations[{key}]")
}

/// An identity such as `team/job:train`, followed by `:queue:priority` unless both are defaults.
fn by_owner(pod: &Metadata, priority: i32) -> GangId {
    let owner = match pod.controller() {
        Some(owner) => format!("{}:{}", owner.kind.to_lowercase(), owner.name),
        None => format!("pod:{}", pod.name),
    };
    let queue = pod.queue();
    if queue == QueueName::DEFAULT && priority == 0 {
        GangId::within(pod.namespace(), &owner)
    } else {
        GangId::within(pod.namespace(), &format!("{owner}:{queue}:{priority}"))
    }
}

pub(super) fn role(pod: &Metadata) -> RoleName {
    ROLE_KEYS.iter().find_map(|key| pod.mark(key)).map(RoleName::new).unwrap_or_default()
}

pub(super) fn index(pod: &Metadata) -> Option<u32> {
    let number = |key: &str| pod.mark(key)?.parse::<u32>().ok();
    let chosen = pod.mark("kueue.x-k8s.io/pod-group-pod-index-label").map(Text::as_str);
    let index = chosen.into_iter().chain(INDEX_KEYS).find_map(number)?;
    let job = number("jobset.sigs.k8s.io/job-index").unwrap_or(0);
    job.checked_mul(RANKS_PER_JOB)?.checked_add(index)
}

pub(super) fn precedence(pod: &Metadata) -> i32 {
    let stated = pod.mark("volcano.sh/task-priority").and_then(|value| value.parse().ok());
    stated.unwrap_or_else(|| {
        let role = role(pod);
        let marked = |(key, value): &(&str, &str)| pod.mark(key).is_some_and(|it| it == value);
        let leads = LEADER_MARKS.iter().any(marked)
            || LEADER_ROLES.iter().any(|name| role.as_str().eq_ignore_ascii_case(name));
        leads.into()
    })
}

pub(super) fn topology(pod: &Metadata) -> Topology {
    Topology {
        required: pod.mark("kueue.x-k8s.io/podset-required-topology").cloned(),
        preferred: pod.mark("kueue.x-k8s.io/podset-preferred-topology").cloned(),
        ..Topology::default()
    }
}

/// The part of its gang with which a pod shares a domain of `label`: its group of PodSets, else
/// its PodSet.
pub(super) fn pod_set(Pod { metadata, spec, .. }: &Pod, label: &str) -> Text {
    let group = metadata.mark("kueue.x-k8s.io/podset-group-name");
    let set = ["kueue.x-k8s.io/podset", "kueue.x-k8s.io/role-hash"];
    // Where Kueue has not marked the pods, those that are pinned apart still cannot be one PodSet.
    let pinned = || spec.node_selector.get(label).filter(|_| metadata.mark(KUEUE_COUNT).is_some());
    (group.map(|group| format_smolstr!("group:{group}")))
        .or_else(|| set.iter().find_map(|key| metadata.mark(key)).cloned())
        .or_else(|| pinned().map(|domain| format_smolstr!("domain:{domain}")))
        .unwrap_or_default()
}

/// As in Volcano, a value that Go does not read as true protects the pod.
pub(super) fn preemptable(pod: &Metadata) -> bool {
    let is_true = |value: &Text| ["1", "t", "T", "true", "True", "TRUE"].contains(&value.as_str());
    pod.mark("volcano.sh/preemptable").is_none_or(is_true)
}

/// In seconds, rounded up. As in Volcano, a value that is no time is no cooldown.
pub(super) fn cooldown(pod: &Metadata) -> u32 {
    let time = pod.mark("volcano.sh/cooldown-time").and_then(|time| time.parse().ok());
    let time: SignedDuration = time.unwrap_or_default();
    let seconds = time.as_secs().saturating_add((time.subsec_nanos() > 0).into());
    seconds.max(0).try_into().unwrap_or(u32::MAX)
}
