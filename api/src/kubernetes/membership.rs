//! What a pod's labels and annotations say about its gang.

use smol_str::format_smolstr;

use super::Metadata;
use crate::{GangId, Membership, QueueName, RoleName, Text, Topology};

const VOLCANO_GROUP: &str = "scheduling.k8s.io/group-name";
const VOLCANO_MIN: &str = "scheduling.volcano.sh/group-min-member";
const COSCHEDULING_GROUP: &str = "scheduling.x-k8s.io/pod-group";
const KUEUE_GROUP: &str = "kueue.x-k8s.io/pod-group-name";
const KUEUE_COUNT: &str = "kueue.x-k8s.io/pod-group-total-count";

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
const RANKS_PER_JOB: u32 = 100_000;

/// The gang of one of our pods. If that cannot be told, the pod stands alone, and the second
/// value names the field that keeps it pending.
pub(super) fn of(pod: &Metadata, priority: i32) -> (Membership, Option<Text>) {
    let alone = || Membership::Solo { gang: by_owner(pod, priority), queue: pod.queue() };
    match declared(pod, priority) {
        Ok(membership) => (membership.unwrap_or_else(alone), None),
        Err(key) => (alone(), Some(format_smolstr!("metadata.annotations[{key}]"))),
    }
}

fn declared(pod: &Metadata, priority: i32) -> Result<Option<Membership>, &'static str> {
    let named = |key: &'static str| match pod.mark(key) {
        // No object has such a name, and the identities of `by_owner` do.
        Some(name) if name.contains(':') => Err(key),
        name => Ok(name.map(|name| GangId::within(pod.namespace(), name))),
    };
    let labelled = |gang, key: &'static str| {
        let min = pod.mark(key).and_then(|min| min.parse().ok()).filter(|min| *min > 0);
        Ok(Some(Membership::Labelled { gang, queue: pod.queue(), min: min.ok_or(key)? }))
    };
    if let Some(gang) = named(VOLCANO_GROUP)?.or(named(COSCHEDULING_GROUP)?) {
        Ok(Some(Membership::Group { gang }))
    } else if let Some(gang) = named(KUEUE_GROUP)? {
        labelled(gang, KUEUE_COUNT)
    } else if pod.mark(VOLCANO_MIN).is_some() {
        labelled(by_owner(pod, priority), VOLCANO_MIN)
    } else {
        Ok(None)
    }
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

pub(super) fn topology(pod: &Metadata) -> Topology {
    Topology {
        required: pod.mark("kueue.x-k8s.io/podset-required-topology").cloned(),
        preferred: pod.mark("kueue.x-k8s.io/podset-preferred-topology").cloned(),
        set: Text::default(),
    }
}

/// As in Volcano, a value that Go does not read as true protects the pod.
pub(super) fn preemptable(pod: &Metadata) -> bool {
    let is_true = |value: &Text| ["1", "t", "T", "true", "True", "TRUE"].contains(&value.as_str());
    pod.mark("volcano.sh/preemptable").is_none_or(is_true)
}
