//! What a check of manifests reports.

pub(super) mod explanation;
pub(super) mod timeline;

use std::fmt;

use quiesce_api::manifest::{Listed, Located, Manifests, Origin, Workload};
use quiesce_api::{GangId, QueueName, ResourceName, Resources};
use serde::Serialize;

use super::{Rules, TimelineEntry, Timing, Unmodelled};
use crate::{Report, Scenario, Verdict};

/// The result of checking manifests.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// The rules that were used.
    pub rules: Rules,
    /// One for each set of queues that is independent of the others.
    pub findings: Vec<Finding>,
    /// What is odd, but breaks no property.
    pub warnings: Vec<String>,
    /// Every object of the input, whether it was read or passed over.
    pub inventory: Vec<InventoryEntry>,
}

/// An object of the input and its place.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InventoryEntry {
    /// The object.
    #[serde(flatten)]
    pub object: Listed,
    /// Where it is written.
    #[serde(flatten)]
    pub origin: Origin,
}

/// The result for one set of queues.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Finding {
    /// Which queues.
    pub name: String,
    /// Where the first of them is declared.
    pub origin: Option<Origin>,
    /// The verdict, with the settings that are not modelled taken into account. What shows a
    /// violation is in `search`.
    #[serde(flatten)]
    pub verdict: Verdict<()>,
    /// Why the property is broken, in one sentence, if a violation is shown.
    #[serde(rename = "why")]
    pub explanation: Option<String>,
    /// What was covered, in words.
    pub covered: String,
    /// How many states were explored in all.
    pub states: usize,
    /// The settings that are not modelled.
    pub not_modelled: Vec<Unmodelled>,
    /// The search of the given workloads, or of the made-up ones that loop.
    pub search: Option<Report>,
    /// The scenario of that search.
    pub scenario: Option<Scenario>,
    /// The queues of its workloads.
    pub queues: Vec<QueueSummary>,
    /// Its workloads.
    pub workloads: Vec<WorkloadSummary>,
    /// Those in full, as the rules saw them.
    #[serde(skip)]
    pub full_workloads: Vec<Workload>,
    /// Its counterexample.
    pub timeline: Vec<TimelineEntry>,
    /// For a loop under another scheduler's rules, times under which it goes on by itself. Without
    /// any, it needs events to fall just so.
    pub timing: Option<Timing>,
    /// The mildest of the changes tried that passes the same check.
    pub fix: Option<Fix>,
}

/// A queue of a search.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct QueueSummary {
    /// Its name.
    pub name: QueueName,
    /// Where it is declared.
    pub origin: Origin,
    /// Its quotas, in words.
    pub quotas: String,
}

/// A workload of a search.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkloadSummary {
    /// Its name.
    pub name: GangId,
    /// Where it is declared; nowhere if it is made up.
    pub origin: Option<Origin>,
    /// Its queue.
    pub queue: QueueName,
    /// Where that is declared.
    pub queue_origin: Option<Origin>,
    /// Its size and priority, in words.
    pub shape: String,
}

/// A change of settings that ends a loop.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fix {
    /// Where to make it, if that is one place.
    pub origin: Option<Origin>,
    /// What to do.
    pub change: String,
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.change)?;
        if let Some(origin) = &self.origin {
            write!(f, " ({origin})")?;
        }
        Ok(())
    }
}

impl Review {
    /// The first finding that is a violation, or else the first that shows a doubtful one.
    pub fn leading(&self) -> Option<&Finding> {
        let shown = self.findings.iter().filter(|finding| finding.explanation.is_some());
        shown.min_by_key(|finding| finding.verdict != Verdict::Violated(()))
    }
}

impl From<&Located<Listed>> for InventoryEntry {
    fn from(listed: &Located<Listed>) -> Self {
        Self { origin: listed.origin.clone(), object: listed.value.clone() }
    }
}

impl Finding {
    /// One that shows no search.
    pub(super) fn new(
        name: String,
        verdict: Verdict<()>,
        covered: String,
        states: usize,
        not_modelled: Vec<Unmodelled>,
    ) -> Self {
        let (origin, explanation, search, scenario, timing, fix) = Default::default();
        let (queues, workloads, full_workloads, timeline) = Default::default();
        Self {
            name,
            origin,
            verdict,
            explanation,
            covered,
            states,
            not_modelled,
            search,
            scenario,
            queues,
            workloads,
            full_workloads,
            timeline,
            timing,
            fix,
        }
    }
}

impl QueueSummary {
    /// Those of the queues that have workloads.
    pub(super) fn of(manifests: &Manifests, rules: Rules) -> Vec<Self> {
        let mut queues = rules.scheduler.describe_queues(manifests);
        queues.retain(|queue| manifests.workloads.iter().any(|it| it.queue == queue.value.0));
        let summary = |Located { origin, value: (name, quotas) }| Self { name, origin, quotas };
        queues.into_iter().map(summary).collect()
    }
}

impl WorkloadSummary {
    pub(super) fn new(
        workload: &Located<Workload>,
        manifests: &Manifests,
        rules: Rules,
        queues: &[QueueSummary],
    ) -> Self {
        let without_slots = |requests: &Resources| -> Resources {
            let real = requests.iter().filter(|(resource, _)| **resource != ResourceName::PODS);
            real.map(|(resource, amount)| (resource.clone(), amount)).collect()
        };
        let size = rules.scheduler.describe_size(manifests, workload).unwrap_or_else(|| {
            let roles = workload
                .roles
                .iter()
                .map(|role| format!("{} x {}", role.replicas, without_slots(&role.pod.requests)));
            format!("{}, minimum {}", roles.collect::<Vec<_>>().join(" and "), workload.min)
        });
        let queue = queues.iter().find(|queue| queue.name == workload.queue);
        Self {
            name: workload.name.clone(),
            origin: Some(workload.origin.clone()),
            queue: workload.queue.clone(),
            queue_origin: queue.map(|queue| queue.origin.clone()),
            shape: format!("{size}, priority {}", workload.priority),
        }
    }
}
