//! What a check of manifests found, as a trace for the real scheduler.

mod kueue;
mod kueue_flavors;
mod volcano;

use quiesce_api::Queue;
use quiesce_api::manifest::{Dialect, Manifests};
use quiesce_model::Verdict;
use quiesce_model::analysis::{ExternalEvent, Finding, Rules};
use quiesce_model::scenario::{Arrival, Change};

use super::{Feature, Staging, Trace};

impl Trace {
    /// Whether it is known how to set up this scheduler's queues for a replay.
    pub fn is_writable_for(rules: Rules) -> bool {
        matches!(rules.dialect(), Dialect::Quiesce | Dialect::Kueue | Dialect::Volcano)
    }

    /// The workloads of a finding, if it shows any, with their queues' settings. A loop is given
    /// the timing under which it lasts, or else the order of its counterexample. There is none
    /// unless one [is writable](Self::is_writable_for) for the rules.
    pub fn from_finding(finding: &Finding, manifests: &Manifests, rules: Rules) -> Option<Self> {
        let scenario = finding.scenario.as_ref()?;
        let mut trace = match &finding.search.as_ref()?.verdict {
            Verdict::Violated(found) if finding.timing.is_none() => {
                Self::from_counterexample(scenario, found)
            }
            _ => Self::from_scenario(scenario),
        };
        let (scenario, mut staging) = (&mut trace.scenario, Staging::default());
        match rules.dialect() {
            Dialect::Quiesce => return Some(trace),
            Dialect::Kueue => kueue::add_staging(manifests, finding, scenario, &mut staging)?,
            Dialect::Volcano => volcano::add_staging(manifests, scenario, &mut staging),
            _ => return None,
        }
        if let Some(timing) = &finding.timing {
            let age = |queue: &Queue| timing.queues.iter().position(|name| *name == queue.name);
            scenario.queues.sort_by_key(age);
            for gang in &mut scenario.gangs {
                gang.arrives = Arrival::AtStart;
            }
            for event in &timing.events {
                let change = match event {
                    ExternalEvent::Submit { workload, late_pods } => {
                        let gang = scenario.gangs.iter_mut().find(|gang| gang.name == *workload)?;
                        gang.later = *late_pods;
                        Change::Submit(workload.clone())
                    }
                    ExternalEvent::Complete { workload } => Change::Grow(workload.clone()),
                };
                scenario.script.extend([change, Change::Settle]);
            }
            staging.uid_order.clone_from(&timing.uid_order);
            for delays in &timing.delays {
                let gang = &delays.workload;
                staging.exit_ms.insert(gang.clone(), delays.exit_ms);
                if delays.gap_ms > 0 {
                    staging.gap_ms.insert(gang.clone(), delays.gap_ms);
                }
            }
        }
        trace.needs = Feature::used_by(scenario);
        trace.cluster = Some(staging);
        Some(trace)
    }
}
