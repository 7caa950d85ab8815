//! The arrivals and delays under which a simulation says that a loop lasts by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Instant;

use quiesce_api::manifest::Manifests;
use quiesce_api::{GangId, QueueName};
use serde::Serialize;

use super::{Rules, Unusable};
use crate::schedulers::drivers::simulation::{Plan, RUNS};

/// Times under which a loop goes on by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Timing {
    /// If the scheduler breaks ties by their age, the workloads' queues, oldest first.
    pub queues: Vec<QueueName>,
    /// What happens outside, each time that the scheduler has come to rest.
    #[serde(rename = "cues")]
    pub events: Vec<ExternalEvent>,
    /// How slow each workload is.
    #[serde(rename = "habits")]
    pub delays: Vec<Delays>,
    /// Workloads whose UIDs must ascend in this order. UIDs are random, and may decide between
    /// admissions of one second for as long as the workloads exist.
    pub uid_order: Vec<GangId>,
    /// How many runs were simulated with these times.
    pub runs: u32,
    /// In how many of them the evictions went on.
    pub lasted: u32,
}

/// A change from outside.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "cue", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ExternalEvent {
    /// A workload arrives.
    Submit {
        /// Its name.
        workload: GangId,
        /// How many of its pods, the last ones, its controller is late with.
        late_pods: u32,
    },
    /// Those pods are created.
    Complete {
        /// Their workload.
        workload: GangId,
    },
}

/// How slow a workload is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Delays {
    /// Its name.
    pub workload: GangId,
    /// How long an evicted pod takes to exit.
    pub exit_ms: u32,
    /// How long its controller then takes to create it again.
    pub gap_ms: u32,
}

impl Timing {
    fn new(plan: &Plan, lasted: u32, manifests: &Manifests, queues: Vec<QueueName>) -> Self {
        let name = |at: usize| manifests.workloads[at].name.clone();
        let event = |(turn, at): (usize, &usize)| match plan.order[..turn].contains(at) {
            false => ExternalEvent::Submit { workload: name(*at), late_pods: plan.late[*at] },
            true => ExternalEvent::Complete { workload: name(*at) },
        };
        let delays = |(at, &(exit_ms, gap_ms))| Delays { workload: name(at), exit_ms, gap_ms };
        Self {
            queues,
            events: plan.order.iter().enumerate().map(event).collect(),
            delays: plan.times.iter().enumerate().map(delays).collect(),
            uid_order: plan.uid_order.iter().copied().map(name).collect(),
            runs: RUNS,
            lasted,
        }
    }

    /// Whether the loop lasted in every run.
    pub fn is_steady(&self) -> bool {
        self.lasted == self.runs
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let event = |event: &ExternalEvent| match event {
            ExternalEvent::Submit { workload, late_pods: 0 } => format!("{workload} arrives"),
            ExternalEvent::Submit { workload, late_pods } => {
                format!("{workload} arrives without {late_pods} of its pods")
            }
            ExternalEvent::Complete { workload } => format!("the rest of {workload} is created"),
        };
        let delays = |Delays { workload, exit_ms, gap_ms }: &Delays| match gap_ms {
            0 => format!("{workload} exits in {exit_ms} ms"),
            _ => format!("{workload} exits in {exit_ms} ms and is re-created {gap_ms} ms later"),
        };
        let events: Vec<_> = self.events.iter().map(event).collect();
        let delays: Vec<_> = self.delays.iter().map(delays).collect();
        let uids: Vec<_> = self.uid_order.iter().map(GangId::to_string).collect();
        let luck = match uids.is_empty() {
            true => String::new(),
            false => format!("; the random UIDs of {} ascend in this order", uids.join(", ")),
        };
        write!(
            f,
            "The loop lasted in {} of {} simulated runs in which {}; {}{luck}.",
            self.lasted,
            self.runs,
            events.join(", then "),
            delays.join(", ")
        )
    }
}

/// The timing under which the workloads' evictions last most often, if they ever do.
pub(super) fn find(
    manifests: &Manifests,
    rules: Rules,
    deadline: Option<Instant>,
) -> Result<Option<Timing>, Unusable> {
    let (mut manifests, mut best) = (manifests.clone(), None::<Timing>);
    let busy: BTreeSet<_> = manifests.workloads.iter().map(|it| it.queue.clone()).collect();
    // If the age of queues breaks ties, their order in the input is tried, and then its reverse.
    for _ in 0..2 {
        let all = rules.scheduler.queues_by_age(&manifests);
        let queues: Vec<_> = all.iter().filter(|name| busy.contains(name)).cloned().collect();
        if let Some((plan, lasted)) = rules.model(&manifests, deadline)?.simulate()
            && best.as_ref().is_none_or(|best| best.lasted < lasted)
        {
            best = Some(Timing::new(&plan, lasted, &manifests, queues.clone()));
        }
        if queues.len() < 2 || best.as_ref().is_some_and(Timing::is_steady) {
            break;
        }
        let reversed: BTreeMap<_, _> = all.iter().rev().zip(0..).collect();
        rules.scheduler.sort_queues(&mut manifests, &|name| reversed.get(name).copied());
    }
    Ok(best)
}
