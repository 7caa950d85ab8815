//! What a check of manifests reports.

use std::fmt;

use quiesce_api::manifest::{Listed, Located, Manifests, Origin, Workload};
use quiesce_api::{GangId, Queue, QueueName, ResourceName, Resources};
use serde::Serialize;

use super::gap::Gap;
use super::kueue;
use super::name::Rules;
use super::timeline::Moment;
use super::timing::Timing;
use crate::{Report, Scenario};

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
    pub inventory: Vec<Entry>,
}

/// An object of the input and its place.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// The object.
    #[serde(flatten)]
    pub object: Listed,
    /// Where it is written.
    #[serde(flatten)]
    pub origin: Origin,
}

/// An answer, from best to worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "result", rename_all = "camelCase")]
pub enum Answer {
    /// The properties hold within the bounds.
    Holds,
    /// There is no verdict.
    Inconclusive {
        /// Why not.
        because: String,
    },
    /// A property is violated.
    Violated,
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
    /// The answer, with the settings that are not modelled taken into account.
    #[serde(flatten)]
    pub answer: Answer,
    /// Why the property is broken, in one sentence, if a violation is shown.
    pub why: Option<String>,
    /// What was covered, in words.
    pub covered: String,
    /// How many states were explored in all.
    pub states: usize,
    /// The settings that are not modelled.
    pub not_modelled: Vec<Gap>,
    /// The search of the given workloads, or of the made-up ones that loop.
    pub search: Option<Report>,
    /// The scenario of that search.
    pub scenario: Option<Scenario>,
    /// The queues of its workloads.
    pub queues: Vec<Quotas>,
    /// Its workloads.
    pub workloads: Vec<Actor>,
    /// Those in full, as the rules saw them.
    #[serde(skip)]
    pub cast: Vec<Workload>,
    /// Its counterexample.
    pub timeline: Vec<Moment>,
    /// For a loop under another scheduler's rules, times under which it goes on by itself. Without
    /// any, it needs events to fall just so.
    pub timing: Option<Timing>,
    /// The mildest of the changes tried that passes the same check.
    pub fix: Option<Fix>,
}

/// A queue in a story.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Quotas {
    /// Its name.
    pub name: QueueName,
    /// Where it is declared.
    pub origin: Origin,
    /// Its quotas, in words.
    pub quotas: String,
}

/// A workload in a story.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Actor {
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
        self.origin.iter().try_for_each(|origin| write!(f, " ({origin})"))
    }
}

impl Review {
    /// The first finding that is a violation, or else the first that shows a doubtful one.
    pub fn leading(&self) -> Option<&Finding> {
        let shown = self.findings.iter().filter(|finding| finding.why.is_some());
        shown.min_by_key(|finding| finding.answer != Answer::Violated)
    }
}

impl From<&Located<Listed>> for Entry {
    fn from(listed: &Located<Listed>) -> Self {
        Self { origin: listed.origin.clone(), object: listed.value.clone() }
    }
}

impl Finding {
    /// One that shows no search.
    pub(super) fn new(
        name: String,
        answer: Answer,
        covered: String,
        states: usize,
        not_modelled: Vec<Gap>,
    ) -> Self {
        let (origin, why, search, scenario, timing, fix) = Default::default();
        let (queues, workloads, cast, timeline) = Default::default();
        Self {
            name,
            origin,
            answer,
            why,
            covered,
            states,
            not_modelled,
            search,
            scenario,
            queues,
            workloads,
            cast,
            timeline,
            timing,
            fix,
        }
    }
}

impl Quotas {
    /// Those of the queues that have workloads.
    pub(super) fn of(manifests: &Manifests, rules: Rules) -> Vec<Self> {
        let entry = |origin: &Origin, name: &QueueName, quotas| {
            let is_busy = manifests.workloads.iter().any(|workload| workload.queue == *name);
            is_busy.then(|| Self { name: name.clone(), origin: origin.clone(), quotas })
        };
        let named = |amounts: [(&str, &Resources); 3], weight: u32| {
            let amounts = amounts.into_iter().filter(|(_, amounts)| !amounts.is_empty());
            let words = amounts.map(|(field, amounts)| format!("{field} {amounts}; "));
            format!("{}weight {weight}", String::from_iter(words))
        };
        match rules {
            Rules::Kueue0_19 => Vec::from_iter(manifests.kueue.queues.iter().filter_map(|queue| {
                entry(&queue.origin, &queue.pool.name, kueue::quotas(manifests, queue))
            })),
            Rules::Quiesce => Vec::from_iter(manifests.queues.iter().filter_map(|queue| {
                let Queue { reserved, guaranteed, limit, weight, name, .. } = &queue.value;
                let amounts =
                    [("reserved", reserved), ("guaranteed", guaranteed), ("limit", limit)];
                entry(&queue.origin, name, named(amounts, *weight))
            })),
            _ => Vec::from_iter(manifests.volcano.queues.iter().filter_map(|queue| {
                let amounts = [
                    ("guarantee", &queue.guarantee),
                    ("deserved", &queue.deserved),
                    ("capability", &queue.capability),
                ];
                entry(&queue.origin, &queue.name, named(amounts, queue.weight))
            })),
        }
    }
}

impl Actor {
    pub(super) fn new(
        workload: &Located<Workload>,
        manifests: &Manifests,
        rules: Rules,
        queues: &[Quotas],
    ) -> Self {
        let without_slots = |requests: &Resources| -> Resources {
            let real = requests.iter().filter(|(resource, _)| **resource != ResourceName::PODS);
            real.map(|(resource, amount)| (resource.clone(), amount)).collect()
        };
        let size = if rules == Rules::Kueue0_19 {
            kueue::size(manifests, workload)
        } else {
            let roles = workload
                .roles
                .iter()
                .map(|role| format!("{} x {}", role.replicas, without_slots(&role.pod.requests)));
            format!("{}, minimum {}", roles.collect::<Vec<_>>().join(" and "), workload.min)
        };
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
