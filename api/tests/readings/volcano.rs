//! The PodGroups and pods that Volcano's controllers made, and what followed an eviction.

use std::collections::BTreeMap;

use quiesce_api::manifest::{Manifests, Reaction, Workload};
use quiesce_api::{ResourceName, Resources};
use serde::Deserialize;

use crate::compare;

#[derive(Deserialize)]
struct Case {
    groups: Vec<Group>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Group {
    queue: String,
    min_member: u32,
    /// That of its `priorityClassName`, else that of the default class.
    priority: i32,
    min_resources: Option<Resources>,
    waiting_time: bool,
    max_retry: u32,
    pods: Vec<Pods>,
    /// The task of the pod that was deleted.
    evicted: String,
    /// How many pods outlived that.
    untouched: u64,
    /// How many there were in the end.
    pods_after: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Pods {
    task: String,
    requests: Resources,
    priority: i32,
    min: u32,
    protected: bool,
    cooldown: bool,
    count: u32,
}

fn group(workload: &Workload, evicted: &str) -> Group {
    let mut counts = BTreeMap::new();
    for role in &workload.roles {
        let requests = role.pod.requests.iter().filter(|(name, _)| **name != ResourceName::PODS);
        let pods = Pods {
            task: role.name.to_string(),
            requests: requests.map(|(name, amount)| (name.clone(), amount)).collect(),
            priority: role.pod.priority,
            min: role.min,
            protected: !role.preemptable,
            cooldown: role.has_cooldown,
            count: 0,
        };
        *counts.entry(pods).or_default() += role.replicas;
    }
    let victim = workload.roles.iter().find(|role| role.name.as_str() == evicted).unwrap();
    let size = workload.size();
    let (untouched, pods_after) = match victim.on_eviction {
        Reaction::ReplacePod => (size - 1, size - u64::from(!workload.comes_back)),
        Reaction::RestartRole => (size - u64::from(victim.replicas), size),
        Reaction::RestartJob => (0, size),
        Reaction::EndJob => (0, 0),
    };
    Group {
        queue: workload.queue.to_string(),
        min_member: workload.min,
        priority: workload.priority,
        min_resources: workload.min_resources.clone(),
        waiting_time: workload.has_waiting_time,
        max_retry: workload.retries,
        pods: counts.into_iter().map(|(pods, count)| Pods { count, ..pods }).collect(),
        evicted: evicted.into(),
        untouched,
        pods_after,
    }
}

fn difference(manifests: &Manifests, mut case: Case) -> Option<String> {
    for group in &mut case.groups {
        group.pods.sort();
    }
    let evicted = case.groups.first().map_or("", |group| &group.evicted);
    let mut ours: Vec<_> = manifests.workloads.iter().map(|it| group(it, evicted)).collect();
    let mut doubts: Vec<_> = manifests.unread.iter().map(|it| &it.setting).collect();
    // Two facts depend on timing. Each may come out the other way only if the reader says so.
    let mut says = |words: &str| {
        doubts.iter().position(|it| it.contains(words)).map(|at| doubts.remove(at)).is_some()
    };
    if let ([ours], [theirs]) = (&mut ours[..], &case.groups[..]) {
        if says("controller may put it back") && theirs.queue == "default" {
            ours.queue.clone_from(&theirs.queue);
        }
        if says("the next one is not checked") && theirs.pods_after == manifests.workloads[0].size()
        {
            ours.pods_after = theirs.pods_after;
        }
    }
    (ours != case.groups || !doubts.is_empty())
        .then(|| format!("ours   {ours:?} {doubts:?}\ntheirs {:?}", case.groups))
}

#[test]
fn workloads_are_read_as_volcano_reads_them_with_the_webhooks_of_its_chart() {
    compare(include_str!("volcano-chart.jsonl"), difference);
}

#[test]
fn workloads_are_read_as_volcano_reads_them_with_the_webhook_for_pod_groups() {
    compare(include_str!("volcano-mutating.jsonl"), difference);
}
