//! The Workloads that Kueue made, and what it charged for them.

use quiesce_api::manifest::{Dialect, Manifests, Role, Workload};
use quiesce_api::{ResourceName, Resources};
use serde::Deserialize;

use crate::{compare, sorted};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Case {
    objects: Vec<Object>,
    workloads: Vec<Admitted>,
    /// It was admitted again after an eviction.
    comes_back: Option<bool>,
    /// Kueue found its requests at odds with a LimitRange, and never admitted it.
    #[serde(default)]
    refused: bool,
}

#[derive(Deserialize)]
struct Object {
    kind: String,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Admitted {
    queue: String,
    priority: i32,
    pod_sets: Vec<PodSet>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodSet {
    count: u32,
    min_count: Option<u32>,
    usage: Resources,
}

fn pod_set(role: &Role) -> PodSet {
    let mut usage = Resources::NONE;
    usage.add_times(&role.pod.requests, role.replicas as usize);
    let charged = usage.iter().filter(|(name, _)| **name != ResourceName::PODS);
    let usage = charged.map(|(name, amount)| (name.clone(), amount)).collect();
    PodSet { count: role.replicas, min_count: role.fewest, usage }
}

fn admitted(workload: &Workload) -> Admitted {
    let pod_sets = workload.roles.iter().map(pod_set).collect();
    Admitted { queue: workload.queue.to_string(), priority: workload.priority, pod_sets }
}

fn difference(manifests: &Manifests, case: Case) -> Option<String> {
    if case.refused {
        let says_so = manifests.unread.iter().any(|it| it.setting.contains("a LimitRange refuses"));
        return (!says_so).then(|| "we take it to be admitted".into());
    }
    let kind = case.objects[0].kind.as_str();
    // Kueue orders the pod sets of a group of bare pods by a hash, and does not join those whose
    // containers differ.
    let normal = |mut it: Admitted| {
        if kind == "Pod" {
            let single = |set: &PodSet| {
                let each = |(name, sum): (&ResourceName, quiesce_api::Quantity)| {
                    (name.clone(), quiesce_api::Quantity(sum.0 / u128::from(set.count)))
                };
                PodSet { count: 1, min_count: None, usage: set.usage.iter().map(each).collect() }
            };
            let pods = it.pod_sets.iter().flat_map(|set| (0..set.count).map(move |_| single(set)));
            it.pod_sets = sorted(pods);
        }
        it
    };
    let ours = sorted(manifests.workloads.iter().map(|it| normal(admitted(it))));
    let theirs = sorted(case.workloads.into_iter().map(normal));
    let doubts =
        manifests.unread.iter().filter(|it| it.dialect.is_none_or(|d| d == Dialect::Kueue));
    let mut doubts: Vec<_> = doubts.map(|it| &it.setting).collect();
    // No operator ran, so there were no pods for Kueue to admit singly.
    doubts.retain(|it| !(theirs.is_empty() && it.contains("admits its pods one by one")));
    // Nor did anything run that completes the eviction of these. Taking them to return hides no loop.
    let comes_back =
        case.comes_back.map(|seen| seen || ["LeaderWorkerSet", "Workload"].contains(&kind));
    let returns_alike = manifests.workloads.iter().all(|it| Some(it.comes_back) == comes_back);
    (ours != theirs || !returns_alike || !doubts.is_empty())
        .then(|| format!("ours   {ours:?} {doubts:?} {returns_alike}\ntheirs {theirs:?}"))
}

#[test]
fn workloads_are_read_as_kueue_reads_them_with_every_integration_on() {
    compare(include_str!("kueue-stock.jsonl"), difference);
}

#[test]
fn workloads_are_read_as_kueue_reads_them_with_selectors_and_transformations() {
    compare(include_str!("kueue-tuned.jsonl"), difference);
}

#[test]
fn train_jobs_are_read_as_kueue_reads_them() {
    compare(include_str!("kueue-trainer.jsonl"), difference);
}
