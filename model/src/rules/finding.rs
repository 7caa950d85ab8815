//! What a check of manifests reports.

use std::fmt;

use quiesce_api::manifest::{Located, Manifests, Origin, Workload};
use quiesce_api::{GangId, QueueName, ResourceName, Resources};
use serde::Serialize;

use super::gap::Gap;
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
    /// The answer, with the settings that are not modelled taken into account.
    #[serde(flatten)]
    pub answer: Answer,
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
    /// Its workloads.
    pub workloads: Vec<Actor>,
    /// Its counterexample.
    pub timeline: Vec<Moment>,
    /// For a loop under another scheduler's rules, times under which it goes on by itself. Without
    /// any, it needs events to fall just so.
    pub timing: Option<Timing>,
    /// The mildest of the changes tried that passes the same check.
    pub fix: Option<Fix>,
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

impl Actor {
    pub(super) fn new(workload: &Located<Workload>, manifests: &Manifests, rules: Rules) -> Self {
        let name = &workload.queue;
        let queue_origin = match rules {
            Rules::Quiesce => {
                manifests.queues.iter().find(|queue| queue.name == *name).map(|queue| &queue.origin)
            }
            Rules::Kueue0_19 => manifests
                .kueue
                .queues
                .iter()
                .find(|queue| queue.pool.name == *name)
                .map(|queue| &queue.origin),
            _ => manifests
                .volcano
                .queues
                .iter()
                .find(|queue| queue.name == *name)
                .map(|queue| &queue.origin),
        };
        let without_slots = |requests: &Resources| -> Resources {
            let real = requests.iter().filter(|(resource, _)| **resource != ResourceName::PODS);
            real.map(|(resource, amount)| (resource.clone(), amount)).collect()
        };
        let size = if rules == Rules::Kueue0_19 {
            without_slots(&workload.requests()).to_string()
        } else {
            let roles = workload
                .roles
                .iter()
                .map(|role| format!("{} x {}", role.replicas, without_slots(&role.pod.requests)));
            format!("{}, minimum {}", roles.collect::<Vec<_>>().join(" and "), workload.min)
        };
        Self {
            name: workload.name.clone(),
            origin: Some(workload.origin.clone()),
            queue: name.clone(),
            queue_origin: queue_origin.cloned(),
            shape: format!("{size}, priority {}", workload.priority),
        }
    }
}
